//! Finds the chart's pod, and what it was given.
//!
//! The pod is handed the user's token, and any tenant can label a pod as the chart does. So pods are
//! never searched for across namespaces: the namespace is named by the user, by a cluster-wide object
//! that only an administrator can make, or is the usual one.

use anyhow::{Context, anyhow, bail};
use itertools::Itertools;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, PodSpec, Secret};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube::ResourceExt;
use serde::Deserialize;

use crate::cli::flags::Place;
use crate::source::cluster::{Client, Fault, segment};

const USUAL_NAMESPACE: &str = "vpa-index";
const LABELLED: &str = "labelSelector=app.kubernetes.io/name%3Dvpa-index";

#[derive(Deserialize)]
struct List<T> {
    items: Vec<T>,
}

#[derive(Clone)]
pub struct Installation {
    pub namespace: String,
    /// The name of its Service, StatefulSet and ServiceAccount.
    pub name: String,
    pub pod: String,
    pub port: u16,
    spec: PodSpec,
}

async fn namespace_of(client: &Client) -> anyhow::Result<String> {
    let path = format!("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings?{LABELLED}");
    let bindings = match client.get::<List<ClusterRoleBinding>>(&path).await {
        Err(Fault::Forbidden(_)) => Vec::new(),
        bindings => bindings?.items,
    };
    let subjects = bindings.into_iter().flat_map(|it| it.subjects).flatten();
    match subjects.filter_map(|it| it.namespace).sorted().dedup().at_most_one() {
        Ok(namespace) => Ok(namespace.unwrap_or_else(|| USUAL_NAMESPACE.into())),
        Err(mut all) => bail!("vpa-index is installed in {}; choose with --in-cluster=NAMESPACE", all.join(" and ")),
    }
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| &it.conditions).flatten();
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

impl Installation {
    /// Takes the first replica that is ready, so that one command's sequence numbers suit the next.
    pub async fn find(client: &Client, place: &Place) -> anyhow::Result<Self> {
        let namespace = match &place.namespace {
            Some(namespace) => namespace.clone(),
            None => namespace_of(client).await?,
        };
        let advice = "name where it is installed with --in-cluster=NAMESPACE";
        let pods =
            client.get::<List<Pod>>(&format!("/api/v1/namespaces/{}/pods?{LABELLED}", segment(&namespace))).await;
        let pods = pods.map_err(|fault| match fault {
            Fault::Forbidden(cause) => anyhow!("{cause}; ask to be among the chart's `callers`, or {advice}"),
            fault => fault.into(),
        })?;
        let pods = pods.items.into_iter().sorted_by_key(|pod| (!is_ready(pod), pod.name_any()));
        let mut found = pods.filter_map(|pod| Self::of(&namespace, pod)).collect_vec();
        found.retain(|it| place.name.as_ref().is_none_or(|name| [&it.name, &it.pod].contains(&name)));
        let names = found.iter().map(|it| &it.name).sorted().dedup().collect_vec();
        if names.len() > 1 {
            bail!(
                "namespace {namespace} has {}; choose with --in-cluster={namespace}/NAME",
                names.iter().join(" and ")
            );
        }
        let what = place.name.as_deref().unwrap_or("vpa-index");
        found
            .into_iter()
            .next()
            .with_context(|| format!("no pod of {what} is running in namespace {namespace}; {advice}"))
    }

    fn of(namespace: &str, pod: Pod) -> Option<Self> {
        pod.status.filter(|it| it.phase.as_deref() == Some("Running"))?;
        let (spec, pod) = (pod.spec?, pod.metadata.name?);
        let mut ports = spec.containers.iter().flat_map(|it| &it.ports).flatten();
        let port = ports.find(|it| it.name.as_deref() == Some("api"))?.container_port.try_into().ok()?;
        Some(Self { namespace: namespace.to_owned(), name: spec.service_account_name.clone()?, pod, port, spec })
    }

    /// The name that its certificate must hold.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    pub fn has_flag(&self, start: &str) -> bool {
        let own = self.spec.containers.iter().filter(|it| it.name == "vpa-index");
        own.flat_map(|it| &it.args).flatten().any(|arg| arg.starts_with(start))
    }

    pub fn path(&self, plural: &str, name: &str) -> String {
        format!("/api/v1/namespaces/{}/{plural}/{}", segment(&self.namespace), segment(name))
    }

    /// From the ConfigMap that callers may read, or else from beside the private key.
    pub async fn ca(&self, client: &Client) -> anyhow::Result<Vec<u8>> {
        let published = client.get::<ConfigMap>(&self.path("configmaps", &format!("{}-ca", self.name))).await;
        match published.ok().and_then(|it| it.data?.remove("ca.crt")) {
            Some(pem) => Ok(pem.into_bytes()),
            None => self
                .mounted(client, "tls", "ca.crt")
                .await
                .context("found no CA to verify the service by; pass --ca-file"),
        }
    }

    /// A key of the Secret behind one of its volumes.
    pub async fn mounted(&self, client: &Client, volume: &str, key: &str) -> anyhow::Result<Vec<u8>> {
        let found = self.spec.volumes.iter().flatten().find(|it| it.name == volume);
        let name = found.and_then(|it| it.secret.as_ref()?.secret_name.as_ref());
        let name = name.with_context(|| format!("its pod has no Secret as the volume {volume}"))?;
        let secret: Secret = client.get(&self.path("secrets", name)).await.with_context(|| format!("Secret {name}"))?;
        Ok(secret.data.and_then(|mut it| it.remove(key)).with_context(|| format!("Secret {name} has no {key}"))?.0)
    }
}
