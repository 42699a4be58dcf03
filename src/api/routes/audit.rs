//! The API server's audit entries, from its webhook or its log file.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, Request, State};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::access::Caller;
use crate::api::app::App;
use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::api::context::Answer;
use crate::api::extract::Upload;
use crate::api::parameters::CallOptions;
use crate::api::problem::{Code, Problem};
use crate::model::Time;
use crate::service::Refusal;
use crate::source::claims::audit::{Entries, MAX_UNREADABLE};

/// The API server gives up after 30 s, and then tries again.
const WAIT_FOR_STORE: Duration = Duration::from_secs(20);

#[derive(Serialize, ToSchema)]
pub struct AuditReceipt {
    /// The audit entries that were read.
    entries: usize,
    /// The writes among them, of kinds whose changes are logged. The rest is passed over.
    writes: usize,
    /// The lines that are no audit entries, each with the cause.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<String>,
}

/// Audit entries, which say who made the changes
#[utoipa::path(post, path = "/v1/audit", params(CallOptions),
    request_body(description = "An `audit.k8s.io/v1` EventList, or Events as JSON lines", content((Object = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, description = "They are stored, and will be joined in a moment", body = Answer<AuditReceipt>)))]
pub async fn audit(ask: Ask, request: Request) -> Reply {
    if !ask.app.access.has_rights() {
        return Err(Problem::forbidden(
            "whoever may read could write a false name here; post to /v1/audit/KEY, with a line of --webhook-key-file",
        ));
    }
    ask.app.access.require_path(&ask.caller, "post", "/v1/audit").await?;
    receive(ask.trusted(), request).await
}

/// The same, with a key in place of a token
#[utoipa::path(post, path = "/v1/audit/{key}",
    params(("key" = String, Path, description = "A line of `--webhook-key-file`"), CallOptions),
    request_body(description = "An `audit.k8s.io/v1` EventList, or Events as JSON lines", content((Object = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, description = "They are stored, and will be joined in a moment", body = Answer<AuditReceipt>)))]
pub async fn audit_with_key(State(app): State<Arc<App>>, mut request: Request) -> Reply {
    app.access.check_webhook_key(request.uri())?;
    // With a share of its own, so that a large upload takes nothing from the admission webhook.
    let caller = Caller::trusted("/v1/audit");
    request.extensions_mut().insert(caller.clone());
    receive(Ask::by(app, caller), request).await
}

async fn receive(ask: Ask, request: Request) -> Reply {
    let (state, mut ask) = (Arc::clone(&ask.app.state), ask.even_before_first_sync());
    if state.settings().no_identities {
        return Err(Problem::forbidden("identities are turned off by --no-identities"));
    }
    let (upload, reading) = (Upload::from_request(request, &ask.app).await?, Arc::clone(&state));
    let Entries { count, claims, unreadable } =
        upload.read(&mut ask, move |text| Ok(reading.read_audit(text)?)).await?;
    if let Some(first) = unreadable.first().filter(|_| count == 0 || unreadable.len() > MAX_UNREADABLE) {
        let what = if count == 0 { "no audit entry".to_owned() } else { format!("over {MAX_UNREADABLE} faults") };
        return Err(Problem::body(format!("the body has {what}, so nothing was taken; {first}")));
    }
    let receipt = AuditReceipt { entries: count, writes: claims.len(), unreadable };
    let stored = tokio::time::timeout(WAIT_FOR_STORE, state.claims.add(claims, Time::now())).await;
    stored.map_err(|_| Problem::new(Code::StoreUnavailable, "nothing can be stored for now"))?.map_err(|refusal| {
        let code = match refusal {
            Refusal::TooMany => Code::BodyTooLarge,
            Refusal::Full => Code::Overloaded,
            Refusal::Stopped(_) => Code::StoreUnavailable,
        };
        Problem::new(code, refusal.to_string())
    })?;
    ask.in_lane(Lane::Lookups).answer(|_| Ok(receipt)).await
}
