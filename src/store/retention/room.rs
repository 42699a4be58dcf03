//! Freeing room while a commit waits for it. The usual upkeep cannot run then, and would itself need room.
//!
//! The writer frees only what the retention and the cap would take anyway. Each step needs no more than the reserve.

use std::sync::Arc;

use super::{Task, cap, plan};
use crate::model::Class;
use crate::store::engine::volume::MIN_FREE_BYTES;
use crate::store::error::StoreError;
use crate::store::write::Writer;

impl Writer {
    /// Takes one step. Returns whether there was any to take.
    pub(in crate::store) fn free_room(&mut self) -> Result<bool, StoreError> {
        let store = Arc::clone(&self.store);
        store.folder.volume().drawing_on_reserve(|| self.take_step())
    }

    fn take_step(&mut self) -> Result<bool, StoreError> {
        // A running rewrite holds its inputs on the disk. One that fails has removed what it wrote.
        if let Some(job) = self.upkeep.other.take() {
            self.install(job).or_else(|error| self.put_off(error))?;
        }
        let has_stepped = self.expire(self.upkeep.now())? || self.cut_without_room()?;
        self.sync()?;
        Ok(has_stepped)
    }

    fn cut_without_room(&mut self) -> Result<bool, StoreError> {
        let size = self.measure()?;
        if let Some(choice) = self.choose_cuts(size)? {
            return self.install(choice).map(|()| true);
        }
        if let Some(task) = self.rewrite_that_fits()?
            && let Ok(written) = self.run_now(&task)
        {
            return self.edit_segments(|catalogue| task.install(written, catalogue)).map(|()| true);
        }
        // Deleting a whole segment takes other namespaces' rows too, but it is the one step that writes no file.
        let has_cut_rows = self.store.read()?.history.catalogue.has_cut_rows();
        Ok(has_cut_rows && size > self.cap() && self.edit_segments(cap::drop_oldest)?)
    }

    /// The rewrite of a segment with cut rows, if there is one whose other rows fit on the disk.
    fn rewrite_that_fits(&self) -> Result<Option<Task>, StoreError> {
        let (history, free) = (&self.store.read()?.history, self.store.folder.volume().free_bytes());
        for class in Class::ALL {
            for (listing, segment) in
                history.catalogue.classes[class].segments.iter().zip(&history.logs[class].segments)
            {
                if listing.has_cut_rows
                    && cap::size_after_cuts(&history.catalogue, class, segment)? + MIN_FREE_BYTES / 2 <= free
                {
                    return Ok(plan::rewriting(class, &[Arc::clone(segment)], None));
                }
            }
        }
        Ok(None)
    }
}
