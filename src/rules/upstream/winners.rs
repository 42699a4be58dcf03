//! The VPAs of many pods. Pods under one top controller that fit the same selectors have the same
//! one, so [`match_pod`] runs once for them all.

use std::collections::HashMap;

use itertools::Itertools;

use super::katalyst;
use super::matching::{MatchReason, match_pod};
use super::owners::{self, LinkState};
use super::resolve::{TargetSelector, target_selector};
use crate::budget;
use crate::model::{IndexKey, Key, Kind, Link, List, Matcher, Object, Owner, Read, Settings, View};

/// The VPA if there is one, or why that is unknown.
pub type Winner = Result<Option<Key>, String>;

/// The link at which an owner walk ends, and how.
type End = Option<(Link, LinkState)>;

pub struct Winners<'a> {
    view: &'a dyn View,
    settings: &'a Settings,
    ends: HashMap<Option<Link>, End>,
    selectors: HashMap<End, Vec<Matcher>>,
    /// By the end of the walk, and by which of its selectors fit.
    winners: HashMap<(End, Vec<bool>), Winner>,
    katalyst: HashMap<List<Owner>, Option<Key>>,
}

impl<'a> Winners<'a> {
    /// The pods that are asked about must all be in one namespace.
    pub fn new(view: &'a dyn View, settings: &'a Settings) -> Self {
        let (ends, selectors, winners, katalyst) = Default::default();
        Self { view, settings, ends, selectors, winners, katalyst }
    }

    pub fn upstream(&mut self, pod: &Object) -> Read<Winner> {
        budget::check()?;
        // A v1beta1 selector takes pods whatever owns them.
        if self.settings.legacy_selectors {
            return self.matched(pod);
        }
        let end = self.end_of_walk(pod)?;
        if !self.selectors.contains_key(&end) {
            self.selectors.insert(end.clone(), self.selectors_at(&pod.key.namespace, &end)?);
        }
        let fits = self.selectors.get(&end).into_iter().flatten().map(|selector| selector.matches(&pod.meta.labels));
        let alike = (end.clone(), fits.collect_vec());
        if let Some(known) = self.winners.get(&alike) {
            return Ok(known.clone());
        }
        let winner = self.matched(pod)?;
        Ok(self.winners.entry(alike).or_insert(winner).clone())
    }

    pub fn katalyst(&mut self, pod: &Object) -> Read<Option<Key>> {
        if let Some(known) = self.katalyst.get(&pod.meta.owners) {
            return Ok(known.clone());
        }
        Ok(self.katalyst.entry(pod.meta.owners.clone()).or_insert(katalyst::vpa_of(self.view, pod)?).clone())
    }

    fn matched(&self, pod: &Object) -> Read<Winner> {
        let matched = match_pod(self.view, pod, self.settings)?;
        Ok(if matched.reason == MatchReason::Unknown { Err(matched.message) } else { Ok(matched.vpa) })
    }

    fn end_of_walk(&mut self, pod: &Object) -> Read<End> {
        let controller = pod.controller().cloned();
        if let Some(known) = self.ends.get(&controller) {
            return Ok(known.clone());
        }
        let walk = owners::walk(self.view, &pod.key.namespace, controller.as_ref())?;
        let end = walk.top().or(walk.0.last()).map(|end| (end.link.clone(), end.state));
        Ok(self.ends.entry(controller).or_insert(end).clone())
    }

    fn selectors_at(&self, namespace: &str, end: &End) -> Read<Vec<Matcher>> {
        let Some((top, LinkState::Top)) = end else { return Ok(Vec::new()) };
        let vpas = self.view.members(&IndexKey::target(namespace, top), Some(&Kind::VPA))?;
        let distinct = vpas.iter().filter(|vpa| vpa.vpa().is_some()).unique_by(|vpa| vpa.target().map(|it| it.key("")));
        let usable =
            |selector| if let TargetSelector::Selector(it) = selector { Some(Matcher::new(&it)) } else { None };
        distinct.map(|vpa| target_selector(self.view, vpa)).filter_map_ok(usable).collect()
    }
}
