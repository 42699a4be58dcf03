//! Who is asking, and what they may see.
//!
//! With `--auth none` or `token`, a caller who gets in sees everything. With `kubernetes`, the
//! API server says who a token belongs to and which kinds they may list where. Any failure to find
//! out is a refusal.
//!
//! With `none`, a web page could reach a loopback port through its visitor's browser. So a request is refused if
//! its `Origin` is not its own `Host`, and on loopback also if that `Host` is neither `localhost` nor a loopback
//! address.
//!
//! With `kubernetes`, a 403 does not depend on what exists, and a question needs the right to `list` these kinds:
//!
//! - Anything in one namespace, its Machines too: VPAs there. One of Katalyst's VPAs needs both kinds of VPA.
//! - A stored pod, its VPA or its Machine: also pods. The pods of a timeline or a series need their owners too, and
//!   who evicted them needs Events.
//! - A plan's counts: pods, their owners, LimitRanges, budgets and quotas. An eviction's cause needs LimitRanges,
//!   and a constraint's edits need its kind.
//! - Checkpoints, `learning`, and the findings that rest on them: checkpoints.
//! - The events of findings: every kind in the namespace's log except CRDs, Nodes, ConfigMaps, Leases, webhook
//!   configurations, Events, budgets, LimitRanges and quotas. Their `message` and `finding` need the last four too.
//!   Checkpoints are needed only for the events of `LearningLost`.
//! - The events of the settings: ConfigMaps in all namespaces.
//! - A list without a namespace, the status, and a check of several namespaces or of a CRD: VPAs in all namespaces.

mod reviews;

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, bail};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri, header};
use futures::future::try_join_all;

use crate::budget::{self, Budget};
use crate::config::tokens::{Tokens, digest_of};
use crate::config::{AccessFlags, Auth, Reloading};
use crate::model::{History, Kind, OWN_GROUP};
use crate::query::{Code, Problem};
use crate::rules::views::Rights;
use crate::service::State;
use crate::source::Phase;
use crate::source::cluster::{Client, fixed_plural};
use reviews::{Creation, Reviews, User};

const NAMESPACES_UNREAD: &str =
    "namespaces may not be read, so the tenant of a namespace sees the history of any earlier one of that name";

#[derive(Default)]
pub struct Access {
    mode: Mode,
    is_loopback: bool,
    webhook_keys: Option<Reloading<Tokens>>,
}

#[derive(Default)]
enum Mode {
    #[default]
    Open,
    Token(Reloading<Tokens>),
    Kubernetes(Box<Reviews>),
}

#[derive(Clone)]
pub struct Caller {
    /// What its share of the capacity goes by: its user, its token, or failing those its address.
    pub name: Arc<str>,
    /// Without one, it may see everything.
    user: Option<Arc<User>>,
}

impl Access {
    pub fn new(flags: &AccessFlags, listen: SocketAddr, cluster: Option<&Client>) -> anyhow::Result<Self> {
        let is_loopback = listen.ip().is_loopback();
        // A slip in the edit that revokes a token must not leave that token working.
        let load = |path: &std::path::PathBuf| {
            Reloading::new(vec![path.clone()], Tokens::parse).map(|tokens| tokens.or_else(Tokens::default()))
        };
        let mode = match (flags.auth, &flags.token_file) {
            (None, _) if !is_loopback => {
                bail!(
                    "{listen} is not a loopback address, so say who may ask: --auth token, --auth kubernetes or --auth none"
                );
            }
            (Some(Auth::Token), Some(path)) => Mode::Token(load(path)?),
            (Some(Auth::Token), None) => bail!("--auth token needs --token-file"),
            (_, Some(_)) => bail!("--token-file is only used with --auth token"),
            (None | Some(Auth::None), None) => Mode::Open,
            (Some(Auth::Kubernetes), None) => Mode::Kubernetes(Box::new(Reviews::new(
                cluster.context("--auth kubernetes needs a cluster, not --from")?.clone(),
            ))),
        };
        if !is_loopback && flags.tls_cert.is_none() && !matches!(mode, Mode::Open) {
            tracing::warn!("tokens will cross the network in the clear; set --tls-cert and --tls-key");
        }
        Ok(Self { mode, is_loopback, webhook_keys: flags.webhook_key_file.as_ref().map(load).transpose()? })
    }

    /// Without credentials, all that keeps a web page away from loopback is the name it used.
    pub(super) fn check_origin(&self, headers: &HeaderMap) -> Result<(), Problem> {
        if !matches!(self.mode, Mode::Open) {
            return Ok(());
        }
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text(header::HOST);
        if self.is_loopback && !host.is_none_or(is_local) {
            return Err(Problem::forbidden(
                "the Host header is not a loopback name; to serve under another, set --auth token or kubernetes",
            ));
        }
        match text(header::ORIGIN) {
            Some(origin) if host.is_none() || origin.split_once("://").map(|(_, authority)| authority) != host => {
                Err(Problem::forbidden("requests from another Origin are refused"))
            }
            _ => Ok(()),
        }
    }
}

fn is_local(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()))
    })
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(Code::Unauthenticated, detail)
}

impl Caller {
    pub fn trusted(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), user: None }
    }

    pub fn named(self, as_before: &Self) -> Self {
        Self { name: Arc::clone(&as_before.name), ..self }
    }
}

impl Access {
    pub(super) async fn authenticate(&self, headers: &HeaderMap, address: Option<IpAddr>) -> Result<Caller, Problem> {
        let token = || {
            let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
        };
        let token = || token().ok_or_else(|| unauthorized("a bearer token is needed"));
        let address = || address.map(|it| it.to_string()).unwrap_or_default();
        let caller = match &self.mode {
            Mode::Open => Some(Caller::trusted(address())),
            Mode::Token(tokens) if tokens.get().contain(token()?) => {
                Some(Caller::trusted(format!("{:x?}", digest_of(token()?))))
            }
            Mode::Token(_) => None,
            Mode::Kubernetes(reviews) => reviews
                .user(token()?, &address())
                .await?
                .map(|user| Caller { name: user.username.as_str().into(), user: Some(user) }),
        };
        caller.ok_or_else(|| unauthorized("the token is not valid"))
    }

    /// The key is the path's last part.
    pub(super) fn check_webhook_key(&self, uri: &Uri) -> Result<(), Problem> {
        let key = uri.path().rsplit('/').next().unwrap_or("");
        match self.webhook_keys.as_ref().is_some_and(|keys| keys.get().contain(key)) {
            true => Ok(()),
            false => Err(unauthorized("that is not a key from --webhook-key-file")),
        }
    }

    /// Whether a right can be given to one caller and not another. Otherwise all who get in are readers.
    pub(super) fn has_rights(&self) -> bool {
        matches!(self.mode, Mode::Kubernetes(_))
    }

    fn reviewed<'a>(&'a self, caller: &'a Caller) -> Option<(&'a Reviews, &'a User)> {
        if let Mode::Kubernetes(reviews) = &self.mode { Some((reviews, caller.user.as_ref()?)) } else { None }
    }

    /// `None` if they may read everything. Fails unless they may list VPAs where they ask.
    pub(super) async fn rights(
        &self,
        caller: &Caller,
        state: &State,
        namespace: Option<&str>,
    ) -> Result<Option<Rights>, Problem> {
        let Some((reviews, user)) = self.reviewed(caller) else { return Ok(None) };
        let resources = resources(state)?;
        let allowed = async |namespace: &str, asked: Vec<&(Kind, String)>| -> Result<BTreeSet<Kind>, Problem> {
            let answers =
                try_join_all(asked.iter().map(|(kind, plural)| reviews.may_list(user, &kind.group, plural, namespace)))
                    .await?;
            Ok(asked
                .into_iter()
                .zip(answers)
                .filter(|(_, allowed)| *allowed)
                .map(|((kind, _), _)| kind.clone())
                .collect())
        };
        // Asked alone first, so that a stranger costs the API server one review and not forty.
        let scope = namespace.unwrap_or("");
        if allowed(scope, resources.iter().filter(|(kind, _)| *kind == Kind::VPA).collect()).await?.is_empty() {
            return Err(Problem::forbidden(match namespace {
                Some(namespace) => format!("you may not list VPAs in {namespace}"),
                None => "you may not list VPAs in all namespaces".to_owned(),
            }));
        }
        let everywhere = allowed("", resources.iter().collect()).await?;
        if everywhere.len() == resources.len() {
            return Ok(None);
        }
        let is_open = |(kind, _): &&(Kind, String)| {
            namespace.is_some() && !everywhere.contains(kind) && kind.facts().is_namespaced
        };
        let here = allowed(scope, resources.iter().filter(is_open).collect()).await?;
        let created = match if here.is_empty() { Creation::Never } else { reviews.creation(user, scope).await? } {
            Creation::At(time) => {
                state.statuses.set_unverified(NAMESPACES_UNREAD, false);
                Some(time)
            }
            Creation::Unknown => {
                state.statuses.set_unverified(NAMESPACES_UNREAD, true);
                None
            }
            Creation::Never => None,
        };
        Ok(Some(Rights { everywhere, namespace: scope.to_owned(), here, created }))
    }

    /// The empty namespace is all.
    pub(super) async fn may_list_vpas(&self, caller: &Caller, namespace: &str) -> Result<bool, Problem> {
        let Some((reviews, user)) = self.reviewed(caller) else { return Ok(true) };
        reviews.may_list(user, &Kind::VPA.group, "verticalpodautoscalers", namespace).await
    }

    /// The verb is our own, so that no rule for `get` on every URL grants it.
    pub(super) async fn require_backup(&self, caller: &Caller, state: &State) -> Result<(), Problem> {
        if self.require_path(caller, "backup", "/v1/backup").await.is_ok() {
            return Ok(());
        }
        let Some(rights) = self.rights(caller, state, None).await? else { return Ok(()) };
        let lacking =
            resources(state)?.into_iter().map(|(kind, _)| kind).filter(|kind| !rights.everywhere.contains(kind));
        Err(Problem::forbidden(format!(
            "this needs the right to list every stored kind in all namespaces; you lack {}",
            itertools::join(lacking, ", ")
        )))
    }

    /// For routes that stand for no kind: a `nonResourceURLs` rule decides.
    pub(super) async fn require_path(&self, caller: &Caller, verb: &str, path: &str) -> Result<(), Problem> {
        match self.reviewed(caller) {
            Some((reviews, user)) if !reviews.may_reach(user, verb, path).await? => {
                Err(Problem::forbidden(format!("this needs the right to {verb} the non-resource URL {path}")))
            }
            _ => Ok(()),
        }
    }
}

/// The kinds of which the store holds anything, with their resource names. One whose name is not
/// known in this run takes the right to every resource of its group.
fn resources(state: &State) -> Result<Vec<(Kind, String)>, Problem> {
    let located = state.statuses.sources();
    let logged = || state.store.snapshot()?.logged_kinds();
    let mut kinds = BTreeSet::from_iter(
        budget::within(Budget::INSTANT, logged).unwrap_or_else(|_| tokio::task::block_in_place(logged))?,
    );
    kinds.insert(Kind::VPA);
    let readable = located.iter().filter(|(_, it)| it.plural.is_some() && it.phase != Phase::Forbidden);
    kinds.extend(readable.map(|(source, _)| source.kind.clone()));
    Ok(Vec::from_iter(kinds.into_iter().filter(|kind| kind.group != OWN_GROUP).map(|kind| {
        let found = || located.iter().filter(|(source, _)| source.kind == kind).find_map(|(_, it)| it.plural.clone());
        let plural = fixed_plural(&kind).or_else(found).unwrap_or_else(|| "*".into());
        (kind, plural)
    })))
}
