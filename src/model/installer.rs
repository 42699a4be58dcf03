//! What manifests cannot show. An installer stands for something that makes workloads out of sight:
//! a HelmRelease, an operator's resource, a chart that could not be rendered.
//!
//! Only files and proposals have installers. Each is a record whose key says it all.

use super::{Body, Key, Kind, Object};

/// In place of an installer's namespace: it may make any workload in any namespace.
pub const ANYWHERE: &str = "";
/// In place of an installer's namespace: it may make only what is named after it, in any namespace.
pub const BY_NAME: &str = "*";
/// The kind of the installer for a target that would be found if the manifests named their namespace.
pub const UNPLACED: &str = "Unplaced";

/// `namespace` is where it installs, or else [`ANYWHERE`] or [`BY_NAME`].
pub fn installer(namespace: &str, kind: &str, name: &str) -> Object {
    Object::own(Kind::INSTALLER.key(namespace, &format!("{kind} {name}")), Body::Installer)
}

/// The kind and name of what an installer stands for.
pub fn installer_parts(installer: &Key) -> Option<(&str, &str)> {
    installer.name.split_once(' ')
}

/// Whether one name holds the other as whole words. Charts and operators name what they make like that.
pub fn are_namesakes(a: &str, b: &str) -> bool {
    let holds = |whole: &str, part: &str| format!("-{whole}-").contains(&format!("-{part}-"));
    holds(a, b) || holds(b, a)
}

/// The record which says that the files are manifests, and no dump of a whole cluster.
pub fn repository_key() -> Key {
    Kind::INSTALLER.key("", "repository")
}

/// The record of when a dump was taken.
pub fn dump_key() -> Key {
    Kind::DUMP.key("", "time")
}
