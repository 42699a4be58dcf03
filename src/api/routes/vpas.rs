//! VPAs, and the pods that they control.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::pods::{missing, visible_links};
use crate::api::ask::{Answer, Ask, Context, Reply};
use crate::api::extract::{Named, Query, When, Within};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::model::{Class, Key, Kind, Link, Object, Recommendation, Selector, Term, Time, Version};
use crate::rules::matching::{MatchReason, match_pod, pods_in_reach};
use crate::rules::owners::{self, OwnerLink};
use crate::rules::{Objects, Range, Read, Recommending, overlap};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
pub enum VpaKind {
    #[default]
    VerticalPodAutoscaler,
    KatalystVerticalPodAutoscaler,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WhichKind {
    /// Upstream's or Katalyst's. One VPA is upstream's by default, and a list has both.
    #[param(inline)]
    kind: Option<VpaKind>,
}

impl WhichKind {
    pub fn one(&self) -> Kind {
        match self.kind.unwrap_or_default() {
            VpaKind::VerticalPodAutoscaler => Kind::VPA,
            VpaKind::KatalystVerticalPodAutoscaler => Kind::KATALYST_VPA,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WithRecommendations {
    /// With false, the answer reaches as far back as changes do.
    #[param(default = true)]
    recommendations: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VpaSummary {
    #[serde(flatten)]
    pub key: Key,
    pub target: Option<Key>,
    /// `updateMode`, or Katalyst's `podUpdatingStrategy`. Null if the VPA could not be decoded.
    pub mode: Option<String>,
    /// False for `Off` without a startup boost.
    pub active: bool,
    pub created: Option<Time>,
    pub recommendation: Option<Recommendation>,
    /// The exact recommendation has been thinned away, and this is one from up to an hour before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VpaDetail {
    #[serde(flatten)]
    pub summary: VpaSummary,
    /// From the target upwards.
    pub owner_chain: Vec<OwnerLink>,
    /// The whole object, less `managedFields` and last-applied.
    pub object: Value,
}

fn recommending(context: &Context<'_>, object: Object, wanted: &WithRecommendations) -> Result<Recommending, Problem> {
    let found = match wanted.recommendations {
        Some(false) => None,
        _ => (context.view.with_recommendation(&object.key)).map_err(|error| {
            Problem::from(error).or_without(Class::Recommendations, "add recommendations=false for the rest")
        })?,
    };
    Ok(found.unwrap_or_else(|| Recommending { version: object.into(), approximate: false }))
}

impl From<Recommending> for VpaSummary {
    fn from(Recommending { version: Version { object, recommendation }, approximate }: Recommending) -> Self {
        Self {
            target: object.target().map(|link| link.key(&object.key.namespace)),
            mode: object.vpa().map(|vpa| vpa.mode.clone()),
            active: overlap::is_active(&object),
            created: object.meta.created,
            recommendation: Some(recommendation).filter(|it| !it.is_empty()),
            approximate,
            key: object.key,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct VpaFilter {
    target_kind: Option<String>,
    target_name: Option<String>,
    /// On the VPA's own labels, as kubectl's `-l`.
    label_selector: Option<String>,
}

/// Upstream's first, then by namespace and name.
type Place = (bool, String, String);

fn place(vpa: &Object) -> Place {
    (vpa.key.kind != Kind::VPA, vpa.key.namespace.clone(), vpa.key.name.clone())
}

/// VPAs of both kinds
#[utoipa::path(get, path = "/v1/vpas", params(Within, VpaFilter, WhichKind, WithRecommendations, When, Paging),
    responses((status = 200, description = "A page of VPAs", body = Answer<Page<VpaSummary>>)))]
pub async fn list_vpas(
    ask: Ask,
    (Query(Within { namespace }), Query(filter), Query(which)): (Query<Within>, Query<VpaFilter>, Query<WhichKind>),
    (Query(wanted), Query(when), Query(paging)): (Query<WithRecommendations>, Query<When>, Query<Paging>),
) -> Reply<Page<VpaSummary>> {
    let selector = Selector::parse(filter.label_selector.as_deref().unwrap_or(""));
    let selector = selector.map_err(|cause| Problem::bad_request(format!("parameter labelSelector: {cause}")))?;
    let kinds = if which.kind.is_some() { vec![which.one()] } else { Kind::VPAS.to_vec() };
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (namespace, pager) = (namespace.as_deref(), paging.of::<Place>(context, "vpas")?);
        context.require_vpas(namespace)?;
        let of_kind =
            kinds.iter().map(|kind| candidates(context, Range::of(kind, namespace), &filter, pager.after.as_ref()));
        let vpas = of_kind.collect::<Read<Vec<_>>>()?.into_iter().flatten().filter_ok(|vpa| {
            let has = |wanted: &Option<String>, part: fn(&Link) -> &String| {
                wanted.is_none() || wanted.as_ref() == vpa.target().map(part)
            };
            has(&filter.target_kind, |it| &it.kind)
                && has(&filter.target_name, |it| &it.name)
                && selector.matches(&vpa.meta.labels)
        });
        let page = pager.page(vpas, place)?.missing(context.view.blind_spots(&kinds, namespace));
        page.try_map(|vpa| recommending(context, vpa, &wanted).map(VpaSummary::from))
    })
    .await
}

/// By the target index where the filter names a whole target, and otherwise by a scan.
fn candidates<'a>(
    context: &Context<'a>,
    range: Range<'_>,
    filter: &VpaFilter,
    after: Option<&Place>,
) -> Read<Objects<'a>> {
    let (view, is_katalyst) = (context.view, *range.kind != Kind::VPA);
    if after.is_some_and(|(in_katalyst, ..)| *in_katalyst && !is_katalyst) {
        return Ok(Box::new(std::iter::empty()));
    }
    let (Some(kind), Some(name)) = (filter.target_kind.clone(), filter.target_name.clone()) else {
        let after = after.filter(|(in_katalyst, ..)| *in_katalyst == is_katalyst);
        return Ok(view.list(Range {
            after: after.map(|(_, namespace, name)| (namespace.as_str(), Some(name.as_str()))),
            ..range
        }));
    };
    let (link, vpa_kind) = (Link { kind, name, ..Link::default() }, range.kind.clone());
    let namespaces = match range.namespace {
        Some(namespace) => [namespace.to_owned()].into(),
        None => view.namespaces(std::slice::from_ref(range.kind))?,
    };
    let members =
        namespaces.into_iter().map(move |namespace| view.members(&Term::target(&namespace, &link), Some(&vpa_kind)));
    Ok(Box::new(members.flatten_ok()))
}

/// Even one that could not be decoded.
fn find_vpa(context: &Context<'_>, key: &Key) -> Result<Object, Problem> {
    if !context.may_read(&key.kind, &key.namespace) {
        return Err(Problem::forbidden(format!("you may not list {} in {}", key.kind, key.namespace)));
    }
    if let Some(cause) = context.view.sources().blind_spot(&key.kind, &key.namespace) {
        return Err(Problem::unavailable(cause));
    }
    context.view.get(key)?.ok_or_else(|| missing(context, key))
}

/// One VPA
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, WithRecommendations, When),
    responses((status = 200, description = "The VPA", body = Answer<VpaDetail>)))]
pub async fn get_vpa(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(wanted), Query(when)): (Query<WhichKind>, Query<WithRecommendations>, Query<When>),
) -> Reply<VpaDetail> {
    let ask = ask.within(Some(&namespace)).at(&when).lookup();
    ask.answer(move |context| {
        let vpa = find_vpa(context, &which.one().key(&namespace, &name))?;
        let owner_chain = visible_links(context, owners::walk(context.view, &namespace, vpa.target())?.0);
        let vpa = recommending(context, vpa, &wanted)?;
        Ok(VpaDetail { object: vpa.version.manifest(), summary: vpa.into(), owner_chain })
    })
    .await
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PodSummary {
    #[serde(flatten)]
    pub key: Key,
    pub node: Option<String>,
    pub phase: Option<String>,
}

/// The pods that a VPA controls
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/pods",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, When, Paging),
    responses((status = 200, description = "A page of pods", body = Answer<Page<PodSummary>>)))]
pub async fn vpa_pods(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(when), Query(paging)): (Query<WhichKind>, Query<When>, Query<Paging>),
) -> Reply<Page<PodSummary>> {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.answer(move |context| {
        let (view, pager) = (context.view, paging.of::<String>(context, "pods")?);
        let vpa = find_vpa(context, &which.one().key(&namespace, &name))?;
        let mut unknown = view.blind_spots(&[&[Kind::POD], &Kind::WELL_KNOWN[..]].concat(), Some(&namespace));
        let mut reach = pods_in_reach(view, &vpa, &context.settings)?;
        reach.retain(|pod| pager.after.as_ref().is_none_or(|after| pod.key.name > *after));
        let controlled = reach.into_iter().map(|pod| {
            let matched = match_pod(view, &pod, &context.settings)?;
            if matched.reason == MatchReason::Unknown && !unknown.contains(&matched.message) {
                unknown.push(matched.message);
            }
            Read::Ok([matched.vpa, matched.katalyst_vpa].contains(&Some(vpa.key.clone())).then_some(pod))
        });
        let page = pager.page(controlled.filter_map(Result::transpose), |pod| pod.key.name.clone())?;
        page.missing(unknown).try_map(|pod| {
            let (node, phase) = pod.pod().map(|it| (it.node.clone(), it.phase.clone())).unwrap_or_default();
            Read::Ok(PodSummary { key: pod.key, node, phase })
        })
    })
    .await
}
