//! Following a real API server, through whatever it does.

mod resuming;
