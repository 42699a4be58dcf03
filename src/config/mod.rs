//! Flags and live overrides, validated into one [`Settings`](crate::model::Settings).

mod flags;
mod overrides;
mod reloading;
pub mod tokens;
mod values;

pub use flags::{AccessFlags, Auth, ClusterFlags, ExportFlags, LogFormat, PeerFlags, RuleFlags, ServeFlags};
pub use overrides::Overrides;
pub use reloading::Reloading;
pub use values::{one_of, parse_namespace, parse_period};
