//! The short names by which people and kubectl refer to an object.

use super::{Key, Kind};

/// `Kind/name`, as kubectl takes it.
pub fn reference(key: &Key) -> String {
    match &key.kind {
        kind if *kind == Kind::VPA => format!("vpa/{}", key.name),
        kind if *kind == Kind::KATALYST_VPA => format!("kvpa/{}", key.name),
        kind => format!("{}/{}", kind.name, key.name),
    }
}

/// A name among VPAs, where upstream's need no kind.
pub fn vpa_name(key: &Key) -> String {
    if key.kind == Kind::VPA { key.name.to_string() } else { reference(key) }
}
