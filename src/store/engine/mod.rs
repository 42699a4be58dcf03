//! sled and the data folder: where the present and the latest history are kept.
//!
//! sled is pinned to 0.34.7, because its 1.0 alphas scan slowly and hang on a full disk. That version has these
//! faults:
//!
//! - It replays at each start all that was written since it was last opened. So the writer reopens it now and then.
//! - It may fail to open after a kill during an open. So the folder has a lock of its own, and unfinished snapshots
//!   are removed first.
//! - It does not `fsync` in `flush`, and never syncs `blobs/`. So its files are synced here, at least once a
//!   second.
//! - It writes a page above 128 KiB to a new file at every few changes. So large values are stored in pieces.
//! - It costs about as much for a small key as for a large one. So rows are packed into compressed blocks.
//! - It caches whole pages, and copies one for every scan. So its cache is small, and answers come from the decoded
//!   present.
//! - It panics on some damage, and silently rolls back on other damage. So its panics are caught, the log has
//!   checksums of its own, and a file beside it holds the last sequence number.
//! - It can use its log buffer after freeing it. `epoch` prevents that.
//! - It never closes once its own thread has panicked, and hangs if the disk fills up under a large page. So the
//!   process exits, which the store survives as it does a kill.
//! - It needs gigabytes for a large batch of removals. So the log is trimmed in small transactions.
//! - It hardly shrinks its file, which levels off at up to nine times its contents. So it holds only the present
//!   and the latest rows.
//! - It cannot open on a full disk. So the folder keeps a reserve file that can be given up.

pub mod batch;
pub mod blocks;
pub mod db;
mod epoch;
pub mod files;
pub mod folder;
pub mod guarded;
pub mod index;
pub mod log;
pub mod positions;
pub mod state;
pub mod volume;
mod watchdog;
