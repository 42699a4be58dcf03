//! The API server's audit entries, from its webhook or its log file.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

use super::admission::CallOptions;
use crate::api::access::Caller;
use crate::api::app::App;
use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::api::extract::{HUNG_UP, Upload};
use crate::model::{Time, Via};
use crate::query::{Answer, Code, Problem};
use crate::service;
use crate::source::claims::stream::{AuditStream, Bookmark, Entries, MAX_UNREADABLE};

/// The API server gives up after 30 s, and then tries again.
const WAIT_FOR_STORE: Duration = Duration::from_secs(20);
const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(250);
/// So much of a body is read at a time.
const PIECE_BYTES: usize = 256 << 10;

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
        let problem = Problem::forbidden(
            "whoever may read could write a false name here; post to /v1/audit/KEY, with a line of --webhook-key-file",
        );
        ask.app.note_stranger(Via::Audit, &problem);
        return Err(problem);
    }
    ask.app.require_reporter(&ask.caller, Via::Audit).await?;
    receive(ask.trusted(), request).await
}

/// Audit entries, with a key in place of a token
#[utoipa::path(post, path = "/v1/audit/{key}",
    params(("key" = String, Path, description = "A line of `--webhook-key-file`"), CallOptions),
    request_body(description = "An `audit.k8s.io/v1` EventList, or Events as JSON lines", content((Object = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, description = "They are stored, and will be joined in a moment", body = Answer<AuditReceipt>)))]
pub async fn audit_with_key(State(app): State<Arc<App>>, mut request: Request) -> Reply {
    app.access.check_webhook_key(request.uri()).inspect_err(|problem| app.note_stranger(Via::Audit, problem))?;
    // With a share of its own, so that a large upload takes nothing from the admission webhook.
    let caller = Caller::trusted("/v1/audit");
    request.extensions_mut().insert(caller.clone());
    receive(Ask::by(app, caller), request).await
}

async fn receive(ask: Ask, request: Request) -> Reply {
    let (state, ask) = (Arc::clone(&ask.app.state), ask.even_before_first_sync().in_lane(Lane::Audit));
    if state.settings().no_identities {
        return Err(Problem::forbidden("identities are turned off by --no-identities"));
    }
    let mut delivery = Delivery { state, bookmark: Bookmark::default(), without_room: 0, fault: Some(HUNG_UP.into()) };
    let receipt = delivery.take(ask.clone(), request.into_body()).await;
    delivery.fault = receipt.as_ref().err().map(|problem| problem.detail.clone());
    let receipt = receipt?;
    if let Some(first) = receipt.unreadable.first() {
        tracing::warn!(lines = receipt.unreadable.len(), first, "some audit entries cannot be read");
        delivery.state.claims.count_refusal(Via::Audit, 0);
    }
    // The claims count already, so a store that stalls loses none of them.
    if !matches!(timeout(WAIT_FOR_STORE, delivery.state.claims.store()).await, Ok(Ok(()))) {
        tracing::warn!("audit entries were refused, since nothing can be stored for now");
        delivery.state.claims.count_refusal(Via::Audit, 0);
        return Err(Problem::new(Code::StoreUnavailable, "nothing can be stored for now"));
    }
    ask.compute(|context| Ok(Json(Answer { body: receipt, as_of: context.as_of }).into_response())).await
}

/// One body on its way in. However that ends, what was not taken of it is counted, logged and noted as lost.
struct Delivery {
    state: Arc<service::State>,
    /// The claims up to here have been noted.
    bookmark: Bookmark,
    without_room: usize,
    fault: Option<String>,
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if let Some(cause) = &self.fault {
            tracing::warn!(cause, "a body of audit entries was not taken whole");
            self.state.claims.count_refusal(Via::Audit, self.without_room);
            self.state.claims.note_losses(self.bookmark.rest(Time::now()), Time::now());
        }
    }
}

impl Delivery {
    async fn take(&mut self, ask: Ask, body: Body) -> Result<AuditReceipt, Problem> {
        let (ask, mut body) = (ask.keeping_a_place()?, body.into_data_stream());
        let (mut upload, mut stream, mut writes) = (Upload::new(&ask.app, &ask.caller.name), AuditStream::default(), 0);
        loop {
            let is_last = upload.fill(&mut body, PIECE_BYTES, stream.held_bytes()).await?;
            let (state, piece) = (Arc::clone(&self.state), std::mem::take(&mut upload.bytes));
            let read = move || Ok((state.read_audit_piece(&mut stream, &piece, is_last)?, stream));
            let entries;
            (entries, stream) = ask.clone().prepare(read).await?;
            writes += entries.claims.len();
            self.note(entries).await?;
            self.bookmark = stream.bookmark;
            match stream.unreadable.first() {
                Some(first) if stream.has_given_up() => {
                    let detail =
                        format!("the body has over {MAX_UNREADABLE} faults, so the rest was not read; {first}");
                    return Err(Problem::body(detail));
                }
                Some(first) if is_last && stream.count == 0 => {
                    return Err(Problem::body(format!("the body has no audit entry, so nothing was taken; {first}")));
                }
                _ if is_last => {
                    return Ok(AuditReceipt { entries: stream.count, writes, unreadable: stream.unreadable });
                }
                _ => {}
            }
        }
    }

    /// Where there is no room, the sender waits for the join to make some.
    async fn note(&mut self, Entries { claims, losses }: Entries) -> Result<(), Problem> {
        self.state.claims.note_losses(losses, Time::now());
        let deadline = Instant::now() + WAIT_FOR_STORE;
        self.without_room = claims.len();
        for claim in claims.into_iter().map(Arc::new) {
            while let Err(full) = self.state.claims.note(&claim, Time::now()) {
                if Instant::now() >= deadline {
                    return Err(Problem::new(Code::Overloaded, full.to_string()));
                }
                sleep(LOOK_FOR_ROOM_EVERY).await;
            }
            self.without_room -= 1;
        }
        Ok(())
    }
}
