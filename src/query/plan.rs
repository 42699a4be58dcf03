//! What each VPA will do, would do in another mode, or would have done.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::findings::findings_in;
use super::parameters::PlanQuery;
use super::{Context, Page, Problem, Question};
use crate::budget;
use crate::model::{Key, Kind, Object, Range, Read, View};
use crate::rules::findings::{self, Finding, Found, Scope, Subject};
use crate::rules::plans::{LookBack, Plan, Planner};
use crate::rules::views::Overlay;

/// A look back reads a VPA's whole period, so a page has few of them.
const MAX_LOOK_BACKS: usize = 100;
/// From so many plans on, reading a namespace's pods at once is quicker than finding each workload's, unless the
/// namespace has so many times more VPAs than the page.
const MANY: usize = 8;
/// A namespace may be as large as a cluster, so each VPA in another mode adds to the budget what its copy takes.
const BYTES_PER_CHANGED_VPA: usize = 4 << 10;

#[derive(Clone, Default)]
pub struct ListPlans {
    pub namespace: Option<String>,
    pub query: PlanQuery,
}

impl Question for ListPlans {
    type Answer = Page<Plan>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (only, pager) = (self.namespace(), context.pager::<(String, String)>("plan")?);
        let pager = if self.query.since.is_some() { pager.at_most(MAX_LOOK_BACKS) } else { pager };
        if self.query.since.is_some_and(|since| since > context.now()) {
            return Err(Problem::parameter("since is later than the moment that is asked about"));
        }
        context.require_vpas(only)?;
        if let Some((namespace, name)) = only.zip(self.query.name.as_deref()) {
            context.find(&Kind::VPA.key(namespace, name))?;
        }
        let mut namespaces =
            only.map_or_else(|| context.view.namespaces(&[Kind::VPA]), |it| Ok([it.to_owned()].into()))?;
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, _)| namespace >= after));
        let mut unknown =
            Vec::from_iter(only.map(|it| findings::unknown_namespace(context.view, it)).transpose()?.flatten());
        let (unexamined, causes) = context.set_aside_unexamined(&mut namespaces);
        unknown.extend(causes);

        let mut room = pager.room();
        let plans = namespaces.iter().map(|namespace| -> Read<_> {
            let after = pager.after.as_ref().filter(|(after, _)| after == namespace).map(|(_, name)| name.as_str());
            let plans = context.unless_cut(self.plans_in(context, namespace, after, room))?.unwrap_or_default();
            room = room.saturating_sub(plans.len());
            Ok(plans)
        });
        let page =
            pager.page(plans.flatten_ok(), |plan| (plan.vpa.namespace.to_string(), plan.vpa.name.to_string()))?;
        unknown.extend(context.view.blind_spots(&[Kind::VPA], only).iter().map(ToString::to_string));
        let katalyst =
            context.view.list(Range::of(&Kind::KATALYST_VPA, only)).next().filter(|_| self.query.name.is_none());
        unknown
            .extend(katalyst.map(|_| "Katalyst's VPAs have no plan: the model is of upstream's components".to_owned()));
        Ok(Page { unexamined, ..page }.missing(context.unknown(&Kind::VPA, unknown)))
    }
}

impl ListPlans {
    /// The first `room` beyond a name.
    fn plans_in(&self, context: &Context<'_>, namespace: &str, after: Option<&str>, room: usize) -> Read<Vec<Plan>> {
        let PlanQuery { name, current_mode, mode, since } = &self.query;
        let mut asked: Vec<Arc<Object>> = match name {
            Some(name) => context.view.objects([Kind::VPA.key(namespace, name)]).try_collect()?,
            None => context.view.list(Range::of(&Kind::VPA, Some(namespace))).try_collect()?,
        };
        if let Some(current) = current_mode.map(|mode| mode.to_string()) {
            asked.retain(|object| object.vpa().is_some_and(|vpa| *vpa.mode == *current));
        }
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let changed = Vec::from_iter(asked.iter().filter_map(|vpa| vpa.in_mode((*mode)?)));
        budget::allow(changed.len() * BYTES_PER_CHANGED_VPA);
        let overlay = (!changed.is_empty()).then(|| Overlay::new(context.view, changed)).transpose()?;
        let view = overlay.as_ref().map_or::<&dyn View, _>(context.view, |overlay| overlay);
        let on_page = asked.iter().filter(|vpa| Some(vpa.key.name.as_str()) > after).take(room);
        let vpas: Vec<Arc<Object>> = view.objects(on_page.map(|vpa| vpa.key.clone())).try_collect()?;

        let scope = Scope { view, ..context.scope(namespace)? };
        let owned = |found: Found| Vec::from_iter(found.findings.into_iter().map(Arc::unwrap_or_clone));
        let is_narrowed = name.is_some() || current_mode.is_some();
        let subjects = (is_narrowed || vpas.len() < asked.len()).then(|| Subject::around(&vpas));
        let mut found = owned(findings_in(context, namespace, subjects.as_ref())?);
        if overlay.is_some() {
            found = afterwards(&found, owned(scope.findings_of(&vpas.iter().map(|vpa| Subject::of(vpa)).collect())?));
        }
        let around = scope.surroundings();
        if vpas.len() >= MANY && vpas.len() * MANY >= asked.len() {
            around.pods.borrow_mut().read_all()?;
        }
        let mut plans = Planner::new(&around).plans(&vpas, found)?;
        let is_asked = |key: &Key| !is_narrowed || asked.iter().any(|vpa| vpa.key.name == key.name);
        let mode_of = |vpa: &Key| mode.filter(|_| is_asked(vpa));
        let may_read = |kind: &Kind| view.sources().shows(kind, namespace);
        if let Some(since) = *since {
            let (history, until) = (context.snapshot, context.as_of.seq);
            let look_back = LookBack { around: &around, history, since, until, mode_of: &mode_of, may_read: &may_read };
            plans.iter_mut().try_for_each(|plan| look_back.add_to(plan))?;
        }
        Ok(plans)
    }
}

/// The findings in another mode, as `check` judges them. A finding that holds today keeps its date.
fn afterwards(today: &[Finding], mut then: Vec<Finding>) -> Vec<Finding> {
    findings::newly_starved(today, &mut then);
    let dates: HashMap<&str, _> = today.iter().map(|finding| (finding.id.as_str(), finding.since)).collect();
    then.iter_mut().for_each(|finding| finding.since = dates.get(finding.id.as_str()).copied().flatten());
    then
}
