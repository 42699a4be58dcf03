//! sled and the data folder: where the present and the latest history are kept.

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
