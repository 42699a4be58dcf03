//! The names of Cluster API's kinds, labels and annotations.

use super::Kind;

/// Cluster API's group, which `CAPI_GROUP` may rename along with the keys that start with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterApi {
    pub group: String,
}

impl ClusterApi {
    const DEFAULT_GROUP: &str = "cluster.x-k8s.io";
    /// `PAUSED` and `CAPACITY` keep their names whatever the group.
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";

    pub fn machine(&self) -> Kind {
        Kind::new(&self.group, "Machine")
    }

    pub fn machine_deployment(&self) -> Kind {
        Kind::new(&self.group, "MachineDeployment")
    }

    pub fn machine_pool(&self) -> Kind {
        Kind::new(&self.group, "MachinePool")
    }

    pub fn machine_set(&self) -> Kind {
        Kind::new(&self.group, "MachineSet")
    }

    /// The kinds that can be node groups, in the order of their ids.
    pub fn pools(&self) -> [Kind; 3] {
        [self.machine_deployment(), self.machine_pool(), self.machine_set()]
    }

    pub fn delete_machine_key(&self) -> String {
        self.key("delete-machine")
    }

    pub fn min_size_key(&self) -> String {
        self.key("cluster-api-autoscaler-node-group-min-size")
    }

    pub fn max_size_key(&self) -> String {
        self.key("cluster-api-autoscaler-node-group-max-size")
    }

    /// A label or annotation key in the group.
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.group)
    }
}

impl Default for ClusterApi {
    fn default() -> Self {
        Self { group: Self::DEFAULT_GROUP.to_owned() }
    }
}

/// The part of a provider id that cluster-autoscaler compares.
pub fn normalise_provider_id(id: &str) -> &str {
    let is_scale_set = id.starts_with("azure://") && id.contains("virtualMachineScaleSets");
    if is_scale_set { id } else { id.rsplit('/').next().unwrap_or(id) }
}
