//! One answer from several clusters: kubeconfig contexts that are read side by side, or a fleet's database.

use std::sync::Arc;

use anyhow::{bail, ensure};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::asking::{Client, Fetched};
use super::backend::Backend;
use crate::cli::flags::{FleetFlags, QueryFlags};
use crate::cli::outcome::interruption;
use crate::export::Database;
use crate::export::fleet::{Fleet, Freshness, MemberStatus, Part};
use crate::query::vpas::VpaSummary;
use crate::query::workloads::Sizing;
use crate::query::{Answer, AsOf, Page};
use crate::rules::findings::Finding;
use crate::rules::history::coverage::LogCoverage;
use crate::rules::history::event::Event;
use crate::rules::plans::Plan;
use crate::rules::sizing::{Totals, WorkloadSize};

/// Each holds a cluster in memory while it is read.
const CONTEXTS_AT_ONCE: usize = 8;

/// An item that can say which cluster it is from.
pub trait Named {
    fn name_cluster(&mut self, name: &str);
}

macro_rules! named {
    ($($item:ty),*) => {$(
        impl Named for $item {
            fn name_cluster(&mut self, name: &str) {
                self.cluster_name = Some(name.to_owned());
            }
        }
    )*};
}
named!(Finding, Plan, VpaSummary, Event, Totals);

impl Named for Arc<WorkloadSize> {
    fn name_cluster(&mut self, name: &str) {
        Arc::make_mut(self).cluster_name = Some(name.to_owned());
    }
}

impl Named for MemberStatus {
    fn name_cluster(&mut self, name: &str) {
        name.clone_into(&mut self.cluster_name);
    }
}

/// An answer that can take in one cluster's.
pub trait Merge: Default + Serialize + DeserializeOwned {
    fn merge(&mut self, cluster: &str, part: Self);

    fn unknown_mut(&mut self) -> &mut Vec<String>;
}

fn about(cluster: &str, text: &str) -> String {
    format!("cluster {cluster}: {text}")
}

impl<T: Named + Serialize + DeserializeOwned> Merge for Page<T> {
    fn merge(&mut self, cluster: &str, mut part: Self) {
        part.items.iter_mut().for_each(|item| item.name_cluster(cluster));
        self.items.append(&mut part.items);
        self.count(part.vpas);
        self.unknown.extend(part.unknown.iter().map(|cause| about(cluster, cause)));
        let both = |a: LogCoverage, b: LogCoverage| LogCoverage { since: a.since.max(b.since), gaps: a.gaps + b.gaps };
        self.coverage = self.coverage.into_iter().chain(part.coverage).reduce(both);
        self.unexamined.extend(part.unexamined.iter().map(|namespace| format!("{cluster}/{namespace}")));
    }

    fn unknown_mut(&mut self) -> &mut Vec<String> {
        &mut self.unknown
    }
}

impl Merge for Sizing {
    fn merge(&mut self, cluster: &str, part: Self) {
        self.page.merge(cluster, part.page);
        for mut totals in part.totals {
            totals.name_cluster(cluster);
            self.total += &totals;
            self.totals.push(totals);
        }
    }

    fn unknown_mut(&mut self) -> &mut Vec<String> {
        &mut self.page.unknown
    }
}

/// The items come by cluster, unless `order` changes that. `unknown` begins with what is wrong with whole clusters.
pub fn merged<T: Merge>(parts: Vec<Part<T>>, order: impl FnOnce(&mut T)) -> Fetched<T> {
    let (mut body, mut clusters) = (T::default(), Vec::new());
    for Part { freshness, body: part } in parts {
        body.merge(&freshness.cluster_name, part);
        clusters.push(freshness);
    }
    order(&mut body);
    let time = clusters.iter().filter_map(|it| it.as_of).map(|it| it.time).max().unwrap_or_default();
    let synced = clusters.iter().all(|it| it.as_of.is_some_and(|it| it.synced));
    let warnings =
        clusters.iter().flat_map(|cluster| cluster.warnings.iter().map(|text| about(&cluster.cluster_name, text)));
    body.unknown_mut().splice(..0, warnings);
    Fetched { answer: Answer { body, as_of: AsOf::new(0, time, synced) }, clusters }
}

impl Client {
    /// For a command that can also ask a fleet, or several contexts.
    pub async fn open_any(flags: QueryFlags, fleet: FleetFlags, all_contexts: bool) -> anyhow::Result<Self> {
        let (is_several, is_taken) =
            (all_contexts || flags.cluster.context.len() > 1, flags.has_history() || !flags.cluster.from.is_empty());
        let backend = match &fleet.fleet {
            Some(url) => {
                ensure!(
                    !is_several && !is_taken,
                    "give --fleet or another source, not both; --cluster-name picks one of its clusters"
                );
                let database = Database::new(url, &fleet.login(flags.service.ca_file.as_deref()))?;
                Backend::Fleet(Box::new(Fleet::open(database, fleet.cluster_name).await?))
            }
            None if is_several => {
                ensure!(
                    !is_taken || flags.service.in_cluster.is_some(),
                    "several contexts are read directly, so they go with none of --server, --data-dir and --from"
                );
                ensure!(
                    flags.cluster.cloud_config.is_none(),
                    "--cloud-config is one cluster's, so it takes one context"
                );
                let named = if all_contexts { flags.kubeconfig().contexts()? } else { flags.cluster.context.clone() };
                Backend::Contexts(named.into_iter().sorted().dedup().collect())
            }
            None => return Self::open(flags).await,
        };
        Ok(Self { backend, namespace: flags.default_namespace(), flags, files: Default::default() })
    }

    pub fn fleet(&self) -> Option<&Fleet> {
        if let Backend::Fleet(fleet) = &self.backend { Some(fleet) } else { None }
    }

    /// Whether its items say which cluster they are from.
    pub fn is_several(&self) -> bool {
        matches!(self.backend, Backend::Fleet(_) | Backend::Contexts(_))
    }

    /// Whether to show namespaces. Without `-n` or `-A`, that of several clusters is not obvious.
    pub fn spans_namespaces(&self) -> bool {
        self.scope().is_none() || self.is_several() && self.flags.namespace.is_none()
    }

    /// A list about a state, from whichever source there is. `order` is for the items of several clusters.
    pub async fn list<T: Merge>(
        &self,
        of_one: impl AsyncFn(&Self) -> anyhow::Result<Fetched<T>>,
        of_fleet: impl AsyncFnOnce(&Fleet) -> anyhow::Result<Vec<Part<T>>>,
        order: impl FnOnce(&mut T),
    ) -> anyhow::Result<Fetched<T>> {
        match &self.backend {
            Backend::Remote(_) | Backend::Local(_) => of_one(self).await,
            _ if self.flags.at.is_some() => {
                bail!("several clusters show only the present; for --at, ask one cluster's service with --server")
            }
            Backend::Fleet(fleet) => Ok(merged(of_fleet(fleet).await?, order)),
            Backend::Contexts(contexts) => {
                let parts = stream::iter(contexts).map(|context| self.of_context(context, &of_one));
                let mut parts: Vec<Part<T>> = tokio::select! {
                    biased;
                    () = interruption()? => bail!("interrupted"),
                    parts = parts.buffer_unordered(CONTEXTS_AT_ONCE).collect() => parts,
                };
                parts.sort_by(|a, b| a.freshness.cluster_name.cmp(&b.freshness.cluster_name));
                let causes =
                    parts.iter().map(|Part { freshness: it, .. }| about(&it.cluster_name, &it.warnings.concat()));
                ensure!(
                    parts.iter().any(|it| it.freshness.as_of.is_some()),
                    "no context gave an answer: {}",
                    { causes }.join("; ")
                );
                Ok(merged(parts, order))
            }
        }
    }

    async fn of_context<T: Merge>(
        &self,
        context: &str,
        ask: &impl AsyncFn(&Self) -> anyhow::Result<Fetched<T>>,
    ) -> Part<T> {
        let mut flags = self.flags.clone();
        flags.cluster.context = vec![context.to_owned()];
        let answer = async { anyhow::Ok(ask(&Self::open(flags).await?).await?.answer) };
        let (body, as_of, warning) = match answer.await {
            Ok(Answer { body, as_of }) => {
                (body, Some(as_of), (!as_of.synced).then(|| "it could be read only in part".into()))
            }
            Err(error) => (T::default(), None, Some(format!("it gave no answer: {error:#}"))),
        };
        Part {
            freshness: Freshness { cluster_name: context.to_owned(), as_of, warnings: Vec::from_iter(warning) },
            body,
        }
    }
}
