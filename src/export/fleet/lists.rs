//! Findings, VPAs and workloads, from the answers that each cluster shipped. The routes' own filters
//! are applied to each namespace's row as it arrives, so only what is wanted is held.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use futures::TryStreamExt;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use super::connection::{Fleet, Part};
use super::members::Member;
use crate::export::records::{Notes, Route, WHOLE_CLUSTER};
use crate::model::{Kind, abridged, clipped};
use crate::query::Page;
use crate::query::parameters::{FindingQuery, SizingQuery, VpaQuery};
use crate::query::vpas::{self, VpaSummary};
use crate::query::workloads::Sizing;
use crate::rules::findings::Finding;
use crate::rules::sizing::{Filter, Report, WorkloadSize};

/// No column has a tab or a line break, since each is JSON, so they are sent raw and need no unescaping.
const ANSWERS: &str = "SELECT toJSONString([toString(cluster), namespace]), notes, \
    if(position(items, {text:String}) > 0, items, '[]') FROM current_answers";
const NOTES_ALONE: &str = "SELECT toJSONString([toString(cluster), namespace]), notes, '[]' FROM current_answers";
/// Each row is decoded on a thread of its own.
const ROWS_AT_ONCE: usize = 8;
const HAS_NEWS: &str = "namespace = '*' OR JSONHas(notes, 'error') OR JSONHas(notes, 'totals') OR items != '[]'";

/// Which rows' items a question needs.
#[derive(Clone, Copy)]
enum Items<'a> {
    All,
    /// The rows whose JSON has this text. The route's own filter then decides on each item.
    Holding(&'a str),
    None,
}

struct Row<T> {
    cluster: String,
    namespace: String,
    items: Vec<T>,
    notes: Notes,
}

impl<T: DeserializeOwned> Row<T> {
    fn parse(line: &str, route: Route) -> serde_json::Result<Self> {
        let mut columns = line.splitn(3, '\t');
        let [place, notes, items] = [(); 3].map(|()| columns.next().unwrap_or_default());
        let ((cluster, namespace), mut notes): ((String, String), Notes) =
            (serde_json::from_str(place)?, serde_json::from_str(notes)?);
        // One cluster that has been upgraded must not hide the others.
        let items = serde_json::from_str(items).unwrap_or_else(|error| {
            let cause = format!("its {route} in {namespace} make no sense; is it a newer vpa-index? {error}");
            notes.error = Some(clipped(&cause).to_owned());
            Vec::new()
        });
        Ok(Self { cluster, namespace, items, notes })
    }
}

#[derive(Default)]
struct Gathered<B> {
    body: B,
    whole: Option<Notes>,
    of_namespaces: Vec<Notes>,
}

impl<B> Gathered<B> {
    fn has_answered(&self) -> bool {
        self.whole.iter().chain(&self.of_namespaces).any(|notes| notes.error.is_none())
    }

    /// What the service itself would say.
    fn unknown(&mut self, member: &Member, route: Route, namespace: Option<&str>) -> Vec<String> {
        let Some(whole) = self.whole.take() else {
            let cause = member.details().unanswered.get(&route);
            return vec![cause.cloned().unwrap_or_else(|| "the fleet holds no answer of it any more".into())];
        };
        match (namespace, self.of_namespaces.pop_if(|_| namespace.is_some())) {
            (_, Some(own)) => own.error.into_iter().chain(own.unknown).collect(),
            (Some(namespace), None) => match member.leaves_out(namespace).or(whole.error) {
                Some(cause) => vec![cause],
                // The namespace may hold VPAs and nothing else.
                None => member.blind_spots(&Kind::VPA).unwrap_or_default().to_vec(),
            },
            (None, _) if let Some(error) = whole.error => vec![error],
            (None, _) => whole
                .unknown
                .into_iter()
                .chain(self.of_namespaces.drain(..).filter_map(|it| it.error))
                .unique()
                .collect(),
        }
    }
}

impl Fleet {
    pub async fn findings(
        &self,
        namespace: Option<&str>,
        query: FindingQuery,
    ) -> anyhow::Result<Vec<Part<Page<Finding>>>> {
        let add = |page: &mut Page<Finding>, items: Vec<Finding>, notes: &Notes| {
            let outage = notes.outage.as_deref().filter(|_| namespace.is_some()).cloned();
            page.items.extend(items.into_iter().chain(outage).filter(|it| query.takes(it)))
        };
        self.gather((Route::Findings, Items::All), namespace, add, |page, unknown| {
            page.items.sort_by(|a, b| (&a.object.namespace, &a.id).cmp(&(&b.object.namespace, &b.id)));
            page.unknown = unknown;
        })
        .await
    }

    pub async fn vpas(&self, namespace: Option<&str>, query: &VpaQuery) -> anyhow::Result<Vec<Part<Page<VpaSummary>>>> {
        let filter = query.filter().map_err(|cause| anyhow!(cause))?;
        let takes = |it: &VpaSummary| {
            filter.takes_one_with(it.target.as_ref().map(|it| (&*it.kind.name, it.name.as_str())), &it.labels)
        };
        let add =
            |page: &mut Page<_>, items: Vec<VpaSummary>, _: &Notes| page.items.extend(items.into_iter().filter(takes));
        let quoted_name = query.target_name.as_ref().map(serde_json::to_string).transpose()?;
        let items = quoted_name.as_deref().map_or(Items::All, Items::Holding);
        self.gather((Route::Vpas, items), namespace, add, |page, unknown| {
            page.items.sort_by_cached_key(|it| vpas::place(&it.key));
            page.unknown = unknown;
        })
        .await
    }

    /// The workloads come by name, whatever order the query asks for.
    pub async fn workloads(
        &self,
        namespace: Option<&str>,
        query: SizingQuery,
        keeps_items: bool,
    ) -> anyhow::Result<Vec<Part<Sizing>>> {
        // Each cluster has added up its namespaces already.
        let needs_items = keeps_items || query.filter() != Filter::default();
        let add = |sizing: &mut Sizing, items: Vec<Arc<WorkloadSize>>, notes: &Notes| {
            let Some(all) = notes.totals.first() else { return };
            if !needs_items {
                return sizing.totals.push(all.clone());
            }
            let (taken, sum) =
                Report::behind(items, all).select(all.namespace.as_deref().unwrap_or_default(), query.filter());
            sizing.page.items.extend(taken.into_iter().filter(|_| keeps_items));
            sizing.totals.extend(sum.map(|sum| if all.pods.is_none() { sum.unknown() } else { sum }));
        };
        let items = if needs_items { Items::All } else { Items::None };
        self.gather((Route::Workloads, items), namespace, add, |sizing, unknown| {
            sizing.page.items.sort_by(|a, b| a.key.namespace.cmp(&b.key.namespace));
            sizing.totals.sort_by(|a, b| a.namespace.cmp(&b.namespace));
            sizing.page.unknown = unknown;
        })
        .await
    }

    async fn gather<T: DeserializeOwned + Send + 'static, B: Default>(
        &self,
        (route, items): (Route, Items<'_>),
        namespace: Option<&str>,
        add: impl Fn(&mut B, Vec<T>, &Notes),
        finish: impl Fn(&mut B, Vec<String>),
    ) -> anyhow::Result<Vec<Part<B>>> {
        let select = match items {
            Items::All => self.select(ANSWERS, "").with("text", "["),
            Items::Holding(text) => self.select(ANSWERS, "").with("text", text),
            Items::None => self.select(NOTES_ALONE, ""),
        };
        let select = select.and_with("route = {route:String}", Some(route));
        let select = match namespace {
            Some(_) => select.and_with("namespace IN ({namespace:String}, '*')", namespace),
            None => select.and(HAS_NEWS),
        };
        let mut by_cluster: HashMap<String, Gathered<B>> = HashMap::new();
        let parse = async |line: String| {
            let (row, line) = spawn_blocking(move || (Row::<T>::parse(&line, route), line)).await?;
            row.map_err(|error| self.database.unreadable(&line, error))
        };
        let lines = self.database.lines(&select, "TabSeparatedRaw").await?;
        let mut rows = pin!(lines.map_ok(parse).try_buffered(ROWS_AT_ONCE));
        while let Some(row) = rows.try_next().await? {
            let (gathered, is_whole) = (by_cluster.entry(row.cluster).or_default(), row.namespace == WHOLE_CLUSTER);
            if !is_whole || namespace.is_none() {
                add(&mut gathered.body, row.items, &row.notes);
            }
            if is_whole { gathered.whole = Some(row.notes) } else { gathered.of_namespaces.push(row.notes) }
        }

        // As in one cluster, a namespace that holds nothing is likelier a typo than a clean bill.
        let is_nowhere = by_cluster.values().all(|it| it.of_namespaces.is_empty());
        let doubt = namespace
            .filter(|_| is_nowhere)
            .map(|it| format!("no VPA, workload or pod is in sight in namespace {it}; is its name right?"));
        let mut refusals = Vec::new();
        let part = |member: &Member| {
            let mut gathered = by_cluster.remove(member.name()).unwrap_or_default();
            let (has_answered, unknown) = (gathered.has_answered(), gathered.unknown(member, route, namespace));
            refusals.extend((!has_answered).then(|| format!("cluster {}: {}", member.name(), unknown.join("; "))));
            finish(&mut gathered.body, if unknown.is_empty() { Vec::from_iter(doubt.clone()) } else { unknown });
            Part { freshness: member.of_answers(route), body: gathered.body }
        };
        let parts = self.members.iter().map(part).collect_vec();
        ensure!(refusals.len() < parts.len(), "no cluster has given an answer: {}", abridged(refusals.iter(), "; "));
        Ok(parts)
    }
}
