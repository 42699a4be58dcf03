//! What an object can have in common with another one of its kind, such as the next pod of its workload.

use super::{
    Body, Container, ContainerPolicy, Meta, Object, Owner, Quantity, Requirement, Selection, Share, Test, Workload,
};

impl Share for Object {
    fn share(&mut self, other: &Self) {
        self.key.namespace.share(&other.key.namespace);
        self.key.name.share(&other.key.name);
        self.meta.share(&other.meta);
        match (&mut self.body, &other.body) {
            (Body::Pod(own), Body::Pod(other)) => own.containers.share(&other.containers),
            (Body::Workload(own), Body::Workload(other)) => {
                own.share(other);
                // A ReplicaSet's labels are those of its template.
                own.template_labels.share(&self.meta.labels);
            }
            (Body::Vpa(own), Body::Vpa(other)) => own.policies.share(&other.policies),
            _ => {}
        }
    }
}

impl Share for Meta {
    fn share(&mut self, other: &Self) {
        self.labels.share(&other.labels);
        self.annotations.share(&other.annotations);
        self.owners.share(&other.owners);
    }
}

impl Share for Workload {
    fn share(&mut self, other: &Self) {
        self.template_labels.share(&other.template_labels);
        self.containers.share(&other.containers);
        if let (Selection::Selector(own), Selection::Selector(other)) = (&mut self.selection, &other.selection) {
            own.0.share(&other.0);
        }
    }
}

impl Share for Requirement {
    fn share(&mut self, other: &Self) {
        self.key.share(&other.key);
        if let (Test::Equals(own), Test::Equals(other)) = (&mut self.test, &other.test) {
            own.share(other);
        }
    }
}

impl Share for Container {
    fn share(&mut self, other: &Self) {
        self.name.share(&other.name);
        self.requests.share(&other.requests);
        self.limits.share(&other.limits);
    }
}

impl Share for Owner {
    fn share(&mut self, other: &Self) {
        self.link.name.share(&other.link.name);
    }
}

impl Share for ContainerPolicy {
    fn share(&mut self, other: &Self) {
        self.container.share(&other.container);
    }
}

impl Share for Quantity {
    fn share(&mut self, other: &Self) {
        self.0.share(&other.0);
    }
}
