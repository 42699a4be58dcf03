//! The updater's passes over the recommendations that were kept, on a clock of their own.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::real_pods::{self, RealPods};
use super::run::Run;
use crate::budget;
use crate::model::{
    Action, Class, History, Key, Kind, Logged, Object, Read, Recommendation, Resource, Seq, Span, Thinned, Time,
    UpdateMode, Version,
};
use crate::rules::history::circumstances;
use crate::rules::history::lineage::{self, MayRead};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::managed::{Managed, Roles};
use crate::rules::upstream::size::{ByResource, PodSize};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::updater::{Conditions, Passes, Replicas};
use crate::rules::upstream::webhook::NextPod;

const THIRD_OF_AN_HOUR: Duration = Duration::from_secs(1_200);

/// What a replay reads, and which modes it assumes.
pub struct LookBack<'a, 'view> {
    pub around: &'a Surroundings<'view>,
    pub history: &'a dyn History,
    pub since: Time,
    /// The entry of the state that `around` is of.
    pub until: Seq,
    /// The mode that is assumed for a VPA. Without one, it has those that it had.
    pub mode_of: &'a dyn Fn(&Key) -> Option<UpdateMode>,
    pub may_read: MayRead<'a>,
}

enum Input {
    Entry(Box<Logged>),
    Pods(real_pods::Step),
}

/// One VPA and its workload, as far as the log has been read.
pub struct Replay<'a, 'view> {
    look_back: &'a LookBack<'a, 'view>,
    key: &'a Key,
    managed: &'a Managed,
    /// One of today's pods, for the containers that other webhooks add.
    example: Option<PodSize>,
    vpas: BTreeMap<Key, (Object, Option<Autoscaler>)>,
    roles: Roles,
    limit_ranges: BTreeMap<Key, Arc<Object>>,
    ranges: Ranges,
    target: Option<Object>,
    /// What the real pods request, where those are known.
    requested: Option<ByResource<u64>>,
    /// The run, which begins with the first recommendation.
    pub run: Option<Run<'a, 'view>>,
    pub has_thinned: bool,
}

impl<'a, 'view> Replay<'a, 'view> {
    pub fn new(look_back: &'a LookBack<'a, 'view>, key: &'a Key, managed: &'a Managed) -> Self {
        let example = NextPod::newest_example(managed);
        let (vpas, roles, limit_ranges, ranges, target, requested, run, has_thinned) = Default::default();
        Self {
            look_back,
            key,
            managed,
            example,
            vpas,
            roles,
            limit_ranges,
            ranges,
            target,
            requested,
            run,
            has_thinned,
        }
    }

    pub fn read(&mut self, span: Span, since: Time) -> Read<()> {
        let LookBack { around, history, may_read, .. } = *self.look_back;
        let target = &self.managed.target.key;
        let mut keys = circumstances::vpas_on(history, target, span)?;
        if may_read(&Kind::LIMIT_RANGE) {
            keys.extend(circumstances::keys_since(
                around.view,
                history,
                &Kind::LIMIT_RANGE,
                around.namespace,
                span.after,
            )?);
        }
        keys.push(target.clone());
        for key in &keys {
            self.set(key, history.version_before(key, span.after.saturating_add(1))?)?;
        }
        self.begin(span.after, since)?;

        let classes = Vec::from_iter(keys.iter().map(|key| Class::of(&key.kind).collect_vec()));
        let entries = keys.iter().zip(&classes).map(|(key, classes)| history.entries_during(key, classes, span));
        let entries = entries.kmerge_by(|a, b| a.as_ref().ok().map(|it| it.seq) < b.as_ref().ok().map(|it| it.seq));
        let steps = RealPods { history, target, may_read }.steps(span).map_ok(Input::Pods);
        let place = |input: &Read<Input>| input.as_ref().ok().map(Input::seq);
        for input in steps.merge_by(entries.map_ok(|it| Input::Entry(Box::new(it))), |a, b| place(a) <= place(b)) {
            budget::check()?;
            match input? {
                Input::Entry(logged) => self.take(*logged)?,
                Input::Pods(step) => {
                    step.time.map(|time| self.pass_until(time)).transpose()?;
                    self.requested = Some(step.requested);
                    let replicas = self.target.as_ref().and_then(|target| target.workload()?.replicas);
                    self.with_conditions(|run, under| run.follow(&step, replicas, under))?;
                }
            }
        }
        self.pass_until(around.now)
    }

    fn take(&mut self, Logged { seq, key, entry }: Logged) -> Read<()> {
        if let Action::Thinned(hour) = &entry.action {
            self.has_thinned = true;
            for (thirds, recommendation) in [2, 1].into_iter().zip(extremes(hour)) {
                self.pass_until(entry.time.minus(THIRD_OF_AN_HOUR * thirds))?;
                self.recommend(&key, recommendation);
            }
        }
        self.pass_until(entry.time)?;
        match entry.action {
            Action::Added(version) | Action::Modified { version, .. } => self.set(&key, Some(version))?,
            Action::Deleted { .. } => self.set(&key, None)?,
            other => other.into_recommended().into_iter().for_each(|it| self.recommend(&key, &it.recommendation)),
        }
        self.begin(seq, entry.time)
    }

    fn set(&mut self, key: &Key, version: Option<Version>) -> Read<()> {
        match (&key.kind, version) {
            (kind, version) if *kind == Kind::VPA => {
                self.vpas.remove(key);
                if let Some(Version { object, recommendation }) = version {
                    let object = (self.look_back.mode_of)(key).and_then(|mode| object.in_mode(mode)).unwrap_or(object);
                    let vpa = Autoscaler::of(&object, &recommendation);
                    self.vpas.insert(key.clone(), (object, vpa));
                }
                let objects = self.vpas.values().map(|(object, _)| object);
                self.roles = circumstances::roles_among(objects, &self.managed.target.key);
            }
            (kind, version) if *kind == Kind::LIMIT_RANGE => {
                self.limit_ranges.remove(key);
                self.limit_ranges.extend(version.map(|it| (key.clone(), Arc::new(it.object))));
                self.ranges = Ranges::of(self.limit_ranges.values().cloned());
            }
            (_, version) => return self.set_target(version.map(|it| it.object)),
        }
        self.wake();
        Ok(())
    }

    /// Any edit that leaves the replicas alone is taken for a rollout, since images are not kept.
    fn set_target(&mut self, new: Option<Object>) -> Read<()> {
        let facts = |target: &Option<Object>| {
            target.as_ref().map(|it| (it.meta.generation, it.workload().and_then(|workload| workload.replicas)))
        };
        let (was, is) = (facts(&self.target), facts(&new));
        self.target = new;
        let Some((_, replicas)) = is.filter(|_| was != is) else { return Ok(()) };
        self.with_conditions(|run, under| {
            if was.is_none_or(|(_, before)| before == replicas) {
                run.passes.roll(under)?;
            }
            replicas.map_or(Ok(()), |replicas| run.passes.scale_to(replicas, under))
        })?;
        self.wake();
        Ok(())
    }

    fn recommend(&mut self, key: &Key, recommendation: &Recommendation) {
        if let Some((_, Some(vpa))) = self.vpas.get_mut(key) {
            vpa.recommend(recommendation);
        }
        self.wake();
    }

    /// What the real pods request or, where those are unknown, what `pods` pods of the template would.
    fn requested(&self, pods: usize) -> Option<ByResource<u64>> {
        let target = self.target.as_ref()?;
        self.requested.or_else(|| {
            let each = NextPod::plain(target, self.example.as_ref(), &self.ranges).0.main_requests();
            Some(ByResource::new(|resource| each[resource].saturating_mul(pods as u64)))
        })
    }

    fn autoscaler(&self, key: Option<&Key>) -> Option<&Autoscaler> {
        self.vpas.get(key?)?.1.as_ref()
    }

    /// Starts the run, with the pods of that moment, once there is a recommendation.
    fn begin(&mut self, seq: Seq, time: Time) -> Read<()> {
        let LookBack { around, history, may_read, .. } = *self.look_back;
        let is_recommended = || self.autoscaler(Some(self.key)).is_some_and(|vpa| vpa.recommended() > 0);
        let Some(target) = self.target.as_ref().filter(|_| self.run.is_none() && is_recommended()) else {
            return Ok(());
        };
        let pods = lineage::pods_below(history, &target.key, Span { after: seq, until: seq }, may_read)?;
        let pods = circumstances::objects_before(history, &pods, seq.saturating_add(1))?;
        let real = Vec::from_iter(pods.iter().filter_map(|object| Some((&object.meta, object.live_pod()?))));
        let has_pods = lineage::has_pods(history, around.namespace, seq, may_read);
        let existing = if has_pods { real.len() } else { self.managed.live().count() };
        let wanted = target.workload().and_then(|it| it.replicas).unwrap_or(existing as i64);
        let plain = Rc::new(NextPod::plain(target, self.example.as_ref(), &self.ranges).0);
        let mut replicas = Replicas::alike(&target.key.kind, wanted, self.managed.labels(), plain, time);
        for (replica, (meta, pod)) in replicas.pods.iter_mut().zip(&real) {
            (replica.size, replica.started) = (Rc::new(PodSize::of(meta, pod)), meta.created.unwrap_or(time));
        }
        self.run = Some(Run::new(Passes::new(around, self.managed, replicas), around.setup.interval, time, has_pods));
        self.wake();
        Ok(())
    }

    fn wake(&mut self) {
        self.run.iter_mut().for_each(Run::wake);
    }

    fn with_conditions<T>(
        &mut self,
        work: impl FnOnce(&mut Run<'a, 'view>, Conditions<'_>) -> Read<T>,
    ) -> Read<Option<T>> {
        let Some(mut run) = self.run.take() else { return Ok(None) };
        let (setup, sizer) = (&self.look_back.around.setup, self.autoscaler(self.roles.sizer.as_ref()));
        let updater = self.autoscaler(self.roles.updater.as_ref().or(Some(self.key)));
        let done = self.target.as_ref().zip(updater).map(|(target, vpa)| {
            let next_pod = NextPod::new(target, self.example.as_ref(), sizer, None, setup, &self.ranges);
            let under = Conditions { vpa, ranges: &self.ranges, next_pod: &next_pod, now: run.now };
            work(&mut run, under)
        });
        self.run = Some(run);
        done.transpose()
    }

    fn pass_until(&mut self, time: Time) -> Read<()> {
        while let Some(pods) = self.run.as_mut().map(|run| run.passes.replicas().pods.len()) {
            let requested = self.requested(pods);
            let Some(run) = &mut self.run else { break };
            let due = run.next_pass.take_if(|due| *due <= time);
            run.advance(due.unwrap_or(time), requested);
            if due.is_none() {
                break;
            }
            if let Some(is_own) = self.roles.updater.as_ref().map(|updater| updater == self.key) {
                self.with_conditions(|run, under| run.pass(under, is_own))?;
            }
        }
        Ok(())
    }
}

impl Input {
    fn seq(&self) -> Seq {
        match self {
            Self::Entry(logged) => logged.seq,
            Self::Pods(step) => step.seq,
        }
    }
}

/// An hour's lowest and highest numbers. The order in which they came is lost, so those nearer to its last come second.
fn extremes(Thinned { last, lowest, highest, .. }: &Thinned) -> [&Recommendation; 2] {
    let distance = |extreme: &Recommendation| -> f64 {
        let pairs =
            extreme.containers.iter().zip(last.recommendation.containers.iter()).cartesian_product(Resource::ALL);
        pairs
            .filter_map(|((a, b), resource)| Some((resource.of(&a.target)? / resource.of(&b.target)?).ln().abs()))
            .sum()
    };
    if distance(lowest) < distance(highest) { [highest, lowest] } else { [lowest, highest] }
}
