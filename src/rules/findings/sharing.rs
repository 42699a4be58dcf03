//! VPAs on one target. The finding is on each one that is not in charge.

use serde_json::json;

use super::{Finding, Reason};
use crate::model::{Kind, Object};
use crate::rules::overlap::{is_active, overlap_of};
use crate::rules::{Read, View};

pub fn examine(view: &dyn View, group: &[&Object]) -> Read<Vec<Finding>> {
    let Some(overlap) = overlap_of(view, group)? else { return Ok(Vec::new()) };
    let target = format!("{} {}", overlap.target.kind.name, overlap.target.name);
    let losers = group.iter().filter(|vpa| Some(&vpa.key) != overlap.winner.as_ref() && vpa.vpa().is_some());
    Ok(Vec::from_iter(losers.filter_map(|vpa| {
        let other = overlap.winner.as_ref().or(overlap.vpas.iter().find(|other| **other != vpa.key))?;
        if !is_active(vpa) {
            let message = format!("It shares {target} with {}, but is Off and only recommends.", other.name);
            return Some(Finding::new(
                Reason::SharedTarget,
                &vpa.key,
                message,
                "Nothing, if that is meant. Otherwise delete it.".into(),
            ));
        }
        let mut message = match vpa.key.kind == other.kind {
            true => format!("{} is also active on {target}, and wins.", other.name),
            false => format!(
                "{} {} is also active on {target}, and both set its pods' resources.",
                other.kind.name, other.name
            ),
        };
        if let Some(updater) = &overlap.updater_winner {
            message.push_str(&format!(
                " The updater picks {} instead, so it evicts pods that {} then sizes.",
                updater.name, other.name
            ));
        }
        let can_be_off = vpa.key.kind == Kind::VPA && vpa.vpa().is_some_and(|vpa| !vpa.startup_boost);
        Some(match can_be_off {
            true => Finding::new(
                Reason::Overlap,
                &vpa.key,
                message,
                format!("Delete {}, or set its updateMode to Off.", vpa.key.name),
            )
            .patched(json!({"spec": {"updatePolicy": {"updateMode": "Off"}}})),
            false => Finding::new(Reason::Overlap, &vpa.key, message, format!("Delete {}.", vpa.key.name)),
        })
    })))
}
