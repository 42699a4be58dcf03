//! From an answer to the output that was asked for. What qualifies it goes to standard error.

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::asking::{Client, Fetched};
use crate::cli::flags::Format;
use crate::cli::render::table::Columns;
use crate::cli::render::terminal;
use crate::model::Kind;
use crate::query::status::{GetStatus, Status};
use crate::query::vpas::VpaDetail;
use crate::query::workloads::{Sizing, WorkloadDetail};
use crate::query::{Answer, AsOf, Page};
use crate::rules::findings::NOT_CHECKED;
use crate::rules::node_groups::placement::Placement;
use crate::rules::proposals::proposal::Checked;
use crate::rules::upstream::matching::PodMatch;
use crate::source::Phase;

/// An answer that a command prints.
pub trait Shown: Serialize + DeserializeOwned {
    /// What it could not see.
    fn unknown(&self) -> &[String] {
        &[]
    }
}

impl<T: Serialize + DeserializeOwned> Shown for Page<T> {
    fn unknown(&self) -> &[String] {
        &self.unknown
    }
}

impl Shown for Sizing {
    fn unknown(&self) -> &[String] {
        &self.page.unknown
    }
}

impl Shown for Checked {
    fn unknown(&self) -> &[String] {
        &self.unknown
    }
}

impl Shown for VpaDetail {
    fn unknown(&self) -> &[String] {
        &self.unknown
    }
}

impl Shown for WorkloadDetail {}
impl Shown for PodMatch {}
impl Shown for Placement {}
impl Shown for Status {}

impl Client {
    pub fn is_table(&self) -> bool {
        self.flags.output == Format::Table
    }

    pub fn columns(&self) -> Columns {
        Columns { cluster: self.is_several(), namespace: self.spans_namespaces() }
    }

    /// With `-o csv`, the rows that `of` makes from the answer's own text.
    pub fn sheet<T>(
        &self,
        fetched: &Fetched<T>,
        of: impl FnOnce(&T) -> anyhow::Result<String>,
    ) -> anyhow::Result<Option<String>> {
        (self.flags.output == Format::Csv).then(|| of(&fetched.answer.body)).transpose()
    }

    /// Prints an answer in the chosen format, with its caveats on standard error. `text` gives the table, and
    /// any format that only this command has.
    pub fn show<T: Shown>(
        &self,
        mut fetched: Fetched<T>,
        text: impl FnOnce(&Answer<T>) -> String,
    ) -> anyhow::Result<Answer<T>> {
        match self.flags.output {
            Format::Json => terminal::print_json(&fetched)?,
            Format::Yaml => terminal::print(&terminal::yaml(&fetched)?)?,
            _ => {
                fetched.answer.body = terminal::defuse(fetched.answer.body)?;
                terminal::print(&text(&fetched.answer))?;
            }
        }
        self.warn_of_unknown(&fetched);
        self.note_freshness(fetched.answer.as_of);
        Ok(fetched.answer)
    }

    fn warn_of_unknown(&self, Fetched { answer, clusters }: &Fetched<impl Shown>) {
        let is_warned_of =
            |cause: &&String| self.files.doubts.iter().any(|doubt| terminal::plain(doubt) == terminal::plain(cause));
        let unknown = answer.body.unknown().iter().filter(|cause| !is_warned_of(cause)).collect_vec();
        let cluster_warnings: usize = clusters.iter().map(|cluster| cluster.warnings.len()).sum();
        // No cluster that is missing or stale may hide behind a count.
        let (of_clusters, others) = unknown.split_at(cluster_warnings.min(unknown.len()));
        of_clusters.iter().for_each(|cause| terminal::warning(cause));
        // A rule that could not be applied is routine, and must not crowd out a part of the answer that is missing.
        let (of_rules, of_parts): (Vec<&String>, Vec<_>) = others.iter().partition(|it| it.contains(NOT_CHECKED));
        for causes in [of_parts, of_rules] {
            match causes.as_slice() {
                [first, _, _, _, ..] if self.is_table() => {
                    terminal::warning(&format!("{first}; and {} more, which -o json lists", causes.len() - 1))
                }
                few => few.iter().for_each(|cause| terminal::warning(cause)),
            }
        }
    }

    fn note_freshness(&self, as_of: AsOf) {
        let (time, is_stopped) =
            (as_of.time.in_seconds(), !self.flags.service.is_running() && self.flags.has_history());
        match (as_of.synced || self.is_several(), self.flags.at) {
            (true, _) => {}
            (false, Some(_)) => terminal::warning(&format!("at {time} the store was not in sync with the cluster")),
            (false, None) if is_stopped => terminal::note(&format!("As of {time}, the service's last contact.")),
            (false, None) => terminal::warning(&format!(
                "not in sync with the cluster, last heard from at {time}; `status` says why"
            )),
        }
        if as_of.approximate {
            terminal::note(
                "The recommendations of that time have been thinned, so this goes by some from up to an hour before.",
            );
        }
        if as_of.example {
            terminal::note("This is the made-up example, not a cluster.");
        }
    }

    /// Says on standard error that a table has no rows, as kubectl does. `of` is the kind that they need.
    pub async fn note_if_none<T>(&self, page: &Page<T>, what: &str, of: Option<&Kind>) {
        if !page.items.is_empty() || !self.is_table() {
            return;
        }
        terminal::note(&match (of, self.scope()) {
            _ if !page.unknown.is_empty() => format!("No {what} in what could be seen."),
            (Some(kind), _) if self.lacks(kind).await => {
                format!("No {what}: the cluster does not serve {kind}. Is it the right cluster?")
            }
            (_, Some(_)) if self.spans_namespaces() => {
                format!("No {what} in the contexts' namespaces; -A asks about all.")
            }
            (_, Some(namespace)) => format!("No {what} in namespace {namespace}; -A asks about all."),
            (_, None) => format!("No {what}."),
        });
    }

    async fn lacks(&self, kind: &Kind) -> bool {
        let sources = self.get(&GetStatus).await.map(|status| status.answer.body.sources).unwrap_or_default();
        self.flags.at.is_none() && sources.iter().any(|it| it.kind == *kind && it.state == Phase::NotServed)
    }
}

/// What to call the rows, so that a filter that fits none does not read as a clean bill.
pub fn matching(what: &str, is_filtered: bool) -> String {
    if is_filtered { format!("matching {what}") } else { what.to_owned() }
}
