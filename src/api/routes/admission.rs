//! The validating webhook for VPAs.
//!
//! It denies only a conflict that the request would add, so an overlap can always be repaired. On
//! any doubt it allows, with a warning. An allowed VPA is remembered until the watch delivers it,
//! so that of two conflicting creates at once, the second is denied. For the same reason, a request
//! whose rival has just been deleted or turned off waits for the watch to confirm that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::api::App;
use crate::api::access::Caller;
use crate::api::ask::{Ask, Context};
use crate::api::extract::Upload;
use crate::api::problem::Problem;
use crate::model::{Key, Kind, Object, OverlapPolicy, Seq};
use crate::rules::findings::{self, Reason};
use crate::rules::overlap::{self, OverlapCheck};
use crate::rules::{Overlay, Read, View};
use crate::source::project;

/// Longer than a write and its watch event take. A write that fails holds its target this long.
const RESERVED_FOR: Duration = Duration::from_secs(10);
/// Well within an API server's patience with a webhook.
const WAIT_FOR_RIVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Reservations(Mutex<Vec<Reservation>>);

/// A write that was allowed, and has not been seen yet.
struct Reservation {
    vpa: Object,
    is_deletion: bool,
    /// The log's end when it was made. Any later entry for the VPA tells how it turned out.
    seq: Seq,
    made: Instant,
}

enum Judgement {
    Allow { warnings: Vec<String> },
    Deny { message: String, rivals_are_leaving: bool },
}

const NO_OBJECTION: Judgement = Judgement::Allow { warnings: Vec::new() };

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

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "a parameter that is not described would be refused")]
struct CallOptions {
    /// The API server adds this to every call. It is ignored.
    timeout: Option<String>,
}

/// A validating webhook for both VPA kinds
#[utoipa::path(post, path = "/v1/admission", request_body = AdmissionReview, params(CallOptions),
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit(ask: Ask, upload: Upload) -> Result<Json<AdmissionVerdict>, Problem> {
    ask.caller.require_path(&ask.app, "post", "/v1/admission").await?;
    review(Ask::trusted(ask.app), &upload).await
}

/// The same, for an API server that cannot send a token
#[utoipa::path(post, path = "/v1/admission/{key}", request_body = AdmissionReview,
    params(("key" = String, Path, description = "A line of `--webhook-key-file`"), CallOptions),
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
    let (denial, warnings) = match decide(ask, Arc::new(request)).await {
        Ok(Judgement::Allow { warnings }) => (None, warnings),
        Ok(Judgement::Deny { message, .. }) => (Some(message), Vec::new()),
        Err(problem) => (None, vec![format!("allowed without a check for overlap: {}", problem.detail)]),
    };
    // The API server drops a warning that has a control character.
    let warnings = warnings.iter().map(|it| format!("vpa-index: {}", it.replace(char::is_control, " "))).collect();
    let status = denial.map(|message| Denial { code: 403, message });
    let response = AdmissionResponse { uid, allowed: status.is_none(), status, warnings };
    Ok(Json(AdmissionVerdict { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response }))
}

async fn decide(ask: Ask, request: Arc<AdmissionRequest>) -> Result<Judgement, Problem> {
    let is_subresource = request.sub_resource.as_ref().is_some_and(|name| !name.is_empty());
    if !request.kind.is_vpa() || is_subresource {
        return Ok(NO_OBJECTION);
    }
    let (mut commits, deadline) = (ask.app.store.commits(), tokio::time::Instant::now() + WAIT_FOR_RIVAL);
    loop {
        let request = Arc::clone(&request);
        let judgement = ask.clone().answer(move |context| judge(context, &request)).await?.body;
        let may_change = matches!(judgement, Judgement::Deny { rivals_are_leaving: true, .. })
            && tokio::time::Instant::now() < deadline;
        if !may_change || !matches!(tokio::time::timeout_at(deadline, commits.changed()).await, Ok(Ok(()))) {
            return Ok(judgement);
        }
    }
}

fn judge(context: &Context<'_>, request: &AdmissionRequest) -> Result<Judgement, Problem> {
    let read = |json: &RawValue| {
        project::manifest(&request.kind, json.get(), request.namespace.as_deref().unwrap_or("default"))
    };
    let reservation = |vpa: &Object, is_deletion: bool| {
        let reservation = Reservation { vpa: vpa.clone(), is_deletion, seq: context.as_of.seq, made: Instant::now() };
        (request.dry_run != Some(true)).then_some(reservation)
    };
    let old = request.old_object.as_deref().and_then(|json| read(json).ok());
    match request.operation.as_str() {
        "CREATE" | "UPDATE" => {}
        "DELETE" => {
            in_flight(context).extend(old.and_then(|old| reservation(&old, true)));
            return Ok(NO_OBJECTION);
        }
        _ => return Ok(NO_OBJECTION),
    }
    let new = read(request.object.as_deref().ok_or_else(|| Problem::bad_request("the request has no object"))?)
        .map_err(Problem::bad_request)?;
    // Without a status subresource, each recommendation arrives as an update.
    if new.meta.deleting.is_some() || old.as_ref().is_some_and(|old| spec_of(old) == spec_of(&new)) {
        return Ok(NO_OBJECTION);
    }
    context.require_vpas(Some(&new.key.namespace))?;
    if !has_current_vpas(context) {
        return Err(Problem::unavailable("it is not synced with the cluster"));
    }

    let mut reserved = in_flight(context);
    let nearby = reserved.iter().filter(|it| it.vpa.key.namespace == new.key.namespace);
    let (deleted, written): (Vec<&Reservation>, Vec<&Reservation>) = nearby.partition(|it| it.is_deletion);
    let with_written = Overlay::new(context.view, written.iter().map(|it| it.vpa.clone()))?;
    let policy = context.settings.overlap_policy;
    // A write in flight may yet fail, so a rival counts both where it is and where it is going.
    let conflicts = |vpa: &Object| -> Read<Vec<Key>> {
        let views: [&dyn View; 2] = [context.view, &with_written];
        let found = views.into_iter().map(|view| Ok(overlap::check(view, vpa, policy)?.conflicts)).flatten_ok();
        found.process_results(|found| found.unique().collect())
    };
    let (before, mut added) = (old.as_ref().map(conflicts).transpose()?.unwrap_or_default(), conflicts(&new)?);
    added.retain(|other| !before.contains(other));
    if !added.is_empty() {
        let staying = overlap::check(&with_written, &new, policy)?.conflicts;
        let is_leaving = |rival: &Key| !staying.contains(rival) || deleted.iter().any(|it| it.vpa.key == *rival);
        let message = denial(&new, &added, policy);
        return Ok(Judgement::Deny { message, rivals_are_leaving: added.iter().all(is_leaving) });
    }
    // The API server is about to refuse a second object of one name.
    if old.is_some() || context.view.get(&new.key)?.is_none() {
        reserved.extend(reservation(&new, false));
    }
    drop(reserved);
    Ok(Judgement::Allow { warnings: warnings(context.view, &new)? })
}

/// The reservations that are neither settled nor too old.
fn in_flight<'a>(context: &Context<'a>) -> MutexGuard<'a, Vec<Reservation>> {
    let mut reserved = context.app.reservations.0.lock();
    reserved.retain(|it| {
        it.made.elapsed() < RESERVED_FOR
            && matches!(context.snapshot.history().next_entry(&it.vpa.key, it.seq), Ok(None))
    });
    reserved
}

/// A denial rests on VPAs alone, so trouble with another kind or with the management cluster is no doubt.
fn has_current_vpas(context: &Context<'_>) -> bool {
    let are_settled = || {
        let sources = context.app.board.sources().into_iter().filter(|(source, _)| source.kind.is_vpa());
        sources.map(|(_, progress)| progress.phase.is_settled()).all_equal_value().is_ok_and(|settled| settled)
    };
    context.as_of.synced || context.app.store.is_healthy() && are_settled()
}

fn target_of(vpa: &Object) -> String {
    vpa.target().map(ToString::to_string).unwrap_or_default()
}

fn denial(vpa: &Object, rivals: &[Key], policy: OverlapPolicy) -> String {
    let can_be_off = vpa.key.kind == Kind::VPA && vpa.vpa().is_some_and(|vpa| !vpa.startup_boost);
    let way_out = match policy == OverlapPolicy::Active && can_be_off {
        true => "edit that one, delete it first, or set this one's updateMode to Off",
        false => "edit that one, or delete it first",
    };
    format!("{} is already the target of {}; {way_out}", target_of(vpa), rivals.iter().join(", "))
}

fn warnings(view: &dyn View, vpa: &Object) -> Read<Vec<String>> {
    let OverlapCheck { conflicts, shared, .. } = overlap::check(view, vpa, OverlapPolicy::Active)?;
    let sharing = [(Reason::Overlap, conflicts), (Reason::SharedTarget, shared)];
    let sharing = sharing.into_iter().filter(|(_, others)| !others.is_empty()).map(|(reason, others)| {
        format!("{reason:?}: {} is also the target of {}.", target_of(vpa), others.iter().join(", "))
    });
    let found = findings::of_vpa(&Overlay::new(view, [vpa.clone()])?, vpa)?;
    Ok(sharing.chain(found.iter().map(|it| format!("{:?}: {} {}", it.reason, it.message, it.fix))).collect())
}

fn spec_of(vpa: &Object) -> Option<serde_json::Value> {
    serde_json::from_slice::<serde_json::Value>(&vpa.vpa()?.manifest).ok()?.get_mut("spec").map(serde_json::Value::take)
}
