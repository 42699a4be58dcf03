//! The validating webhook for VPAs. [`crate::rules::proposals::admission`] has its policy.
//!
//! On any doubt it allows, with a warning. A request whose rival has just been deleted or turned
//! off waits for the watch to confirm that. Whoever proposed a write that it does not deny is noted as a claim.

mod messages;
mod verdict;

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Request, State};
use utoipa::IntoParams;

use crate::api::access::Caller;
use crate::api::app::App;
use crate::api::ask::Ask;
use crate::api::capacity::Lane;
use crate::api::extract::{HUNG_UP, Upload};
use crate::model::{Claim, Time, Via};
use crate::query::Problem;
use crate::service;
use crate::source::claims::review::{self};
use messages::{AdmissionRequest, AdmissionResponse, AdmissionReview, AdmissionVerdict, Denial};
use verdict::{WAIT, judge};

/// For a claim to be stored. A write is not held up longer for the sake of its author's name.
const WAIT_FOR_STORE: Duration = Duration::from_secs(1);

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "a parameter that is not described would be refused")]
pub struct CallOptions {
    /// The API server adds this to every call. It is ignored.
    timeout: Option<String>,
}

/// A validating webhook for both VPA kinds
#[utoipa::path(post, path = "/v1/admission", request_body = AdmissionReview, params(CallOptions),
    responses((status = 200, description = "An AdmissionReview", body = AdmissionVerdict)))]
pub async fn admit(ask: Ask, request: Request) -> Result<Json<AdmissionVerdict>, Problem> {
    ask.app.require_reporter(&ask.caller, Via::Admission).await?;
    let (upload, is_entitled) = (Upload::new(&ask.app, &ask.caller.name), ask.app.access.has_rights());
    review(ask.app, upload, request, is_entitled).await
}

/// The validating webhook, for an API server that cannot send a token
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
