//! Holds the folder's size against the disk cap, and starts the cuts that `cap` chooses.

use bytesize::ByteSize;

use super::cap;
use super::job::{Edit, Job};
use crate::model::Class;
use crate::store::engine::folder::Mode;
use crate::store::error::StoreError;
use crate::store::format::catalogue::ByClass;
use crate::store::write::Writer;

impl Writer {
    pub(super) fn cap(&self) -> u64 {
        self.store.disk_cap(self.upkeep.retention.max_disk)
    }

    /// Returns the folder's size, and brings the volume's cap up to date with it.
    pub(super) fn measure(&mut self) -> Result<u64, StoreError> {
        // Syncing lets the files of replaced segments go, which the folder's size must not count.
        self.sync()?;
        let (size, volume) = (self.store.folder.size(), self.store.folder.volume());
        if self.store.folder.mode == Mode::Serve {
            let cap = &mut *self.store.volume_cap.lock();
            *cap = Some(cap::of_volume(*cap, size, (volume.free_bytes(), volume.total_bytes())));
        }
        Ok(size)
    }

    /// Starts to choose cuts, if a folder of this size needs any and the last ones have been carried out.
    pub(super) fn choose_cuts(&self, size: u64) -> Result<Option<Job>, StoreError> {
        let history = &self.store.read()?.history;
        let excess = cap::excess(&history.catalogue, size, self.cap());
        if excess == 0 || history.catalogue.has_cut_rows() {
            return Ok(None);
        }
        let mut segments = ByClass::<Vec<_>>::default();
        Class::ALL.into_iter().for_each(|class| segments[class].clone_from(&history.logs[class].segments));
        let cap = ByteSize(self.cap());
        tracing::info!(excess = %ByteSize(excess), %cap, "pruning early to stay under the disk cap");
        let job = Job::start(Vec::new(), move |_| {
            let cuts = cap::choose(&segments, excess)?;
            Ok(Box::new(move |catalogue: &mut _| cuts.install(catalogue)) as Edit)
        });
        job.map(Some)
    }

    pub(super) fn report_cap(&self, over_cap: Option<String>) {
        self.store.health.send_if_modified(|health| {
            if let (None, Some(cause)) = (&health.over_cap, &over_cap) {
                tracing::warn!(cause, "the disk cap is too low");
            }
            std::mem::replace(&mut health.over_cap, over_cap) != health.over_cap
        });
    }
}
