//! The secondary indexes, as the index keys under which each object is filed.

use std::collections::BTreeSet;

use super::{Body, Kind, Labels, Link, Object, Selector, Text, Vpa, group_of, normalise_provider_id};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IndexKey {
    /// VPAs and HPAs with this targetRef.
    Target { namespace: Text, kind: Text, name: Text },
    /// Objects with this ownerReference, controller or not.
    Owner { namespace: Text, kind: Text, name: Text },
    /// v1beta1 VPAs and disruption budgets whose selector needs this label. The empty key holds those that need none.
    Selects { namespace: Text, key: Text, value: Text },
    /// The CRD of a kind, which is given in lowercase.
    Defines { group: Text, kind: Text },
    /// Machines on a node of this name.
    Node(Text),
    /// Machines and MachinePools with this provider id, normalised.
    ProviderId(Text),
    /// Machines of a cluster of this name.
    Cluster(Text),
    /// Objects that could not be decoded.
    Undecodable,
    /// Objects that depend on a kind which is watched only on demand.
    Needs(Need, Kind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    Owner,
    Template,
}

impl IndexKey {
    pub fn target(namespace: &str, link: &Link) -> Self {
        Self::Target { namespace: namespace.into(), kind: link.kind.clone(), name: link.name.clone() }
    }

    pub fn owner(namespace: &str, kind: &str, name: &str) -> Self {
        Self::Owner { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    pub fn defines(group: &str, kind: &str) -> Self {
        Self::Defines { group: group.into(), kind: kind.to_ascii_lowercase().into() }
    }

    pub fn provider_id(id: &str) -> Self {
        Self::ProviderId(normalise_provider_id(id).into())
    }

    /// The one namespace in which objects are filed under it, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Target { namespace, .. } | Self::Owner { namespace, .. } | Self::Selects { namespace, .. } => {
                Some(namespace)
            }
            _ => None,
        }
    }

    fn selects(namespace: &str, key: &str, value: &str) -> Self {
        Self::Selects { namespace: namespace.into(), key: key.into(), value: value.into() }
    }

    fn of_selector(namespace: &str, selector: &Selector) -> Vec<Self> {
        let anything = [Text::new()];
        let (key, values) = selector.anchors().next().unwrap_or(("", &anything));
        values.iter().map(|value| Self::selects(namespace, key, value)).collect()
    }

    /// Every index key under which a selector that matches these labels can be filed.
    pub fn selecting(namespace: &str, labels: &Labels) -> impl Iterator<Item = Self> {
        let anchored = labels.iter().map(|(key, value)| Self::selects(namespace, key, value));
        anchored.chain([Self::selects(namespace, "", "")])
    }
}

impl Object {
    pub fn index_keys(&self) -> BTreeSet<IndexKey> {
        let namespace = self.key.namespace.as_str();
        let owners = self.meta.owners.iter().map(|owner| &owner.link);
        let mut index_keys: BTreeSet<IndexKey> =
            owners.map(|link| IndexKey::owner(namespace, &link.kind, &link.name)).collect();
        index_keys.extend(self.target().map(|link| IndexKey::target(namespace, link)));
        match &self.body {
            Body::Pod(_) | Body::Workload(_) => index_keys.extend(self.controller().and_then(need_for)),
            Body::Vpa(Vpa { target, legacy_selector, .. }) => {
                index_keys.extend(target.as_ref().and_then(need_for));
                index_keys.extend(legacy_selector.iter().flatten().flat_map(|it| IndexKey::of_selector(namespace, it)));
            }
            Body::DisruptionBudget(budget) => {
                index_keys.extend(budget.selector.iter().flat_map(|it| IndexKey::of_selector(namespace, it)));
            }
            Body::Definition(crd) => index_keys.extend([IndexKey::defines(&crd.kind.group, &crd.kind.name)]),
            Body::Machine(machine) => {
                index_keys.insert(IndexKey::Cluster(machine.cluster.clone()));
                index_keys.extend(machine.node.clone().map(IndexKey::Node));
                index_keys.extend(machine.provider_id.as_deref().map(IndexKey::provider_id));
            }
            Body::Pool(pool) => {
                index_keys.extend(pool.provider_ids.iter().map(|id| IndexKey::provider_id(id)));
                let template = pool.template.clone().filter(|(kind, _)| kind.may_be_served());
                index_keys.extend(template.map(|(kind, _)| IndexKey::Needs(Need::Template, kind)));
            }
            Body::Unreadable { .. } => index_keys.extend([IndexKey::Undecodable]),
            _ => {}
        }
        index_keys
    }
}

fn need_for(link: &Link) -> Option<IndexKey> {
    let group = group_of(&link.api_version)?;
    let kind = Kind::new(group, &link.kind);
    let is_custom = Kind::well_known(&link.kind).is_none() && !group.is_empty() && kind.may_be_served();
    is_custom.then_some(IndexKey::Needs(Need::Owner, kind))
}
