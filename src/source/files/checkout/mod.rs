//! A folder of a repository, rendered as it would be deployed. It may be a stranger's pull request.
//!
//! ```text
//! `survey` ─► `roots` ─► `family` ─► `kustomize` (after `rewriting`), `helm` or `plain` ─► parts
//!                           ▲                               │
//!                           └──────── `flux`, `argo` ◄──────┘
//! ```

mod application_set;
mod argo;
mod deployer;
mod family;
mod fields;
mod files;
mod flux;
mod helm;
mod hints;
mod known;
mod kustomize;
mod layer;
mod plain;
mod revision;
mod rewriting;
mod roots;
mod survey;
mod tree;
mod variables;

pub use files::Checkout;
pub use layer::kustomization_in;
pub use revision::Revision;
pub use roots::read;
pub use tree::{Given, Tree, is_excluded};
