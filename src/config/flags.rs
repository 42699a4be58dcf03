//! The flags of `serve`. Those that decide answers are shared with the query commands.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};

use super::values::{
    among, parse_address, parse_cluster_name, parse_config_map, parse_disk_size, parse_interval, parse_namespace,
    parse_period, parse_timeout,
};
use crate::model::{Class, ClusterApi, DiscoverySpec, FixedGroup, Flag, GivenFlag, OverlapPolicy, Retention, Settings};
use crate::source::files::{Programs, Progress, Reader};

#[derive(Args, Clone, Debug)]
pub struct ServeFlags {
    /// The store [default: a folder per cluster in your data folder; temporary with --from]
    #[arg(long, env = "VPA_INDEX_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Where to serve HTTP; :8080 is all of IPv4, and [::]:8080 adds IPv6. Any address but loopback needs --auth
    #[arg(long, env = "VPA_INDEX_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = parse_address)]
    pub listen: SocketAddr,
    /// Watch VPAs and workloads only in this namespace (repeatable)
    #[arg(long = "namespace", short, env = "VPA_INDEX_NAMESPACE", value_name = "NS", value_delimiter = ',', value_parser = parse_namespace)]
    pub namespaces: Vec<String>,
    /// A ConfigMap whose `settings` key overrides flags, live
    #[arg(long, env = "VPA_INDEX_CONFIGMAP", value_name = "NS/NAME", value_parser = parse_config_map, conflicts_with = "from")]
    pub configmap: Option<(String, String)>,
    /// Serve a made-up day in a small cluster, with an incident to look into
    #[arg(long, conflicts_with_all = ["data_dir", "namespaces", "configmap", "from", "kubeconfig", "context", "cloud_config"])]
    pub example: bool,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    /// How long a watch or a request may stay silent before its connection counts as dead
    #[arg(long, env = "VPA_INDEX_WATCH_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = parse_timeout)]
    pub watch_timeout: Duration,
    /// How often each kind is compared with a fresh list
    #[arg(long, env = "VPA_INDEX_RECONCILE_EVERY", value_name = "TIME", default_value = "6h", value_parser = parse_period)]
    pub reconcile_every: Duration,
    #[command(flatten)]
    pub rules: RuleFlags,
    #[command(flatten)]
    pub retention: RetentionFlags,
    #[command(flatten)]
    pub access: AccessFlags,
    #[command(flatten)]
    pub monitoring: MonitoringFlags,
    #[command(flatten)]
    pub replicas: PeerFlags,
    #[command(flatten)]
    pub export: ExportFlags,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Replicas")]
pub struct PeerFlags {
    /// Another replica of the same cluster, to catch up from (repeatable). This one's own URL is passed over
    #[arg(long = "peer", env = "VPA_INDEX_PEER", hide_env_values = true, value_name = "URL", value_delimiter = ',',
        conflicts_with_all = ["from", "example"])]
    pub peers: Vec<String>,
    /// A token with the rights of a backup, for --peer. Read again when it changes
    #[arg(long, env = "VPA_INDEX_PEER_TOKEN_FILE", value_name = "FILE", requires = "peers")]
    pub peer_token_file: Option<PathBuf>,
    /// The PEM certificates to trust for --peer [default: the system's]
    #[arg(long, env = "VPA_INDEX_PEER_CA_FILE", value_name = "FILE", requires = "peers")]
    pub peer_ca_file: Option<PathBuf>,
    /// The name that the peers' certificate holds [default: that in each one's URL]
    #[arg(long, env = "VPA_INDEX_PEER_TLS_NAME", value_name = "NAME", requires = "peers")]
    pub peer_tls_name: Option<String>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Fleet")]
pub struct ExportFlags {
    /// Ship the log to ClickHouse's HTTP interface. The URL's path is the database
    #[arg(long, env = "VPA_INDEX_EXPORT", hide_env_values = true, value_name = "URL", requires = "cluster_name")]
    pub export: Option<String>,
    /// What the fleet calls this cluster. Its replicas share the name
    #[arg(long, env = "VPA_INDEX_CLUSTER_NAME", value_name = "NAME", value_parser = parse_cluster_name)]
    pub cluster_name: Option<String>,
    /// The retention classes to ship
    #[arg(long, env = "VPA_INDEX_EXPORT_CLASSES", value_name = "CLASSES", value_delimiter = ',',
        default_value = "changes,pods,recommendations", value_parser = among(&Class::SHIPPED))]
    pub export_classes: Vec<Class>,
    /// How long events may gather before they are sent, and the time between heartbeats
    #[arg(long, env = "VPA_INDEX_EXPORT_EVERY", value_name = "TIME", default_value = "10s", value_parser = parse_interval)]
    pub export_every: Duration,
    /// A line USER:PASSWORD for --export. Read again when it changes
    #[arg(long, env = "VPA_INDEX_EXPORT_CREDENTIALS_FILE", value_name = "FILE")]
    pub export_credentials_file: Option<PathBuf>,
    /// The PEM certificates to trust for --export [default: the system's]
    #[arg(long, env = "VPA_INDEX_EXPORT_CA_FILE", value_name = "FILE")]
    pub export_ca_file: Option<PathBuf>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Monitoring")]
pub struct MonitoringFlags {
    /// The form of the log, whose level RUST_LOG sets [default: text on a terminal, otherwise json]
    #[arg(long, env = "VPA_INDEX_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// Also export the kube_verticalpodautoscaler_* series that kube-state-metrics dropped
    #[arg(long, env = "VPA_INDEX_VPA_METRICS", value_parser = BoolishValueParser::new())]
    pub vpa_metrics: bool,
    /// The VPA labels that those series carry; * is all
    #[arg(long, env = "VPA_INDEX_VPA_METRICS_LABELS", value_name = "KEYS", value_delimiter = ',')]
    pub vpa_metrics_labels: Vec<String>,
    /// The VPA annotations that those series carry; * is all
    #[arg(long, env = "VPA_INDEX_VPA_METRICS_ANNOTATIONS", value_name = "KEYS", value_delimiter = ',')]
    pub vpa_metrics_annotations: Vec<String>,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Source")]
pub struct ClusterFlags {
    /// Read this file or folder instead of a cluster; - is standard input (repeatable)
    #[arg(long, env = "VPA_INDEX_FROM", value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Pass over the files and folders that fit, such as 'dev/*' (repeatable)
    #[arg(long, env = "VPA_INDEX_EXCLUDE", value_name = "GLOB", value_parser = |text: &str| glob::Pattern::new(text.trim_end_matches('/')))]
    pub exclude: Vec<glob::Pattern>,
    /// Read folders as they are written, and run neither kustomize nor Helm
    #[arg(long, env = "VPA_INDEX_NO_RENDER", value_parser = BoolishValueParser::new())]
    pub no_render: bool,
    /// How long kustomize or Helm may take for one root. All together may take ten times as long
    #[arg(long, env = "VPA_INDEX_RENDER_TIMEOUT", value_name = "TIME", default_value = "60s", value_parser = parse_timeout)]
    pub render_timeout: Duration,
    /// The cluster to read [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, env = "VPA_INDEX_KUBECONFIG", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, env = "VPA_INDEX_CONTEXT", value_name = "NAME", action = ArgAction::Set)]
    pub context: Vec<String>,
    /// The kubeconfig of the Cluster API management cluster, if that is another one
    #[arg(long, env = "VPA_INDEX_CLOUD_CONFIG", value_name = "FILE")]
    pub cloud_config: Option<PathBuf>,
    /// Cluster API's version [default: the preferred one]
    #[arg(long, env = "CAPI_VERSION", value_name = "VERSION")]
    pub capi_version: Option<String>,
}

impl ClusterFlags {
    /// `namespace` is for the objects that name none.
    pub fn reader<'a>(&'a self, api: &'a ClusterApi, namespace: &'a str, progress: Progress<'a>) -> Reader<'a> {
        let programs = (!self.no_render).then(|| Programs::new(self.render_timeout, progress));
        Reader { excluded: &self.exclude, api, namespace, programs }
    }
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Rules")]
pub struct RuleFlags {
    /// Let a v1beta1 spec.selector match pods
    #[arg(long, env = "VPA_INDEX_LEGACY_SELECTORS", value_parser = BoolishValueParser::new())]
    pub legacy_selectors: bool,
    /// Deny two active VPAs on a target, or any two
    #[arg(long, env = "VPA_INDEX_OVERLAP_POLICY", value_name = "POLICY", default_value = "active",
        value_parser = PossibleValuesParser::new(["active", "any"]).try_map(|text| text.parse::<OverlapPolicy>()))]
    pub overlap_policy: OverlapPolicy,
    /// Where VPA's components run, if its webhook does not tell [default: kube-system]
    #[arg(long, env = "VPA_INDEX_VPA_NAMESPACE", value_name = "NS", value_parser = parse_namespace)]
    pub vpa_namespace: Option<String>,
    /// A flag of VPA's components, in place of what is read from them, such as eviction-tolerance=0.25 (repeatable)
    #[arg(long, env = "VPA_INDEX_VPA_FLAG", value_name = "NAME=VALUE", value_delimiter = ';')]
    pub vpa_flag: Vec<GivenFlag>,
    /// Short for --vpa-flag min-replicas=N
    #[arg(long, env = "VPA_INDEX_UPDATER_MIN_REPLICAS", value_name = "N",
        value_parser = clap::value_parser!(u32).range(1..))]
    pub updater_min_replicas: Option<u32>,
    /// As cluster-autoscaler's, such as clusterapi:namespace=blue (repeatable)
    #[arg(long, env = "VPA_INDEX_NODE_GROUP_AUTO_DISCOVERY", value_name = "SPEC", value_delimiter = ';')]
    pub node_group_auto_discovery: Vec<DiscoverySpec>,
    /// Bounds for a node group, which cluster-autoscaler never sees, such as 1:10:MachineDeployment/default/workers (repeatable)
    #[arg(long, env = "VPA_INDEX_NODES", value_name = "MIN:MAX:ID", value_delimiter = ';', allow_hyphen_values = true)]
    pub nodes: Vec<FixedGroup>,
    /// Cluster API's group [default: cluster.x-k8s.io]
    #[arg(long, env = "CAPI_GROUP", value_name = "GROUP")]
    pub capi_group: Option<String>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Retention")]
pub struct RetentionFlags {
    /// Changes to VPAs, workloads and Machines
    #[arg(long, env = "VPA_INDEX_RETAIN_CHANGES", value_name = "TIME", default_value = "400d", value_parser = parse_period)]
    retain_changes: Duration,
    /// Pods, Jobs that no VPA targets, and owners' status updates
    #[arg(long, env = "VPA_INDEX_RETAIN_PODS", value_name = "TIME", default_value = "14d", value_parser = parse_period)]
    retain_pods: Duration,
    /// Recommendations, at least by the hour, and copies of checkpoints
    #[arg(long, env = "VPA_INDEX_RETAIN_RECOMMENDATIONS", value_name = "TIME", default_value = "30d", value_parser = parse_period)]
    retain_recommendations: Duration,
    /// Recommendations, every one
    #[arg(long, env = "VPA_INDEX_RETAIN_FULL_RECOMMENDATIONS", value_name = "TIME", default_value = "48h", value_parser = parse_period)]
    retain_full_recommendations: Duration,
    /// The most that the data folder may take up
    #[arg(long, env = "VPA_INDEX_MAX_DISK", value_name = "SIZE", default_value = "10GiB", value_parser = parse_disk_size)]
    max_disk: u64,
}

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Access")]
pub struct AccessFlags {
    /// Who may ask [default on loopback: none]
    #[arg(long, env = "VPA_INDEX_AUTH", value_name = "MODE")]
    pub auth: Option<Auth>,
    /// For --auth token: one token a line. Read again when it changes
    #[arg(long, env = "VPA_INDEX_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// Keys for /v1/admission/KEY and /v1/audit/KEY, by which an API server gets in without a token
    #[arg(long, env = "VPA_INDEX_WEBHOOK_KEY_FILE", value_name = "FILE")]
    pub webhook_key_file: Option<PathBuf>,
    /// Let the admission webhook only record who writes, and neither deny nor warn
    #[arg(long, env = "VPA_INDEX_WEBHOOK_NEVER_DENIES", value_parser = BoolishValueParser::new())]
    pub webhook_never_denies: bool,
    /// Neither record nor show who made a change
    #[arg(long, env = "VPA_INDEX_NO_IDENTITIES", value_parser = BoolishValueParser::new())]
    pub no_identities: bool,
    /// Serve HTTPS with this PEM certificate chain. Read again when it changes
    #[arg(long, env = "VPA_INDEX_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM key
    #[arg(long, env = "VPA_INDEX_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// Anyone who can connect sees everything
    None,
    /// Anyone with a token from --token-file sees everything
    Token,
    /// A caller sees what their Kubernetes token could read in the cluster
    Kubernetes,
}

impl RuleFlags {
    pub fn settings(&self) -> Settings {
        let group = self.capi_group.clone().filter(|group| !group.is_empty());
        let min_replicas =
            self.updater_min_replicas.map(|count| GivenFlag(Flag::MinReplicas, count.to_string().into()));
        Settings {
            namespaces: Vec::new(),
            legacy_selectors: self.legacy_selectors,
            overlap_policy: self.overlap_policy,
            vpa_namespace: self.vpa_namespace.clone(),
            looks_for_components: self.vpa_namespace.is_some(),
            vpa_flags: self.vpa_flag.iter().cloned().chain(min_replicas).collect(),
            retention: Retention::default(),
            no_identities: false,
            cluster_api: group.map(|group| ClusterApi { group }).unwrap_or_default(),
            discovery: self.node_group_auto_discovery.clone(),
            fixed_groups: self.nodes.clone(),
        }
    }
}

impl ServeFlags {
    pub fn settings(&self) -> Settings {
        let flags = &self.retention;
        let retention = Retention {
            changes: flags.retain_changes,
            pods: flags.retain_pods,
            recommendations: flags.retain_recommendations,
            full_recommendations: flags.retain_full_recommendations,
            max_disk: flags.max_disk,
        };
        let (namespaces, no_identities) = (self.namespaces.clone(), self.access.no_identities);
        Settings { namespaces, retention, no_identities, ..self.rules.settings() }
    }
}
