//! The series about findings and incidents: how many there are and where, and what keeps some from being found.
//!
//! The counts cover every reason, whichever kinds the scraper may list. Only the names of namespaces depend on its
//! rights. `vpa_index_forbidden_dependency` is 1 for a forbidden kind of VPA, for forbidden HPAs, and for a
//! forbidden kind that hides a VPA's target or pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use prometheus::proto::MetricFamily;
use strum::VariantArray;

use crate::api::ask::Ask;
use crate::api::exposition::{family, labels, source_labels};
use crate::model::{Kind, Read};
use crate::query::{self, Context, Problem};
use crate::rules::findings::{self, Finding, Reason};
use crate::service::IncidentCounts;

const REVIEWS_AT_ONCE: usize = 8;
/// Examining and the reviews together stay within a scrape's usual time-out.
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

/// The namespaces that a scrape may name.
pub enum Visible {
    All,
    Only(BTreeSet<String>),
}

impl Visible {
    /// The label for a namespace. Those that may not be named are summed under the empty one.
    fn label<'a>(&self, namespace: &'a str) -> &'a str {
        if matches!(self, Self::Only(allowed) if !allowed.contains(namespace)) { "" } else { namespace }
    }
}

/// The namespaces with findings or incidents whose VPAs the caller may list. None is visible if that cannot be
/// found out.
pub async fn visible_namespaces(ask: &Ask) -> Visible {
    examine_if_partial(ask).await;
    let reviewed = async {
        if ask.app.access.may_list_vpas(&ask.caller, "").await? {
            return Ok::<_, Problem>(Visible::All);
        }
        let of_findings = ask.app.state.derived.findings().map(|finding| finding.object.namespace.to_string());
        let all = BTreeSet::from_iter(of_findings.chain(ask.app.state.incidents.counts().into_keys()));
        let allowed = |namespace: String| async move {
            Ok::<_, Problem>(ask.app.access.may_list_vpas(&ask.caller, &namespace).await?.then_some(namespace))
        };
        let answers = stream::iter(all).map(allowed).buffer_unordered(REVIEWS_AT_ONCE);
        answers.try_filter_map(|it| std::future::ready(Ok(it))).try_collect().await.map(Visible::Only)
    };
    let reviewed = tokio::time::timeout(REVIEWS_TIMEOUT, reviewed).await;
    reviewed.ok().and_then(Result::ok).unwrap_or(Visible::Only(BTreeSet::new()))
}

/// Each namespace with a VPA has its series from the start, so that the first incident shows as an increase.
fn of_incidents(context: &Context<'_>, visible: &Visible) -> Read<[MetricFamily; 2]> {
    let (counts, with_vpas) = (context.state.incidents.counts(), context.view.namespaces(&[Kind::VPA])?);
    let series = |of: fn(&IncidentCounts) -> u64| {
        let mut sums = BTreeMap::from_iter(with_vpas.iter().map(|namespace| (visible.label(namespace), 0)));
        counts.iter().for_each(|(namespace, counts)| *sums.entry(visible.label(namespace)).or_default() += of(counts));
        Vec::from_iter(sums.into_iter().map(|(namespace, sum)| (labels([("namespace", namespace)]), sum as f64)))
    };
    Ok([
        family("vpa_index_evictions_total", "Pods that VPA has evicted.", series(|it| it.evictions)),
        family("vpa_index_oom_kills_total", "OOM kills in pods under a VPA.", series(|it| it.oom_kills)),
    ])
}

pub fn families(context: &Context<'_>, visible: &Visible) -> Read<Vec<MetricFamily>> {
    let state = context.state;
    // Until every namespace has been examined, a count would be a guess.
    if !context.snapshot.head().ready || state.derived.is_partial() {
        return Ok(Vec::new());
    }
    let outage = query::findings::outage(context, None)?.map(Arc::new);
    let open = Vec::from_iter(state.derived.findings().chain(outage).filter(|finding| finding.accepted.is_none()));
    let mut totals = BTreeMap::from_iter(Reason::VARIANTS.iter().map(|reason| ((*reason, reason.severity()), 0)));
    let (mut by_namespace, mut harms) =
        (BTreeMap::new(), BTreeMap::from(Reason::HARMS.map(|reason| (("", reason), 0))));
    for Finding { object, reason, severity, harming, .. } in open.iter().map(Arc::as_ref) {
        let namespace = visible.label(&object.namespace);
        *totals.entry((*reason, *severity)).or_default() += 1;
        if namespace == object.namespace {
            *by_namespace.entry((namespace, reason, severity)).or_insert(0) += 1;
        }
        if *harming {
            *harms.entry((namespace, *reason)).or_default() += 1;
        }
    }
    let totals = totals.into_iter().map(|((reason, severity), count)| {
        (labels([("reason", &reason.to_string()), ("severity", &severity.to_string())]), f64::from(count))
    });
    let by_namespace = by_namespace.into_iter().map(|((namespace, reason, severity), count)| {
        let (reason, severity) = (&reason.to_string(), &severity.to_string());
        (labels([("namespace", namespace), ("reason", reason), ("severity", severity)]), f64::from(count))
    });
    let harms = harms.into_iter().map(|((namespace, reason), count)| {
        (labels([("namespace", namespace), ("reason", &reason.to_string())]), f64::from(count))
    });
    let [evictions, oom_kills] = of_incidents(context, visible)?;
    let (unexamined, mut needed) = (state.derived.unexamined_vpas(), Vec::new());
    for source in state.statuses.sources().into_keys() {
        needed.push((source_labels(&source), f64::from(findings::is_missed(context.view, &source, &unexamined)?)));
    }
    Ok(vec![
        family("vpa_index_findings", "Findings that hold and are not accepted.", totals),
        family("vpa_index_namespace_findings", "Unaccepted findings, by namespace.", by_namespace),
        family("vpa_index_harms", "Findings from which pods are suffering now.", harms),
        evictions,
        oom_kills,
        family("vpa_index_forbidden_dependency", "Whether a kind is forbidden while a VPA depends on it.", needed),
    ])
}
