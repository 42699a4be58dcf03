//! The log: what it records, what it says about the past, and what it survives.

mod backups;
mod damage;
mod disk_cap;
mod events;
mod fairness;
mod fixture;
mod following;
mod formats;
mod full_disk;
mod honesty;
mod kills;
mod leaps;
mod loads;
mod older_answers;
mod pinning;
mod recommendations;
mod retention;
mod segments;
pub mod simulation;
mod time_travel;
mod timeline;
pub mod world;
