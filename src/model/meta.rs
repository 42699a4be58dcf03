//! The kept part of the metadata that all kinds share.

use serde_json::{Value, json};

use super::{Labels, Link, List, Share, Text, Time, place};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    /// Empty in a manifest, like the resourceVersion.
    pub uid: Text,
    pub resource_version: Text,
    pub generation: i64,
    pub created: Option<Time>,
    pub deleting: Option<Time>,
    pub labels: Labels,
    /// Only the annotations that a rule reads: others may hold secrets.
    pub annotations: Labels,
    pub owners: List<Owner>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub link: Link,
    pub controller: bool,
}

impl Meta {
    /// An annotation with this prefix and a reason accepts the object's findings of that reason. Its value says why.
    pub const ACCEPT: &str = "vpa-index/accept-";

    /// Equality apart from the two counters that every write may move.
    pub fn same_content(&self, other: &Self) -> bool {
        let Self { uid, resource_version: _, generation: _, created, deleting, labels, annotations, owners } = self;
        (uid, created, deleting) == (&other.uid, &other.created, &other.deleting)
            && (labels, annotations, owners) == (&other.labels, &other.annotations, &other.owners)
    }

    /// A manifest has no UID, so it is taken for the object that has its name.
    pub fn is_of_other_life(&self, other: &Self) -> bool {
        !self.uid.is_empty() && !other.uid.is_empty() && self.uid != other.uid
    }

    pub fn document(&self) -> Value {
        json!({
            "creationTimestamp": self.created.map(Time::in_seconds),
            "deletionTimestamp": self.deleting.map(Time::in_seconds),
            "labels": self.labels,
            "annotations": self.annotations,
            "ownerReferences": Value::from_iter(self.owners.iter().map(|owner| {
                let mut reference = json!(owner.link);
                place(&mut reference, &["controller"], json!(owner.controller));
                reference
            })),
        })
    }
}

impl Share for Meta {
    fn share(&mut self, other: &Self) {
        self.labels.share(&other.labels);
        self.annotations.share(&other.annotations);
        self.owners.share(&other.owners);
    }
}

impl Share for Owner {
    fn share(&mut self, other: &Self) {
        self.link.name.share(&other.link.name);
    }
}
