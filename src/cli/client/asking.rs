//! From a command's flags to answers, and from an answer to the output that was asked for.

use anyhow::{Context, bail};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::backend::{self, Backend, Refusal};
use super::files::FileNotes;
use super::local::{Local, REQUEST_TIMEOUT};
use super::pages;
use super::remote::Remote;
use super::request::{self, Request};
use crate::api::parameters::{Paging, When, WithRecommendations, Within};
use crate::api::{Answer, MAX_PAGE, Page};
use crate::cli::flags::{Format, QueryFlags};
use crate::cli::render::table::Columns;
use crate::cli::render::terminal;
use crate::model::{Class, DiscoverySpec, Kind, Moment, Settings};
use crate::service::Input;
use crate::source::Phase;
use crate::source::files::Contents;

pub struct Client {
    pub(super) backend: Backend,
    pub flags: QueryFlags,
    /// From `-n`, or else the context.
    pub namespace: String,
    pub files: FileNotes,
}

pub struct Fetched<T> {
    /// As it came, for `-o json`.
    pub(super) json: Value,
    /// With its text made safe for a terminal.
    pub answer: Answer<T>,
}

impl<T: DeserializeOwned> Fetched<T> {
    pub(super) fn of(json: Value) -> anyhow::Result<Self> {
        let answer = serde_json::from_value(terminal::defuse(json.clone()));
        Ok(Self {
            answer: answer.context("cannot make sense of the answer; is the server another version of vpa-index?")?,
            json,
        })
    }

    /// After an edit to the answer as it came.
    pub fn amended(mut self, edit: impl FnOnce(&mut Value)) -> anyhow::Result<Self> {
        edit(&mut self.json);
        Self::of(self.json)
    }

    pub fn has(&self, field: &str) -> bool {
        self.json.get(field).is_some()
    }

    /// With its text as it is, for a format that has its own way to keep that harmless.
    pub fn verbatim(&self) -> anyhow::Result<T> {
        Ok(T::deserialize(&self.json)?)
    }
}

impl Client {
    /// Of a cluster, only the namespace in question is read: that is quick, and needs no more rights.
    pub async fn open(flags: QueryFlags) -> anyhow::Result<Self> {
        let namespaces = if flags.all_namespaces { Vec::new() } else { vec![flags.default_namespace()] };
        let settings = narrowed(flags.rules.settings(), namespaces);
        Self::open_with(flags, settings, FileNotes::default(), None).await
    }

    /// `world` takes the place of a cluster.
    pub async fn open_with(
        flags: QueryFlags,
        settings: Settings,
        mut files: FileNotes,
        world: Option<Contents>,
    ) -> anyhow::Result<Self> {
        if flags.at.is_some() {
            flags.require_history()?;
        }
        let namespace = flags.default_namespace();
        let backend = match (Remote::named_by(&flags.service, &flags.kubeconfig()).await?, &flags.service.data_dir) {
            (Some(remote), _) => Backend::Remote(Box::new(remote)),
            (None, Some(_)) if !flags.cluster.from.is_empty() => {
                bail!("give --data-dir or --from, not both; `serve` loads files into a data folder")
            }
            (None, Some(path)) => Backend::Local(Local::stored(path, flags.rules.settings())?),
            (None, None) => {
                let input = match world {
                    Some(contents) => Input::Files(Box::new(contents)),
                    None => Input::prepare(&flags.cluster, &settings, &namespace, REQUEST_TIMEOUT).await?,
                };
                if let Input::Files(contents) = &input {
                    files.add(contents);
                }
                Backend::Local(Local::synced(input, settings).await?)
            }
        };
        Ok(Self { backend, flags, namespace, files })
    }

    /// `None` with `-A`.
    pub fn scope(&self) -> Option<&str> {
        (!self.flags.all_namespaces).then_some(&self.namespace)
    }

    pub fn is_table(&self) -> bool {
        self.flags.output == Format::Table
    }

    pub fn columns(&self) -> Columns {
        Columns { cluster: self.is_several(), namespace: self.spans_namespaces() }
    }

    pub fn within(&self) -> Within {
        Within { namespace: self.scope().map(str::to_owned) }
    }

    async fn send<T>(&self, request: &Request<T>, at: Option<Moment>) -> anyhow::Result<Value> {
        let Request { uri, body, .. } = request.with(When { at: at.filter(|_| request.is_about_state) });
        let request = http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(uri);
        backend::json(self.backend.send(request.body(body.unwrap_or_default().into())?).await?).await
    }

    /// A question about state is asked as of `--at`.
    pub async fn get<T: DeserializeOwned>(&self, request: &Request<T>) -> anyhow::Result<Fetched<T>> {
        Fetched::of(self.send(request, self.flags.at).await?)
    }

    /// The later pages of a state's list are of the same state as the first.
    pub(super) async fn json_pages<T>(&self, request: &Request<T>) -> anyhow::Result<Vec<Value>> {
        let (mut pages, mut token, mut at) = (Vec::new(), None, self.flags.at);
        loop {
            let mut page = self.send(&request.with(Paging { limit: Some(MAX_PAGE), token }), at).await?;
            at = at.or_else(|| page.pointer("/asOf/seq")?.as_u64().map(Moment::Seq));
            token = page.as_object_mut().and_then(|page| page.remove("continue")?.as_str().map(str::to_owned));
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    pub async fn pages<T: DeserializeOwned>(&self, request: &Request<T>) -> anyhow::Result<Vec<T>> {
        self.json_pages(request).await?.into_iter().map(|page| Ok(Fetched::of(page)?.answer.body)).collect()
    }

    /// A state's whole list, as if it were one page.
    pub async fn all<T: DeserializeOwned>(&self, request: &Request<T>) -> anyhow::Result<Fetched<T>> {
        let pages = self.json_pages(request).await?;
        let as_of = pages.first().and_then(|page| page.get("asOf")).cloned().unwrap_or_default();
        Fetched::of(pages::joined(pages, as_of))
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
        Fetched { json: answer, answer: typed }: Fetched<T>,
        text: impl FnOnce(&Answer<T>) -> String,
    ) -> anyhow::Result<Answer<T>> {
        terminal::print(&match self.flags.output {
            Format::Json => terminal::json(&answer),
            Format::Yaml => terminal::yaml(&answer)?,
            _ => text(&typed),
        })?;
        let unknown = answer
            .get("unknown")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .filter(|cause| !self.files.doubts.iter().any(|doubt| doubt == cause))
            .collect_vec();
        // No cluster that is missing or stale may hide behind a count.
        let (of_clusters, others) = unknown.split_at(cluster_warnings(&answer).min(unknown.len()));
        of_clusters.iter().for_each(|cause| terminal::complain("warning", cause));
        match others {
            [] => {}
            [first, _, _, _, ..] if self.is_table() => {
                terminal::complain("warning", &format!("{first}; and {} more, which -o json lists", others.len() - 1))
            }
            few => few.iter().for_each(|cause| terminal::complain("warning", cause)),
        }
        let (time, is_stopped) =
            (typed.as_of.time.in_seconds(), !self.flags.service.is_running() && self.flags.has_history());
        match (typed.as_of.synced || self.is_several(), self.flags.at) {
            (true, _) => {}
            (false, Some(_)) => {
                terminal::complain("warning", &format!("at {time} the store was not in sync with the cluster"))
            }
            (false, None) if is_stopped => terminal::note(&format!("As of {time}, the service's last contact.")),
            (false, None) => terminal::complain(
                "warning",
                &format!("not in sync with the cluster, last heard from at {time}; `status` says why"),
            ),
        }
        if typed.as_of.example {
            terminal::note("This is the made-up example, not a cluster.");
        }
        Ok(typed)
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

/// Limits what is watched to these namespaces, Cluster API's kinds included.
pub fn narrowed(mut settings: Settings, namespaces: Vec<String>) -> Settings {
    if settings.discovery.is_empty() {
        settings.discovery = Vec::from_iter(
            namespaces.iter().map(|it| DiscoverySpec { namespace: Some(it.clone()), ..DiscoverySpec::default() }),
        );
    }
    Settings { namespaces, ..settings }
}

/// Asks again without recommendations where only those have been pruned.
pub async fn with_recommendations_if_kept<T>(
    ask: impl AsyncFn(WithRecommendations) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    match ask(WithRecommendations { recommendations: None }).await {
        Err(error) if error.downcast_ref::<Refusal>().is_some_and(|it| it.class == Some(Class::Recommendations)) => {
            terminal::complain("warning", "the recommendations of that time have been pruned");
            ask(WithRecommendations { recommendations: Some(false) }).await
        }
        answer => answer,
    }
}
