//! A damaged segment is set aside, and its span is noted as lost.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Output, Task};
use crate::model::{Action, Class, Entry, Origin};
use crate::rules::Read;
use crate::store::engine::batch::Tree;
use crate::store::engine::state::{self, Current};
use crate::store::error::StoreError;
use crate::store::format::catalogue::Loss;
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::format::part::Part;
use crate::store::format::row::{Role, Row};
use crate::store::live::Live;
use crate::store::segment::Segment;
use crate::store::write::Writer;

impl Writer {
    /// Deals with one segment in which a read has found damage. Returns whether there was any.
    pub(super) fn set_damage_aside(&mut self) -> Result<bool, StoreError> {
        let store = Arc::clone(&self.store);
        let Some((class, segment, cause)) = find_damage(&*store.read()?) else { return Ok(false) };
        self.upkeep.cancel();
        let listing = &segment.listing;
        let gap_at = (listing.events > 0).then_some(listing.last_event);
        let mut loss = Loss { first: listing.after.seq, until: listing.last, since: listing.after.time, gap_at };

        // The recent rows build on the newest segment, so its live objects are taken from the state.
        let mut rebased = Vec::new();
        let live = store.read()?;
        if live.history.catalogue.classes[class].segments.last().is_some_and(|newest| newest.id == listing.id) {
            loss.until = live.head.point();
            let mut recent = base_from_state(&live, class, listing.last)?;
            recent.extend(live.history.logs[class].recent.rows().cloned());
            let outputs = vec![Output { after: listing.last, last: loss.until, is_thinned: false }];
            let task = Task { class, inputs: Vec::new(), recent, replaces: Vec::new(), outputs };
            let id = self.upkeep.take_ids(&task);
            rebased = task.run(&store.folder.segments(), id, &live.origin(), &AtomicBool::new(false))?;
            self.anchors[class] = Default::default();
        }
        drop(live);

        store.folder.set_aside(segment.path(), &cause)?;
        self.write(|pending| {
            let catalogued = &mut pending.catalogue.to_mut().classes[class];
            catalogued.segments.retain(|other| other.id != listing.id);
            catalogued.segments.extend(rebased);
            catalogued.losses.push(loss);
            catalogued.losses.sort_by_key(|loss| loss.first);
            Ok(true)
        })
    }
}

fn find_damage(live: &Live) -> Option<(Class, Arc<Segment>, String)> {
    Class::ALL.into_iter().find_map(|class| {
        let mut segments = live.history.logs[class].segments.iter();
        segments.find_map(|segment| Some((class, Arc::clone(segment), segment.damage()?.to_owned())))
    })
}

/// A row of `class`, no later than `after`, for each live object that has had none since.
fn base_from_state(live: &Live, class: Class, after: Point) -> Read<Vec<Row>> {
    let (recent, updates) = (&live.history.logs[class].recent, keys::latest_update(&[]));
    let mut base = Vec::new();
    for entry in live.db.scan(Tree::State, &[], &[]) {
        let (key, stored) = entry?;
        let (object, seq, role, action) = match key.strip_prefix(&updates[..]) {
            Some(object) if class == Class::Recommendations => {
                let (seq, update) = state::decode_update(&stored)?;
                (object, seq, Role::Update, Action::Recommended(update))
            }
            None if class != Class::Recommendations => {
                let Current { seq, home, version } = Current::decode(keys::Parts(&key).object()?, &stored)?;
                match Class::secondary(&version.object.key.kind) {
                    _ if home == class => (&key[..], seq, Role::Version, Action::Added(version)),
                    Some(other) if other == class => (&key[..], seq, Role::Update, Action::Added(version)),
                    _ => continue,
                }
            }
            _ => continue,
        };
        if recent.rows_of(object, 0).next().is_none() {
            let entry = Entry { time: after.time, object_time: None, origin: Origin::FirstList, manager: None, action };
            base.push(Row::new(object.to_vec().into(), seq.min(after.seq), role, &entry)?);
        }
    }
    Ok(base)
}
