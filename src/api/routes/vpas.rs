//! VPAs, and the pods that they control.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::pods::PodSummary;
use crate::api::ask::{Ask, Reply};
use crate::api::context::{Answer, Context};
use crate::api::extract::{Named, Query};
use crate::api::paging::{Page, Pager};
use crate::api::parameters::{Paging, VpaQuery, When, WhichKind, WithRecommendations, Within};
use crate::api::problem::{Deletion, Problem};
use crate::model::{Class, Key, Kind, Labels, Recommendation, Time, Version, VpaCondition};
use crate::rules::listing::{self, VpaFilter};
use crate::rules::owners::{self, LinkState, OwnerLink};
use crate::rules::sizes::{self, ContainerSize};
use crate::rules::{History, Range, Read, Recommending, deleted, overlap};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VpaSummary {
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    #[serde(flatten)]
    pub key: Key,
    pub target: Option<Key>,
    /// `updateMode`, or Katalyst's `podUpdatingStrategy`. Null if the VPA could not be decoded.
    pub mode: Option<String>,
    /// False for `Off` without a startup boost.
    pub active: bool,
    pub created: Option<Time>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    pub recommendation: Option<Recommendation>,
    /// The exact recommendation has been thinned away, and this is one from up to an hour before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// In a list of those that are gone, which have no `recommendation`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Deletion>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VpaDetail {
    #[serde(flatten)]
    pub summary: VpaSummary,
    /// From the target upwards.
    pub owner_chain: Vec<OwnerLink>,
    /// What the target's pods request, beside the template, the caps and the recommendation.
    #[serde(default)]
    pub containers: Vec<ContainerSize>,
    /// As upstream's recommender has set them.
    #[serde(default)]
    pub conditions: Vec<VpaCondition>,
    /// The whole object, less `managedFields` and last-applied.
    pub object: Value,
    /// Why its target was not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

impl From<Recommending> for VpaSummary {
    fn from(Recommending { version: Version { object, recommendation }, approximate }: Recommending) -> Self {
        Self {
            target: object.target().map(|link| link.key(&object.key.namespace)),
            mode: object.vpa().map(|vpa| vpa.mode.to_string()),
            active: overlap::is_active(&object),
            created: object.meta.created,
            labels: object.meta.labels,
            cluster_name: None,
            recommendation: Some(recommendation).filter(|it| !it.is_empty()),
            approximate,
            deleted: None,
            key: object.key,
        }
    }
}

/// Upstream's first, then by namespace and name.
pub type Place = (bool, String, String);

pub fn place(vpa: &Key) -> Place {
    (vpa.kind != Kind::VPA, vpa.namespace.to_string(), vpa.name.to_string())
}

/// VPAs of both kinds
#[utoipa::path(get, path = "/v1/vpas", params(Within, VpaQuery, WhichKind, WithRecommendations, When, Paging),
    responses((status = 200, description = "A page of VPAs", body = Answer<Page<VpaSummary>>)))]
pub async fn list_vpas(
    ask: Ask,
    (Query(Within { namespace }), Query(query), Query(which)): (Query<Within>, Query<VpaQuery>, Query<WhichKind>),
    (Query(wanted), Query(when), Query(paging)): (Query<WithRecommendations>, Query<When>, Query<Paging>),
) -> Reply {
    let filter = query.filter().map_err(Problem::parameter)?;
    let kinds = if which.kind.is_some() { vec![which.one()] } else { Kind::VPAS.to_vec() };
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (namespace, pager) = (namespace.as_deref(), paging.of::<Place>(context, "vpas")?);
        context.require_vpas(namespace)?;
        if query.deleted == Some(true) {
            return gone(context, &kinds, namespace, &filter, &pager);
        }
        let is_in_katalyst = pager.after.as_ref().is_some_and(|(in_katalyst, ..)| *in_katalyst);
        let of_kinds = kinds.iter().filter(|kind| !is_in_katalyst || **kind != Kind::VPA).map(|kind| {
            let after = pager.after.as_ref().filter(|_| is_in_katalyst == (*kind != Kind::VPA));
            let after = after.map(|(_, namespace, name)| (namespace.as_str(), Some(name.as_str())));
            listing::vpas(context.view, Range { kind, namespace, after }, &filter)
        });
        let vpas = of_kinds.flatten_ok().map(|vpa| context.recommending(vpa??, &wanted).map(VpaSummary::from));
        let page = pager.page(vpas, |vpa| place(&vpa.key))?;
        Ok(page.missing(context.unknown(&Kind::VPA, context.view.blind_spots(&kinds, namespace))))
    })
    .await
}

fn gone(
    context: &Context<'_>,
    kinds: &[Kind],
    namespace: Option<&str>,
    filter: &VpaFilter,
    pager: &Pager<'_, Place>,
) -> Result<Page<VpaSummary>, Problem> {
    let history: &dyn History = context.snapshot;
    let readable = kinds.iter().filter(|kind| context.may_read(kind, namespace.unwrap_or(""))).cloned().collect_vec();
    let found = deleted::vpas(history, &readable, namespace, context.as_of.seq)?.into_iter();
    let unsent = found.filter(|(key, _)| pager.after.as_ref().is_none_or(|after| place(key) > *after));
    let vpas = unsent.sorted_by_cached_key(|(key, _)| place(key)).map(|(key, (seq, time))| -> Read<_> {
        let last = history.object_before(&key, seq)?.map(|(_, vpa)| vpa).filter(|vpa| filter.takes(vpa));
        let last = last.map(|vpa| {
            VpaSummary::from(Recommending { version: Arc::unwrap_or_clone(vpa).into(), approximate: false })
        });
        Ok(last.map(|vpa| VpaSummary { deleted: Some(Deletion { seq, time, with_pods_at: None }), ..vpa }))
    });
    let cuts = history.cuts(Class::Changes, Some(&readable), namespace).into_iter().map(|cut| cut.to_string());
    let unknown = context.unknown(&Kind::VPA, cuts.chain(context.view.blind_spots(kinds, namespace)));
    Ok(pager.page(vpas.flatten_ok(), |vpa| place(&vpa.key))?.missing(unknown))
}

/// One VPA
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, WithRecommendations, When),
    responses((status = 200, description = "The VPA", body = Answer<VpaDetail>)))]
pub async fn get_vpa(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(wanted), Query(when)): (Query<WhichKind>, Query<WithRecommendations>, Query<When>),
) -> Reply {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.look_up(move |context| {
        let vpa = context.find(&which.one().key(&namespace, &name))?;
        let owner_chain = context.visible_links(owners::walk(context.view, &namespace, vpa.target())?.0);
        let vpa = context.recommending(vpa, &wanted)?;
        let (object, target) = (&vpa.version.object, owner_chain.first().and_then(|link| link.object.as_deref()));
        let containers = sizes::containers(
            &sizes::tally_below(context.view, &namespace, object.target())?,
            target,
            Some(&vpa.version),
        )?;
        let conditions = object.vpa().and_then(|it| it.settings()).unwrap_or_default().conditions;
        let causes =
            owner_chain.iter().filter(|link| link.state == LinkState::Unknown).filter_map(|it| it.detail.as_ref());
        let unknown = causes.map(|cause| format!("the target of {}: {cause}", object.key)).collect();
        Ok(VpaDetail {
            object: vpa.version.manifest(),
            summary: vpa.into(),
            owner_chain,
            containers,
            conditions,
            unknown,
        })
    })
    .await
}

/// The pods that a VPA controls
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/pods",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, When, Paging),
    responses((status = 200, description = "A page of pods", body = Answer<Page<PodSummary>>)))]
pub async fn vpa_pods(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(when), Query(paging)): (Query<WhichKind>, Query<When>, Query<Paging>),
) -> Reply {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.answer(move |context| {
        let (view, pager) = (context.view, paging.of::<String>(context, "pods")?);
        let (vpa, mut doubts) = (context.find(&which.one().key(&namespace, &name))?, BTreeSet::new());
        let note = |doubt: String| doubts.extend([doubt]);
        let pods = listing::pods_of(view, &vpa, context.settings, pager.after.as_deref(), note)?;
        let page = pager.page(pods.map_ok(|pod| PodSummary::from(&*pod)), |pod| pod.key.name.to_string())?;
        let unseen = view.blind_spots(&[&[Kind::POD], &Kind::WELL_KNOWN[..]].concat(), Some(&namespace));
        Ok(page.missing(unseen.into_iter().chain(doubts).unique().collect()))
    })
    .await
}
