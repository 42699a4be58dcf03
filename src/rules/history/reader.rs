//! The log as one caller reads it: which entries they get, and each as an event with its user.

use itertools::Itertools;

use super::attribution::{AuditedWrite, Users};
use super::event::Event;
use crate::model::{
    Action, Class, ClusterApi, EventFilter, History, Identity, InFindings, Key, Kind, Logged, OWN_GROUP, Read,
    Settings, Severity, Span, View, worded,
};
use crate::rules::views::Rights;

/// A finding's message may name objects of these kinds, which its id never does.
const NAMED_IN_MESSAGES: [Kind; 4] = [Kind::EVENT, Kind::DISRUPTION_BUDGET, Kind::LIMIT_RANGE, Kind::QUOTA];

/// The events that a reader asks for.
#[derive(Clone, Debug, Default, Hash)]
pub struct Selection {
    pub namespace: Option<String>,
    /// A kind or `Kind.group`, in any case.
    pub kind: Option<String>,
    pub name: Option<String>,
    pub class: Option<Class>,
    pub user: Option<String>,
    /// A JSON Pointer.
    pub path: Option<String>,
    /// Only the events of findings that have it, or just had it.
    pub severity: Option<Severity>,
    /// A reader who follows the log may get an event before its user is known, and so needs the identity records.
    pub is_following: bool,
}

impl Selection {
    pub fn of(object: &Key) -> Self {
        let [namespace, kind, name] =
            [object.namespace.to_string(), object.kind.to_string(), object.name.to_string()].map(Some);
        Self { namespace, kind, name, ..Self::default() }
    }

    fn takes(&self, kind: &Kind) -> bool {
        self.kind.as_ref().is_none_or(|it| kind.is_typed_as(it)) && (self.severity.is_none() || *kind == Kind::FINDING)
    }

    fn asks_for_identities(&self) -> bool {
        self.kind.is_some() && self.takes(&Kind::IDENTITY)
    }

    /// A list that is otherwise whole has the identity records, so that it has no holes.
    fn includes_identities(&self) -> bool {
        let is_whole = [&self.kind, &self.name, &self.user, &self.path].iter().all(|filter| filter.is_none());
        self.severity.is_none() && (self.is_following || is_whole || self.asks_for_identities())
    }
}

pub struct Reader<'a> {
    view: &'a dyn View,
    pub history: &'a dyn History,
    api: &'a ClusterApi,
    /// `None` for a caller who may see everything.
    rights: Option<&'a Rights>,
    pub users: Users<'a>,
    logged_kinds: Vec<Kind>,
}

impl<'a> Reader<'a> {
    pub fn new(
        view: &'a dyn View,
        history: &'a dyn History,
        settings: &'a Settings,
        rights: Option<&'a Rights>,
    ) -> Read<Self> {
        let (users, logged_kinds) = (Users::new(history, !settings.no_identities)?, history.logged_kinds()?);
        Ok(Self { view, history, api: &settings.cluster_api, rights, users, logged_kinds })
    }

    pub fn filter(&self, selection: &Selection) -> EventFilter {
        let Selection { namespace, name, class: only, .. } = selection.clone();
        let kinds = (selection.kind.is_some() || selection.severity.is_some() || self.rights.is_some()).then(|| {
            let own =
                [Kind::DUMP, Kind::SOURCE, Kind::FINDING, Kind::SETTINGS, Kind::STORE, Kind::IDENTITY, Kind::INSTALLER];
            let known = self.view.sources().kinds().chain(&own).filter(|kind| selection.takes(kind));
            known.filter(|kind| self.may_read(kind, namespace.as_deref())).cloned().collect_vec()
        });
        let has_kinds = |class: &Class| {
            kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|it| self.api.classes_of(it).contains(class)))
        };
        let is_read = |class: &Class| {
            only.is_none_or(|only| only == *class) && (has_kinds(class) || selection.asks_for_identities())
        };
        let (classes, identities) = (
            Class::ALL.into_iter().filter(is_read).collect(),
            self.users.are_known() && selection.includes_identities(),
        );
        EventFilter { classes, kinds, namespace, name, identities }
    }

    /// Findings draw on every kind in their namespace, and the settings on a ConfigMap anywhere.
    pub fn may_read(&self, kind: &Kind, namespace: Option<&str>) -> bool {
        let (Some(rights), namespace) = (self.rights, namespace.unwrap_or("")) else { return true };
        if *kind == Kind::FINDING {
            // A finding outlives the watch of what it names, so what counts is what was ever logged.
            let mut named =
                self.logged_kinds.iter().filter(|it| self.api.facts(it).in_findings >= InFindings::WhenUndecodable);
            named.all(|kind| rights.allow(kind, namespace))
        } else if *kind == Kind::SETTINGS {
            rights.allow(&Kind::CONFIG_MAP, "")
        } else {
            kind.group == OWN_GROUP || rights.allow(kind, namespace)
        }
    }

    /// Why the kind that was asked for may have had events that are not listed.
    pub fn unseen(&self, selection: &Selection, filter: &EventFilter) -> Vec<String> {
        let Some((name, kinds)) = selection.kind.as_ref().zip(filter.kinds.as_ref()) else { return Vec::new() };
        if kinds.is_empty() {
            return vec![format!("no kind named {name} is watched, or you may not list it")];
        }
        let watched = kinds.iter().filter(|kind| kind.group != OWN_GROUP).cloned().collect_vec();
        worded(self.view.blind_spots(&watched, filter.namespace.as_deref()))
    }

    /// The event for an entry that [`Self::filter`] lets through. `None` if the rest of the selection does not.
    pub fn event(&self, selection: &Selection, logged: Logged) -> Read<Option<Event>> {
        let (wanted, mut user, mut writes, mut more) = (selection.user.as_deref(), None, Vec::new(), 0);
        match &logged.entry.action {
            Action::Identity(identity) => return self.identified(selection, identity.clone(), logged),
            Action::Gap(_) => {
                let is_wanted = |write: &AuditedWrite| self.takes_write(selection, write);
                (writes, more) = self.users.in_gap(selection.namespace.as_deref(), logged.seq, is_wanted)?;
            }
            _ => {
                user = self.users.of(&logged.key, logged.seq)?;
                if wanted.is_some_and(|name| !user.as_ref().is_some_and(|user| user.is(name))) {
                    return Ok(None);
                }
            }
        }
        let more_writes = Some(more).filter(|more| *more > 0);
        Ok(self.narrowed(selection, logged)?.map(|event| Event { user, writes, more_writes, ..event }))
    }

    fn narrowed(&self, selection: &Selection, logged: Logged) -> Read<Option<Event>> {
        let mut event = Event::of(self.history, logged)?;
        let is_hidden =
            |kind: &Kind| self.logged_kinds.contains(kind) && !self.may_read(kind, Some(&event.key.namespace));
        let tells_of_checkpoint = event.key.name.starts_with("LearningLost/").then_some(Kind::CHECKPOINT);
        if event.key.kind == Kind::FINDING && NAMED_IN_MESSAGES.iter().chain(&tells_of_checkpoint).any(is_hidden) {
            (event.message, event.finding) = (None, None);
        }
        if event.gap.is_none() && selection.severity.is_some_and(|severity| !event.is_of_severity(severity)) {
            return Ok(None);
        }
        let touches = selection
            .path
            .as_ref()
            .map_or(Ok(true), |path| event.narrow_to(path, |it| it.document_before(self.history)))?;
        Ok(touches.then_some(event))
    }

    /// A write without a name may be of any object of its kind.
    fn takes_object(&self, selection: &Selection, Key { kind, namespace, name }: &Key) -> bool {
        self.may_read(kind, Some(namespace))
            && (selection.takes(kind) || selection.asks_for_identities())
            && selection.name.as_ref().is_none_or(|wanted| wanted == name || name.is_empty())
    }

    fn takes_write(&self, selection: &Selection, write: &AuditedWrite) -> bool {
        self.takes_object(selection, &write.key) && selection.user.as_ref().is_none_or(|name| write.user.is(name))
    }

    /// An identity record goes to those who would get the event that it is about.
    fn identified(&self, selection: &Selection, identity: Identity, record: Logged) -> Read<Option<Event>> {
        let (user, Identity { event: seq, subject, about }) = (identity.user(), identity);
        let writes = Vec::from_iter(about.into_missed().map(AuditedWrite::from));
        let is_taken = match (writes.first(), &selection.user) {
            (Some(write), _) => self.takes_write(selection, write),
            (None, _) if !self.takes_object(selection, &subject) => false,
            (None, name) => name.as_ref().map_or(Ok(true), |name| self.users.ever_named(&subject, seq, name))?,
        };
        if !is_taken {
            return Ok(None);
        }
        let span = Span { after: seq.saturating_sub(1), until: seq };
        let earlier = self.history.entries_during(&subject, &Class::ALL, span).next().transpose()?;
        let earlier = earlier.map(|logged| self.narrowed(selection, logged)).transpose()?.flatten();
        let about = earlier.map(|event| Box::new(Event { user: user.filter(|_| writes.is_empty()), writes, ..event }));
        let is_shown = about.is_some() || selection.path.is_none();
        is_shown.then(|| Ok(Event { about, ..Event::of(self.history, record)? })).transpose()
    }
}
