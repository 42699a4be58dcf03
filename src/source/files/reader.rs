//! How the paths of a command line are to be read.

use glob::Pattern;

use super::programs::Programs;
use crate::model::ClusterApi;

pub struct Reader<'a> {
    pub excluded: &'a [Pattern],
    pub api: &'a ClusterApi,
    /// The namespace for the objects that name none.
    pub namespace: &'a str,
    /// `None` if nothing is to be rendered.
    pub programs: Option<Programs<'a>>,
}
