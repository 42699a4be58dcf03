//! The validating webhook for VPAs.
//!
//! It denies only a conflict that the request would add, so an overlap can always be repaired. On
//! any doubt it allows, with a warning. An allowed VPA is remembered until the watch delivers it,
//! so that of two conflicting creates at once, the second is denied.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::api::App;
use crate::api::access::Caller;
use crate::api::ask::{Ask, Context};
use crate::api::extract::Upload;
use crate::api::problem::Problem;
use crate::model::{Key, Kind, Object, OverlapPolicy, Seq};
use crate::rules::{Overlay, Read, View, findings, overlap};
use crate::source::project;

/// Longer than a write and its watch event take. A write that fails holds its target this long.
const RESERVED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Reservations(Mutex<Vec<Reservation>>);

struct Reservation {
    vpa: Object,
    /// The log's end when it was made. Any later entry for the VPA tells how it turned out.
    seq: Seq,
    made: Instant,
}

#[derive(Deserialize, ToSchema)]
pub struct AdmissionReview {
    request: AdmissionRequest,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest {
    uid: String,
    kind: Kind,
    operation: String,
    namespace: Option<String>,
    sub_resource: Option<String>,
    dry_run: Option<bool>,
    #[schema(value_type = Option<Object>)]
    object: Option<Box<RawValue>>,
    #[schema(value_type = Option<Object>)]
    old_object: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionVerdict {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse,
}

#[derive(Default, Serialize, ToSchema)]
struct AdmissionResponse {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Denial {
    code: u16,
    message: String,
}

/// A validating webhook for both VPA kinds
#[utoipa::path(post, path = "/v1/admission", request_body = AdmissionReview,
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit(ask: Ask, upload: Upload) -> Result<Json<AdmissionVerdict>, Problem> {
    ask.caller.require_path(&ask.app, "post", "/v1/admission").await?;
    review(Ask::trusted(ask.app), &upload).await
}

/// The same, for an API server that cannot send a token
#[utoipa::path(post, path = "/v1/admission/{key}", request_body = AdmissionReview,
    params(("key" = String, Path, description = "A line of `--webhook-key-file`")),
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit_with_key(
    State(app): State<Arc<App>>,
    request: axum::extract::Request,
) -> Result<Json<AdmissionVerdict>, Problem> {
    Caller::check_webhook_key(&app, request.uri().path().rsplit('/').next().unwrap_or(""))?;
    let upload = <Upload as axum::extract::FromRequest<_>>::from_request(request, &app).await?;
    review(Ask::trusted(app), &upload).await
}

async fn review(ask: Ask, upload: &Upload) -> Result<Json<AdmissionVerdict>, Problem> {
    let AdmissionReview { request } = serde_json::from_slice(&upload.bytes)
        .map_err(|error| Problem::bad_request(format!("the body is not an AdmissionReview: {error}")))?;
    let uid = request.uid.clone();
    let is_subresource = request.sub_resource.as_ref().is_some_and(|name| !name.is_empty());
    let judged =
        match request.kind.is_vpa() && matches!(request.operation.as_str(), "CREATE" | "UPDATE") && !is_subresource {
            true => ask.answer(move |context| judge(context, &request)).await.map(|answer| answer.body),
            false => Ok((None, Vec::new())),
        };
    let (denial, warnings) =
        judged.unwrap_or_else(|problem| (None, vec![format!("overlap was not checked: {}", problem.detail)]));
    // The API server drops a warning that has a control character.
    let warnings = warnings.iter().map(|it| format!("vpa-index: {}", it.replace(char::is_control, " "))).collect();
    let status = denial.map(|message| Denial { code: 403, message });
    let response = AdmissionResponse { uid, allowed: status.is_none(), status, warnings };
    Ok(Json(AdmissionVerdict { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response }))
}

/// The denial, if any, and the warnings.
fn judge(context: &Context<'_>, request: &AdmissionRequest) -> Result<(Option<String>, Vec<String>), Problem> {
    let read = |json: &RawValue| {
        project::manifest(&request.kind, json.get(), request.namespace.as_deref().unwrap_or("default"))
    };
    let new = read(request.object.as_deref().ok_or_else(|| Problem::bad_request("the request has no object"))?)
        .map_err(Problem::bad_request)?;
    let old = request.old_object.as_deref().and_then(|json| read(json).ok());
    context.require_vpas(Some(&new.key.namespace))?;
    if !context.as_of.synced {
        return Err(Problem::unavailable("it is not synced with the cluster"));
    }
    // Without a status subresource, each recommendation arrives as an update.
    if new.meta.deleting.is_some() || old.as_ref().is_some_and(|old| spec_of(old) == spec_of(&new)) {
        return Ok((None, Vec::new()));
    }

    let mut reserved = context.app.reservations.0.lock();
    reserved.retain(|it| {
        it.made.elapsed() < RESERVED_FOR && matches!(context.snapshot.next_entry(&it.vpa.key, it.seq), Ok(None))
    });
    let pending = reserved.iter().map(|it| &it.vpa).filter(|vpa| vpa.key.namespace == new.key.namespace);
    let with_pending = Overlay::new(context.view, pending.cloned())?;
    let policy = context.settings.overlap_policy;
    let conflicts = |vpa: &Object| -> Read<Vec<Key>> {
        let views: [&dyn View; 2] = [context.view, &with_pending];
        let found = views.into_iter().map(|view| Ok(overlap::check(view, vpa, policy)?.conflicts)).flatten_ok();
        found.process_results(|found| found.unique().collect())
    };
    let (existing, added): (Vec<Key>, Vec<Key>) = {
        let before = old.as_ref().map(conflicts).transpose()?.unwrap_or_default();
        conflicts(&new)?.into_iter().partition(|other| before.contains(other))
    };
    let target = new.target().map(ToString::to_string).unwrap_or_default();
    if !added.is_empty() {
        let way_out = match policy {
            OverlapPolicy::Active => "edit that one, or set one of them to updateMode Off",
            OverlapPolicy::Any => "edit that one, or delete it first",
        };
        return Ok((
            Some(format!("{target} is already the target of {}; {way_out}", added.iter().join(", "))),
            Vec::new(),
        ));
    }
    let is_doomed = old.is_none() && context.view.get(&new.key)?.is_some();
    if request.dry_run != Some(true) && !is_doomed {
        reserved.push(Reservation { vpa: new.clone(), seq: context.as_of.seq, made: Instant::now() });
    }
    drop(reserved);

    let shared = overlap::check(context.view, &new, policy)?.shared;
    let sharing =
        [("Overlap", existing), ("SharedTarget", shared)].into_iter().filter(|(_, others)| !others.is_empty());
    let mut warnings = Vec::from_iter(
        sharing
            .map(|(reason, others)| format!("{reason}: {target} is also the target of {}.", others.iter().join(", "))),
    );
    let found = findings::of_vpa(&Overlay::new(context.view, [new.clone()])?, &new)?;
    warnings.extend(found.iter().map(|it| format!("{:?}: {} {}", it.reason, it.message, it.fix)));
    Ok((None, warnings))
}

fn spec_of(vpa: &Object) -> Option<serde_json::Value> {
    serde_json::from_slice::<serde_json::Value>(&vpa.vpa()?.manifest).ok()?.get_mut("spec").map(serde_json::Value::take)
}
