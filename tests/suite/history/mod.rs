//! The log: timelines, time travel, retention, backups and disk faults.
