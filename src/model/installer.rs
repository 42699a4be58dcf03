//! What manifests cannot show. An installer stands for something that makes workloads out of sight:
//! a HelmRelease, an operator's resource, an overlay that was not rendered.
//!
//! Only files and proposals have installers. Each is a record whose key says it all.

use super::{Body, Key, Kind, Object};

/// `namespace` is where it installs, and is empty if that may be anywhere.
pub fn installer(namespace: &str, kind: &str, name: &str) -> Object {
    Object::own(Kind::INSTALLER.key(namespace, &format!("{kind} {name}")), Body::Installer)
}

/// The kind and name of what an installer stands for.
pub fn installer_parts(installer: &Key) -> Option<(&str, &str)> {
    installer.name.split_once(' ')
}

/// The record which says that the files are manifests, and no dump of a whole cluster.
pub fn repository_key() -> Key {
    Kind::INSTALLER.key("", "repository")
}

/// The record of when a dump was taken.
pub fn dump_key() -> Key {
    Kind::DUMP.key("", "time")
}
