//! Which of the log's entries a reader gets, and from where on.

use itertools::Itertools;

use super::{Entries, EventFilter, History, Period, Read, Rights, View};
use crate::model::{Action, Class, ClusterApi, InFindings, Key, Kind, Logged, OWN_GROUP, Origin, Seq};

/// The events that a reader asks for.
#[derive(Clone, Debug, Hash)]
pub struct Selection {
    pub namespace: Option<String>,
    /// A kind or `Kind.group`, in any case.
    pub kind: Option<String>,
    pub name: Option<String>,
    pub class: Option<Class>,
}

/// The log as one caller may read it.
pub struct Reader<'a> {
    pub view: &'a dyn View,
    pub history: &'a dyn History,
    pub api: &'a ClusterApi,
    /// `None` for a caller who may see everything.
    pub rights: Option<&'a Rights>,
}

impl Reader<'_> {
    pub fn filter(&self, selection: &Selection) -> Read<EventFilter> {
        let Selection { namespace, kind: named, name, class: only } = selection.clone();
        let is_named = |kind: &&Kind| {
            named
                .as_ref()
                .is_none_or(|it| kind.name.eq_ignore_ascii_case(it) || kind.to_string().eq_ignore_ascii_case(it))
        };
        let mut kinds = None;
        if named.is_some() || self.rights.is_some() {
            let (logged, own) =
                (self.history.logged_kinds()?, [Kind::SOURCE, Kind::FINDING, Kind::SETTINGS, Kind::STORE]);
            let known = self.view.sources().kinds().chain(&own).filter(is_named);
            kinds =
                Some(known.filter(|kind| self.may_read(kind, namespace.as_deref(), &logged)).cloned().collect_vec());
        }
        let is_read = |class: &Class| {
            only.is_none_or(|only| only == *class)
                && kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|it| self.api.classes_of(it).contains(class)))
        };
        Ok(EventFilter { classes: Class::ALL.into_iter().filter(is_read).collect(), kinds, namespace, name })
    }

    /// Findings draw on every kind in their namespace, and the settings on a ConfigMap anywhere.
    pub fn may_read(&self, kind: &Kind, namespace: Option<&str>, logged: &[Kind]) -> bool {
        let (Some(rights), namespace) = (self.rights, namespace.unwrap_or("")) else { return true };
        if *kind == Kind::FINDING {
            // A finding outlives the watch of what it names, so what counts is what was ever logged.
            let mut named = logged.iter().filter(|it| self.api.facts(it).in_findings >= InFindings::WhenUndecodable);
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
        self.view.blind_spots(&watched, filter.namespace.as_deref())
    }
}

/// Where a reader goes on. Fails if it would miss events that have been pruned.
pub fn start(history: &dyn History, filter: &EventFilter, after: Option<Seq>, period: Period) -> Read<Seq> {
    let horizon = |class: &Class| history.horizon(*class, filter.kinds.as_deref(), filter.namespace.as_deref());
    let mut horizons = filter.classes.iter().map(|class| history.unthinned(horizon(class)));
    let from_time = period.start(history, horizons.clone().filter(|_| after.is_none()))?;
    let Some(after) = after.map(|after| after.max(from_time)) else { return Ok(from_time) };
    horizons.find(|horizon| after < horizon.seq).map_or(Ok(after), |horizon| Err(horizon.pruned()))
}

/// Whether the log has, or may have had before damage, anything on an object.
pub fn knows_of(history: &dyn History, key: &Key) -> Read<bool> {
    Ok(history.next_entry(key, 0)?.is_some() || !history.losses(Class::Changes).is_empty())
}

/// An object's entries in a period and beyond `after`, with the gaps that touch it.
pub fn story_of<'a>(
    history: &'a dyn History,
    key: &'a Key,
    classes: &[Class],
    after: Seq,
    period: Period,
) -> Entries<'a> {
    let entries = period.clip(history.entries_of(key, classes, after));
    let relevant = move |logged: Logged| Ok(touches(history, key, &logged)?.then_some(logged));
    Box::new(entries.filter_map(move |logged| logged.and_then(relevant).transpose()))
}

/// A gap touches an object that existed when it began, or that the list after it found.
fn touches(history: &dyn History, key: &Key, logged: &Logged) -> Read<bool> {
    if !matches!(logged.entry.action, Action::Gap(_))
        || logged.key.kind == Kind::STORE
        || history.version_before(key, logged.seq)?.is_some()
    {
        return Ok(true);
    }
    let Some(found) = history.next_entry(key, logged.seq)?.filter(|next| next.entry.origin == Origin::Inferred) else {
        return Ok(false);
    };
    Ok(history.next_entry(&logged.key, logged.seq)?.is_none_or(|later_gap| later_gap.seq > found.seq))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::memory::{Memory, vpa};

    /// One letter an entry: `g` is a gap, `a` and `d` add and delete the VPA, and `i` finds it in a list.
    fn story(entries: &str) -> Vec<Seq> {
        let (mut cluster, key) = (Memory::of(&[]), Kind::VPA.key("shop", "web"));
        for letter in entries.chars() {
            cluster.origin = if letter == 'i' { Origin::Inferred } else { Origin::Witnessed };
            match letter {
                'g' => cluster.gap(&Kind::VPA),
                'd' => cluster.delete(&key),
                _ => cluster.apply(&vpa("web", "web", "Off")),
            }
        }
        story_of(&cluster, &key, &[Class::Changes], 0, Period::default()).map(|it| it.unwrap().seq).collect()
    }

    #[test]
    fn a_gap_touches_a_vpa_only_during_its_life() {
        assert_eq!(story("gagdg"), [2, 3, 4]);
    }

    #[test]
    fn a_vpa_that_a_list_found_may_have_been_made_in_the_last_gap_before() {
        assert_eq!(story("ggi"), [2, 3]);
    }
}
