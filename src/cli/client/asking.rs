//! From a command's flags to answers.

use anyhow::bail;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::backend::Backend;
use super::files::FileNotes;
use super::local::{Local, REQUEST_TIMEOUT};
use super::remote::Remote;
use super::request::Request;
use crate::cli::flags::QueryFlags;
use crate::cli::render::{progress, terminal};
use crate::export::fleet::Freshness;
use crate::model::{Class, DiscoverySpec, Moment, Settings};
use crate::query::parameters::{Paging, WithRecommendations};
use crate::query::{Answer, Paged, Problem};
use crate::rules::proposals::proposal::Checked;
use crate::service::Input;
use crate::source::files::Contents;

pub struct Client {
    pub(super) backend: Backend,
    pub flags: QueryFlags,
    /// From `-n`, or else the context.
    pub namespace: String,
    pub files: FileNotes,
}

#[derive(Serialize)]
pub struct Fetched<T> {
    #[serde(flatten)]
    pub(super) answer: Answer<T>,
    /// How fresh each cluster's part is, in an answer from several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) clusters: Vec<Freshness>,
}

impl<T> From<Answer<T>> for Fetched<T> {
    fn from(answer: Answer<T>) -> Self {
        Self { answer, clusters: Vec::new() }
    }
}

impl<T: Serialize + DeserializeOwned> Fetched<T> {
    /// With its text as it is, to be amended, or for a format that has its own way to keep text harmless.
    pub fn verbatim(&mut self) -> &mut T {
        &mut self.answer.body
    }

    /// With its text made safe for a terminal.
    pub fn defused(self) -> anyhow::Result<T> {
        terminal::defuse(self.answer.body)
    }
}

impl Client {
    /// Of a cluster, only the namespace in question is read: that is quick, and needs no more rights.
    pub async fn open(flags: QueryFlags) -> anyhow::Result<Self> {
        let settings = in_question(&flags);
        Self::open_with(flags, settings, FileNotes::default(), None).await
    }

    /// `world` takes the place of a cluster. What is to be said of it is in `files` already.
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
                    None if flags.cluster.from.is_empty() => {
                        Input::connect(&flags.cluster, REQUEST_TIMEOUT, flags.reads).await?
                    }
                    None => {
                        let input = progress::rendering(|progress| {
                            Input::read_files(&flags.cluster, &settings, &namespace, progress)
                        })?;
                        if let Input::Files(contents) = &input {
                            files.add(contents);
                        }
                        input
                    }
                };
                Backend::Local(Local::synced(input, settings).await?)
            }
        };
        Ok(Self { backend, flags, namespace, files })
    }

    /// `None` with `-A`.
    pub fn scope(&self) -> Option<&str> {
        (!self.flags.all_namespaces).then_some(&self.namespace)
    }

    /// The scope, as a question holds it.
    pub fn within(&self) -> Option<String> {
        self.scope().map(str::to_owned)
    }

    /// A question about state is asked as of `--at`.
    pub async fn get<Q: Request>(&self, question: &Q) -> anyhow::Result<Fetched<Q::Answer>> {
        self.get_at(question, self.flags.at).await
    }

    pub async fn get_at<Q: Request>(&self, question: &Q, at: Option<Moment>) -> anyhow::Result<Fetched<Q::Answer>> {
        self.backend.ask(question, at, None).await.map(Fetched::from)
    }

    /// A list's first item, with all that the answer says besides.
    pub async fn first<Q: Request>(&self, question: &Q) -> anyhow::Result<Fetched<Q::Answer>> {
        self.backend.ask(question, self.flags.at, Some(Paging { limit: Some(1), token: None })).await.map(Fetched::from)
    }

    /// A whole list, as if it were one page. The later pages of a state's list are of the same state as the first.
    pub async fn all<Q: Request<Answer: Paged>>(&self, question: &Q) -> anyhow::Result<Fetched<Q::Answer>> {
        let mut whole = self.backend.ask(question, self.flags.at, self.backend.paging(None)).await?;
        let at = self.flags.at.or(Some(Moment::Seq(whole.as_of.seq)));
        while let token @ Some(_) = whole.body.take_token() {
            let next = self.backend.ask(question, at, self.backend.paging(token)).await?;
            whole.body.append(next.body);
            whole.as_of.approximate |= next.as_of.approximate;
            if !Q::IS_ABOUT_STATE {
                whole.as_of = next.as_of;
            }
        }
        Ok(whole.into())
    }

    pub async fn check(&self, manifests: String) -> anyhow::Result<Fetched<Checked>> {
        self.backend.check(manifests, &self.namespace, self.flags.at).await.map(Fetched::from)
    }
}

/// The settings for the namespace that the flags ask about, or for all.
pub fn in_question(flags: &QueryFlags) -> Settings {
    narrowed(flags.rules.settings(), if flags.all_namespaces { Vec::new() } else { vec![flags.default_namespace()] })
}

/// Limits what is watched to these namespaces, Cluster API's kinds included, and to where VPA's components may be.
pub fn narrowed(mut settings: Settings, namespaces: Vec<String>) -> Settings {
    if settings.discovery.is_empty() {
        settings.discovery = Vec::from_iter(
            namespaces.iter().map(|it| DiscoverySpec { namespace: Some(it.clone()), ..DiscoverySpec::default() }),
        );
    }
    Settings { namespaces, looks_for_components: true, ..settings }
}

/// Asks again without recommendations where only those have been pruned.
pub async fn with_recommendations_if_kept<T>(
    ask: impl AsyncFn(WithRecommendations) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    match ask(WithRecommendations { recommendations: None }).await {
        Err(error)
            if error.downcast_ref::<Problem>().is_some_and(|problem| problem.class == Some(Class::Recommendations)) =>
        {
            terminal::warning("the recommendations of that time have been pruned");
            ask(WithRecommendations { recommendations: Some(false) }).await
        }
        answer => answer,
    }
}
