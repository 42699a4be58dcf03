//! The secondary indexes, as the index keys under which each object is filed.

use super::{Kind, Labels, Link, Selector, Text, group_of, normalise_provider_id};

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

    /// The one namespace in which objects are filed under this index key, if there is one.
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

    pub fn of_selector(namespace: &str, selector: &Selector) -> Vec<Self> {
        let anything = [Text::new()];
        let (key, values) = selector.anchors().next().unwrap_or(("", &anything));
        values.iter().map(|value| Self::selects(namespace, key, value)).collect()
    }

    /// Every index key under which a selector that matches these labels can be filed.
    pub fn selecting(namespace: &str, labels: &Labels) -> impl Iterator<Item = Self> {
        let anchored = labels.iter().map(|(key, value)| Self::selects(namespace, key, value));
        anchored.chain([Self::selects(namespace, "", "")])
    }

    /// The custom owner kind that has to be watched to follow this link.
    pub fn needed_by(link: &Link) -> Option<Self> {
        let group = group_of(&link.api_version)?;
        let kind = Kind::new(group, &link.kind);
        let is_custom = Kind::well_known(&link.kind).is_none() && !group.is_empty() && kind.may_be_served();
        is_custom.then_some(Self::Needs(Need::Owner, kind))
    }
}
