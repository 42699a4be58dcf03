//! What is wrong now, and what a proposal would make wrong.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use crate::api::ask::{Ask, Reply};
use crate::api::context::{Answer, Context};
use crate::api::extract::{Query, Upload};
use crate::api::paging::Page;
use crate::api::parameters::{DefaultNamespace, FindingQuery, Paging, When, Within};
use crate::api::problem::Problem;
use crate::model::{Key, Kind};
use crate::rules::findings::{self, Finding, NO_WEBHOOK, Reason, Unchecked, dates};
use crate::rules::proposal::{self, Base, Checked, Proposal};
use crate::rules::{Read, View, resolve};

const MAX_UNKNOWN_TARGETS: usize = 100;

/// VPAs that do nothing or do harm, and node groups that cannot scale
#[utoipa::path(get, path = "/v1/findings", params(Within, FindingQuery, When, Paging),
    responses((status = 200, description = "A page of findings, by namespace and id", body = Answer<Page<Finding>>)))]
pub async fn list_findings(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<FindingQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (only, pager) = (namespace.as_deref(), paging.of::<(String, String)>(context, "findings")?);
        if !findings::sees_node_groups(context.view, context.settings, only) {
            context.require_vpas(only)?;
        }
        let unseen = findings::unseen(context.view, context.settings, only);
        let mut unknown = unseen.clone();
        unknown.extend(only.map(|it| findings::unknown_namespace(context.view, it)).transpose()?.flatten());
        let mut namespaces =
            only.map_or_else(|| findings::namespaces(context.view, context.settings), |it| Ok([it.to_owned()].into()))?;
        // One namespace that is too much must not spoil the answer about all.
        let unexamined = |namespace: &String| context.present.why_unexamined(namespace).filter(|_| only.is_none());
        namespaces.retain(|namespace| unexamined(namespace).map(|cause| unknown.push(cause)).is_none());
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let mut targets: Vec<String> = Vec::new();
        let found = namespaces.iter().map(|namespace| -> Read<_> {
            let (Found { findings: found, unchecked, unexamined }, scope) =
                (context.unless_cut(findings_in(context, namespace))?.unwrap_or_default(), context.scope(namespace)?);
            targets.extend(findings::unknown_targets(&unexamined, &unseen));
            let unchecked = unchecked.into_iter().filter(|what| what.hides().iter().any(|it| query.takes_reason(*it)));
            unknown.extend(unchecked.map(|what| what.describe(scope)));
            Ok(found)
        });
        let found = found.flatten_ok().filter_ok(|it| query.takes(it));
        let page = pager.page(found, |finding| (finding.object.namespace.to_string(), finding.id.clone()))?;
        let more = targets.len().checked_sub(MAX_UNKNOWN_TARGETS).filter(|more| *more > 0);
        unknown.extend(targets.into_iter().take(MAX_UNKNOWN_TARGETS));
        unknown.extend(more.map(|more| format!("the targets of {more} more VPAs")));
        Ok(page.missing(context.unknown(&Kind::VPA, unknown)))
    })
    .await
}

#[derive(Default)]
struct Found {
    findings: Vec<Arc<Finding>>,
    unchecked: BTreeSet<Unchecked>,
    unexamined: Vec<(Key, String)>,
}

/// From what is kept, if that is what the caller would find.
fn findings_in(context: &Context<'_>, namespace: &str) -> Read<Found> {
    let is_alike = findings::is_alike_in(context.snapshot.sources(), context.view.sources(), namespace);
    let (mut found, unchecked, unexamined, has_admitted): (Vec<Arc<Finding>>, _, _, _) =
        if context.past.is_none() && is_alike {
            let kept = context.present.examination(namespace, context.now())?;
            (kept.findings.values().cloned().collect(), kept.unchecked(), kept.unexamined(), kept.has_admitted())
        } else {
            let anew = context.scope(namespace)?.findings()?;
            let found = anew.after.into_iter().map(|finding| dated(context, finding).map(Arc::new));
            (found.try_collect()?, anew.unchecked, anew.unexamined, anew.has_admitted)
        };
    // Said here, so that no namespace's findings depend on another's pods.
    let mut missed = found.iter_mut().filter(|finding| finding.reason == Reason::NotAdmitted).peekable();
    if missed.peek().is_some() && !has_admitted && !context.present.may_have_admitted() {
        missed.for_each(|finding| Arc::make_mut(finding).message += NO_WEBHOOK);
    }
    Ok(Found { findings: found, unchecked, unexamined })
}

fn dated(context: &Context<'_>, finding: Finding) -> Read<Finding> {
    let since = dates::since(context.view, context.snapshot, context.as_of.seq, &finding)?;
    Ok(finding.dated(Some(since)))
}

/// What applying manifests, and deleting those with `$patch: delete`, would change. Nothing is written
#[utoipa::path(post, path = "/v1/check", params(When, DefaultNamespace),
    request_body(description = "Manifests", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The findings added and removed, and the pods that change VPA", body = Answer<Checked>)))]
pub async fn check(
    mut ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply {
    let state = Arc::clone(&ask.app.state);
    let parsed = upload.parse(&mut ask, move |manifests| {
        if manifests.is_empty() {
            return Err(Problem::body("the body holds no Kubernetes object"));
        }
        let snapshot = state.store.snapshot()?;
        let definition = |kind: &Kind| resolve::definition(&snapshot, &kind.group, &kind.name).ok()?;
        let (settings, namespace) = (state.settings(), default.get());
        let contents = manifests.contents(&settings.cluster_api, &namespace, definition)?;
        let new_installers = manifests.new_installers(&settings.cluster_api, &namespace);
        let applied = contents.objects.into_values().map(|observed| observed.version.object).chain(contents.installers);
        let deleted = manifests.deleted(&settings.cluster_api, &namespace)?;
        Ok((Proposal { applied: applied.collect(), deleted, new_installers }, contents.unknown))
    });
    let (proposal, unknown_fields) = parsed.await?;
    let ask = ask.within(proposal.only_namespace()).at(&when);
    ask.answer(move |context| {
        let with_vpas = proposal.keys().filter(|key| key.kind.is_vpa()).map(|vpa| &vpa.namespace).collect_vec();
        with_vpas.into_iter().dedup().try_for_each(|namespace| context.require_vpas(Some(namespace)))?;
        let now = context.now();
        let examination =
            |namespace: &str| context.past.is_none().then(|| context.present.examination(namespace, now)).transpose();
        let base = Base { scope: context.scope("")?, examination: &examination };
        let mut effects = proposal::effects(&base, proposal)?;
        effects.unknown.extend(unknown_fields.into_iter().chain(context.left_out()));
        effects.removed = effects.removed.into_iter().map(|finding| dated(context, finding)).collect::<Read<_>>()?;
        Ok(effects)
    })
    .await
}
