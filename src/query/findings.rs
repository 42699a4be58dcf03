//! What is wrong, now or at a past moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::parameters::{FindingQuery, WhichVpa};
use super::{Context, Page, Problem, Question};
use crate::model::{Kind, Object, Read, View, worded};
use crate::rules::findings::{self, Finding, Found, NO_WEBHOOK, Reason, Subject, Tally, dates};

const MAX_UNKNOWN_TARGETS: usize = 100;

#[derive(Clone, Default)]
pub struct ListFindings {
    pub namespace: Option<String>,
    pub query: FindingQuery,
    pub which: WhichVpa,
}

impl Question for ListFindings {
    type Answer = Page<Finding>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (only, pager) = (self.namespace(), context.pager::<(String, String)>("findings")?);
        if !findings::sees_node_groups(context.view, context.settings, only) {
            context.require_vpas(only)?;
        }
        let unseen = findings::unseen(context.view, context.settings, only);
        let mut unknown = worded(&unseen);
        unknown.extend(only.map(|it| findings::unknown_namespace(context.view, it)).transpose()?.flatten());
        let mut namespaces =
            only.map_or_else(|| findings::namespaces(context.view, context.settings), |it| Ok([it.to_owned()].into()))?;
        let (unexamined, causes) = context.set_aside_unexamined(&mut namespaces);
        unknown.extend(causes);
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let (mut targets, mut tallies): (Vec<String>, Vec<(&String, Tally)>) = Default::default();
        let found = namespaces.iter().map(|namespace| -> Read<_> {
            let (Found { findings: found, unchecked, unexamined, vpas, .. }, scope) =
                (context.unless_cut(self.found_in(context, namespace))?.unwrap_or_default(), context.scope(namespace)?);
            tallies.push((namespace, Tally::of(vpas, unexamined.len())));
            targets.extend(findings::unknown_targets(&unexamined, &unseen));
            let unchecked =
                unchecked.into_iter().filter(|what| what.hides().iter().any(|it| self.query.takes_reason(*it)));
            unknown.extend(unchecked.map(|what| what.describe(scope)));
            Ok(found)
        });
        let place = |finding: &Finding| (finding.object.namespace.to_string(), finding.id.clone());
        let outage = context.unless_cut(outage(context, only))?.flatten().map(|finding| Ok(Arc::new(finding)));
        let is_first = |a: &Read<Arc<Finding>>, b: &Read<Arc<Finding>>| match (a, b) {
            (Ok(a), Ok(b)) => place(a) <= place(b),
            _ => a.is_err(),
        };
        let found = found.flatten_ok().merge_by(outage, is_first);
        let mut page = pager.page(found.filter_ok(|it| self.query.takes(it)).map_ok(Arc::unwrap_or_clone), place)?;
        let (first, last) = (pager.after.as_ref().map(|it| &it.0), page.r#continue.as_ref().and(page.items.last()));
        tallies.retain(|(it, _)| {
            first != Some(it) && last.is_none_or(|last| it.as_str() <= last.object.namespace.as_str())
        });
        page.vpas = Some(Tally::default());
        tallies.into_iter().for_each(|(_, tally)| page.count(Some(tally)));
        let more = targets.len().checked_sub(MAX_UNKNOWN_TARGETS).filter(|more| *more > 0);
        unknown.extend(targets.into_iter().take(MAX_UNKNOWN_TARGETS));
        unknown.extend(more.map(|more| format!("the targets of {more} more VPAs")));
        Ok(Page { unexamined, ..page }.missing(context.unknown(&Kind::VPA, unknown)))
    }
}

impl ListFindings {
    fn found_in(&self, context: &Context<'_>, namespace: &str) -> Read<Found> {
        let Some(name) = &self.which.vpa else { return findings_in(context, namespace, None) };
        let named = Kind::VPAS.map(|kind| kind.key(namespace, name));
        let vpas: Vec<Arc<Object>> = context.view.objects(named.clone()).try_collect()?;
        let targets = vpas.iter().filter_map(|vpa| Some(vpa.target()?.key(namespace))).collect_vec();
        let mut found = findings_in(context, namespace, Some(&Subject::around(&vpas)))?;
        found.findings.retain(|finding| named.contains(&finding.object) || targets.contains(&finding.object));
        found.unexamined.retain(|(vpa, _)| named.contains(vpa));
        Ok(Found { vpas: vpas.iter().filter(|vpa| vpa.vpa().is_some()).count(), ..found })
    }
}

/// The finding on VPA's own components, if the VPAs of a namespace, or of any, need them.
pub fn outage(context: &Context<'_>, only: Option<&str>) -> Read<Option<Finding>> {
    let finding = findings::outage(context.scope(only.unwrap_or(""))?)?.finding;
    finding.map(|finding| dated(context, finding)).transpose()
}

/// The findings of some subjects, or of all. They come from what is kept, if that is what the caller would find.
pub(super) fn findings_in(context: &Context<'_>, namespace: &str, only: Option<&BTreeSet<Subject>>) -> Read<Found> {
    let is_alike = findings::is_alike_in(context.snapshot.sources(), context.view.sources(), namespace);
    let mut found = if context.past.is_none() && is_alike {
        let kept = context.pinned.findings(namespace, context.now())?;
        only.map_or_else(|| kept.found.clone(), |subjects| kept.of_subjects(subjects))
    } else {
        let scope = context.scope(namespace)?;
        let anew = only.map_or_else(|| scope.findings(), |subjects| scope.findings_of(subjects))?;
        let findings =
            anew.findings.into_iter().map(|finding| dated(context, Arc::unwrap_or_clone(finding)).map(Arc::new));
        Found { findings: findings.try_collect()?, ..anew }
    };
    // Said here, so that no namespace's findings depend on another's pods.
    let mut missed = found.findings.iter_mut().filter(|finding| finding.reason == Reason::NotAdmitted).peekable();
    if missed.peek().is_some()
        && !found.has_admitted
        && !context.pinned.may_have_admitted()
        && context.platform()?.installation.webhooks.is_empty()
    {
        missed.for_each(|finding| Arc::make_mut(finding).message += NO_WEBHOOK);
    }
    Ok(found)
}

pub(super) fn dated(context: &Context<'_>, finding: Finding) -> Read<Finding> {
    let since = dates::since(context.view, context.snapshot, context.as_of.seq, &finding)?;
    Ok(finding.dated(Some(since)))
}
