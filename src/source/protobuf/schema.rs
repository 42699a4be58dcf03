//! The fields that the projections read, by their numbers in Kubernetes's `generated.proto` files.
//!
//! A projection that reads another field of one of these kinds needs a row here. The test
//! `watching::encodings` holds a list in protobuf equal to the same objects in JSON.

use Type::{Bool, List, Map, Message, NonZero, Number, Text, Time, Wrapped};

use crate::model::Kind;

/// Each field's number, its name in JSON, and its type.
pub type Schema = &'static [(u64, &'static str, Type)];

#[derive(Clone, Copy)]
pub enum Type {
    Text,
    Number,
    /// A number that JSON leaves out when it is zero.
    NonZero,
    Bool,
    Time,
    /// A message whose first field is text, such as a quantity.
    Wrapped,
    Message(Schema),
    List(&'static Type),
    Map(&'static Type),
}

/// For the kinds that a cluster has many of. Custom resources have no protobuf.
pub fn of_kind(kind: &Kind) -> Option<Schema> {
    static KINDS: [(Kind, Schema); 9] = [
        (Kind::POD, &[METADATA, (2, "spec", Message(POD_SPEC)), (3, "status", Message(POD_STATUS))]),
        (Kind::NODE, NODE),
        (Kind::DEPLOYMENT, DEPLOYMENT),
        (Kind::REPLICA_SET, REPLICA_SET),
        (Kind::STATEFUL_SET, STATEFUL_SET),
        (Kind::DAEMON_SET, DAEMON_SET),
        (Kind::REPLICATION_CONTROLLER, REPLICATION_CONTROLLER),
        (Kind::JOB, JOB),
        (Kind::CRON_JOB, CRON_JOB),
    ];
    KINDS.iter().find(|(listed, _)| listed == kind).map(|(_, schema)| *schema)
}

/// The field of an envelope that has the answer.
pub const CONTENT: u64 = 2;
pub const LIST_METADATA_NUMBER: u64 = 1;
pub const LIST_ITEM_NUMBER: u64 = 2;
pub const LIST_METADATA: Schema =
    &[(2, "resourceVersion", Text), (3, "continue", Text), (4, "remainingItemCount", Number)];
pub const STATUS: Schema = &[(3, "message", Text)];
/// Of an object of any kind, only what tells its version from others.
pub const IDENTITY: Schema = &[(1, "metadata", Message(OBJECT_META.split_at(4).0))];

pub const METADATA: (u64, &str, Type) = (1, "metadata", Message(OBJECT_META));
const OBJECT_META: Schema = &[
    (1, "name", Text),
    (3, "namespace", Text),
    (5, "uid", Text),
    (6, "resourceVersion", Text),
    (7, "generation", NonZero),
    (8, "creationTimestamp", Time),
    (9, "deletionTimestamp", Time),
    (11, "labels", Map(&Text)),
    (12, "annotations", Map(&Text)),
    (13, "ownerReferences", List(&Message(OWNER))),
];
const OWNER: Schema = &[(5, "apiVersion", Text), (1, "kind", Text), (3, "name", Text), (6, "controller", Bool)];
pub const MANAGERS: Schema = &[(17, "managedFields", List(&Message(MANAGED_FIELDS)))];
const MANAGED_FIELDS: Schema = &[(1, "manager", Text), (4, "time", Time), (7, "fieldsV1", Wrapped)];

const POD_SPEC: Schema = &[
    (10, "nodeName", Text),
    (2, "containers", List(&Message(CONTAINER))),
    (20, "initContainers", List(&Message(CONTAINER))),
    (40, "resources", RESOURCES),
];
const CONTAINER: Schema = &[(1, "name", Text), (24, "restartPolicy", Text), (8, "resources", RESOURCES)];
const RESOURCES: Type = Message(&[(1, "limits", Map(&Wrapped)), (2, "requests", Map(&Wrapped))]);

const POD_STATUS: Schema = &[
    (1, "phase", Text),
    (4, "reason", Text),
    (14, "resize", Text),
    (2, "conditions", POD_CONDITIONS),
    (8, "containerStatuses", List(&Message(CONTAINER_STATUS))),
    (10, "initContainerStatuses", List(&Message(CONTAINER_STATUS))),
];
const CONTAINER_STATUS: Schema = &[
    (1, "name", Text),
    (5, "restartCount", Number),
    (2, "state", CONTAINER_STATE),
    (3, "lastState", CONTAINER_STATE),
    (11, "resources", RESOURCES),
];
const CONTAINER_STATE: Type = Message(&[
    (1, "waiting", Message(&[(1, "reason", Text)])),
    (3, "terminated", Message(&[(3, "reason", Text), (6, "finishedAt", Time)])),
]);

/// A Job's have the same numbers.
const POD_CONDITIONS: Type =
    List(&Message(&[(1, "type", Text), (2, "status", Text), (5, "reason", Text), (6, "message", Text)]));
const CONDITIONS: Type =
    List(&Message(&[(1, "type", Text), (2, "status", Text), (4, "reason", Text), (5, "message", Text)]));

const NODE: Schema = &[
    METADATA,
    (2, "spec", Message(&[(3, "providerID", Text)])),
    (3, "status", Message(&[(2, "allocatable", Map(&Wrapped))])),
];

const SELECTOR: Type = Message(&[(1, "matchLabels", Map(&Text)), (2, "matchExpressions", List(&Message(EXPRESSION)))]);
const EXPRESSION: Schema = &[(1, "key", Text), (2, "operator", Text), (3, "values", List(&Text))];
const TEMPLATE: Type =
    Message(&[(1, "metadata", Message(&[(11, "labels", Map(&Text))])), (2, "spec", Message(POD_SPEC))]);

const SCALED_SPEC: Type = Message(&[(1, "replicas", Number), (2, "selector", SELECTOR), (3, "template", TEMPLATE)]);
const REPLICA_STATUS: Type =
    Message(&[(1, "replicas", Number), (4, "readyReplicas", NonZero), (6, "conditions", CONDITIONS)]);

const DEPLOYMENT: Schema = &[
    METADATA,
    (2, "spec", SCALED_SPEC),
    (3, "status", Message(&[(2, "replicas", NonZero), (7, "readyReplicas", NonZero), (6, "conditions", CONDITIONS)])),
];
const REPLICA_SET: Schema = &[METADATA, (2, "spec", SCALED_SPEC), (3, "status", REPLICA_STATUS)];
const STATEFUL_SET: Schema = &[
    METADATA,
    (2, "spec", SCALED_SPEC),
    (3, "status", Message(&[(2, "replicas", Number), (3, "readyReplicas", NonZero), (10, "conditions", CONDITIONS)])),
];
const DAEMON_SET: Schema = &[
    METADATA,
    (2, "spec", Message(&[(1, "selector", SELECTOR), (2, "template", TEMPLATE)])),
    (3, "status", Message(&[(10, "conditions", CONDITIONS)])),
];
const REPLICATION_CONTROLLER: Schema = &[
    METADATA,
    (2, "spec", Message(&[(1, "replicas", Number), (2, "selector", Map(&Text)), (3, "template", TEMPLATE)])),
    (3, "status", REPLICA_STATUS),
];
const JOB: Schema = &[
    METADATA,
    (2, "spec", Message(&[(4, "selector", SELECTOR), (6, "template", TEMPLATE)])),
    (3, "status", Message(&[(1, "conditions", POD_CONDITIONS)])),
];
const JOB_TEMPLATE: Type = Message(&[(2, "spec", Message(&[(6, "template", TEMPLATE)]))]);
const CRON_JOB: Schema = &[METADATA, (2, "spec", Message(&[(5, "jobTemplate", JOB_TEMPLATE)]))];
