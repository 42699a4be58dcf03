//! The clusters or files that a service reads.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;

use crate::config::ClusterFlags;
use crate::model::{Cluster, Settings};
use crate::source::cluster::{Client, Kubeconfig};
use crate::source::files::{self, Contents, Loaded, Progress};

pub enum Input {
    Clusters(Box<Clusters>),
    Files(Box<Contents>),
    Example,
}

pub struct Clusters {
    pub workload: Client,
    pub management: Option<Client>,
    pub capi_version: Option<String>,
    pub config_map: Option<(String, String)>,
    pub reconcile_every: Duration,
    pub reads: Reads,
}

/// What a question reads. A command that has no service to ask lists no more than that.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Reads {
    #[default]
    Everything,
    Vpas,
    /// The VPAs and what they can target.
    Targets,
    /// The VPAs and their targets, with the pods and what bears on their size.
    Pods,
    Checkpoints,
    /// Cluster API's objects, and the nodes.
    Machines,
}

impl Input {
    /// The address of each cluster's API server, for replicas to compare.
    pub fn addresses(&self) -> BTreeMap<Cluster, u64> {
        let Self::Clusters(clusters) = self else { return BTreeMap::new() };
        let management = clusters.management.iter().map(|client| (Cluster::Management, client.address()));
        management.chain([(Cluster::Workload, clusters.workload.address())]).collect()
    }

    /// Nothing is written. `namespace` is for the objects that name none.
    pub fn read_files(
        flags: &ClusterFlags,
        settings: &Settings,
        namespace: &str,
        progress: Progress<'_>,
    ) -> Loaded<Self> {
        let reader = flags.reader(&settings.cluster_api, namespace, progress);
        Ok(Self::Files(Box::new(files::read_together(&flags.from, &reader, |key| settings.watches(&key.namespace))?)))
    }

    /// Reads the kubeconfigs. No cluster is asked yet.
    pub async fn connect(flags: &ClusterFlags, timeout: Duration, reads: Reads) -> anyhow::Result<Self> {
        let workload = Kubeconfig { path: flags.kubeconfig.clone(), context: flags.context.first().cloned() };
        let mut management = None;
        if flags.cloud_config.is_some() {
            let config = Kubeconfig { path: flags.cloud_config.clone(), context: None };
            management = Some(Client::new(&config, timeout).await.context("--cloud-config")?);
        }
        Ok(Self::Clusters(Box::new(Clusters {
            workload: Client::new(&workload, timeout).await?,
            management,
            capi_version: flags.capi_version.clone().filter(|version| !version.is_empty()),
            config_map: None,
            reconcile_every: Duration::MAX,
            reads,
        })))
    }
}
