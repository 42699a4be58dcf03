//! Audit entries, as the API server's webhook sends them or its log file has them.
//!
//! An entry is a claim if it reports a write that was completed, allowed and no dry run. Its level decides
//! the proof: only `RequestResponse` has the new resourceVersion, and only `Metadata` hides a deletion's dry run.
//! Of the objects in an entry, only the keys that `splitter` keeps have values here.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::UserInfo;
use crate::model::decode::without_position;
use crate::model::{Channel, Claim, Key, Proof, Time, Verb, clipped, fingerprint, or_default};

/// The object that an API group, a resource, a namespace and a name stand for, if its changes are logged.
pub type Locate<'a> = &'a dyn Fn(&str, &str, &str, &str) -> Option<Key>;

#[derive(Deserialize)]
struct Envelope {
    kind: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an audit Event")]
struct Event<'a> {
    level: String,
    stage: String,
    verb: String,
    #[serde(rename = "auditID", default)]
    audit_id: String,
    #[serde(rename = "requestURI", default)]
    request_uri: String,
    #[serde(default, deserialize_with = "or_default")]
    user: UserInfo,
    impersonated_user: Option<UserInfo>,
    object_ref: Option<ObjectRef>,
    response_status: Option<Status>,
    #[serde(borrow)]
    request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    response_object: Option<&'a RawValue>,
    request_received_timestamp: Option<Time>,
    stage_timestamp: Time,
    annotations: Option<HashMap<String, IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ObjectRef {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
    uid: Option<String>,
    resource_version: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    code: Option<u16>,
    details: Option<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Response {
    #[serde(default)]
    metadata: Metadata,
    items: Option<Vec<Response>>,
}

/// The options of a deletion, or an eviction that has those options inside.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    dry_run: Option<Vec<IgnoredAny>>,
    delete_options: Option<Box<Options>>,
}

/// An entry's time and its claims, or `None` for an EventList without items.
pub fn read(
    json: &[u8],
    channel: Channel,
    is_truncated: bool,
    locate: Locate<'_>,
) -> Result<Option<(Time, Vec<Claim>)>, String> {
    match serde_json::from_slice::<Event<'_>>(json) {
        Ok(event) => Ok(Some((event.stage_timestamp, event.claims(channel, is_truncated, locate).unwrap_or_default()))),
        Err(_) if serde_json::from_slice(json).is_ok_and(|Envelope { kind }| kind == "EventList") => Ok(None),
        Err(error) => Err(without_position(&error)),
    }
}

impl Event<'_> {
    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.request_uri.split_once('?')?.1.as_bytes());
        pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into_owned())
    }

    /// `None` unless it is a write that took effect, as far as the entry shows.
    fn verb(&self, target: &ObjectRef) -> Option<Verb> {
        let code = self.response_status.as_ref()?.code.filter(|code| (200..300).contains(code))?;
        let verb = match (self.verb.as_str(), target.subresource.as_str()) {
            ("create", "") => Verb::Create,
            ("update" | "patch", "") if code == 201 => Verb::Create,
            ("update" | "patch", "" | "scale" | "resize" | "ephemeralcontainers") => Verb::Update,
            ("create", "binding") => Verb::Bind,
            ("update" | "patch", "status") => Verb::UpdateStatus,
            ("delete" | "deletecollection", "") => Verb::Delete,
            ("create", "eviction") => Verb::Evict,
            _ => return None,
        };
        let body = self.request_object.filter(|_| matches!(verb, Verb::Delete | Verb::Evict));
        let options: Options = body.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
        let in_body =
            [Some(&options), options.delete_options.as_deref()].into_iter().flatten().flat_map(|it| &it.dry_run);
        let is_dry_run = self.parameter("dryRun").is_some() || in_body.flatten().next().is_some();
        (self.stage == "ResponseComplete" && !is_dry_run).then_some(verb)
    }

    fn claims(&self, channel: Channel, is_truncated: bool, locate: Locate<'_>) -> Option<Vec<Claim>> {
        let target = self.object_ref.as_ref()?;
        let verb = self.verb(target)?;
        let user = match &self.impersonated_user {
            Some(assumed) => assumed.account(Some(&self.user)),
            None => self.user.account(None),
        };
        let (user, completed) = (user?, self.stage_timestamp);
        let given =
            |text: &Option<String>| text.as_deref().filter(|it| !it.is_empty()).map(|it| clipped(it).to_owned());
        let claim = |object: &Metadata, uid: Option<String>, proof: Proof| {
            let (namespace, name) =
                (object.namespace.as_ref().unwrap_or(&target.namespace), object.name.as_ref().unwrap_or(&target.name));
            let key = locate(&target.api_group, &target.resource, clipped(namespace), clipped(name))?;
            let is_update = matches!(verb, Verb::Update | Verb::UpdateStatus);
            let version = object.resource_version.as_deref().unwrap_or_default();
            Some(Claim {
                // A client may choose the auditID, so that alone tells no two requests apart.
                id: fingerprint(
                    format!("{}\0{completed}\0{key}\0{}\0{verb}\0{version}", self.audit_id, user.name).as_bytes(),
                ),
                key,
                verb,
                user: user.clone(),
                channel,
                received: self.request_received_timestamp.unwrap_or(completed),
                completed,
                uid,
                replaces: given(&target.resource_version).filter(|_| self.verb == "update" && is_update),
                manager: given(&self.parameter("fieldManager")).filter(|_| is_update),
                proof,
            })
        };
        let response = self.response_object.and_then(|json| serde_json::from_str(json.get()).ok());
        let Response { metadata, items } = response.unwrap_or_default();
        if let Some(items) = items.filter(|_| self.verb == "deletecollection") {
            let deleted = items.iter().map(|item| &item.metadata).filter(|it| it.deletion_timestamp.is_none());
            return Some(deleted.filter_map(|it| claim(it, Some(given(&it.uid)?), Proof::Uid)).collect());
        }
        // Only a deletion that was not deferred is answered with a Status, which has the UID.
        let deleted = self.response_status.as_ref().and_then(|status| given(&status.details.as_ref()?.uid));
        let is_truncated =
            is_truncated || self.annotations.as_ref().is_some_and(|it| it.contains_key("audit.k8s.io/truncated"));
        let (uid, proof) = match (verb, given(&metadata.uid), given(&metadata.resource_version)) {
            (Verb::Create, Some(uid), _) => (Some(uid), Proof::Uid),
            (_, Some(uid), Some(version)) => (Some(uid), Proof::Response(version)),
            (Verb::Delete, ..) if deleted.is_some() && self.level.starts_with("Request") && !is_truncated => {
                (deleted, Proof::Uid)
            }
            (Verb::Delete, ..) => (deleted, Proof::NameAndTime),
            _ => (given(&target.uid).filter(|_| self.verb == "update" && verb != Verb::Create), Proof::NameAndTime),
        };
        let claim = claim(&metadata, uid, proof)?;
        Some(Vec::from_iter(
            (!claim.key.name.is_empty() || matches!(verb, Verb::Create | Verb::Delete)).then_some(claim),
        ))
    }
}
