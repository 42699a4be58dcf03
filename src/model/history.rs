//! The log, as the rules read it. A [`View`](super::View) is one state; this is the way between them.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    Attribution, Class, Evidence, Horizon, Identity, IndexKey, Key, Kind, Logged, Object, Range, Read, Seq, Time,
    Version,
};

/// Oldest first.
pub type Entries<'a> = Box<dyn Iterator<Item = Read<Logged>> + 'a>;

pub trait History {
    /// The retained entries beyond `after`, and the gaps that touch them.
    fn events(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>>;

    /// Only the gaps among the entries that [`Self::events`] gives.
    fn gaps(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>>;

    /// Passes on up to `limit` records about an event of this class, in one namespace or in all, and returns
    /// how many more there are. The records of one namespace come in order.
    fn visit_identities(
        &self,
        about: (Class, Option<&str>, Seq),
        limit: usize,
        visit: &mut dyn FnMut(Identity),
    ) -> Read<usize>;

    /// All identity records about an event. A gap may have too many to hold at once.
    fn identities(&self, class: Class, namespace: Option<&str>, event: Seq) -> Read<Vec<Identity>> {
        let mut found = Vec::new();
        self.visit_identities((class, namespace, event), usize::MAX, &mut |identity| found.push(identity))?;
        Ok(found)
    }

    /// The latest record about an event's author.
    fn evidence(&self, class: Class, key: &Key, event: Seq) -> Read<Option<Evidence>> {
        Ok(match self.identities(class, Some(&key.namespace), event)?.pop().map(|identity| identity.about) {
            Some(Attribution::Author(evidence)) => Some(evidence),
            _ => None,
        })
    }

    /// One object's entries of these classes, and its kind's gaps. Unlike [`Self::events`], it has
    /// thinned entries, and the last change from before the horizon.
    fn entries_of(&self, key: &Key, classes: &[Class], after: Seq) -> Entries<'_>;

    /// One object's own entries in a span. It costs that span, however much has happened since.
    fn entries_during(&self, key: &Key, classes: &[Class], span: Span) -> Entries<'_>;

    /// At least the objects that were filed under an index key at the start of a span, or in it.
    fn filed_during(&self, index_key: &IndexKey, span: Span) -> Read<Vec<Key>>;

    /// At least the objects in a range that exist, or have a retained entry in their primary class, in order.
    fn logged_objects(&self, range: Range<'_>) -> Box<dyn Iterator<Item = Read<Key>> + '_>;

    /// Where the history of pods is best cut into spans, each of which is cheap to read as one.
    fn breaks(&self) -> Vec<Seq>;

    /// An object's first entry beyond `seq`, minor updates aside.
    fn next_entry(&self, key: &Key, seq: Seq) -> Read<Option<Logged>>;

    /// An object as it was just before an entry.
    fn version_before(&self, key: &Key, seq: Seq) -> Read<Option<Version>>;

    /// An object as it was just before an entry, without its recommendation, and with the entry that made it so.
    fn object_before(&self, key: &Key, seq: Seq) -> Read<Option<(Seq, Arc<Object>)>>;

    /// The last retained entry that is no later than `time`, or 0.
    fn seq_at(&self, time: Time) -> Read<Seq>;

    /// The time of the last retained entry up to `seq`.
    fn time_at(&self, seq: Seq) -> Read<Time>;

    /// The kinds that have ever had an entry.
    fn logged_kinds(&self) -> Read<Vec<Kind>>;

    /// The horizon for these kinds in this namespace. Without a namespace, it is the one that all share.
    fn horizon(&self, class: Class, kinds: Option<&[Kind]>, namespace: Option<&str>) -> Horizon;

    /// The horizons of the namespaces in which the disk cap has ended the history of these kinds sooner.
    fn cuts(&self, class: Class, kinds: Option<&[Kind]>, namespace: Option<&str>) -> Vec<Horizon>;

    /// Where the sources were not all current at `time`, the entry with which they had caught up. Otherwise 0.
    fn caught_up_after(&self, time: Time) -> Seq;

    /// Moves a horizon to where every event is still there, one by one.
    fn unthinned(&self, horizon: Horizon) -> Horizon;

    /// The spans that damage has cost: since when, and the first moment that is whole again.
    fn losses(&self, class: Class) -> Vec<(Time, Horizon)>;
}

impl dyn History + '_ {
    pub fn horizon_of(&self, class: Class, key: &Key) -> Horizon {
        self.horizon(class, Some(std::slice::from_ref(&key.kind)), Some(&key.namespace))
    }
}

#[derive(Clone, Debug)]
pub struct EventFilter {
    pub classes: Vec<Class>,
    pub kinds: Option<Vec<Kind>>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// Also the namespace's identity records, whatever they are about.
    pub identities: bool,
}

impl EventFilter {
    pub fn of(kind: &Kind, namespace: &str, classes: &[Class]) -> Self {
        let (kinds, namespace) = (Some(vec![kind.clone()]), Some(namespace.to_owned()));
        Self { classes: classes.to_vec(), kinds, namespace, name: None, identities: false }
    }
}

/// The entries beyond `after`, up to and including `until`.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub after: Seq,
    pub until: Seq,
}

impl Span {
    pub fn clip(self, entries: Entries<'_>) -> Entries<'_> {
        Box::new(entries.take_while(move |it| it.as_ref().map_or(true, |it| it.seq <= self.until)))
    }
}

/// A span of time, with both ends included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Period {
    /// Where to start reading. Fails if the period begins before what is retained.
    pub fn start(self, history: &dyn History, horizons: impl IntoIterator<Item = Horizon>) -> Read<Seq> {
        let is_passed = |it: &Horizon| it.seq > 0 && self.since.or(self.until).is_some_and(|start| start <= it.time);
        match (horizons.into_iter().find(is_passed), self.since) {
            (Some(horizon), _) => Err(horizon.pruned()),
            (None, Some(since)) => history.seq_at(Time(since.0.saturating_sub(1))),
            (None, None) => Ok(0),
        }
    }

    /// The period's last entry, in a log that ends at `head`.
    pub fn end(self, history: &dyn History, head: Seq) -> Read<Seq> {
        self.until.map_or(Ok(head), |until| history.seq_at(until))
    }

    /// What damage has cost of the period, beyond `after`.
    pub fn lost(self, history: &dyn History, classes: &[Class], after: Seq) -> Vec<String> {
        let losses = classes.iter().flat_map(|class| history.losses(*class));
        let inside = losses.filter(|(since, whole)| after < whole.seq && self.reaches(*since));
        inside.map(|(_, whole)| whole.to_string()).collect()
    }

    pub fn clip(self, entries: Entries<'_>) -> Entries<'_> {
        let entries = entries.take_while(move |it| it.as_ref().map_or(true, |it| self.reaches(it.entry.time)));
        Box::new(entries.filter_ok(move |it| self.since.is_none_or(|since| it.entry.time >= since)))
    }

    fn reaches(self, time: Time) -> bool {
        self.until.is_none_or(|until| time <= until)
    }
}
