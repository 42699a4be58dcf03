//! The log in order of sequence number.
//!
//! A name leads straight to its objects' rows. A kind or a namespace leads to the segments that
//! have such events, and through their journals. Gaps pass every filter if they touch what is
//! asked for, and a lost segment shows as one.

use itertools::Itertools;

use super::EventLog;
use crate::budget;
use crate::model::{
    Class, Entries, EventFilter, IndexKey, Key, Kind, Logged, Range, Read, Seq, SourceId, Sources, Span,
};
use crate::store::format::keys;
use crate::store::format::part::{Iter, Part, flattened, merged};
use crate::store::format::row::{Role, Row};

fn by_seq<'a>(streams: impl IntoIterator<Item = Iter<'a, Row>>) -> Iter<'a, Row> {
    let events = streams.into_iter().map(|rows| Box::new(rows.filter_ok(Row::is_event)) as Iter<'a, Row>);
    merged(events, |a, b| a.seq.cmp(&b.seq))
}

fn decoded(rows: Iter<'_, Row>) -> Iter<'_, Logged> {
    Box::new(rows.map(|row| {
        let row = budget::check().map_err(Into::into).and(row)?;
        Ok(Logged { seq: row.seq, key: row.key()?, entry: row.entry()? })
    }))
}

/// Where the gaps are logged that touch these kinds in this namespace.
fn gap_keys(sources: &Sources, kinds: &[Kind], namespace: Option<&str>) -> Vec<Vec<u8>> {
    let touches = |scope: &str| scope.is_empty() || namespace.is_none_or(|it| it == scope);
    let touching =
        sources.iter().map(|(source, _)| source).filter(|it| kinds.contains(&it.kind) && touches(&it.namespace));
    touching.map(|source| source.gap_key()).chain([Kind::STORE.key("", "")]).map(|key| keys::object(&key)).collect()
}

/// A filter, in the index keys of a [`Part`].
#[derive(Default)]
struct Selection {
    /// Kinds, or kinds in a namespace. `None` stands for all.
    groups: Option<Vec<Vec<u8>>>,
    name: Option<String>,
    /// Objects that are selected besides the groups.
    objects: Vec<Vec<u8>>,
    /// A kind or group that is selected whatever `name` is.
    unnamed: Option<Vec<u8>>,
}

impl Selection {
    fn rows<'a>(&self, part: &'a dyn Part, after: Seq) -> Read<Iter<'a, Row>> {
        budget::check()?;
        let mut streams = Vec::from_iter(self.objects.iter().map(|object| part.rows_of(object, after)));
        streams.extend(self.unnamed.as_ref().map(|group| part.events(Some(std::slice::from_ref(group)), after)));
        match (&self.groups, &self.name) {
            (Some(prefixes), Some(name)) => {
                for group in prefixes.iter().map(|prefix| part.groups(prefix)).flatten_ok() {
                    streams.push(part.rows_of(&keys::Builder::new(&group?).text(name).0, after));
                }
            }
            (Some(groups), None) if groups.is_empty() => {}
            (groups, _) => streams.push(part.events(groups.as_deref(), after)),
        }
        Ok(by_seq(streams))
    }
}

impl EventLog {
    pub(in crate::store) fn events(
        &self,
        sources: &Sources,
        filter: &EventFilter,
        after: Seq,
    ) -> Read<Iter<'_, Logged>> {
        let &EventFilter { ref classes, ref kinds, ref namespace, ref name, identities } = filter;
        let is_narrowed = kinds.is_some() || namespace.is_some() || name.is_some();
        let kinds = kinds.clone().map_or_else(|| self.logged_kinds(), Ok)?;
        let mut streams = Vec::new();
        for &class in classes {
            let mut selection = Selection { name: name.clone(), ..Selection::default() };
            if is_narrowed {
                let kinds = kinds.iter().filter(|kind| **kind != Kind::IDENTITY && Class::of(kind).contains(&class));
                let group = |kind: &Kind| keys::range(Range::of(kind, namespace.as_deref())).0;
                selection.groups = Some(kinds.map(group).collect());
                selection.unnamed = identities.then(|| group(&Kind::IDENTITY));
            }
            if is_narrowed && class == Class::Changes {
                selection.objects = gap_keys(sources, &kinds, namespace.as_deref());
            }
            let after = after.max(self.unthinned(self.horizon(class)).seq);
            streams.extend([self.selected(class, selection, after), self.lost(class, after)]);
        }
        Ok(decoded(Box::new(by_seq(streams).filter_ok(move |row| identities || row.role != Role::Identity))))
    }

    /// All that is retained of a class beyond `after`: also identity records, and the hours that were thinned.
    pub fn retained(&self, class: Class, after: Seq) -> Entries<'_> {
        let after = after.max(self.horizon(class).seq);
        decoded(by_seq([self.selected(class, Selection::default(), after), self.lost(class, after)]))
    }

    /// All that is retained of one source's objects in a class beyond `after`, with the hours that were thinned.
    pub(in crate::store) fn retained_of(&self, source: &SourceId, class: Class, after: Seq) -> Entries<'_> {
        let selection =
            Selection { groups: Some(vec![keys::range(Range::of_source(source)).0]), ..Selection::default() };
        let rows = self.selected(class, selection, after.max(self.horizon(class).seq));
        decoded(Box::new(rows.filter_ok(|row| row.role != Role::Gap)))
    }

    pub(in crate::store) fn gaps(&self, sources: &Sources, filter: &EventFilter, after: Seq) -> Read<Iter<'_, Logged>> {
        let kinds = filter.kinds.clone().map_or_else(|| self.logged_kinds(), Ok)?;
        let logged = self.gap_rows(gap_keys(sources, &kinds, filter.namespace.as_deref()), after);
        Ok(decoded(by_seq(filter.classes.iter().map(|class| self.lost(*class, after)).chain([logged]))))
    }

    fn gap_rows(&self, objects: Vec<Vec<u8>>, after: Seq) -> Iter<'_, Row> {
        let gaps = Selection { groups: Some(Vec::new()), objects, ..Selection::default() };
        self.selected(Class::Changes, gaps, after.max(self.horizon(Class::Changes).seq))
    }

    pub(in crate::store) fn entries_of(
        &self,
        sources: &Sources,
        key: &Key,
        classes: &[Class],
        after: Seq,
    ) -> Iter<'_, Logged> {
        let objects = gap_keys(sources, std::slice::from_ref(&key.kind), Some(&key.namespace));
        let mut streams = vec![self.gap_rows(objects, after)];
        for &class in classes {
            let rows = if class == Class::primary(&key.kind) { Self::lasting_rows_of } else { Self::rows_of };
            streams.extend([rows(self, class, key, after), self.lost(class, after)]);
        }
        decoded(by_seq(streams))
    }

    pub(in crate::store) fn entries_during(&self, key: &Key, classes: &[Class], span: Span) -> Iter<'_, Logged> {
        let of_class = |class: &Class| -> Iter<'_, Row> {
            let (object, after) = (keys::object(key), span.after.max(self.horizon_of(*class, key).seq));
            let parts = self.logs[*class].parts_during(Span { after, ..span });
            Box::new(parts.flat_map(move |(part, after)| part.rows_of(&object, after)))
        };
        span.clip(decoded(by_seq(classes.iter().map(of_class))))
    }

    pub(in crate::store) fn filed_during(&self, index_key: &IndexKey, span: Span) -> Read<Vec<Key>> {
        let (filed_under, mut objects) = (keys::index_key(index_key).0, Vec::new());
        for log in [Class::Changes, Class::Pods].map(|class| &self.logs[class]) {
            for part in log.parts_at(span.after).chain(log.parts_during(span).map(|(part, _)| part)) {
                budget::check()?;
                objects.extend(part.filed_during(&filed_under, span)?);
            }
        }
        objects.iter().sorted().dedup().map(|object| keys::Parts(object).object()).collect()
    }

    pub(in crate::store) fn breaks(&self) -> Vec<Seq> {
        self.logs[Class::Pods].segments.iter().map(|segment| segment.listing.last.seq).collect()
    }

    /// An object's first entry beyond `seq`, minor updates aside.
    pub fn next_entry(&self, key: &Key, seq: Seq) -> Read<Option<Logged>> {
        let homes = if key.name.is_empty() { &[Class::Changes] } else { Class::homes(&key.kind) };
        let rows = by_seq(homes.iter().map(|class| self.lasting_rows_of(*class, key, seq)));
        decoded(Box::new(rows.filter_ok(|row| row.role != Role::Update))).next().transpose()
    }

    /// The entry with this sequence number, if it is retained among the changes or the pods.
    pub(super) fn entry(&self, seq: Seq) -> Read<Option<Logged>> {
        for class in [Class::Changes, Class::Pods] {
            if self.logs[class].last_event(&|point| point.seq <= seq)?.is_some_and(|last| last.seq == seq) {
                return decoded(self.selected(class, Selection::default(), seq.saturating_sub(1))).next().transpose();
            }
        }
        Ok(None)
    }

    /// As [`Self::rows_of`], with the row from before the horizon that still held there.
    fn lasting_rows_of(&self, class: Class, key: &Key, after: Seq) -> Iter<'_, Row> {
        let horizon = self.horizon_of(class, key).seq;
        let held = (after < horizon).then(|| self.row_at(class, key, horizon).transpose()).flatten();
        let held = held.into_iter().filter_ok(move |row| row.seq > after && row.role.lasts());
        Box::new(held.chain(self.rows_of(class, key, after)))
    }

    fn selected(&self, class: Class, selection: Selection, after: Seq) -> Iter<'_, Row> {
        let rows =
            self.logs[class].parts_after(after).flat_map(move |(part, after)| flattened(selection.rows(part, after)));
        // A cut takes effect at once, though its rows go only as their segments are rewritten.
        let cuts = &self.catalogue.classes[class].cuts;
        let is_cut = |row: &Row| {
            let cut = row.key().ok().and_then(|key| cuts.get(key.namespace.as_str()));
            cut.is_some_and(|cut| row.seq <= cut.horizon.seq && !keys::is_spared(&row.object))
        };
        Box::new(rows.filter_ok(move |row| cuts.is_empty() || !is_cut(row)))
    }

    /// A gap in the place of each lost segment's last event.
    fn lost(&self, class: Class, after: Seq) -> Iter<'_, Row> {
        let losses = self.catalogue.classes[class].losses.iter();
        Box::new(losses.filter_map(move |loss| {
            let place = loss.gap_at.filter(|place| place.seq > after)?;
            Some(Row::of_damage(place, Some(loss.since)))
        }))
    }
}
