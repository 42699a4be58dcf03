//! The writer's thread. Whatever has queued up is committed together, so a slow disk makes for
//! larger commits and, once the queue is full, slower watches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use crate::model::{Settings, Time};
use crate::source::{Message, QUEUE};
use crate::store::{StoreError, Writer};

const TIDY_EVERY: Duration = Duration::from_secs(1);
/// A commit survives a kill at once. Against a power cut, a stream of them is synced this often.
const SYNC_EVERY: Duration = Duration::from_millis(500);

/// Returns when every sink is gone.
pub fn run(
    writer: &mut Writer,
    mut queue: mpsc::Receiver<Message>,
    settings: &watch::Receiver<Arc<Settings>>,
) -> Result<(), StoreError> {
    let (runtime, mut messages) = (Handle::current(), Vec::with_capacity(QUEUE));
    let (mut tidy_at, mut sync_at) = (Instant::now() + TIDY_EVERY, Instant::now());
    loop {
        let waited = runtime.block_on(tokio::time::timeout_at(tidy_at.into(), queue.recv_many(&mut messages, QUEUE)));
        if waited == Ok(0) {
            writer.store_checkpoints()?;
            return writer.sync();
        }
        let (mut changes, mut barriers) = (Vec::new(), Vec::new());
        for message in messages.drain(..) {
            match message {
                Message::Change(change) => changes.push(change),
                Message::Barrier(done) => barriers.push(done),
            }
        }
        writer.apply(Time::now(), changes)?;
        if !barriers.is_empty() || tidy_at <= Instant::now() {
            writer.store_checkpoints()?;
        }
        // One who has stopped waiting needs no answer.
        barriers.into_iter().for_each(|done| done.send(()).unwrap_or_default());
        if tidy_at <= Instant::now() {
            let retention = settings.borrow().retention;
            let has_more = writer.tidy(Time::now(), &retention)?;
            tidy_at = Instant::now() + if has_more { Duration::ZERO } else { TIDY_EVERY };
        }
        if sync_at <= Instant::now() {
            writer.sync()?;
            sync_at = Instant::now() + SYNC_EVERY;
        }
    }
}
