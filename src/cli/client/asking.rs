//! From a command's flags to answers.

use anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::backend::{self, Backend, Refusal};
use super::files::FileNotes;
use super::local::{Local, REQUEST_TIMEOUT};
use super::pages;
use super::remote::Remote;
use super::request::Request;
use crate::api::parameters::{Paging, When, WithRecommendations, Within};
use crate::api::{Answer, MAX_PAGE};
use crate::cli::flags::QueryFlags;
use crate::cli::render::terminal;
use crate::model::{Class, DiscoverySpec, Moment, Settings};
use crate::service::Input;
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
                    None => Input::prepare(&flags.cluster, &settings, &namespace, REQUEST_TIMEOUT, flags.reads).await?,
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
            terminal::warning("the recommendations of that time have been pruned");
            ask(WithRecommendations { recommendations: Some(false) }).await
        }
        answer => answer,
    }
}
