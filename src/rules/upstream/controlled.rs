//! What a VPA's container policies leave to it.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::{ContainerPolicy, Text, Vpa};

/// Which resources of which containers a VPA controls.
pub struct Controlled<'a> {
    by_container: HashMap<&'a str, HashSet<&'a str>>,
    /// The resources of a container without a policy of its own.
    by_default: HashSet<&'a str>,
    of_any_container: HashSet<&'a str>,
    may_have_unnamed: bool,
}

/// Whether a policy with this `containerName` is for all containers that have none of their own. Only GKE takes a
/// policy that names no container, and means the same as `*` by it.
pub fn is_default(name: &str) -> bool {
    matches!(name, "*" | "")
}

fn resources(policy: Option<&ContainerPolicy>) -> HashSet<&str> {
    match policy {
        Some(ContainerPolicy { off: true, .. }) => HashSet::new(),
        Some(ContainerPolicy { controlled_resources: Some(listed), .. }) => listed.iter().map(String::as_str).collect(),
        _ => ["cpu", "memory"].into(),
    }
}

impl<'a> Controlled<'a> {
    /// `containers` is empty where they are unknown.
    pub fn by(vpa: &'a Vpa, containers: &BTreeSet<Text>) -> Self {
        // Where a container has two policies the first counts, but where `*` has two the last does.
        let policies = vpa.policies.iter().rev().map(|policy| (policy.container.as_str(), resources(Some(policy))));
        let mut by_container: HashMap<&str, HashSet<&str>> = policies.collect();
        by_container.retain(|name, _| !is_default(name));
        let by_default = resources(vpa.policies.iter().rfind(|policy| is_default(&policy.container)));
        let named = Vec::from_iter(
            by_container.iter().filter(|(name, _)| containers.is_empty() || containers.contains(**name)),
        );
        // Where the containers are unknown, the policies may well name them all.
        let has_unnamed = named.is_empty() || named.len() < containers.len();
        let may_have_unnamed = has_unnamed || containers.is_empty();
        let applying = named.into_iter().map(|(_, resources)| resources).chain(has_unnamed.then_some(&by_default));
        Self { of_any_container: applying.flatten().copied().collect(), by_container, by_default, may_have_unnamed }
    }

    /// Whether the VPA is known to control nothing at all.
    pub fn is_nothing(&self) -> bool {
        self.of_any_container.is_empty() && (self.by_default.is_empty() || !self.may_have_unnamed)
    }

    /// Whether the policy of this name, or the default for `*`, gives the VPA the resource of a container.
    pub fn is_given_by(&self, policy: &str, resource: &str) -> bool {
        let given = if policy == "*" {
            Some(&self.by_default).filter(|_| self.may_have_unnamed)
        } else {
            self.by_container.get(policy)
        };
        given.is_some_and(|resources| resources.contains(resource))
    }

    /// Whether the VPA controls any resource besides these.
    pub fn goes_beyond(&self, resources: &[&str]) -> bool {
        self.of_any_container.iter().any(|resource| !resources.contains(resource))
    }

    /// Whether the VPA controls a resource of this container or, without one, of any container.
    pub fn includes(&self, container: Option<&str>, resource: &str) -> bool {
        let of = |container: &str| self.by_container.get(container).unwrap_or(&self.by_default);
        container.map_or(&self.of_any_container, of).contains(resource)
    }
}
