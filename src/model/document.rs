//! A stored version, put back into the shape of its Kubernetes object, so that the paths in a diff
//! are the ones that people and `managedFields` use.

use serde_json::{Value, json};

use super::{Body, Kept, Version, fingerprint, place};

impl Version {
    /// The document has no `resourceVersion` or `generation`, which would be noise in a diff.
    pub fn document(&self) -> Value {
        let object = &self.object;
        let mut document = match &object.body {
            Body::Vpa(vpa) => return self.recommendation.placed_in(vpa.document(&object.key.kind), &object.key.kind),
            Body::ConfigMap { settings } => json!({"data": {"settings": settings}}),
            Body::Unreadable { cause, .. } => json!({"unreadable": cause}),
            Body::Installer => return json!({}),
            Body::Source(state) => return json!({"state": state}),
            Body::Finding(finding) => return finding.document(),
            Body::Dump(taken) => return json!({"taken": taken}),
            Body::Settings(text) => return serde_json::from_str(text).unwrap_or_default(),
            body => body.kept().map(|body| body.document(&object.key.kind)).unwrap_or_default(),
        };
        place(&mut document, &["metadata"], object.meta.document());
        document
    }

    /// The document with its counters, as `kubectl get` would show it.
    pub fn manifest(&self) -> Value {
        let (meta, mut document) = (&self.object.meta, self.document());
        if !meta.resource_version.is_empty() {
            place(&mut document, &["metadata", "resourceVersion"], json!(meta.resource_version));
        }
        if meta.generation != 0 {
            place(&mut document, &["metadata", "generation"], json!(meta.generation));
        }
        document
    }

    /// The fingerprint is the same for a proposed object and for the version that it becomes, in any API version.
    pub fn fingerprint(&self) -> u64 {
        let mut document = self.document();
        place(&mut document, &["apiVersion"], Value::Null);
        fingerprint(document.to_string().as_bytes())
    }
}
