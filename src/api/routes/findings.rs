//! What is wrong now, and what a proposal would make wrong.

use std::sync::Arc;

use itertools::Itertools;

use crate::api::ask::{Ask, Reply};
use crate::api::context::{Answer, Context};
use crate::api::extract::{Query, Upload};
use crate::api::paging::Page;
use crate::api::parameters::{DefaultNamespace, FindingQuery, Paging, When, Within};
use crate::api::problem::Problem;
use crate::model::{Kind, Object};
use crate::rules::findings::{self, Finding, Scope, dates};
use crate::rules::proposal::{self, Base, Checked};
use crate::rules::{Read, View, resolve};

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
        let mut unknown = findings::unseen(context.view, context.settings, only);
        let mut namespaces =
            only.map_or_else(|| findings::namespaces(context.view, context.settings), |it| Ok([it.to_owned()].into()))?;
        // One namespace that is too much must not spoil the answer about all.
        let unexamined = |namespace: &String| context.present.why_unexamined(namespace).filter(|_| only.is_none());
        namespaces.retain(|namespace| unexamined(namespace).map(|cause| unknown.push(cause)).is_none());
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let found = namespaces.iter().map(|namespace| findings_in(context, namespace)).flatten_ok().filter_ok(|it| {
            query.severity.is_none_or(|wanted| it.severity == wanted)
                && query.reason.is_none_or(|wanted| it.reason == wanted)
        });
        Ok(pager.page(found, |finding| (finding.object.namespace.clone(), finding.id.clone()))?.missing(unknown))
    })
    .await
}

/// From what is kept, if that is what the caller would find.
fn findings_in(context: &Context<'_>, namespace: &str) -> Read<Vec<Arc<Finding>>> {
    if !context.is_past && findings::is_alike_in(context.snapshot.sources(), context.view.sources(), namespace) {
        return Ok(context.present.examination(namespace, context.now())?.findings.values().cloned().collect());
    }
    let found = Scope { view: context.view, namespace, settings: context.settings, now: context.now() }.findings()?;
    found.after.into_iter().map(|finding| dated(context, finding).map(Arc::new)).collect()
}

fn dated(context: &Context<'_>, finding: Finding) -> Read<Finding> {
    Ok(Finding { since: Some(dates::since(context.view, context.snapshot, context.as_of.seq, &finding)?), ..finding })
}

/// What applying manifests would change. Nothing is written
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
        if manifests.objects.is_empty() && !manifests.has_list {
            return Err(Problem::body("the body holds no Kubernetes object"));
        }
        let snapshot = state.store.snapshot()?;
        let definition = |kind: &Kind| resolve::definition(&snapshot, &kind.group, &kind.name).ok()?;
        let contents = manifests.contents(&state.settings().cluster_api, &default.get(), definition)?;
        Ok(Vec::from_iter(contents.objects.into_values().map(|observed| observed.version.object)))
    });
    let objects: Vec<Object> = parsed.await?;
    let ask = ask.within(proposal::only_namespace(&objects)).at(&when);
    ask.answer(move |context| {
        let mut with_vpas = objects.iter().filter(|it| it.key.kind.is_vpa()).map(|vpa| &vpa.key.namespace).dedup();
        with_vpas.try_for_each(|namespace| context.require_vpas(Some(namespace)))?;
        let now = context.now();
        let examination =
            |namespace: &str| (!context.is_past).then(|| context.present.examination(namespace, now)).transpose();
        let base = Base { view: context.view, settings: context.settings, now, examination: &examination };
        let mut effects = proposal::effects(&base, objects)?;
        effects.removed = effects.removed.into_iter().map(|finding| dated(context, finding)).collect::<Read<_>>()?;
        Ok(effects)
    })
    .await
}
