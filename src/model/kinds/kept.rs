//! What the store and the log need to know of each kind's body.

use serde_json::Value;

use crate::model::{IndexKey, Kind};

pub trait Kept {
    /// The body in the shape of its Kubernetes object, so that the paths in a diff are the ones that people and
    /// `managedFields` use.
    fn document(&self, kind: &Kind) -> Value;

    /// What the object is filed under, besides its owners and its target.
    fn index_keys(&self, _namespace: &str) -> Vec<IndexKey> {
        Vec::new()
    }
}
