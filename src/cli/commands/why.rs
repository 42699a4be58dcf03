//! `why`: an owner chain, drawn with the verdict on each VPA.

use anyhow::bail;
use clap::Args;
use http::StatusCode;
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::cli::client::{Client, Fetched, is_refusal, with_recommendations_if_kept};
use crate::cli::flags::{Format, QueryFlags, formats};
use crate::cli::kinds::{kind_name, parse_kind};
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::cli::render::manifest::{left_out, manifest};
use crate::cli::render::sizes::{pod_state, sizes_table};
use crate::cli::render::sizing::workloads_table;
use crate::cli::render::table::{Columns, or_dash, wrap};
use crate::cli::render::terminal::{self, BOLD, paint};
use crate::cli::render::why::{
    candidates_table, chain, conditions_table, next_pass, paragraphs, pods_table, verdict, wrapped,
};
use crate::model::{Key, Kind, count, reference};
use crate::query::findings::ListFindings;
use crate::query::overlaps::ListOverlaps;
use crate::query::parameters::{WhichVpa, WithRecommendations, WorkloadKind};
use crate::query::pods::{GetPod, PodVpa};
use crate::query::vpas::{GetVpa, VpaDetail, VpaPods};
use crate::query::workloads::{GetWorkload, WorkloadDetail};
use crate::query::{Answer, Problem};
use crate::rules::findings::Finding;
use crate::rules::upstream::matching::{MatchReason, PodMatch};

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Manifest]))))]
pub struct WhyArgs {
    /// pod, vpa, kvpa for Katalyst's, or a workload's kind such as deploy; or KIND/NAME
    kind: String,
    name: Option<String>,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: WhyArgs) -> anyhow::Result<Outcome> {
    let named = args.name.as_deref().map(|name| (args.kind.as_str(), name)).or(args.kind.split_once('/'));
    let Some((typed, name)) = named.filter(|(kind, name)| !kind.is_empty() && !name.is_empty()) else {
        bail!("say what to explain: `why pod NAME`, `why deploy NAME` or `why vpa NAME`");
    };
    args.query.require_one_namespace()?;
    let (kind, wants_manifest) = (parse_kind(typed), args.query.output == Format::Manifest);
    let is_vpa = kind.as_ref().is_some_and(Kind::is_vpa);
    anyhow::ensure!(is_vpa || !wants_manifest, "-o manifest is for VPAs: of other kinds only a few fields are kept");
    let client = Client::open(args.query).await?;
    match kind.map(|kind| kind.key(&client.namespace, name)) {
        Some(vpa) if wants_manifest => print_manifest(&client, &vpa).await,
        Some(vpa) if is_vpa => why_vpa(&client, &vpa).await,
        Some(pod) if pod.kind == Kind::POD => why_pod(&client, name).await,
        _ => why_workload(&client, &kind_name(typed), name).await,
    }
}

async fn print_manifest(client: &Client, key: &Key) -> anyhow::Result<Outcome> {
    let wanted = WithRecommendations { recommendations: Some(false) };
    let mut answer = client.get(&GetVpa { vpa: key.clone(), wanted }).await?;
    let object = answer.verbatim().object.clone();
    let text = manifest(&object)?;
    client.show(answer, |_| text)?;
    left_out(&object).into_iter().for_each(|field| terminal::note(&format!("Its {field} are left out.")));
    Ok(Outcome::Fine)
}

/// Without a VPA, the question is for all findings of the namespace.
fn findings_on(client: &Client, vpa: Option<&Key>) -> ListFindings {
    let which = WhichVpa { vpa: vpa.map(|vpa| vpa.name.to_string()) };
    ListFindings { namespace: client.within(), which, ..ListFindings::default() }
}

async fn why_workload(client: &Client, kind: &str, name: &str) -> anyhow::Result<Outcome> {
    let (namespace, kind) = (client.namespace.clone(), WorkloadKind { kind: Some(kind.to_owned()) });
    let mut answer = client.get(&GetWorkload { namespace, name: name.to_owned(), kind }).await?;
    let only = answer.verbatim().matched.candidates.iter().map(|candidate| &candidate.vpa).exactly_one().ok();
    let question = findings_on(client, only);
    let findings = client.all(&question).await?.defused()?.items;
    let shown =
        client.show(answer, |Answer { body: WorkloadDetail { workload, matched, containers, sizing }, as_of }| {
            let is_on_its_vpas = |it: &Finding| matched.candidates.iter().any(|candidate| it.bears_on(&candidate.vpa));
            let findings = findings.into_iter().filter(is_on_its_vpas).collect_vec();
            paragraphs([
                wrapped(&verdict(matched, &format!("the pods of {}", reference(workload)))),
                chain("its pods", &matched.owner_chain),
                candidates_table(matched),
                findings_table(&findings, Columns::default(), client.flags.has_history().then_some(as_of.time)),
                sizes_table(containers),
                workloads_table(sizing.as_slice(), Columns::default()),
            ])
        })?;
    let PodMatch { reason, message, .. } = shown.body.matched;
    anyhow::ensure!(reason != MatchReason::Unknown, "the workload's VPA is unknown: {message}");
    Ok(Outcome::Fine)
}

async fn why_pod(client: &Client, name: &str) -> anyhow::Result<Outcome> {
    let could_look_back = client.flags.has_history() && client.flags.at.is_none();
    let key = Kind::POD.key(&client.namespace, name);
    let answer = match client.get(&PodVpa { pod: key.clone() }).await {
        Err(error) if could_look_back && is_refusal(&error, StatusCode::NOT_FOUND) => {
            bail!("{error}, or ask with --at if it is gone")
        }
        answer => answer?,
    };
    let detail =
        match with_recommendations_if_kept(async |wanted| client.get(&GetPod { pod: key.clone(), wanted }).await).await
        {
            // The answer above has said why the pod is unknown.
            Err(error) if error.is::<Problem>() => None,
            detail => Some(detail?.defused()?),
        };
    let shown = client.show(answer, |Answer { body: matched, .. }| {
        let mut summary = verdict(matched, "the pod");
        let troubled = detail
            .as_ref()
            .map(|it| &it.summary)
            .filter(|it| it.state != it.phase || it.restarts > 0 || !it.oom_killed.is_empty());
        summary.extend(troubled.map(|pod| {
            format!(
                "Its state is {}, after {}.\n",
                pod_state(pod),
                count(usize::try_from(pod.restarts).unwrap_or(0), "restart")
            )
        }));
        let next = detail.as_ref().filter(|_| matched.vpa.is_some()).map(|it| &it.summary.next);
        summary.extend(next.map(|next| format!("Next: {}, since {}.\n", next.action, next.message)));
        paragraphs([
            wrapped(&summary),
            chain(&format!("Pod/{}", terminal::plain(name)), &matched.owner_chain),
            candidates_table(matched),
            detail.as_ref().map(|it| sizes_table(&it.containers)).unwrap_or_default(),
        ])
    })?;
    anyhow::ensure!(shown.body.reason != MatchReason::Unknown, "the pod's VPA is unknown: {}", shown.body.message);
    Ok(Outcome::Fine)
}

/// Pods are kept for less long than VPAs, so what reads them may be gone while the VPA is not.
fn unless_pruned<T: Serialize + DeserializeOwned>(fetched: anyhow::Result<Fetched<T>>) -> anyhow::Result<Option<T>> {
    match fetched {
        Err(error) if is_refusal(&error, StatusCode::GONE) => Ok(None),
        fetched => Ok(Some(fetched?.defused()?)),
    }
}

async fn why_vpa(client: &Client, key: &Key) -> anyhow::Result<Outcome> {
    let answer =
        with_recommendations_if_kept(async |wanted| client.get(&GetVpa { vpa: key.clone(), wanted }).await).await?;
    let pods = unless_pruned(client.all(&VpaPods { vpa: key.clone() }).await)?;
    let findings = unless_pruned(client.all(&findings_on(client, Some(key))).await)?;
    let overlaps = unless_pruned(client.all(&ListOverlaps { namespace: client.within() }).await)?;
    client.show(
        answer,
        |Answer { body: VpaDetail { summary: vpa, owner_chain, containers, conditions, unknown, .. }, as_of }| {
            let (own, mode) = (reference(&vpa.key), or_dash(vpa.mode.as_ref()));
            let summary = match &pods {
                Some(pods) if pods.items.is_empty() && !(pods.unknown.is_empty() && unknown.is_empty()) => {
                    format!("The pods of {own} ({mode}) are unknown.")
                }
                Some(pods) if pods.items.is_empty() && !vpa.active => format!("{own} is Off: it only recommends."),
                Some(pods) if pods.items.is_empty() => format!("{own} ({mode}) controls no pod."),
                Some(pods) => format!("{own} ({mode}) controls {}.", count(pods.items.len(), "pod")),
                None => format!("{own} ({mode}): its pods and findings of that time have been pruned."),
            };
            let pods = pods.as_ref().map_or(&[][..], |pods| &pods.items);
            let findings =
                findings.iter().flat_map(|page| &page.items).filter(|it| it.bears_on(&vpa.key)).cloned().collect_vec();
            let shared = overlaps.iter().flat_map(|page| &page.items).filter(|it| it.vpas.contains(&vpa.key));
            let others = shared.flat_map(|it| &it.vpas).filter(|key| **key != vpa.key).map(reference).join(", ");
            let others = if others.is_empty() { others } else { format!(" It shares its target with {others}.") };
            paragraphs([
                wrap(&(paint(BOLD, summary) + &others), 0) + "\n",
                chain(&own, owner_chain),
                findings_table(&findings, Columns::default(), client.flags.has_history().then_some(as_of.time)),
                conditions_table(conditions),
                sizes_table(containers),
                pods_table(pods),
                wrapped(&next_pass(pods)),
            ])
        },
    )?;
    if let Some(cause) = pods.as_ref().and_then(|pods| pods.unknown.first()) {
        terminal::warning(cause);
    }
    Ok(Outcome::Fine)
}
