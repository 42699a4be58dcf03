//! From an answer to the output that was asked for. What qualifies it goes to standard error.

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::asking::{Client, Fetched};
use super::request;
use crate::api::{Answer, AsOf, Page};
use crate::cli::flags::Format;
use crate::cli::render::table::Columns;
use crate::cli::render::terminal;
use crate::model::Kind;
use crate::source::Phase;

impl Client {
    pub fn is_table(&self) -> bool {
        self.flags.output == Format::Table
    }

    pub fn columns(&self) -> Columns {
        Columns { cluster: self.is_several(), namespace: self.spans_namespaces() }
    }

    /// With `-o csv`, the rows that `of` makes from the answer's own text.
    pub fn sheet<T: DeserializeOwned>(
        &self,
        answer: &Fetched<T>,
        of: impl FnOnce(T) -> anyhow::Result<String>,
    ) -> anyhow::Result<Option<String>> {
        (self.flags.output == Format::Csv).then(|| of(answer.verbatim()?)).transpose()
    }

    /// Prints an answer in the chosen format, with its caveats on standard error. `text` gives the table, and
    /// any format that only this command has.
    pub fn show<T>(
        &self,
        Fetched { json, answer }: Fetched<T>,
        text: impl FnOnce(&Answer<T>) -> String,
    ) -> anyhow::Result<Answer<T>> {
        terminal::print(&match self.flags.output {
            Format::Json => terminal::json(&json),
            Format::Yaml => terminal::yaml(&json)?,
            _ => text(&answer),
        })?;
        self.warn_of_unknown(&json);
        self.note_freshness(answer.as_of);
        Ok(answer)
    }

    fn warn_of_unknown(&self, json: &Value) {
        let unknown = json
            .get("unknown")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .filter(|cause| !self.files.doubts.iter().any(|doubt| doubt == cause))
            .collect_vec();
        // No cluster that is missing or stale may hide behind a count.
        let (of_clusters, others) = unknown.split_at(cluster_warnings(json).min(unknown.len()));
        of_clusters.iter().for_each(|cause| terminal::warning(cause));
        match others {
            [] => {}
            [first, _, _, _, ..] if self.is_table() => {
                terminal::warning(&format!("{first}; and {} more, which -o json lists", others.len() - 1))
            }
            few => few.iter().for_each(|cause| terminal::warning(cause)),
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
        let sources = self.get(&request::status()).await.map(|status| status.answer.body.sources).unwrap_or_default();
        self.flags.at.is_none() && sources.iter().any(|it| it.kind == *kind && it.state == Phase::NotServed)
    }
}

/// How many of an answer's `unknown` are about whole clusters.
fn cluster_warnings(answer: &Value) -> usize {
    let clusters = answer.get("clusters").and_then(Value::as_array).into_iter().flatten();
    clusters.filter_map(|cluster| cluster.get("warnings")?.as_array()).map(Vec::len).sum()
}

/// What to call the rows, so that a filter that fits none does not read as a clean bill.
pub fn matching(what: &str, is_filtered: bool) -> String {
    if is_filtered { format!("matching {what}") } else { what.to_owned() }
}
