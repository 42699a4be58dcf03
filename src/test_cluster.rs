//! A cluster and its history in memory, for the rules' tests. Entry `n` is made in second `n`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::*;
use crate::rules::findings::{Log, Scope};
use crate::rules::upstream::platform::Platform;
use crate::source::project;

pub struct Memory {
    log: Vec<Logged>,
    state: BTreeMap<Key, Version>,
    sources: Sources,
    platform: Platform,
    /// The origin of the entries to come.
    pub origin: Origin,
}

/// A manifest in the namespace `shop`.
pub fn manifest(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

pub fn deployment(name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main"}]}});
    manifest("apps/v1", "Deployment", name, json!({"selector": {"matchLabels": {"app": name}}, "template": template}))
}

pub fn vpa(name: &str, deployment: &str, mode: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment});
    let spec = json!({"targetRef": target, "updatePolicy": {"updateMode": mode}});
    manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", name, spec)
}

fn version(manifest: &Value) -> Version {
    let row = project::table(&ClusterApi::default()).into_iter().find(|row| manifest["kind"] == *row.kind.name);
    row.unwrap().project_leniently(&manifest.to_string()).unwrap().version
}

pub fn object(manifest: &Value) -> Object {
    version(manifest).object
}

impl Memory {
    pub fn of(manifests: &[Value]) -> Self {
        let (log, state, sources, platform) = Default::default();
        let mut cluster = Self { log, state, sources, platform, origin: Origin::Witnessed };
        project::table(&ClusterApi::default())
            .into_iter()
            .for_each(|row| cluster.set_state(row.kind, SourceState::Listed));
        manifests.iter().for_each(|manifest| cluster.apply(manifest));
        cluster
    }

    pub fn at(&self, seq: Seq) -> Self {
        let mut earlier = Self { sources: self.sources.clone(), ..Self::of(&[]) };
        self.log.iter().take(seq as usize).for_each(|it| earlier.push(it.key.clone(), it.entry.action.clone()));
        earlier
    }

    pub fn scope<'a>(&'a self, settings: &'a Settings) -> Scope<'a> {
        let (seq, platform) = (self.log.len() as Seq, &self.platform);
        let (log, now) = (Log { history: self, seq, is_kept: true }, Time(1_000 * seq as i64));
        Scope { view: self, log, platform, namespace: "shop", settings, now }
    }

    pub fn set_state(&mut self, kind: Kind, state: SourceState) {
        self.sources.set(&SourceId::everywhere(kind), state);
    }

    pub fn apply(&mut self, manifest: &Value) {
        self.put(version(manifest));
    }

    pub fn put(&mut self, version: Version) {
        self.push(version.object.key.clone(), Action::Added(version));
    }

    pub fn delete(&mut self, key: &Key) {
        self.push(key.clone(), Action::Deleted { uid: Text::new(), resource_version: Text::new() });
    }

    pub fn gap(&mut self, kind: &Kind) {
        self.push(kind.key("", ""), Action::Gap(Gap::since(None, GapCause::WatchExpired)));
    }

    fn push(&mut self, key: Key, action: Action) {
        self.state.remove(&key);
        self.state.extend(action.clone().into_version().map(|version| (key.clone(), version)));
        let (seq, origin) = (self.log.len() as Seq + 1, self.origin);
        let entry = Entry { time: Time(1_000 * seq as i64), object_time: None, origin, manager: None, action };
        self.log.push(Logged { seq, key, entry });
    }

    fn entries<'a>(&'a self, after: Seq, is_wanted: impl Fn(&Key) -> bool + 'a) -> Entries<'a> {
        Box::new(self.log.iter().skip(after as usize).filter(move |it| is_wanted(&it.key)).cloned().map(Ok))
    }
}

impl View for Memory {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        Ok(self.state.get(key).map(|version| version.object.clone().into()))
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        Ok(self.state.get(vpa).cloned().map(|version| Recommending { version, approximate: false }))
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let filed = self.state.iter().filter(|(_, version)| version.object.index_keys().contains(index_key));
        let of_kind = filed.filter(|(key, _)| kind.is_none_or(|kind| key.kind == *kind));
        Ok(of_kind.map(|(_, version)| version.object.clone().into()).collect())
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let inside = self.state.values().filter(|version| range.contains(&version.object.key));
        Box::new(Vec::from_iter(inside.map(|version| Ok(version.object.clone().into()))).into_iter())
    }
}

/// Nothing is ever pruned, and all is in one class.
impl History for Memory {
    fn events(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>> {
        let kinds = filter.kinds.clone();
        Ok(self.entries(after, move |key| kinds.as_ref().is_none_or(|kinds| kinds.contains(&key.kind))))
    }

    fn gaps(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>> {
        Ok(Box::new(self.events(filter, after)?.filter(|it| it.as_ref().is_ok_and(|it| it.key.name.is_empty()))))
    }

    fn visit_identities(&self, _: (Class, Option<&str>, Seq), _: usize, _: &mut dyn FnMut(Identity)) -> Read<usize> {
        Ok(0)
    }

    fn entries_of(&self, key: &Key, _: &[Class], after: Seq) -> Entries<'_> {
        let keys = [key.clone(), key.kind.key("", "")];
        self.entries(after, move |key| keys.contains(key))
    }

    fn entries_during(&self, key: &Key, _: &[Class], span: Span) -> Entries<'_> {
        let key = key.clone();
        span.clip(self.entries(span.after, move |it| *it == key))
    }

    fn filed_during(&self, index_key: &IndexKey, span: Span) -> Read<Vec<Key>> {
        let versions =
            self.log.iter().take(span.until as usize).filter_map(|it| it.entry.action.clone().into_version());
        Ok(versions.filter(|it| it.object.index_keys().contains(index_key)).map(|it| it.object.key).collect())
    }

    fn logged_objects(&self, range: Range<'_>) -> Box<dyn Iterator<Item = Read<Key>> + '_> {
        let keys = self.log.iter().map(|it| it.key.clone()).filter(|key| range.contains(key));
        Box::new(std::collections::BTreeSet::from_iter(keys).into_iter().map(Ok))
    }

    fn breaks(&self) -> Vec<Seq> {
        (0..self.log.len() as Seq).step_by(5).collect()
    }

    fn next_entry(&self, key: &Key, seq: Seq) -> Read<Option<Logged>> {
        self.entries(seq, |it| it == key).next().transpose()
    }

    fn version_before(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        let last = self.log.iter().take(seq as usize - 1).rfind(|it| it.key == *key);
        Ok(last.and_then(|it| it.entry.action.clone().into_version()))
    }

    fn object_before(&self, key: &Key, seq: Seq) -> Read<Option<(Seq, Arc<Object>)>> {
        let last = self.log.iter().take(seq as usize - 1).rfind(|it| it.key == *key);
        Ok(last.and_then(|it| Some((it.seq, it.entry.action.object()?.clone().into()))))
    }

    fn seq_at(&self, time: Time) -> Read<Seq> {
        Ok(self.log.partition_point(|it| it.entry.time <= time) as Seq)
    }

    fn time_at(&self, seq: Seq) -> Read<Time> {
        Ok(Time(1_000 * seq as i64))
    }

    fn logged_kinds(&self) -> Read<Vec<Kind>> {
        Ok(self.log.iter().map(|it| it.key.kind.clone()).collect())
    }

    fn horizon(&self, class: Class, _: Option<&[Kind]>, _: Option<&str>) -> Horizon {
        Horizon { class, seq: 0, time: Time(0), limit: Limit::Age }
    }

    fn cuts(&self, _: Class, _: Option<&[Kind]>, _: Option<&str>) -> Vec<Horizon> {
        Vec::new()
    }

    fn caught_up_after(&self, _: Time) -> Seq {
        0
    }

    fn unthinned(&self, horizon: Horizon) -> Horizon {
        horizon
    }

    fn losses(&self, _: Class) -> Vec<(Time, Horizon)> {
        Vec::new()
    }
}
