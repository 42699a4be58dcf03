//! A folder of a repository, rendered as it would be deployed. It may be a stranger's pull request.
//!
//! ```text
//! `survey` ─► `roots` ─► `family` ─► `kustomize` (after `rewriting`), `helm` or `plain` ─► parts
//!                           ▲                               │
//!                           └──────── `flux`, `argo` ◄──────┘
//! ```
//!
//! A root is rendered without its remote or missing resources, its `helmCharts`, its plugins' output and a chart's
//! remote dependencies. Those reach the rules as installers. With `--no-render`, an overlay's resources are read as
//! they are written, which can raise an error that the cluster would not have.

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
mod rendered;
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
