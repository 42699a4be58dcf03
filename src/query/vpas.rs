//! VPAs, and the pods that they control.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::paging::Pager;
use super::parameters::{VpaQuery, WhichKind, WithRecommendations};
use super::pods::PodSummary;
use super::{Context, Deletion, Page, Problem, Question};
use crate::model::{
    Class, History, Key, Kind, Labels, Range, Read, Recommendation, Recommending, Time, Version, VpaCondition, worded,
};
use crate::rules::history::deleted;
use crate::rules::listing::{self, VpaFilter};
use crate::rules::plans::NextSteps;
use crate::rules::sizing::sizes::{self, ContainerSize};
use crate::rules::upstream::overlap;
use crate::rules::upstream::owners::{self, LinkState, OwnerLink};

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
    pub containers: Vec<ContainerSize>,
    /// The conditions that upstream's recommender has set.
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

#[derive(Clone, Default)]
pub struct ListVpas {
    pub namespace: Option<String>,
    pub query: VpaQuery,
    pub which: WhichKind,
    pub wanted: WithRecommendations,
}

impl Question for ListVpas {
    type Answer = Page<VpaSummary>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let Self { query, which, wanted, .. } = self;
        let filter = query.filter().map_err(Problem::parameter)?;
        let kinds = if which.kind.is_some() { vec![which.one()] } else { Kind::VPAS.to_vec() };
        let (namespace, pager) = (self.namespace(), context.pager::<Place>("vpas")?);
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
        let vpas = of_kinds.flatten_ok().map(|vpa| context.recommending(vpa??, wanted).map(VpaSummary::from));
        let page = pager.page(vpas, |vpa| place(&vpa.key))?;
        Ok(page.missing(context.unknown(&Kind::VPA, context.view.blind_spots(&kinds, namespace))))
    }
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
    let unknown = context.unknown(&Kind::VPA, cuts.chain(worded(context.view.blind_spots(kinds, namespace))));
    Ok(pager.page(vpas.flatten_ok(), |vpa| place(&vpa.key))?.missing(unknown))
}

#[derive(Clone)]
pub struct GetVpa {
    pub vpa: Key,
    pub wanted: WithRecommendations,
}

impl Question for GetVpa {
    type Answer = VpaDetail;
    const IS_LOOKUP: bool = true;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let vpa = context.find(&self.vpa)?;
        let owner_chain = context.visible_links(owners::walk(context.view, &self.vpa.namespace, vpa.target())?.0);
        let vpa = context.recommending(vpa, &self.wanted)?;
        let (object, target) = (&vpa.version.object, owner_chain.first().and_then(|link| link.object.as_deref()));
        let containers = sizes::containers(
            context.view,
            &sizes::below(context.view, &self.vpa.namespace, object.target())?,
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
    }
}

#[derive(Clone)]
pub struct VpaPods {
    pub vpa: Key,
}

impl Question for VpaPods {
    type Answer = Page<PodSummary>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (view, pager) = (context.view, context.pager::<String>("pods")?);
        let (vpa, mut doubts) = (context.find(&self.vpa)?, BTreeSet::new());
        let note = |doubt: String| doubts.extend([doubt]);
        let pods = listing::pods_of(view, &vpa, context.settings, pager.after.as_deref(), note)?;
        let steps = NextSteps::of(&context.scope(&self.vpa.namespace)?.surroundings(), &self.vpa)?;
        let page = pager
            .page(pods.map_ok(|pod| PodSummary::new(&pod, steps.for_pod(&pod))), |pod| pod.key.name.to_string())?;
        let unseen = view.blind_spots(&[&[Kind::POD], &Kind::WELL_KNOWN[..]].concat(), self.namespace());
        Ok(page.missing(worded(unseen).into_iter().chain(doubts).unique().collect()))
    }
}
