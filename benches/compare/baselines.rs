//! What one would use instead: matching over the caches of kube-rs reflectors, with an index and without one, and
//! the bare download of the lists.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use http_body_util::BodyExt;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::autoscaling::v1::CrossVersionObjectReference;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, NotUsed, ObjectMeta};
use kube::config::Kubeconfig;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher;
use kube::{Client, Resource, ResourceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::generated::Fleet;
use crate::measure::Samples;
use crate::support::{ControlPlane, eventually};

/// The four kinds that the standard cluster holds.
pub const LISTS: [&str; 4] = [
    "/api/v1/pods",
    "/apis/apps/v1/replicasets",
    "/apis/apps/v1/deployments",
    "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers",
];

pub type Vpa = kube::api::Object<VpaSpec, NotUsed>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct VpaSpec {
    target_ref: CrossVersionObjectReference,
    update_policy: BTreeMap<String, String>,
}

fn vpa_resource() -> ApiResource {
    ApiResource::from_gvk(&kube::api::GroupVersionKind::gvk("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler"))
}

pub async fn client(kubeconfig: &str) -> Client {
    Client::try_from(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap()
}

/// Side by side and whole from the API server's cache, as Go's informers ask, and without decoding anything.
pub async fn download(client: &Client, lists: &[&str]) -> Duration {
    let started = Instant::now();
    let list = |path: &&str| {
        let (client, path) = (client.clone(), path.to_string());
        tokio::spawn(async move {
            let request = http::Request::get(format!("{path}?resourceVersion=0"));
            let request = request.header("accept", "application/vnd.kubernetes.protobuf, application/json");
            let mut answer = client.send(request.body(Vec::new().into()).unwrap()).await.unwrap();
            assert_eq!(answer.status(), 200);
            while answer.body_mut().frame().await.transpose().unwrap().is_some() {}
        })
    };
    join_all(lists.iter().map(list)).await.into_iter().for_each(Result::unwrap);
    started.elapsed()
}

/// The API server's caches must be full, or filling them would be timed too.
pub fn await_caches(cluster: &ControlPlane) {
    for list in LISTS {
        let cached = format!("{list}?resourceVersion=0&fieldSelector=metadata.name=none");
        eventually(list, || cluster.api.fetch(&cached).status == 200);
    }
}

/// The time to download the four lists, as the median of three.
pub fn bare_download(cluster: &ControlPlane) -> Duration {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(client(&cluster.kubeconfig("admin")));
    await_caches(cluster);
    let once = || runtime.block_on(download(&client, &LISTS));
    std::iter::repeat_with(once).take(3).collect::<Samples>().median()
}

pub struct Cache {
    pods: Store<Pod>,
    sets: Store<ReplicaSet>,
    deployments: Store<Deployment>,
    /// By the target's namespace, kind and name.
    by_target: HashMap<String, Vec<Arc<Vpa>>>,
}

fn target_key(namespace: &str, kind: &str, name: &str) -> String {
    format!("{namespace}/{kind}/{name}")
}

impl Cache {
    fn new(pods: Store<Pod>, sets: Store<ReplicaSet>, deployments: Store<Deployment>, vpas: Store<Vpa>) -> Self {
        let by_target = itertools::Itertools::into_group_map_by(vpas.state().into_iter(), |vpa| {
            target_key(vpa.metadata.namespace.as_ref().unwrap(), &vpa.spec.target_ref.kind, &vpa.spec.target_ref.name)
        });
        Self { pods, sets, deployments, by_target }
    }

    pub fn of(fleet: Fleet) -> Self {
        fn filled<K>(kind: K::DynamicType, objects: impl Iterator<Item = Value>) -> Store<K>
        where
            K: Resource<DynamicType: Clone + Eq + std::hash::Hash> + Clone + DeserializeOwned,
        {
            let mut writer = Writer::new(kind);
            objects.for_each(|object| {
                writer.apply_watcher_event(&watcher::Event::Apply(serde_json::from_value(object).unwrap()))
            });
            writer.as_reader()
        }
        let apps = || 0..fleet.apps;
        Self::new(
            filled((), apps().flat_map(|app| (0..fleet.pods_per_app).map(move |replica| fleet.pod(app, replica)))),
            filled((), apps().map(|app| fleet.replica_set(app))),
            filled((), apps().map(|app| fleet.deployment(app))),
            filled(vpa_resource(), apps().map(|app| fleet.vpa(app))),
        )
    }

    fn candidates(&self, namespace: &str, kind: &str, name: &str) -> Vec<Arc<Vpa>> {
        self.by_target.get(&target_key(namespace, kind, name)).cloned().unwrap_or_default()
    }

    /// The selector of every active candidate is fetched.
    pub fn vpa_of(&self, namespace: &str, pod: &str) -> Option<String> {
        let controller = |meta: &ObjectMeta| {
            Some(meta.owner_references.as_ref()?.iter().find(|it| it.controller == Some(true))?.name.clone())
        };
        let pod = self.pods.get(&ObjectRef::new(pod).within(namespace))?;
        let top = controller(&self.sets.get(&ObjectRef::new(&controller(&pod.metadata)?).within(namespace))?.metadata)?;
        let fitting = self.candidates(namespace, "Deployment", &top).into_iter().filter(|vpa| {
            let selects = |target: &Deployment| {
                let wanted = target.spec.iter().flat_map(|spec| spec.selector.match_labels.iter().flatten());
                wanted.into_iter().all(|(key, value)| pod.labels().get(key) == Some(value))
            };
            vpa.metadata.namespace.as_deref() == Some(namespace)
                && vpa.spec.update_policy["updateMode"] != "Off"
                && self
                    .deployments
                    .get(&ObjectRef::new(&vpa.spec.target_ref.name).within(namespace))
                    .is_some_and(|it| selects(&it))
                && vpa.spec.target_ref.name == top
        });
        fitting.min_by_key(|vpa| (vpa.creation_timestamp(), vpa.name_any())).map(|vpa| vpa.name_any())
    }

    /// The targetRef is compared with every candidate's.
    pub fn conflicts(&self, new: &Vpa) -> usize {
        let conflicts = |vpa: &Vpa| {
            vpa.spec.target_ref == new.spec.target_ref
                && vpa.metadata.namespace == new.metadata.namespace
                && vpa.metadata.name != new.metadata.name
        };
        let (namespace, target) = (new.metadata.namespace.as_ref().unwrap(), &new.spec.target_ref);
        self.candidates(namespace, &target.kind, &target.name).iter().filter(|vpa| conflicts(vpa)).count()
    }
}
