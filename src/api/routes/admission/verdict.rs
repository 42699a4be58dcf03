//! The verdict on a write, which waits for a rival that is leaving.

use std::sync::Arc;
use std::time::Duration;

use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::messages::AdmissionRequest;
use crate::api::ask::Ask;
use crate::model::Object;
use crate::query::{Code, Context, Problem};
use crate::rules::proposals::admission::{self, Decision, Reservation};
use crate::source::project;

/// For a rival to leave, and for each step's work. An API server waits 10 s for a webhook by default.
pub const WAIT: Duration = Duration::from_secs(2);

/// A create or an update that could add a conflict.
struct Write {
    old: Option<Object>,
    new: Object,
    is_dry_run: bool,
}

/// The denial, or else the warnings.
pub async fn judge(ask: Ask, request: AdmissionRequest) -> Result<(Option<String>, Vec<String>), Problem> {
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
