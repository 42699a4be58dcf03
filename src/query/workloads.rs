//! Top controllers, with what their pods request beside what is recommended.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::parameters::{SizingQuery, WithRecommendations, WorkloadKind};
use super::{Code, Context, Page, Paged, Problem, Question};
use crate::model::{Key, Kind, Object, Read, SourceState, View};
use crate::rules::findings::{is_alike_in, unknown_namespace};
use crate::rules::sizing::sizes::{self, ContainerSize};
use crate::rules::sizing::{self, Report, Totals, WorkloadSize, workloads};
use crate::rules::upstream::installation::Installation;
use crate::rules::upstream::matching::PodMatch;
use crate::rules::upstream::owners::LinkState;

const MAX_DOUBTS: usize = 100;
const NO_PODS: &str = "the files hold no pod, so every figure is a template's and there are no totals";
const LEGACY_SELECTORS: &str = "VPAs that pick their pods by a v1beta1 selector are not counted";

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Sizing {
    #[serde(flatten)]
    #[schema(inline, value_type = Page<WorkloadSize>)]
    pub page: Page<Arc<WorkloadSize>>,
    /// By namespace, over the whole query and not just this page. Empty with `totals=false`.
    pub totals: Vec<Totals>,
    /// Their sum.
    pub total: Totals,
}

/// By its fields, because serde would first copy a flattened page into a tree of several times its size.
impl<'de> Deserialize<'de> for Sizing {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields {
            items: Vec<Arc<WorkloadSize>>,
            r#continue: Option<String>,
            #[serde(default)]
            unknown: Vec<String>,
            totals: Vec<Totals>,
            total: Totals,
        }
        let Fields { items, r#continue, unknown, totals, total } = Fields::deserialize(deserializer)?;
        Ok(Self { page: Page { items, r#continue, unknown, ..Page::default() }, totals, total })
    }
}

impl Paged for Sizing {
    fn take_token(&mut self) -> Option<String> {
        self.page.take_token()
    }

    fn append(&mut self, later: Self) {
        self.page.append(later.page);
    }
}

/// From what is kept, if that is what the caller would find.
fn report_on(context: &Context<'_>, namespace: &str, installation: &Installation) -> Read<Arc<Report>> {
    let whole = context.past.map_or::<&dyn View, _>(context.snapshot, |past| past);
    let api = &context.settings.cluster_api;
    match is_alike_in(whole.sources(), context.view.sources(), namespace) {
        true => context.pinned.sizing((whole, context.as_of.seq), namespace, installation),
        false => Report::of(context.view, namespace, api, installation).map(Arc::new),
    }
}

#[derive(Clone, Default)]
pub struct ListWorkloads {
    pub namespace: Option<String>,
    pub query: SizingQuery,
}

impl Question for ListWorkloads {
    type Answer = Sizing;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        if self.query.off_by.is_some_and(|percent| !(0.0..f64::INFINITY).contains(&percent)) {
            return Err(Problem::parameter("offBy is a percentage, such as 50"));
        }
        let (filter, order) = (self.query.filter(), self.query.sort.unwrap_or_default());
        let (view, only) = (context.view, self.namespace());
        let pager = context.pager::<((u8, u64), String, String, Kind)>(order.into())?;
        context.require_vpas(only)?;
        context.state.derived.forget_unused_reports();
        let api = &context.settings.cluster_api;
        let mut namespaces = only.map_or_else(|| sizing::namespaces(view, api), |it| Ok([it.to_owned()].into()))?;
        // Outside the watched namespaces, Deployments are read only to find VPA's components.
        namespaces.retain(|namespace| {
            only.is_some() || view.sources().state(&Kind::VPA, namespace) != SourceState::Unwatched
        });
        let installation = context.installation()?;
        let (mut rows, mut totals, mut total, mut doubts) = (Vec::new(), Vec::new(), Totals::default(), Vec::new());
        let is_without_pods = sizing::is_without_pods(view)?;
        let after = pager.after.as_ref().map(|(rank, namespace, name, kind)| (*rank, &**namespace, &**name, kind));
        for namespace in &namespaces {
            let Some(report) = context.unless_cut(report_on(context, namespace, &installation))? else { continue };
            let (taken, sum) = report.select(namespace, filter);
            let sum = sum.map(|sum| if is_without_pods { sum.unknown() } else { sum });
            rows.extend(taken.into_iter().map(|it| (order.rank(&it), it)).filter(|row| Some(place(row)) > after));
            totals.extend(sum.inspect(|sum| total += sum).filter(|_| self.query.totals != Some(false)));
            doubts.extend(report.doubts.iter().take(MAX_DOUBTS + 1).cloned());
        }
        let room = pager.room().min(rows.len());
        let rows = rows.into_iter().k_smallest_relaxed_by(room, |a, b| place(a).cmp(&place(b)));
        let page = pager.page(rows.map(|(_, it)| Read::Ok(it)), |it| {
            (order.rank(it), it.key.namespace.to_string(), it.key.name.to_string(), it.key.kind.clone())
        })?;

        let mut unknown = sizing::unseen(view, only);
        unknown.extend(only.map(|it| unknown_namespace(view, it)).transpose()?.flatten());
        unknown.extend(context.settings.legacy_selectors.then(|| LEGACY_SELECTORS.to_owned()));
        unknown.extend((is_without_pods && total.workloads > 0).then(|| NO_PODS.to_owned()));
        let more = doubts.len() > MAX_DOUBTS;
        unknown.extend(doubts.into_iter().take(MAX_DOUBTS));
        unknown.extend(more.then(|| "the workloads of further pods".to_owned()));
        Ok(Sizing { page: page.missing(context.unknown(&Kind::VPA, unknown)), totals, total })
    }
}

fn place((rank, row): &((u8, u64), Arc<WorkloadSize>)) -> ((u8, u64), &str, &str, &Kind) {
    (*rank, &row.key.namespace, &row.key.name, &row.key.kind)
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct WorkloadDetail {
    pub workload: Key,
    /// For its pods. The chain begins with the workload.
    #[serde(flatten)]
    pub matched: PodMatch,
    /// What its pods request, beside its template and the numbers of the VPA that `sizing` names.
    pub containers: Vec<ContainerSize>,
    /// That of its top controller, which may be itself.
    #[schema(value_type = Option<WorkloadSize>)]
    pub sizing: Option<Arc<WorkloadSize>>,
}

#[derive(Clone)]
pub struct GetWorkload {
    pub namespace: String,
    pub name: String,
    /// The kind as it was typed, since only the store knows the custom kinds.
    pub kind: WorkloadKind,
}

impl Question for GetWorkload {
    type Answer = WorkloadDetail;

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let Self { namespace, name, kind: WorkloadKind { kind } } = self;
        let key = kind_named(context, kind.as_deref().unwrap_or("Deployment"))?.key(namespace, name);
        let (view, workload) = (context.view, context.find(&key)?);
        let matched = workloads::match_workload(view, &workload, context.settings)?;
        let top = matched.owner_chain.iter().find(|it| it.state == LinkState::Top).and_then(|it| it.object.as_ref());
        let sizing = top.map(|top| row_of(context, top)).transpose()?.flatten();
        let wanted = WithRecommendations { recommendations: None };
        let vpa = matched.vpa.as_ref().or(sizing.as_ref().and_then(|it| it.vpa.as_ref()));
        let vpa = vpa.map(|vpa| context.recommending(context.find(vpa)?, &wanted)).transpose()?;
        let pods = sizes::below(view, namespace, Some(&workloads::link_to(&key)))?;
        let containers = sizes::containers(context.view, &pods, Some(&workload), vpa.map(|it| it.version).as_ref())?;
        let matched = PodMatch { owner_chain: context.visible_links(matched.owner_chain), ..matched };
        Ok(WorkloadDetail { workload: key, matched, containers, sizing })
    }
}

fn row_of(context: &Context<'_>, top: &Arc<Object>) -> Read<Option<Arc<WorkloadSize>>> {
    let installation = context.installation()?;
    if let Some(row) = Report::row_of(context.view, top, &installation)? {
        return Ok(Some(row));
    }
    let report = report_on(context, &top.key.namespace, &installation)?;
    Ok(report.workloads.iter().find(|row| row.key == top.key).cloned())
}

fn kind_named(context: &Context<'_>, text: &str) -> Result<Kind, Problem> {
    let mut kinds = workloads::kinds(context.view, &context.settings.cluster_api).into_iter();
    kinds.find(|kind| kind.is_typed_as(text)).ok_or_else(|| {
        let detail = format!("no kind named {text:?} is watched as an owner of pods");
        Problem::new(Code::NotFound, format!("{detail}: a custom one is once a pod or a VPA refers to it"))
    })
}
