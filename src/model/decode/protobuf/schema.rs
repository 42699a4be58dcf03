//! Messages as tables of their fields, and those that all kinds share.
//!
//! A field that is decoded from a kind with protobuf needs a row in that kind's schema. The test
//! `watching::encodings` holds a list in protobuf equal to the same objects in JSON.

use Type::{Bool, List, Map, Message, NonZero, Number, Text, Time, Wrapped};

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

/// The field of an envelope that has the answer.
pub const CONTENT: u64 = 2;
pub const LIST_METADATA_NUMBER: u64 = 1;
pub const LIST_ITEM_NUMBER: u64 = 2;
pub const LIST_METADATA: Schema =
    &[(2, "resourceVersion", Text), (3, "continue", Text), (4, "remainingItemCount", Number)];
pub const STATUS: Schema = &[(3, "message", Text)];
/// Only the fields that tell one version of an object from others, whatever its kind.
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
