//! What is true of the whole cluster, and the same for every namespace and caller.

use std::sync::Arc;

use super::installation::Installation;
use crate::rules::node_groups::capacity::Capacity;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Platform {
    pub capacity: Arc<Capacity>,
    pub installation: Installation,
}

impl Platform {
    /// Whether VPA is GKE's, which takes some things that upstream's does not. Manifests alone do not say.
    pub fn is_gke(&self) -> Option<bool> {
        let Installation { gke, components, .. } = &self.installation;
        let is_other = !components.is_empty() || gke.is_none() && self.capacity.largest.is_ok();
        (is_other || gke.is_some()).then_some(!is_other)
    }
}
