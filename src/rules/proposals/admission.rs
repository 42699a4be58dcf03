//! The webhook's policy.
//!
//! It denies only a conflict that the request would add, so an overlap can always be repaired. An
//! allowed write is a [`Reservation`] until the watch delivers it, so that of two conflicting creates
//! at once, the second is denied.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::value::RawValue;

use crate::model::{Body, History, IndexKey, Key, Kind, Object, OverlapPolicy, Read, Seq, View, Vpa, abridged};
use crate::rules::findings::{NamespaceFindings, Reason, Scope, discarded};
use crate::rules::upstream::overlap::{self, OverlapCheck};
use crate::rules::views::Overlay;

/// A write that was allowed, and may not have been seen yet.
#[derive(Clone, Debug)]
pub struct Reservation {
    vpa: Object,
    is_deletion: bool,
    /// The log's end when it was made. Any later entry for the VPA tells how it turned out.
    seq: Seq,
}

impl Reservation {
    pub fn new(vpa: &Object, is_deletion: bool, seq: Seq) -> Self {
        // Only what decides an overlap is kept, since the rest may be large.
        let body = vpa.vpa().map_or_else(
            || vpa.body.clone(),
            |vpa| Body::Vpa(Vpa { target: vpa.target.clone(), active: vpa.active, ..Vpa::default() }),
        );
        let mut kept = Object::own(vpa.key.clone(), body);
        kept.meta.uid.clone_from(&vpa.meta.uid);
        Self { vpa: kept, is_deletion, seq }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// `reserves` is false where the API server is about to refuse a second object of one name.
    Allow { reserves: bool },
    /// If the rivals have just been deleted or turned off, it is worth waiting for the watch to say so.
    Deny { message: String, rivals_are_leaving: bool },
}

/// Whether a create or an update can add a conflict at all. Without a status subresource, each
/// recommendation arrives as an update.
pub fn needs_decision(old: Option<&Object>, new: &Object) -> bool {
    new.meta.deleting.is_none() && old.is_none_or(|old| spec_of(old) != spec_of(new))
}

fn spec_of(vpa: &Object) -> Option<serde_json::Value> {
    #[derive(serde::Deserialize)]
    struct Manifest<'a> {
        #[serde(borrow)]
        spec: &'a RawValue,
    }
    serde_json::from_str(serde_json::from_slice::<Manifest<'_>>(&vpa.vpa()?.manifest).ok()?.spec.get()).ok()
}

/// `reserved` holds the namespace's recent reservations, settled or not.
pub fn decide<'a>(
    (view, history): (&dyn View, &dyn History),
    (old, new): (Option<&Object>, &Object),
    reserved: impl Iterator<Item = &'a Reservation>,
    policy: OverlapPolicy,
) -> Read<Decision> {
    let (deleted, written): (Vec<&Reservation>, Vec<&Reservation>) =
        in_flight(view, history, &[old, Some(new)], reserved)?.into_iter().partition(|it| it.is_deletion);
    let with_written = Overlay::new(view, written.iter().map(|it| it.vpa.clone()))?;
    // A write in flight may yet fail, so a rival counts both where it is and where it is going.
    let conflicts = |vpa: &Object| -> Read<Vec<Key>> {
        let (stored, coming) = (overlap::check(view, vpa, policy)?, overlap::check(&with_written, vpa, policy)?);
        Ok(stored.conflicts.into_iter().chain(coming.conflicts).unique().collect())
    };
    let before: HashSet<Key> = old.map(conflicts).transpose()?.into_iter().flatten().collect();
    let added = conflicts(new)?.into_iter().filter(|rival| !before.contains(rival)).collect_vec();
    if added.is_empty() {
        return Ok(Decision::Allow { reserves: old.is_some() || view.get(&new.key)?.is_none() });
    }
    let staying: HashSet<Key> = overlap::check(&with_written, new, policy)?.conflicts.into_iter().collect();
    let deleted: HashSet<&Key> = deleted.iter().map(|it| &it.vpa.key).collect();
    let rivals_are_leaving = added.iter().all(|rival| !staying.contains(rival) || deleted.contains(rival));
    Ok(Decision::Deny { message: denial(new, &added, policy), rivals_are_leaving })
}

/// The reservations that the log has not settled, of VPAs that are or will be on these VPAs' targets.
fn in_flight<'a>(
    view: &dyn View,
    history: &dyn History,
    vpas: &[Option<&Object>],
    reserved: impl Iterator<Item = &'a Reservation>,
) -> Read<Vec<&'a Reservation>> {
    let reserved = reserved.collect_vec();
    let mut near: HashSet<Key> = HashSet::new();
    for (vpa, link) in vpas.iter().flatten().filter_map(|vpa| Some((vpa, vpa.target()?))) {
        near.extend(view.lookup(&IndexKey::target(&vpa.key.namespace, link), None)?);
        let coming = reserved.iter().filter(|it| it.vpa.target().is_some_and(|target| target.names_same(link)));
        near.extend(coming.map(|it| it.vpa.key.clone()));
    }
    let unsettled = |it: &'a Reservation| Ok(history.next_entry(&it.vpa.key, it.seq)?.is_none().then_some(it));
    reserved.into_iter().filter(|it| near.contains(&it.vpa.key)).filter_map(|it| unsettled(it).transpose()).collect()
}

fn target_of(vpa: &Object) -> String {
    vpa.target().map(ToString::to_string).unwrap_or_default()
}

fn denial(vpa: &Object, rivals: &[Key], policy: OverlapPolicy) -> String {
    let can_be_off = vpa.key.kind == Kind::VPA && vpa.vpa().is_some_and(|vpa| !vpa.startup_boost);
    let way_out = match policy == OverlapPolicy::Active && can_be_off {
        true => "edit that one, delete it first, or set this one's updateMode to \"Off\"",
        false => "edit that one, or delete it first",
    };
    format!("{} is already the target of {}; {way_out}", target_of(vpa), abridged(rivals, ", "))
}

/// What will be wrong with an allowed VPA. `kept` is that of `scope`.
pub fn warnings(scope: Scope<'_>, kept: &NamespaceFindings, vpa: &Object) -> Read<Vec<String>> {
    let OverlapCheck { conflicts, shared, .. } = overlap::check(scope.view, vpa, OverlapPolicy::Active)?;
    let sharing = [(Reason::Overlap, conflicts), (Reason::SharedTarget, shared)];
    let sharing = sharing.into_iter().filter(|(_, others)| !others.is_empty()).map(|(reason, others)| {
        format!("{reason}: {} is also the target of {}.", target_of(vpa), abridged(others, ", "))
    });
    let after = Overlay::new(scope.view, [vpa.clone()])?;
    let mut found = kept.of_proposed(Scope { view: &after, ..scope }, vpa)?;
    found.extend(discarded(scope, &after, vpa)?);
    Ok(sharing
        .chain(
            found
                .iter()
                .filter(|it| it.accepted.is_none())
                .map(|it| format!("{}: {} {}", it.reason, it.message, it.fix)),
        )
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_cluster::{Memory, object, vpa};

    const ALLOWED: Decision = Decision::Allow { reserves: true };

    fn active(name: &str, target: &str) -> Object {
        object(&vpa(name, target, "Recreate"))
    }

    fn decided(cluster: &Memory, old: Option<&Object>, new: &Object, reserved: &[Reservation]) -> Decision {
        decide((cluster, cluster), (old, new), reserved.iter(), OverlapPolicy::Active).unwrap()
    }

    /// `None` if it is allowed.
    fn rivals_are_leaving(cluster: &Memory, reserved: &[Reservation]) -> Option<bool> {
        match decided(cluster, None, &active("second", "web"), reserved) {
            Decision::Deny { rivals_are_leaving, .. } => Some(rivals_are_leaving),
            Decision::Allow { .. } => None,
        }
    }

    #[test]
    fn a_second_active_vpa_is_denied() {
        assert_eq!(rivals_are_leaving(&Memory::of(&[vpa("first", "web", "Recreate")]), &[]), Some(false));
    }

    #[test]
    fn a_conflict_that_is_there_already_stops_no_edit() {
        let cluster = Memory::of(&[vpa("first", "web", "Recreate"), vpa("second", "web", "Recreate")]);
        assert_eq!(
            decided(&cluster, Some(&active("second", "web")), &object(&vpa("second", "web", "Initial")), &[]),
            ALLOWED
        );
    }

    #[test]
    fn a_create_in_flight_holds_its_target() {
        let reserved = [Reservation::new(&active("first", "web"), false, 0)];
        assert_eq!(rivals_are_leaving(&Memory::of(&[]), &reserved), Some(false));
    }

    #[test]
    fn a_reservation_that_the_log_has_settled_holds_nothing() {
        let reserved = [Reservation::new(&active("first", "web"), false, 0)];
        assert_eq!(rivals_are_leaving(&Memory::of(&[vpa("first", "web", "Off")]), &reserved), None);
    }

    #[test]
    fn a_rival_that_is_being_deleted_or_moved_is_worth_waiting_for() {
        let cluster = Memory::of(&[vpa("first", "web", "Recreate")]);
        for leaving in
            [Reservation::new(&active("first", "web"), true, 1), Reservation::new(&active("first", "api"), false, 1)]
        {
            assert_eq!(rivals_are_leaving(&cluster, &[leaving]), Some(true));
        }
    }

    #[test]
    fn a_create_of_a_name_that_is_taken_reserves_nothing() {
        let cluster = Memory::of(&[vpa("first", "web", "Recreate")]);
        assert_eq!(decided(&cluster, None, &active("first", "api"), &[]), Decision::Allow { reserves: false });
    }

    #[test]
    fn an_update_that_leaves_the_spec_alone_needs_no_decision() {
        let [old, same, moved] = [active("web", "web"), active("web", "web"), active("web", "api")];
        assert_eq!([&same, &moved].map(|new| needs_decision(Some(&old), new)), [false, true]);
    }
}
