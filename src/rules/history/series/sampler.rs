//! Follows a VPA's entries and its workload's requests, and makes points of them.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::report::{ContainerSeries, End, Point, Request};
use crate::budget;
use crate::model::{
    Action, Class, ContainerRecommendation, History, Key, Logged, Object, Period, Read, Recommendation, Seq, Span,
    Time, Vpa, VpaSettings,
};
use crate::rules::history::lineage::MayRead;
use crate::rules::history::requested::{self, Requested, Step};
use crate::rules::sizing::sizes::Bounds;

/// The points and the ends of one moment, by container.
pub struct Sample {
    pub seq: Seq,
    time: Time,
    points: Vec<(String, Point)>,
    ended: Vec<String>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every input is the VPA's")]
enum Input {
    Requested(Step),
    Vpa(Logged),
}

impl Input {
    fn seq(&self) -> Seq {
        match self {
            Self::Requested(Step { seq, .. }) | Self::Vpa(Logged { seq, .. }) => *seq,
        }
    }
}

#[derive(Default)]
struct Sampler {
    recommendation: Recommendation,
    is_thinned: bool,
    settings: VpaSettings,
    requested: Requested,
    /// The containers whose line goes on, each with its last request.
    open: BTreeMap<String, Request>,
}

/// The samples of a period and beyond `after`, oldest first, in a log that ends at `head`.
pub fn samples<'a>(
    history: &'a dyn History,
    vpa: &'a Key,
    (period, after, head): (Period, Seq, Seq),
    may_read: MayRead<'a>,
) -> Read<impl Iterator<Item = Read<Sample>> + 'a> {
    let horizon = history.horizon_of(Class::Recommendations, vpa);
    let after = horizon.seq.max(period.start(history, [horizon])?).max(after);
    let span = Span { after, until: period.end(history, head)? };
    let first = history.version_before(vpa, after.saturating_add(1))?;
    let first = first.map(|it| (settings_of(&it.object), it.recommendation));
    let (settings, recommendation) = first.unwrap_or_default();
    let mut sampler = Sampler { recommendation, settings, ..Sampler::default() };

    let own = history.entries_during(vpa, &[Class::Changes, Class::Recommendations], span).map_ok(Input::Vpa);
    let place = |input: &Read<Input>| input.as_ref().ok().map(Input::seq);
    let steps = requested::steps(history, vpa, span, may_read).map_ok(Input::Requested);
    let mut inputs = steps.merge_by(own, move |a, b| place(a) <= place(b)).peekable();
    let samples = std::iter::from_fn(move || {
        let first = inputs.next()?;
        // An edit that moves the VPA to another target is both kinds of input.
        let alike = inputs.peeking_take_while(|next| place(next) == place(&first)).collect_vec();
        let at_once: Read<Vec<Input>> = std::iter::once(first).chain(alike).collect();
        Some(at_once.and_then(|at_once| sampler.sample(at_once, history, period)))
    });
    Ok(samples.filter_ok(|sample| sample.points.len() + sample.ended.len() > 0))
}

fn settings_of(vpa: &Object) -> VpaSettings {
    vpa.vpa().and_then(Vpa::settings).unwrap_or_default()
}

impl Sampler {
    fn sample(&mut self, inputs: Vec<Input>, history: &dyn History, period: Period) -> Read<Sample> {
        let (mut seq, mut time, mut is_update, mut range) = (0, None, false, None);
        for input in inputs {
            seq = input.seq();
            match input {
                Input::Requested(step) => {
                    time = time.or(step.time);
                    self.request(step.requested);
                }
                Input::Vpa(Logged { entry, .. }) => {
                    time = Some(entry.time);
                    if let Some(vpa) = entry.action.object() {
                        self.settings = settings_of(vpa);
                    }
                    (is_update, range) = self.recommend(entry.action);
                }
            }
        }
        let time = time.map_or_else(|| history.time_at(seq), Ok)?.max(period.since.unwrap_or_default());
        let range = range.as_ref().map(|range| range.each_ref().map(Recommendation::by_container));
        let (mut was_open, mut points) = (std::mem::take(&mut self.open), Vec::new());
        let point = |values: Bounds, requested: Request| Point {
            seq,
            time,
            values,
            requested,
            approximate: self.is_thinned,
            lowest: None,
            highest: None,
        };
        for container in self.recommendation.containers.iter().unique_by(|it| &it.container_name) {
            budget::check()?;
            let (name, requested) = (&container.container_name, self.request_of(&container.container_name));
            if was_open.remove(name.as_str()).as_ref() != Some(&requested) || is_update {
                let bound =
                    |of: &HashMap<&str, &ContainerRecommendation>| of.get(name.as_str()).copied().map(Bounds::from);
                let [lowest, highest] = range.as_ref().map(|range| range.each_ref().map(bound)).unwrap_or_default();
                points
                    .push((name.to_string(), Point { lowest, highest, ..point(container.into(), requested.clone()) }));
            }
            self.open.insert(name.to_string(), requested);
        }
        Ok(Sample { seq, time, points, ended: was_open.into_keys().collect() })
    }

    /// Between one pod and its replacement, or two runs of a job, the last pods' requests stand.
    fn request(&mut self, mut new: Requested) {
        if new.by_pods.requests.is_empty() && new.target == self.requested.target {
            new.by_pods = std::mem::take(&mut self.requested.by_pods);
        }
        self.requested = new;
    }

    fn request_of(&self, container: &str) -> Request {
        let Requested { by_template, by_pods, .. } = &self.requested;
        let (from_template, policy) = (!by_pods.requests.contains_key(container), self.settings.policy(container));
        let in_force = if from_template { by_template } else { by_pods };
        let [requests, limits, template_requests, template_limits] =
            [&in_force.requests, &in_force.limits, &by_template.requests, &by_template.limits]
                .map(|by_container| by_container.get(container).cloned().unwrap_or_default());
        Request {
            requests,
            from_template,
            template_requests,
            limits,
            template_limits,
            min_allowed: policy.min_allowed.clone(),
            max_allowed: policy.max_allowed.clone(),
        }
    }

    /// Returns whether the action brings a new recommendation and, for a thinned hour, the lowest and the highest.
    fn recommend(&mut self, action: Action) -> (bool, Option<[Recommendation; 2]>) {
        let (new, range) = match action {
            Action::Added(version) | Action::Modified { version, .. }
                if version.recommendation != self.recommendation =>
            {
                (version.recommendation, None)
            }
            Action::Recommended(update) => (update.recommendation, None),
            Action::Thinned(hour) => (hour.last.recommendation, Some([hour.lowest, hour.highest])),
            Action::Deleted { .. } => (Recommendation::default(), None),
            _ => return (false, None),
        };
        (self.recommendation, self.is_thinned) = (new, range.is_some());
        (true, range)
    }
}

pub fn by_container(samples: Vec<Sample>) -> Vec<ContainerSeries> {
    let (mut all, mut places) = (Vec::<ContainerSeries>::new(), HashMap::new());
    for Sample { seq, time, points, ended } in samples {
        let ended = ended.into_iter().map(|name| (name, None));
        for (name, point) in points.into_iter().map(|(name, point)| (name, Some(point))).chain(ended) {
            let place = *places.entry(name.clone()).or_insert(all.len());
            if place == all.len() {
                all.push(ContainerSeries { name, ..ContainerSeries::default() });
            }
            match (all.get_mut(place), point) {
                (Some(series), Some(point)) => {
                    series.requested = point.requested.clone();
                    series.points.push(point);
                }
                (Some(series), None) => series.ends.push(End { seq, time }),
                (None, _) => {}
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{Kind, Resources};
    use crate::test_cluster::{Memory, deployment, manifest, vpa};

    fn recommending(mode: &str, cpu: &str) -> Value {
        let mut vpa = vpa("web", "web", mode);
        let containers = json!([{"containerName": "main", "target": {"cpu": cpu}}]);
        vpa["status"] = json!({"recommendation": {"containerRecommendations": containers}});
        vpa
    }

    fn requesting(cpu: &str) -> Value {
        let mut web = deployment("web");
        web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": cpu}});
        web
    }

    fn pod(name: &str, cpu: &str, phase: &str) -> Value {
        let mut pod = manifest("v1", "Pod", name, requesting(cpu)["spec"]["template"]["spec"].take());
        pod["metadata"]["ownerReferences"] = json!([{"kind": "Deployment", "name": "web", "controller": true}]);
        pod["status"] = json!({"phase": phase});
        pod
    }

    /// Each point as `target/request`.
    fn points_of(cluster: &Memory, period: Period, may_read: bool) -> Vec<String> {
        let (key, may_read) = (Kind::VPA.key("shop", "web"), |_: &Kind| may_read);
        let head = cluster.seq_at(Time(i64::MAX)).unwrap();
        let samples = samples(cluster, &key, (period, 0, head), &may_read).unwrap().map(Result::unwrap).collect();
        let cpu = |of: &Resources| of.get("cpu").map_or("-".into(), |it| it.0.clone());
        let series = by_container(samples).remove(0);
        let points = series
            .points
            .iter()
            .map(|it| (it.seq, format!("{}/{}", cpu(&it.values.target), cpu(&it.requested.requests))));
        points.merge(series.ends.iter().map(|end| (end.seq, "end".to_owned()))).map(|(_, text)| text).collect()
    }

    fn points(manifests: &[Value]) -> Vec<String> {
        points_of(&Memory::of(manifests), Period::default(), true)
    }

    #[test]
    fn a_change_of_the_request_is_a_point_under_a_steady_target() {
        let manifests = [requesting("1"), recommending("Off", "2"), requesting("3"), recommending("Off", "4")];
        assert_eq!(points(&manifests), ["2/1", "2/3", "4/3"]);
    }

    #[test]
    fn the_request_is_that_of_most_pods_and_of_as_many_the_newer() {
        let [a, b, c, d] =
            [("a", "5"), ("b", "5"), ("c", "7"), ("d", "7")].map(|(name, cpu)| pod(name, cpu, "Running"));
        assert_eq!(points(&[requesting("1"), a.clone(), b.clone(), recommending("Off", "2"), c.clone()]), ["2/5"]);
        assert_eq!(points(&[requesting("1"), a, b, recommending("Off", "2"), c, d]), ["2/5", "2/7"]);
    }

    #[test]
    fn a_pod_that_is_replaced_leaves_no_dip_to_the_template() {
        let pods = [pod("a", "5", "Running"), pod("a", "5", "Succeeded"), pod("b", "5", "Running")];
        assert_eq!(points(&[&[requesting("1"), recommending("Off", "2")], &pods[..]].concat()), ["2/1", "2/5"]);
    }

    #[test]
    fn an_edit_that_keeps_the_recommendation_is_no_point() {
        assert_eq!(points(&[recommending("Off", "2"), recommending("Initial", "2")]), ["2/-"]);
    }

    #[test]
    fn it_ends_where_the_recommendation_is_cleared_or_the_vpa_deleted() {
        let mut cluster = Memory::of(&[recommending("Off", "2"), vpa("web", "web", "Off"), recommending("Off", "3")]);
        cluster.delete(&Kind::VPA.key("shop", "web"));
        assert_eq!(points_of(&cluster, Period::default(), true), ["2/-", "end", "3/-", "end"]);
    }

    #[test]
    fn it_begins_with_what_held_at_its_start() {
        let cluster =
            Memory::of(&[requesting("1"), recommending("Off", "2"), recommending("Off", "3"), requesting("4")]);
        let period = Period { since: Some(Time(2_500)), until: Some(Time(3_500)) };
        assert_eq!(points_of(&cluster, period, true), ["2/1", "3/1"]);
    }

    #[test]
    fn a_target_that_may_not_be_read_shows_no_request() {
        let cluster = Memory::of(&[requesting("1"), pod("a", "5", "Running"), recommending("Off", "2")]);
        assert_eq!(points_of(&cluster, Period::default(), false), ["2/-"]);
    }
}
