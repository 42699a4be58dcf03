//! From a command's flags to answers, and from an answer to the output that was asked for.

use anyhow::{Context, bail};
use axum::body::Body;
use http::{Request, Response, StatusCode};
use http_body_util::BodyExt;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tower::ServiceExt;

use super::args::{Format, QueryFlags};
use super::local::Local;
use super::remote::{ANSWER_TIMEOUT, Remote};
use super::terminal;
use crate::api::routes::status::Status;
use crate::api::{Answer, MAX_PAGE, Page};
use crate::model::{DiscoverySpec, Kind, Settings};
use crate::source::Phase;
use crate::source::cluster::{Kubeconfig, segment};
use crate::store::Moment;

pub enum Backend {
    Remote(Box<Remote>),
    Local(Local),
}

/// An answer other than 200.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    status: StatusCode,
    detail: String,
    class: Option<String>,
}

impl Refusal {
    pub fn is(error: &anyhow::Error, status: StatusCode) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.status == status)
    }
}

impl Backend {
    pub async fn send(&self, request: Request<Body>) -> anyhow::Result<Body> {
        let has_scope = !["/v1/status", "/v1/backup"].iter().any(|path| request.uri().path().ends_with(path));
        let response: Response<Body> = match self {
            Self::Remote(remote) => remote.send(request).await?,
            Self::Local(local) => local.router.clone().oneshot(request).await?,
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let problem = json(response.into_body()).await.unwrap_or_default();
        let text = |field: &str| problem.get(field).and_then(Value::as_str).map(str::to_owned);
        let Some(detail) = text("detail") else {
            bail!("the server answered {status}; --server is the URL of a vpa-index, not of a cluster");
        };
        let advice = match status {
            StatusCode::UNAUTHORIZED => "; pass a valid one with --token-file",
            StatusCode::FORBIDDEN if has_scope => "; with -n, only that namespace needs rights",
            StatusCode::SERVICE_UNAVAILABLE if detail.contains("forbidden") => {
                "; that takes the rights to list and watch it, and with -n only in that namespace"
            }
            StatusCode::GONE => "; `status` shows how far back each class reaches",
            StatusCode::NOT_FOUND => "; check the name and -n",
            _ => "",
        };
        Err(Refusal { status, detail: detail + advice, class: text("class") }.into())
    }
}

async fn json(body: Body) -> anyhow::Result<Value> {
    let bytes = tokio::time::timeout(ANSWER_TIMEOUT, body.collect()).await.context("the answer stalled")??.to_bytes();
    serde_json::from_slice(&bytes).context("the answer is not JSON; is the server a vpa-index?")
}

/// A route with its parameters.
#[derive(Clone)]
pub struct Question {
    path: String,
    parameters: Vec<(&'static str, String)>,
}

impl Question {
    pub fn to(path: &str) -> Self {
        Self { path: path.to_owned(), parameters: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.parameters.extend(value.map(|value| (name, value.to_string())));
        self
    }

    fn uri(&self) -> anyhow::Result<String> {
        Ok(format!("{}?{}", self.path, serde_urlencoded::to_string(&self.parameters)?))
    }
}

pub struct Query {
    backend: Backend,
    pub flags: QueryFlags,
    /// From `-n`, or else the context.
    pub namespace: String,
}

impl QueryFlags {
    pub fn default_namespace(&self) -> String {
        let config = Kubeconfig { path: self.cluster.kubeconfig.clone(), context: self.cluster.context.clone() };
        self.namespace
            .clone()
            .or_else(|| config.namespace())
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "default".into())
    }

    pub fn has_history(&self) -> bool {
        self.service.server.is_some() || self.service.data_dir.is_some()
    }

    pub fn require_history(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.has_history(),
            "the past needs --server or --data-dir: a cluster and files show only the present"
        );
        Ok(())
    }
}

impl Query {
    /// Of a cluster, only the namespace in question is read: that is quick, and needs no more rights.
    pub async fn open(flags: QueryFlags) -> anyhow::Result<Self> {
        let namespaces = if flags.all_namespaces { Vec::new() } else { vec![flags.default_namespace()] };
        let settings = narrowed(flags.rules.settings(), namespaces);
        Self::open_with(flags, settings).await
    }

    pub async fn open_with(flags: QueryFlags, settings: Settings) -> anyhow::Result<Self> {
        if flags.at.is_some() {
            flags.require_history()?;
        }
        let namespace = flags.default_namespace();
        let backend = match (&flags.service.server, &flags.service.data_dir) {
            (Some(url), _) => Backend::Remote(Box::new(Remote::new(url, &flags.service)?)),
            (None, Some(_)) if !flags.cluster.from.is_empty() => {
                bail!("give --data-dir or --from, not both; `serve` loads files into a data folder")
            }
            (None, Some(path)) => Backend::Local(Local::stored(path, flags.rules.settings())?),
            (None, None) => Backend::Local(Local::synced(&flags.cluster, settings, &namespace).await?),
        };
        Ok(Self { backend, flags, namespace })
    }

    /// `None` with `-A`.
    pub fn scope(&self) -> Option<&str> {
        (!self.flags.all_namespaces).then_some(&self.namespace)
    }

    pub fn is_table(&self) -> bool {
        self.flags.output == Format::Table
    }

    /// A question about state, as of `--at`.
    pub fn state(&self, question: Question) -> Question {
        question.with(
            "at",
            self.flags.at.map(|moment| match moment {
                Moment::Seq(seq) => seq.to_string(),
                Moment::Time(time) => time.to_string(),
            }),
        )
    }

    pub fn list(&self, path: &str) -> Question {
        self.state(Question::to(path).with("namespace", self.scope()))
    }

    pub fn about_pod(&self, name: &str, part: &str) -> Question {
        Question::to(&format!("/v1/namespaces/{}/pods/{}{part}", segment(&self.namespace), segment(name)))
    }

    pub fn about_vpa(&self, kind: &Kind, name: &str, part: &str) -> Question {
        Question::to(&format!("/v1/namespaces/{}/vpas/{}{part}", segment(&self.namespace), segment(name)))
            .with("kind", Some(&kind.name))
    }

    pub async fn get(&self, question: &Question) -> anyhow::Result<Value> {
        json(self.backend.send(Request::get(question.uri()?).body(Body::empty())?).await?).await
    }

    pub async fn post(&self, question: &Question, body: String) -> anyhow::Result<Value> {
        json(self.backend.send(Request::post(question.uri()?).body(body.into())?).await?).await
    }

    pub async fn pages(&self, question: &Question) -> anyhow::Result<Vec<Value>> {
        let (mut pages, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut page = self.get(&question.clone().with("limit", Some(MAX_PAGE)).with("continue", token)).await?;
            token = page.as_object_mut().and_then(|page| page.remove("continue")?.as_str().map(str::to_owned));
            pages.push(page);
            if token.is_none() {
                return Ok(pages);
            }
        }
    }

    /// A whole list, as if it were one page.
    pub async fn all(&self, question: &Question) -> anyhow::Result<Value> {
        let mut pages = self.pages(question).await?;
        let of_page = |page: &mut Value| page.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take);
        let items: Value = pages.iter_mut().filter_map(of_page).flatten().collect();
        let mut list = pages.pop().unwrap_or_default();
        list.as_object_mut().map(|list| list.insert("items".into(), items));
        Ok(list)
    }

    /// Prints an answer in the chosen format, with its caveats on standard error.
    pub fn show<T: DeserializeOwned>(
        &self,
        answer: Value,
        table: impl FnOnce(&Answer<T>) -> String,
    ) -> anyhow::Result<Answer<T>> {
        let typed: Answer<T> = typed(answer.clone())?;
        terminal::print(&match self.flags.output {
            Format::Table => table(&typed),
            Format::Json => terminal::json(&answer),
            Format::Yaml => terminal::yaml(&answer)?,
        })?;
        let unknown = answer
            .get("unknown")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect_vec();
        match unknown.as_slice() {
            [] => {}
            [first, _, _, _, ..] if self.is_table() => {
                terminal::complain("warning", &format!("{first}; and {} more, which -o json lists", unknown.len() - 1))
            }
            few => few.iter().for_each(|cause| terminal::complain("warning", cause)),
        }
        let (time, is_stopped) =
            (typed.as_of.time.in_seconds(), self.flags.service.server.is_none() && self.flags.has_history());
        match (typed.as_of.synced, self.flags.at) {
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
            (_, Some(namespace)) => format!("No {what} in namespace {namespace}; -A asks about all."),
            (_, None) => format!("No {what}."),
        });
    }

    async fn lacks(&self, kind: &Kind) -> bool {
        let status = self.get(&Question::to("/v1/status")).await.and_then(typed::<Status>);
        let sources = status.map(|status| status.sources).unwrap_or_default();
        self.flags.at.is_none() && sources.iter().any(|it| it.kind == *kind && it.state == Phase::NotServed)
    }
}

/// What to call the rows, so that a filter that fits none does not read as a clean bill.
pub fn matching(what: &str, filters: &[&Option<String>]) -> String {
    if filters.iter().any(|filter| filter.is_some()) { format!("matching {what}") } else { what.to_owned() }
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

/// An answer for rendering, with its text made safe for a terminal.
pub fn typed<T: DeserializeOwned>(answer: Value) -> anyhow::Result<T> {
    serde_json::from_value(terminal::defuse(answer))
        .context("cannot make sense of the answer; is the server another version of vpa-index?")
}

/// Asks again without recommendations where only those have been pruned.
pub async fn with_recommendations_if_kept(
    question: Question,
    ask: impl AsyncFn(&Question) -> anyhow::Result<Value>,
) -> anyhow::Result<Value> {
    match ask(&question).await {
        Err(error)
            if error.downcast_ref::<Refusal>().is_some_and(|it| it.class.as_deref() == Some("recommendations")) =>
        {
            terminal::complain("warning", "the recommendations of that time have been pruned");
            ask(&question.with("recommendations", Some(false))).await
        }
        answer => answer,
    }
}
