//! The series about findings: how many there are and where, and what keeps some from being found.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use prometheus::proto::MetricFamily;
use strum::VariantArray;

use crate::api::ask::Ask;
use crate::api::exposition::{family, labels, source_labels};
use crate::model::Read;
use crate::query::{Context, Problem};
use crate::rules::findings::{self, Reason};

const REVIEWS_AT_ONCE: usize = 8;
/// These two together are within a scrape's usual time-out.
const EXAMINING: Duration = Duration::from_secs(4);
const REVIEWS_TIMEOUT: Duration = Duration::from_secs(5);

/// A start examines the namespaces once it has synced. Alerts must not resolve meanwhile, least of all while the
/// API server is out of reach, so an earlier scrape examines them as they are stored.
async fn examine_if_partial(ask: &Ask) {
    if !ask.app.state.derived.is_partial() {
        return;
    }
    let ask = ask.clone().trusted().limited_to(EXAMINING);
    let examined = ask.compute(|context| {
        for namespace in findings::namespaces(context.view, context.settings)? {
            if context.pinned.why_unexamined(&namespace).is_none() {
                context.pinned.findings(&namespace, context.now())?;
            }
        }
        context.state.derived.set_partial(false);
        Ok(())
    });
    // What was examined is kept, and the next scrape goes on from there.
    if let Err(problem) = examined.await {
        tracing::debug!(cause = problem.detail, "the findings are not counted yet");
    }
}

/// Of the namespaces that have findings, those whose VPAs the caller may list. It is none if that cannot be found out.
pub async fn visible_namespaces(ask: &Ask) -> BTreeSet<String> {
    examine_if_partial(ask).await;
    let all = BTreeSet::from_iter(ask.app.state.derived.counts().into_keys().map(|(namespace, ..)| namespace));
    let reviewed = async {
        if ask.app.access.may_list_vpas(&ask.caller, "").await? {
            return Ok::<_, Problem>(all);
        }
        let allowed = |namespace: String| async move {
            Ok(ask.app.access.may_list_vpas(&ask.caller, &namespace).await?.then_some(namespace))
        };
        let answers = stream::iter(all).map(allowed).buffer_unordered(REVIEWS_AT_ONCE);
        answers.try_filter_map(|it| std::future::ready(Ok(it))).try_collect().await
    };
    tokio::time::timeout(REVIEWS_TIMEOUT, reviewed).await.ok().and_then(Result::ok).unwrap_or_default()
}

pub fn families(context: &Context<'_>, visible: &BTreeSet<String>) -> Read<Vec<MetricFamily>> {
    let state = context.state;
    // Until every namespace has been examined, a count would be a guess.
    if !context.snapshot.head().ready || state.derived.is_partial() {
        return Ok(Vec::new());
    }
    let mut totals = BTreeMap::from_iter(Reason::VARIANTS.iter().map(|reason| ((*reason, reason.severity()), 0)));
    let mut by_namespace = Vec::new();
    for ((namespace, reason, severity), count) in state.derived.counts() {
        *totals.entry((reason, severity)).or_default() += count;
        if visible.contains(&namespace) {
            let named = labels([
                ("namespace", &namespace),
                ("reason", &reason.to_string()),
                ("severity", &severity.to_string()),
            ]);
            by_namespace.push((named, count as f64));
        }
    }
    let totals = totals.into_iter().map(|((reason, severity), count)| {
        (labels([("reason", &reason.to_string()), ("severity", &severity.to_string())]), count as f64)
    });
    let (unexamined, mut needed) = (state.derived.unexamined_vpas(), Vec::new());
    for source in state.statuses.sources().into_keys() {
        needed.push((source_labels(&source), f64::from(findings::is_missed(context.view, &source, &unexamined)?)));
    }
    Ok(vec![
        family("vpa_index_findings", "Findings that hold.", totals),
        family("vpa_index_namespace_findings", "Findings that hold in a namespace.", by_namespace),
        family("vpa_index_forbidden_dependency", "Whether a kind is forbidden while a VPA depends on it.", needed),
    ])
}
