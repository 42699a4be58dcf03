//! The strand of the VPA itself: its life, edits, conditions and recommendation.

use itertools::Itertools;

use super::edits;
use super::item::{Item, ItemType, Items};
use crate::budget;
use crate::model::{
    Action, Class, History, Key, Logged, Object, Origin, Period, Read, Recommendation, Resource, Span, VpaCondition,
    abridged, clipped,
};
use crate::rules::history::log;

/// A target has moved when it is this many times larger or smaller than at the last move.
const LARGE_MOVE: f64 = 1.2;

#[derive(Default)]
struct Told {
    conditions: Vec<VpaCondition>,
    recommendation: Recommendation,
}

pub fn items<'a>(history: &'a dyn History, vpa: &'a Key, span: Span) -> Read<Items<'a>> {
    let first = history.version_before(vpa, span.after.saturating_add(1))?;
    let told = first.map(|it| Told { conditions: conditions(&it.object), recommendation: it.recommendation });
    let mut told = told.unwrap_or_default();
    let entries = log::story_of(history, vpa, &[Class::Changes, Class::Recommendations], span.after, Period::default());
    Ok(Box::new(span.clip(entries).map(move |logged| told.tell(&logged?)).flatten_ok()))
}

fn conditions(vpa: &Object) -> Vec<VpaCondition> {
    vpa.vpa().and_then(|vpa| vpa.settings()).map(|settings| settings.conditions).unwrap_or_default()
}

impl Told {
    fn tell(&mut self, logged: &Logged) -> Read<Vec<Item>> {
        budget::check()?;
        let (entry, mut said) = (&logged.entry, Vec::new());
        let recommendation = match &entry.action {
            Action::Gap(_) => return Ok(Vec::from_iter(Item::of_gap(logged))),
            Action::Identity(_) => return Ok(Vec::new()),
            Action::Deleted { .. } => {
                *self = Self::default();
                return Ok(vec![Item::of(logged, ItemType::Deleted, "deleted".into())]);
            }
            Action::Added(version) => {
                let verb = if entry.origin == Origin::FirstList { "first seen" } else { "created" };
                let mode = version.object.vpa().map(|vpa| format!(" in mode {}", clipped(&vpa.mode)));
                let target = version.object.target().map(|link| format!(" on {}", clipped(&link.to_string())));
                let how = [mode, target, Some(edits::author(entry))].into_iter().flatten().join("");
                said.push((ItemType::Created, format!("{verb}{how}")));
                &version.recommendation
            }
            Action::Modified { version, .. } => {
                said.extend(edits::of_spec(entry).map(|edit| (ItemType::SpecChanged, edit)));
                &version.recommendation
            }
            Action::Recommended(update) => &update.recommendation,
            Action::Thinned(hour) => &hour.last.recommendation,
        };
        let conditions = entry.action.object().and_then(|vpa| self.conditions(conditions(vpa)));
        said.extend(conditions.map(|text| (ItemType::ConditionChanged, text)));
        said.extend(self.recommendation(recommendation).map(|text| (ItemType::RecommendationMoved, text)));
        let created = entry.action.object().filter(|_| matches!(entry.action, Action::Added(_)));
        let created = created.and_then(|vpa| vpa.meta.created);
        let item = |(r#type, message)| {
            Item::of(logged, r#type, message).happened_at(created.filter(|_| r#type == ItemType::Created))
        };
        Ok(said.into_iter().map(item).collect())
    }

    fn conditions(&mut self, new: Vec<VpaCondition>) -> Option<String> {
        let old = std::mem::replace(&mut self.conditions, new);
        let [was, is] =
            [&old, &self.conditions].map(|all| all.iter().map(|it| (&it.r#type, &it.status)).into_group_map());
        let set = self.conditions.iter().filter(|it| was.get(&it.r#type) != is.get(&it.r#type)).map(|it| {
            let why = it.message.as_ref().filter(|text| !text.is_empty()).map(|text| format!(" ({text})"));
            format!("{}={}{}", it.r#type, it.status, why.unwrap_or_default())
        });
        let gone = old.iter().filter(|it| !is.contains_key(&it.r#type)).map(|it| format!("{} is gone", it.r#type));
        Some(abridged(set.chain(gone).collect_vec(), "; ")).filter(|text| !text.is_empty())
    }

    fn recommendation(&mut self, new: &Recommendation) -> Option<String> {
        let (old, current) = (self.recommendation.by_container(), new.by_container());
        let is_far = |a: Option<f64>, b: Option<f64>| {
            a.zip(b).map_or(a.is_some() != b.is_some(), |(a, b)| a.max(b) >= a.min(b) * LARGE_MOVE)
        };
        let moved = new.containers.iter().filter_map(|container| {
            let before = old.get(container.container_name.as_str());
            let amounts = Resource::ALL.into_iter().filter_map(|resource| {
                let [target, uncapped] = [&container.target, &container.uncapped_target].map(|it| resource.of(it));
                let [was, was_uncapped] =
                    before.map(|it| [&it.target, &it.uncapped_target].map(|it| resource.of(it))).unwrap_or_default();
                let is_moved = is_far(was, target) || is_far(was_uncapped.or(was), uncapped.or(target));
                let show = |value: Option<f64>| value.map_or_else(|| "none".into(), |value| resource.show(value));
                let from = was.filter(|_| was != target).map(|_| format!("{} to ", show(was))).unwrap_or_default();
                let wanted = uncapped.filter(|_| uncapped != target).map(|_| format!(" (uncapped {})", show(uncapped)));
                is_moved.then(|| format!("{resource} {from}{}{}", show(target), wanted.unwrap_or_default()))
            });
            let amounts = amounts.collect_vec();
            (!amounts.is_empty()).then(|| format!("{}: {}", container.container_name, amounts.join(", ")))
        });
        let names = self.recommendation.containers.iter().map(|it| it.container_name.as_str());
        let left = names.filter(|name| !current.contains_key(name)).map(|name| format!("{name}: cleared"));
        let text = abridged(moved.chain(left).collect_vec(), "; ");
        if text.is_empty() {
            return None;
        }
        self.recommendation = new.clone();
        Some(format!("target for {text}"))
    }
}
