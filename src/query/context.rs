//! What a question is answered from, and the refusals that several questions share.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::paging::Pager;
use super::parameters::{Paging, WithRecommendations};
use super::problem::{Code, Deletion, Problem};
use crate::model::{
    Class, Key, Kind, Logged, Object, Origin, Presence, Read, Recommending, Seq, Settings, SourceState, Time, View,
    loads, worded,
};
use crate::rules::findings::Scope;
use crate::rules::history::coverage::{self, Asked, LogCoverage};
use crate::rules::history::reader::Reader;
use crate::rules::history::{deleted, log};
use crate::rules::node_groups::capacity::Capacity;
use crate::rules::upstream::installation::Installation;
use crate::rules::upstream::owners::OwnerLink;
use crate::rules::upstream::platform::Platform;
use crate::rules::upstream::surroundings::once;
use crate::rules::views::Rights;
use crate::service::{Pinned, State};
use crate::store::{Past, Snapshot};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct AsOf {
    pub seq: Seq,
    /// For the present, the last contact with the cluster.
    pub time: Time,
    /// Whether every source was current at that moment. Otherwise the answer is only the last known state.
    pub synced: bool,
    /// The answer rests on a recommendation from up to an hour before, since the exact one has been thinned away.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// The data is made up, by `serve --example`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub example: bool,
    /// The server has read files, by `serve --from`, and watches no cluster.
    #[serde(default, rename = "fromFiles", skip_serializing_if = "std::ops::Not::not")]
    pub from_files: bool,
}

impl AsOf {
    pub fn new(seq: Seq, time: Time, synced: bool) -> Self {
        Self { seq, time, synced, approximate: false, example: false, from_files: false }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer<T> {
    #[serde(flatten)]
    pub body: T,
    pub as_of: AsOf,
}

pub struct Context<'a> {
    /// The moment that was asked for, as the caller may see it.
    pub view: &'a dyn View,
    pub snapshot: &'a Snapshot<'a>,
    pub pinned: &'a Pinned<'a>,
    pub state: &'a State,
    pub settings: &'a Settings,
    pub as_of: AsOf,
    /// Whether the question names no namespace.
    pub is_about_all: bool,
    /// The moment that was asked for as the store has it, if that is not the present.
    pub past: Option<&'a Past<'a>>,
    pub past_platform: OnceCell<Platform>,
    /// `None` for a caller who may see everything.
    pub rights: Option<&'a Rights>,
    pub(super) paging: Option<&'a Paging>,
    /// The token of the next page, once the answer has given one out.
    pub(super) next_page: OnceCell<String>,
}

impl Context<'_> {
    /// Dates an answer that has been worked out in this context.
    pub fn dated<T>(&self, body: T) -> Answer<T> {
        let approximate = self.past.is_some_and(|past| past.has_approximated.get());
        Answer { body, as_of: AsOf { approximate, ..self.as_of } }
    }

    /// For rules that read the clock.
    pub fn now(&self) -> Time {
        if self.past.is_some() { self.as_of.time } else { self.state.now(self.snapshot.head()) }
    }

    /// The size of the largest nodes and VPA's settings are no secret: they are the same for every caller.
    pub fn platform(&self) -> Read<&Platform> {
        let Some(past) = self.past else { return Ok(self.pinned.platform()?) };
        let read = || {
            Ok(Platform { capacity: Arc::new(Capacity::of(past, self.settings)?), installation: self.installation()? })
        };
        once(&self.past_platform, read)
    }

    /// For an answer that needs no more of the platform.
    pub fn installation(&self) -> Read<Installation> {
        Installation::of(self.past.map_or::<&dyn View, _>(self.snapshot, |past| past), self.settings)
    }

    pub fn scope<'a>(&'a self, namespace: &'a str) -> Read<Scope<'a>> {
        let (view, log) = (self.view, self.pinned.log(self.as_of.seq));
        Ok(Scope { view, log, platform: self.platform()?, namespace, settings: self.settings, now: self.now() })
    }

    /// One namespace's part of an answer. In an answer about all, it is `None` if the disk cap has cut what it needs.
    pub fn unless_cut<T>(&self, part: Read<T>) -> Read<Option<T>> {
        match self.past {
            Some(past) => past.unless_cut(part),
            None => part.map(Some),
        }
    }

    /// The cuts for which parts of the answer have been left out so far.
    pub fn left_out(&self) -> impl Iterator<Item = String> + use<> {
        self.past.map(Past::left_out).unwrap_or_default().into_iter().map(|cut| cut.to_string())
    }

    /// All that a finished list of a kind may lack. For all namespaces, that begins with those that it leaves out.
    pub fn unknown(&self, kind: &Kind, causes: impl IntoIterator<Item: ToString>) -> Vec<String> {
        let watched = self.view.sources().scopes(kind);
        let limited = (self.is_about_all && !watched.contains(&""))
            .then(|| format!("this is not the whole cluster: the watched namespaces are {}", watched.join(", ")));
        limited.into_iter().chain(self.left_out()).chain(worded(causes)).unique().collect()
    }

    /// Takes the namespaces that were too much to examine out of an answer about all, which they must not spoil.
    /// Returns them, and why each is unknown.
    pub fn set_aside_unexamined(&self, namespaces: &mut BTreeSet<String>) -> (Vec<String>, Vec<String>) {
        let cause = |namespace: &String| self.is_about_all.then(|| self.pinned.why_unexamined(namespace)).flatten();
        let unexamined = Vec::from_iter(namespaces.extract_if(.., |namespace| cause(namespace).is_some()));
        let causes = unexamined.iter().filter_map(cause).collect();
        (unexamined, causes)
    }

    /// `list` names the list in its tokens, and `P` is the place of an item in it.
    pub fn pager<P: DeserializeOwned>(&self, list: &'static str) -> Result<Pager<'_, P>, Problem> {
        Pager::new(self.paging, &self.snapshot.head().store_id, list, &self.next_page)
    }

    pub fn reader(&self) -> Read<Reader<'_>> {
        Reader::new(self.view, self.snapshot, self.settings, self.rights)
    }

    pub fn coverage(&self, asked: Asked<'_>) -> Read<Option<LogCoverage>> {
        coverage::of(self.snapshot, self.snapshot.sources(), asked).map(Some)
    }

    pub fn may_read(&self, kind: &Kind, namespace: &str) -> bool {
        self.rights.is_none_or(|rights| rights.allow(kind, namespace))
    }

    pub fn require_vpas(&self, namespace: Option<&str>) -> Result<(), Problem> {
        self.require_kind(&Kind::VPA, namespace)
    }

    /// Refuses an answer about a kind where none of it can be seen: an empty one would be a guess.
    pub fn require_kind(&self, kind: &Kind, namespace: Option<&str>) -> Result<(), Problem> {
        let blind = self.view.blind_spots(std::slice::from_ref(kind), namespace);
        let scopes = namespace.map_or_else(|| self.view.sources().scopes(kind), |namespace| vec![namespace]);
        if blind.len() < scopes.len() { Ok(()) } else { Err(self.unseen(kind, &scopes, worded(blind).join("; "))) }
    }

    fn unseen(&self, kind: &Kind, scopes: &[&str], cause: String) -> Problem {
        let is_forbidden = scopes.iter().any(|scope| self.view.sources().state(kind, scope) == SourceState::Forbidden);
        Problem::new(if is_forbidden { Code::KindForbidden } else { Code::KindUnseen }, cause)
    }

    fn require_right(&self, Key { kind, namespace, .. }: &Key) -> Result<(), Problem> {
        if self.may_read(kind, namespace) {
            Ok(())
        } else {
            Err(Problem::forbidden(format!("you may not list {kind} in {namespace}")))
        }
    }

    fn require_sight(&self, Key { kind, namespace, .. }: &Key) -> Result<(), Problem> {
        self.view
            .sources()
            .blind_spot(kind, namespace)
            .map_or(Ok(()), |cause| Err(self.unseen(kind, &[namespace], cause.to_string())))
    }

    fn missing(&self, key: &Key) -> Problem {
        let detail = if self.past.is_some() {
            format!("there was no {key} at that moment")
        } else {
            format!("there is no {key}")
        };
        Problem::new(Code::NotFound, detail)
    }

    /// The pod, or why it can't be seen.
    pub fn find_pod(&self, key: &Key) -> Result<Result<Arc<Object>, String>, Problem> {
        if !self.may_read(&Kind::POD, &key.namespace) {
            return Err(Problem::forbidden(format!("you may not list pods in {}", key.namespace)));
        }
        match self.view.find(key)? {
            Presence::Found(pod) => Ok(Ok(pod)),
            Presence::Unknown(cause) => Ok(Err(cause.to_string())),
            Presence::Missing => Err(self.missing(key)),
        }
    }

    /// A VPA or a workload, even one that could not be decoded.
    pub fn find(&self, key: &Key) -> Result<Arc<Object>, Problem> {
        self.require_right(key)?;
        self.require_sight(key)?;
        match self.view.get(key)? {
            Some(object) => Ok(object),
            None => Err(self.deleted(key)?.unwrap_or_else(|| self.missing(key))),
        }
    }

    fn deleted(&self, key: &Key) -> Read<Option<Problem>> {
        let Some(Logged { seq, entry, .. }) = log::deletion(self.snapshot, key, self.as_of.seq)? else {
            return Ok(None);
        };
        let by = self
            .reader()?
            .users
            .of(key, seq)?
            .map(|user| format!(", {}by {}", if user.certain { "" } else { "probably " }, user.name))
            .unwrap_or_default();
        let when = if entry.origin == Origin::Witnessed { "at" } else { "before" };
        let may_read = |kind: &Kind| self.may_read(kind, &key.namespace);
        let (time, last_seen) =
            (entry.time.in_seconds(), deleted::before_teardown(self.snapshot, key, seq, &may_read)?);
        // A moment inside a load stands for the load's end, when the object was gone.
        let load = loads::around(self.snapshot, self.snapshot.sources(), last_seen)?;
        let last_seen = load.map_or(last_seen, |load| load.after.saturating_sub(1));
        let deletion = Deletion { seq, time: entry.time, with_pods_at: Some(last_seen) };
        Ok(Some(Problem::deleted(deletion, &format!("{key} was deleted {when} {time}, in event {seq}{by}"))))
    }

    /// A VPA with its recommendation, unless the caller has asked to go without.
    pub fn recommending(&self, vpa: Arc<Object>, wanted: &WithRecommendations) -> Result<Recommending, Problem> {
        let found = match wanted.recommendations {
            Some(false) => None,
            _ => self.unless_cut(self.view.with_recommendation(&vpa.key)).map(Option::flatten).map_err(|error| {
                Problem::from(error).or_without(Class::Recommendations, "add recommendations=false for the rest")
            })?,
        };
        Ok(found.unwrap_or_else(|| Recommending { version: Arc::unwrap_or_clone(vpa).into(), approximate: false }))
    }

    /// Refuses a caller who may not read the VPA, and a name that was never seen.
    pub fn require_history(&self, key: &Key) -> Result<(), Problem> {
        self.require_right(key)?;
        if log::knows_of(self.snapshot, key)? {
            return Ok(());
        }
        self.require_sight(key)?;
        Err(Problem::new(Code::NotFound, format!("there is no {key}, and none in the retained history")))
    }

    /// Leaves out the owners of kinds that are hidden from the caller.
    pub fn visible_links(&self, mut chain: Vec<OwnerLink>) -> Vec<OwnerLink> {
        let is_stored = |key: &Key| self.snapshot.sources().shows(&key.kind, &key.namespace);
        chain.retain(|link| self.may_read(&link.owner.kind, &link.owner.namespace) || !is_stored(&link.owner));
        chain
    }
}

pub fn require_reached(seq: Seq, head: Seq, parameter: &str) -> Result<(), Problem> {
    match seq <= head {
        true => Ok(()),
        false => Err(Problem::parameter(format!("{parameter}={seq} is beyond this store's last event, {head}"))),
    }
}
