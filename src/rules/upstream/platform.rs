//! What is true of the whole cluster, and the same for every namespace and caller.

use std::sync::Arc;

use super::installation::Installation;
use crate::rules::node_groups::capacity::Capacity;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Platform {
    pub capacity: Arc<Capacity>,
    pub installation: Installation,
}
