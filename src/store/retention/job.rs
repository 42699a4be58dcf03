//! Upkeep on a thread of its own, which holds no lock. It ends with an edit to the catalogue.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use crate::store::error::StoreError;
use crate::store::format::catalogue::Catalogue;

pub type Edit = Box<dyn FnOnce(&mut Catalogue) + Send>;

pub struct Job {
    /// The segments that the job will take out of the catalogue.
    pub replaces: Vec<u64>,
    is_cancelled: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<Edit, StoreError>>>,
}

impl Job {
    pub fn start(
        replaces: Vec<u64>,
        work: impl FnOnce(&AtomicBool) -> Result<Edit, StoreError> + Send + 'static,
    ) -> Result<Self, StoreError> {
        let is_cancelled = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_cancelled);
        let thread = std::thread::Builder::new().name("upkeep".into()).spawn(move || {
            crate::budget::share_arena();
            work(&flag)
        });
        let thread = thread.map_err(|cause| StoreError::Io { action: "start a thread".into(), cause })?;
        Ok(Self { replaces, is_cancelled, thread: Some(thread) })
    }

    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn join(&mut self) -> Result<Edit, StoreError> {
        let outcome = self.thread.take().and_then(|thread| thread.join().ok());
        outcome.unwrap_or_else(|| Err(StoreError::Refused("the upkeep crashed".into())))
    }
}

impl Drop for Job {
    /// What a cancelled job has written is never listed, and is removed at the next start.
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.join().ok();
    }
}
