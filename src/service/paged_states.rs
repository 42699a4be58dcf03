//! The states whose lists are being paged through.
//!
//! A later page is asked for `at` the first one's state, which has passed by then. Reading that from the log takes
//! several times as long as reading the present, so the present is held for a moment.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::derived::Held;
use crate::budget::Budget;

/// The wait for the next page is short, since a state keeps the disk space of the segments that have been replaced
/// since.
const HELD_FOR: Duration = Duration::from_secs(2);
const MAX_HELD: usize = 64;

/// The held states, each by the token of its list's next page.
#[derive(Default)]
pub struct PagedStates(Arc<Mutex<HashMap<String, Held>>>);

impl PagedStates {
    /// However many pages follow each other, a state is not held much longer than one question could hold it.
    pub fn hold(&self, token: String, state: Held) {
        let (shared, mut held) = (Arc::clone(&self.0), self.0.lock());
        if let Ok(runtime) = Handle::try_current()
            && held.len() < MAX_HELD
            && state.pinned_at.elapsed() < Budget::USUAL.time
        {
            held.insert(token.clone(), state);
            runtime.spawn(async move {
                tokio::time::sleep(HELD_FOR).await;
                Self(shared).take(&token);
            });
        }
    }

    pub fn take(&self, token: &str) -> Option<Held> {
        self.0.lock().remove(token)
    }
}
