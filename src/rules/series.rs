//! A VPA's recommendations over time, beside what its workload asked for.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::resolve::{self, Resolution};
use super::{History, Period, Read, View};
use crate::budget;
use crate::model::{
    Action, Class, ContainerRecommendation, Key, Link, Logged, Object, Recommendation, Resources, Seq, Time,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ContainerSeries {
    pub name: String,
    /// In the target's pod template today.
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub seq: Seq,
    pub time: Time,
    #[serde(flatten)]
    pub values: Bounds,
    /// In the target's pod template at the time.
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    /// It stands for an hour: the values are its last, beside its `lowest` and `highest`.
    pub approximate: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowest: Option<Bounds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest: Option<Bounds>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    #[schema(value_type = BTreeMap<String, String>)]
    pub target: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub lower_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub upper_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub uncapped_target: Resources,
}

impl From<&ContainerRecommendation> for Bounds {
    fn from(container: &ContainerRecommendation) -> Self {
        let ContainerRecommendation { target, lower_bound, upper_bound, uncapped_target, .. } = container.clone();
        Self { target, lower_bound, upper_bound, uncapped_target }
    }
}

/// The recommendation at one moment, for all containers.
pub struct Sample {
    pub seq: Seq,
    pub points: Vec<(String, Point)>,
}

type Requests = HashMap<String, Resources>;

fn requests(workload: Option<&Object>) -> Requests {
    let containers = workload.and_then(Object::workload).into_iter().flat_map(|it| &it.containers);
    containers.rev().map(|container| (container.name.clone(), container.requests.clone())).collect()
}

/// Follows a VPA through its entries.
struct Sampler<'a> {
    history: &'a dyn History,
    may_read: &'a dyn Fn(&Key) -> bool,
    target: Option<Link>,
    shown: Option<Recommendation>,
    /// The target as last read, and the sequence number at which it next changed.
    workload: Option<(Key, Seq, Requests)>,
}

/// One for each change of the recommendation in a period and beyond `after`, oldest first.
pub fn samples<'a>(
    history: &'a dyn History,
    vpa: &Key,
    (period, after): (Period, Seq),
    may_read: &'a dyn Fn(&Key) -> bool,
) -> Read<impl Iterator<Item = Read<Sample>> + 'a + use<'a>> {
    let horizon = history.horizon_of(Class::Recommendations, vpa);
    let after = horizon.seq.max(period.start(history, [horizon])?).max(after);
    let before = history.version_before(vpa, after.saturating_add(1))?;
    let target = before.as_ref().and_then(|it| it.object.target().cloned());
    let mut sampler = Sampler { history, may_read, target, shown: before.map(|it| it.recommendation), workload: None };
    let entries = period.clip(history.entries_of(vpa, &[Class::Changes, Class::Recommendations], after));
    Ok(entries.filter_map(move |logged| logged.and_then(|logged| sampler.sample(logged)).transpose()))
}

impl Sampler<'_> {
    /// An edit that left the recommendation as it was is no new sample.
    fn sample(&mut self, Logged { seq, key, entry }: Logged) -> Read<Option<Sample>> {
        let (last, range) = match entry.action {
            Action::Added(version) | Action::Modified { version, .. } => {
                self.target = version.object.target().cloned();
                if self.shown.as_ref() == Some(&version.recommendation) {
                    return Ok(None);
                }
                (version.recommendation, None)
            }
            Action::Recommended(update) => (update.recommendation, None),
            Action::Thinned(hour) => (hour.last.recommendation, Some([hour.lowest, hour.highest])),
            Action::Deleted { .. } => (Recommendation::default(), None),
            Action::Gap(_) => return Ok(None),
        };
        self.shown = Some(last.clone());
        if last.is_empty() {
            return Ok(None);
        }
        let requests = self.requests_at(&key.namespace, seq)?;
        let range = range.as_ref().map(|range| range.each_ref().map(Recommendation::by_container));
        let points = last.containers.iter().map(|container| {
            budget::check()?;
            let name = &container.container_name;
            let bound = |of: &HashMap<&str, &ContainerRecommendation>| of.get(name.as_str()).copied().map(Bounds::from);
            let point = Point {
                seq,
                time: entry.time,
                values: container.into(),
                requests: requests.and_then(|requests| requests.get(name)).cloned().unwrap_or_default(),
                approximate: range.is_some(),
                lowest: range.as_ref().and_then(|[lowest, _]| bound(lowest)),
                highest: range.as_ref().and_then(|[_, highest]| bound(highest)),
            };
            Ok((name.clone(), point))
        });
        Ok(Some(Sample { seq, points: points.collect::<Read<_>>()? }))
    }

    fn requests_at(&mut self, namespace: &str, seq: Seq) -> Read<Option<&Requests>> {
        let Some(key) = self.target.as_ref().map(|link| link.key(namespace)).filter(self.may_read) else {
            return Ok(None);
        };
        if self.workload.as_ref().is_none_or(|(known, until, _)| *known != key || *until <= seq) {
            let then = self.history.version_before(&key, seq)?.map(|version| version.object);
            let until = self.history.next_entry(&key, seq)?.map_or(Seq::MAX, |next| next.seq);
            self.workload = Some((key, until, requests(then.as_ref())));
        }
        Ok(self.workload.as_ref().map(|(.., requests)| requests))
    }
}

/// `view` is the present.
pub fn by_container(view: &dyn View, vpa: &Key, samples: Vec<Sample>) -> Read<Vec<ContainerSeries>> {
    let today = match view.get(vpa)?.as_ref().and_then(Object::target) {
        Some(link) if let Resolution::Found(target) = resolve::resolve(view, &vpa.namespace, link)? => {
            requests(Some(&target))
        }
        _ => Requests::new(),
    };
    let (mut series, mut places) = (Vec::<ContainerSeries>::new(), HashMap::new());
    for (name, point) in samples.into_iter().flat_map(|sample| sample.points) {
        let place = *places.entry(name.clone()).or_insert(series.len());
        match series.get_mut(place) {
            Some(known) => known.points.push(point),
            None => {
                let requests = today.get(&name).cloned().unwrap_or_default();
                series.push(ContainerSeries { name, requests, points: vec![point] });
            }
        }
    }
    Ok(series)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::Kind;
    use crate::rules::memory::{Memory, deployment, vpa};

    fn recommending(mode: &str, cpu: &str) -> Value {
        let mut vpa = vpa("web", "web", mode);
        vpa["status"] = json!({"recommendation": {"containerRecommendations": [{"containerName": "main", "target": {"cpu": cpu}}]}});
        vpa
    }

    fn requesting(cpu: &str) -> Value {
        let mut web = deployment("web");
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
        web
    }

    /// Each point as `target/request`.
    fn points(manifests: &[Value], may_read: bool) -> Vec<String> {
        let (cluster, key, may_read) = (Memory::of(manifests), Kind::VPA.key("shop", "web"), |_: &Key| may_read);
        let samples = samples(&cluster, &key, (Period::default(), 0), &may_read).unwrap().map(Result::unwrap).collect();
        let cpu = |of: &Resources| of.get("cpu").map_or("-".into(), |it| it.0.clone());
        let series = by_container(&cluster, &key, samples).unwrap().remove(0);
        series.points.iter().map(|it| format!("{}/{}", cpu(&it.values.target), cpu(&it.requests))).collect()
    }

    #[test]
    fn each_point_has_the_request_of_its_time() {
        let manifests = [requesting("1"), recommending("Off", "2"), requesting("3"), recommending("Off", "4")];
        assert_eq!(points(&manifests, true), ["2/1", "4/3"]);
    }

    #[test]
    fn an_edit_that_keeps_the_recommendation_is_no_point() {
        assert_eq!(points(&[recommending("Off", "2"), recommending("Initial", "2")], true), ["2/-"]);
    }

    #[test]
    fn a_target_that_may_not_be_read_shows_no_request() {
        assert_eq!(points(&[requesting("1"), recommending("Off", "2")], false), ["2/-"]);
    }
}
