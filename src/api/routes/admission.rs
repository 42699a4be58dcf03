//! The validating webhook for VPAs. [`crate::rules::proposals::admission`] has its policy.
//!
//! On any doubt it allows, with a warning. A request whose rival has just been deleted or turned
//! off waits for the watch to confirm that. Whoever proposed a write that it does not deny is noted as a claim.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use crate::api::access::Caller;
use crate::api::app::App;
use crate::api::ask::Ask;
use crate::api::capacity::Lane;
use crate::api::extract::{HUNG_UP, Upload};
use crate::model::{Claim, Kind, Object, Time, Via};
use crate::query::{Code, Context, Problem};
use crate::rules::proposals::admission::{self, Decision, Reservation};
use crate::service;
use crate::source::claims::UserInfo;
use crate::source::claims::review::{self, Review};
use crate::source::project;

/// For a rival to leave, and for each step's work. An API server waits 10 s for a webhook by default.
const WAIT: Duration = Duration::from_secs(2);

/// For a claim to be stored. A write is not held up longer for the sake of its author's name.
const WAIT_FOR_STORE: Duration = Duration::from_secs(1);

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "a parameter that is not described would be refused")]
pub struct CallOptions {
    /// The API server adds this to every call. It is ignored.
    timeout: Option<String>,
}

/// A create or an update that could add a conflict.
struct Write {
    old: Option<Object>,
    new: Object,
    is_dry_run: bool,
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
    user_info: Option<UserInfo>,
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
#[utoipa::path(post, path = "/v1/admission", request_body = AdmissionReview, params(CallOptions),
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit(ask: Ask, request: Request) -> Result<Json<AdmissionVerdict>, Problem> {
    ask.app.require_reporter(&ask.caller, Via::Admission).await?;
    let (upload, is_entitled) = (Upload::new(&ask.app, &ask.caller.name), ask.app.access.has_rights());
    review(ask.app, upload, request, is_entitled).await
}

/// The same, for an API server that cannot send a token
#[utoipa::path(post, path = "/v1/admission/{key}", request_body = AdmissionReview,
    params(("key" = String, Path, description = "A line of `--webhook-key-file`"), CallOptions),
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit_with_key(State(app): State<Arc<App>>, request: Request) -> Result<Json<AdmissionVerdict>, Problem> {
    app.access.check_webhook_key(request.uri()).inspect_err(|problem| app.note_stranger(Via::Admission, problem))?;
    let upload = Upload::new(&app, "/v1/admission");
    review(app, upload, request, true).await
}

/// One review on its way in. If it is not read, its write goes ahead all the same, and so it is noted as lost.
struct Delivery<'a> {
    /// `None` where the review would not have been recorded.
    state: Option<&'a service::State>,
    upload: Upload,
    fault: Option<String>,
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        if let Some((state, cause)) = self.state.zip(self.fault.as_ref()) {
            let loss = review::loss_of_unread(&self.upload.bytes, Time::now());
            tracing::warn!(cause, namespace = &*loss.namespace, user = loss.user, "an admission review was not read");
            state.claims.count_refusal(Via::Admission, 0);
            state.claims.note_losses([loss], Time::now());
        }
    }
}

impl Delivery<'_> {
    async fn read(&mut self, request: Request) -> Result<(Option<Arc<Claim>>, AdmissionRequest), Problem> {
        self.upload.fill_whole(request.into_body()).await?;
        let parse = || {
            let AdmissionReview { request } = serde_json::from_slice(&self.upload.bytes)?;
            Ok::<_, serde_json::Error>((self.state.and_then(|_| request.claim()).map(Arc::new), request))
        };
        let parsed = if self.upload.is_small() { parse() } else { tokio::task::block_in_place(parse) };
        parsed.map_err(|error| Problem::body(format!("the body is not an AdmissionReview: {error}")))
    }
}

/// Only a caller who `is_entitled` is believed about the user. Any other could make up the review.
async fn review(
    app: Arc<App>,
    upload: Upload,
    request: Request,
    is_entitled: bool,
) -> Result<Json<AdmissionVerdict>, Problem> {
    let state = Some(&*app.state).filter(|state| is_entitled && !state.settings().no_identities);
    let mut delivery = Delivery { state, upload, fault: Some(HUNG_UP.into()) };
    let read = delivery.read(request).await;
    delivery.fault = read.as_ref().err().map(|problem| problem.detail.clone());
    let ((claim, request), claims) = (read?, &app.state.claims);
    // The claim comes before the verdict, since an API server that tires of waiting for that lets the write pass.
    claim.iter().try_for_each(|claim| claims.note(claim, Time::now())).map_err(Problem::internal)?;
    let (uid, namespace) = (request.uid.clone(), Caller::trusted(request.namespace.as_deref().unwrap_or("default")));
    let ask = Ask::by(Arc::clone(&app), namespace).in_lane(Lane::Webhook).limited_to(WAIT);
    let judged = if app.never_denies { Ok(Default::default()) } else { judge(ask, request).await };
    let (denial, warnings) = judged
        .unwrap_or_else(|problem| (None, vec![format!("allowed without a check for overlap: {}", problem.detail)]));
    match claim {
        Some(claim) if denial.is_some() => claims.withdraw(&claim),
        Some(_) => drop(tokio::time::timeout(WAIT_FOR_STORE, claims.store()).await),
        None => {}
    }
    // The API server drops a warning that has a control character.
    let warnings = warnings.iter().map(|it| format!("vpa-index: {}", it.replace(char::is_control, " "))).collect();
    let status = denial.map(|message| Denial { code: 403, message });
    let response = AdmissionResponse { uid, allowed: status.is_none(), status, warnings };
    Ok(Json(AdmissionVerdict { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response }))
}

impl AdmissionRequest {
    fn claim(&self) -> Option<Claim> {
        let [old, new] = [&self.old_object, &self.object].map(|json| json.as_deref().map(RawValue::get));
        let review = Review { kind: &self.kind, operation: &self.operation, user: self.user_info.as_ref()?, old, new };
        (self.kind.is_vpa() && self.dry_run != Some(true)).then(|| review.claim(Time::now()))?
    }
}

/// The denial, or else the warnings.
async fn judge(ask: Ask, request: AdmissionRequest) -> Result<(Option<String>, Vec<String>), Problem> {
    if !request.kind.is_vpa() || request.sub_resource.as_ref().is_some_and(|name| !name.is_empty()) {
        return Ok(Default::default());
    }
    let (ask, deadline) = (ask.keeping_a_place()?, Instant::now() + WAIT);
    let mut commits = ask.app.state.store.commits();
    let first = ask.compute(move |context| {
        let write = read(context, &request)?;
        write.map(|write| Ok((decide(context, &write)?, Arc::new(write)))).transpose()
    });
    let Some((mut decision, write)) = first.await? else { return Ok(Default::default()) };
    while let Decision::Deny { message, rivals_are_leaving } = decision {
        let may_change = rivals_are_leaving && Instant::now() < deadline;
        if !may_change || !matches!(timeout_at(deadline, commits.changed()).await, Ok(Ok(()))) {
            return Ok((Some(message), Vec::new()));
        }
        let write = Arc::clone(&write);
        decision = ask.compute(move |context| decide(context, &write)).await?;
    }
    let warnings = ask.compute(move |context| {
        let scope = context.pinned.scope(&write.new.key.namespace, context.now())?;
        Ok(admission::warnings(scope, &*context.pinned.findings(scope.namespace, scope.now)?, &write.new)?)
    });
    Ok((
        None,
        warnings.await.unwrap_or_else(|problem| vec![format!("its findings were not checked: {}", problem.detail)]),
    ))
}

/// `None` if there is nothing to decide. A deletion is only reserved.
fn read(context: &Context<'_>, request: &AdmissionRequest) -> Result<Option<Write>, Problem> {
    let (namespace, is_dry_run) = (request.namespace.as_deref().unwrap_or("default"), request.dry_run == Some(true));
    let read = |json: &RawValue| project::manifest(&request.kind, json.get(), namespace);
    let old = request.old_object.as_deref().and_then(|json| read(json).ok());
    match (request.operation.as_str(), old) {
        ("CREATE" | "UPDATE", old) => {
            let new = request.object.as_deref().ok_or_else(|| Problem::body("the request has no object"))?;
            let new = read(new).map_err(|cause| Problem::body(cause.to_string()))?;
            return Ok(admission::needs_decision(old.as_ref(), &new).then_some(Write { old, new, is_dry_run }));
        }
        ("DELETE", Some(old)) if !is_dry_run => {
            let reservation = Reservation::new(&old, true, context.as_of.seq);
            context.state.reservations.in_namespace(&old.key.namespace, |reserved| reserved.add(reservation));
        }
        _ => {}
    }
    Ok(None)
}

fn decide(context: &Context<'_>, Write { old, new, is_dry_run }: &Write) -> Result<Decision, Problem> {
    context.require_vpas(Some(&new.key.namespace))?;
    if !context.state.has_current_vpas() {
        return Err(Problem::new(Code::NotSynced, "it is not synced with the cluster"));
    }
    context.state.reservations.in_namespace(&new.key.namespace, |reserved| {
        let policy = context.settings.overlap_policy;
        let decision =
            admission::decide((context.view, context.snapshot), (old.as_ref(), new), reserved.iter(), policy)?;
        if decision == (Decision::Allow { reserves: true }) && !is_dry_run {
            reserved.add(Reservation::new(new, false, context.as_of.seq));
        }
        Ok(decision)
    })
}
