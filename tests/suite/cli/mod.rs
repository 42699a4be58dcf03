//! The commands, the metrics and the files that `--from` reads.
