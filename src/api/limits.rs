//! The limits on one request or connection. `capacity` has those on how many go on at once.

use std::time::Duration;

pub const MAX_BODY_BYTES: usize = 8 << 20;
/// The YAML parser has the same limit.
pub const MAX_JSON_DEPTH: usize = 100;
pub const MAX_HEADER_BYTES: usize = 64 << 10;
/// For a request's headers, and for an idle connection.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(15);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// For a client that has stopped reading.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// For a client to finish sending a request that has already been refused.
pub const LINGER: Duration = Duration::from_secs(2);
pub const MAX_CONNECTIONS: usize = 1_280;
/// This many of the connections are always left to those that have named no caller yet, such as a probe's.
pub const STRANGERS_CONNECTIONS: usize = 256;
/// Of each body, this much is outside the quota, so that large uploads cannot crowd out small ones.
pub const FREE_UPLOAD_KIB: usize = 64;
