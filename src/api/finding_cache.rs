//! Findings with their dates. Those of the present are kept until their namespace changes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;

use super::ask::Context;
use crate::model::{Body, Kind, Seq, Settings, Severity, Time, What};
use crate::rules::findings::{self, Finding, Reason};
use crate::rules::{Range, Read, View};
use crate::store::Snapshot;

#[derive(Default)]
pub struct FindingCache(Mutex<HashMap<String, Cached>>);

#[derive(Clone)]
struct Cached {
    basis: (String, Seq, Arc<Settings>),
    findings: Arc<Vec<Finding>>,
}

fn logged_since(view: &dyn View, finding: &Finding) -> Read<Option<Time>> {
    Ok(match view.get(&finding.record_key())?.map(|record| record.body) {
        Some(Body::Finding(open)) => Some(open.since),
        _ => None,
    })
}

impl FindingCache {
    pub fn in_namespace(
        &self,
        snapshot: &Snapshot,
        namespace: &str,
        settings: &Arc<Settings>,
    ) -> Read<Arc<Vec<Finding>>> {
        let basis = (snapshot.head().store_id.clone(), snapshot.revision(namespace), Arc::clone(settings));
        let known = self.0.lock().get(namespace).cloned();
        if let Some(known) = known.as_ref().filter(|known| known.basis == basis) {
            return Ok(Arc::clone(&known.findings));
        }
        let mut found = findings::in_namespace(snapshot, namespace, settings)?;
        let earlier = known.as_ref().map_or(&[][..], |known| &known.findings);
        for finding in &mut found {
            // Its opening is logged a moment later, with the date that is shown here.
            let shown = || earlier.get(earlier.binary_search_by(|it| it.id.cmp(&finding.id)).ok()?)?.since;
            finding.since = logged_since(snapshot, finding)?.or_else(shown).or(Some(snapshot.head().time));
        }
        let findings = Arc::new(found);
        // A request can name any namespace, and only real ones may take up room.
        if known.is_some()
            || !findings.is_empty()
            || snapshot.scan(Range::of(&Kind::VPA, Some(namespace))).next().is_some()
        {
            self.0.lock().insert(namespace.to_owned(), Cached { basis, findings: Arc::clone(&findings) });
        }
        Ok(findings)
    }

    /// As last examined.
    pub fn totals(&self) -> BTreeMap<(Reason, Severity), usize> {
        let mut totals = BTreeMap::from(Reason::ALL.map(|reason| ((reason, reason.severity()), 0)));
        for finding in self.0.lock().values().flat_map(|cached| cached.findings.iter()) {
            *totals.entry((finding.reason, finding.severity)).or_default() += 1;
        }
        totals
    }
}

impl Context<'_> {
    pub fn findings_in(&self, namespace: &str) -> Read<Arc<Vec<Finding>>> {
        if !self.is_past && self.rights.is_none() {
            return self.app.findings.in_namespace(self.snapshot, namespace, &self.settings);
        }
        let mut found = findings::in_namespace(self.view, namespace, &self.settings)?;
        found.iter_mut().try_for_each(|finding| self.date(finding))?;
        Ok(Arc::new(found))
    }

    pub fn date(&self, finding: &mut Finding) -> Read<()> {
        finding.since = logged_since(self.view, finding)?;
        if finding.since.is_none() {
            // The moment asked about may lie between a finding's start and the logging of it.
            let now = self.snapshot.history().time_at(self.as_of.seq)?;
            let next = self.snapshot.history().next_entry(&finding.record_key(), self.as_of.seq)?;
            finding.since = Some(match next.as_ref().map(|next| &next.entry.what) {
                Some(What::Added(version)) if let Body::Finding(open) = &version.object.body => open.since.min(now),
                _ => now,
            });
        }
        Ok(())
    }
}
