//! VPAs on one target. The finding is on each one that is not in charge.

use std::sync::Arc;

use super::{Finding, Reason};
use crate::model::{Kind, Object, Read, View};
use crate::rules::upstream::overlap::{Overlap, is_active, overlap_of};

pub fn examine(view: &dyn View, group: &[Arc<Object>]) -> Read<Vec<Finding>> {
    // A VPA that can't be decoded may well be off.
    let group: Vec<&Object> = group.iter().map(Arc::as_ref).filter(|vpa| vpa.vpa().is_some()).collect();
    let Some(overlap) = overlap_of(view, &group)? else { return Ok(Vec::new()) };
    let updater = group.iter().find(|vpa| Some(&vpa.key) == overlap.updater_winner.as_ref()).copied();
    let losers = group.iter().filter(|vpa| Some(&vpa.key) != overlap.winner.as_ref());
    Ok(losers.filter_map(|vpa| of_loser(vpa, &overlap, updater)).collect())
}

fn of_loser(vpa: &Object, overlap: &Overlap, updater: Option<&Object>) -> Option<Finding> {
    let other = overlap.winner.as_ref().or(overlap.vpas.iter().find(|other| **other != vpa.key))?;
    let (target, name, rival) = (vpa.target()?, &vpa.key.name, &other.name);
    if !is_active(vpa) {
        let message =
            format!("It shares {target} with VPA {rival}. It is Off and only recommends, so they don't clash.");
        let fix = format!("None is needed. Delete {name} if nobody reads its recommendations.");
        return Some(Finding::new(Reason::SharedTarget, &vpa.key, message, fix));
    }
    let mut message = match vpa.key.kind == Kind::VPA {
        true => format!(
            "{target} has another active VPA, {rival}, which wins: new pods are sized by {rival}, not by {name}."
        ),
        false => format!("{target} also has the {} {rival}, and both try to size its pods.", other.kind.name),
    };
    if let Some((updater, record)) = updater.and_then(|it| Some((&it.key.name, it.vpa()?))) {
        let deed = match (record.evicts(), record.resizes_in_place()) {
            (true, _) => "keep evicting",
            (false, true) => "keep resizing",
            (false, false) => "end the startup boost of",
        };
        message += &format!(" The updater picks {updater} instead, so it may {deed} the pods that {rival} sizes.");
    }
    let finding = |fix: String| Finding::new(Reason::Overlap, &vpa.key, message, fix);
    // A startup boost competes even when the VPA is off, and so does any of Katalyst's.
    Some(match vpa.key.kind == Kind::VPA && !vpa.vpa()?.startup_boost {
        true => {
            finding(format!("Delete {name}, or set its updateMode to \"Off\". To keep {name} instead, delete {rival}."))
                .patched_to_mode("Off")
        }
        false => finding(format!("Delete {name} or {rival}. Turning {name} \"Off\" would not stop it competing.")),
    })
}
