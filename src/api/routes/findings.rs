//! What is wrong now, and what a proposal would make wrong.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::pods::DefaultNamespace;
use crate::api::ask::{Answer, Ask, Context, Reply};
use crate::api::extract::{Query, Upload, When, Within};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::model::{Kind, Object, Severity, SourceState};
use crate::rules::findings::{self, Finding, Reason};
use crate::rules::proposal::{self, Effects};
use crate::rules::{Read, is_builtin_group, resolve};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FindingFilter {
    #[param(inline)]
    severity: Option<Severity>,
    #[param(inline)]
    reason: Option<Reason>,
}

/// The kinds whose absence from sight could hide a finding.
fn unseen(context: &Context<'_>, namespace: Option<&str>) -> Vec<String> {
    let (sources, api) = (context.view.sources(), &context.settings.cluster_api);
    let is_read = |kind: &&Kind| ![Kind::NODE, Kind::CONFIG_MAP, Kind::CRD, api.machine()].contains(kind);
    let scopes = |kind| namespace.map_or_else(|| sources.scopes(kind), |namespace| vec![namespace]);
    let withheld = |(kind, scope): (&Kind, &str)| match sources.state(kind, scope) {
        // Files without Cluster API, or a custom kind that nothing needs, hide nothing.
        SourceState::Unwatched | SourceState::NotInFiles if !is_builtin_group(&kind.group) && !kind.is_vpa() => None,
        _ => sources.blind_spot(kind, scope),
    };
    let read = sources.kinds().filter(is_read).flat_map(|kind| std::iter::repeat(kind).zip(scopes(kind)));
    read.filter_map(withheld).collect()
}

/// VPAs that do nothing or do harm, and node groups that cannot scale
#[utoipa::path(get, path = "/v1/findings", params(Within, FindingFilter, When, Paging),
    responses((status = 200, description = "A page of findings, by namespace and id", body = Answer<Page<Finding>>)))]
pub async fn list_findings(
    ask: Ask,
    (Query(Within { namespace }), Query(filter)): (Query<Within>, Query<FindingFilter>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply<Page<Finding>> {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let pager = paging.of::<(String, String)>(context, "findings")?;
        let pools = &context.settings.cluster_api.machine_deployment();
        let sources = context.view.sources();
        let scopes = namespace.as_deref().map_or_else(|| sources.scopes(pools), |namespace| vec![namespace]);
        // Node groups are still worth an answer while the workload cluster is out of sight.
        if !scopes.iter().any(|scope| sources.shows(pools, scope)) {
            context.require_vpas(namespace.as_deref())?;
        }
        let mut namespaces = namespace
            .clone()
            .map_or_else(|| findings::namespaces(context.view, &context.settings), |it| Ok([it].into()))?;
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let is_wanted = |it: &&Finding| {
            filter.severity.is_none_or(|wanted| it.severity == wanted)
                && filter.reason.is_none_or(|wanted| it.reason == wanted)
        };
        let found = namespaces
            .iter()
            .map(|namespace| Read::Ok(context.findings_in(namespace)?.iter().filter(is_wanted).cloned().collect_vec()));
        let page = pager.page(found.flatten_ok(), |finding| (finding.object.namespace.clone(), finding.id.clone()))?;
        Ok(page.missing(unseen(context, namespace.as_deref())))
    })
    .await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    #[serde(flatten)]
    pub effects: Effects,
    /// What could not be seen, and so was not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

/// What applying manifests would change. Nothing is written
#[utoipa::path(post, path = "/v1/check", params(When, DefaultNamespace),
    request_body(description = "Manifests", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The findings added and removed, and the pods that change VPA", body = Answer<Checked>)))]
pub async fn check(
    ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply<Checked> {
    let (app, default) = (std::sync::Arc::clone(&ask.app), default.get());
    let objects: Vec<Object> = upload
        .parse(&ask.app, move |manifests| {
            if manifests.objects.is_empty() && !manifests.has_list {
                return Err("the body holds no Kubernetes object".into());
            }
            let definition =
                |kind: &Kind| resolve::definition(&*app.store.read().ok()?, &kind.group, &kind.name).ok()?;
            let contents = manifests.contents(&app.settings().cluster_api, &default, definition)?;
            Ok(contents.objects.into_values().map(|observed| observed.version.object).collect())
        })
        .await?;
    // One namespace needs rights there. Several, or a CRD, make it a question about the cluster.
    let namespaces: BTreeSet<String> = objects.iter().map(|object| object.key.namespace.clone()).collect();
    let only = namespaces.iter().exactly_one().ok().filter(|namespace| !namespace.is_empty()).cloned();
    let ask = ask.within(only.as_deref()).at(&when);
    ask.answer(move |context| {
        for vpa in objects.iter().filter(|object| object.key.kind.is_vpa()) {
            context.require_vpas(Some(&vpa.key.namespace))?;
        }
        let (mut effects, unexamined) = proposal::effects(context.view, objects, &context.settings)?;
        effects.removed.iter_mut().try_for_each(|finding| context.date(finding))?;
        let mut unknown = unseen(context, only.as_deref());
        // A kind that is out of sight is named once, not once for each VPA on it.
        let unexamined = unexamined.into_iter().filter(|it| unknown.iter().all(|cause| !it.ends_with(cause)));
        unknown.extend(unexamined.collect_vec());
        Ok::<_, Problem>(Checked { effects, unknown })
    })
    .await
}
