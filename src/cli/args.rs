//! The commands' names, help and shared flags. Each command's own flags stand beside its code.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{history, lists, problems, upkeep, why};
use crate::config::{ClusterFlags, RuleFlags, ServeFlags, parse_namespace};
use crate::model::{Time, parse_duration};
use crate::store::Moment;

/// Which VerticalPodAutoscaler controls a pod, which ones overlap or do nothing, and what changed
#[derive(Parser)]
#[command(
    name = "vpa-index",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  vpa-index findings -A              what is wrong in the current cluster
  vpa-index why pod web-6d4b-x7k2p   which VPA has this pod, and why
  vpa-index serve                    record history, and serve the API and the page

A query reads your kubeconfig's cluster, unless it is given --server, --data-dir or --from.
Exit status: 0 fine; 1 findings, overlaps, check or verify found an error; 2 no answer."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Watch a cluster, keep its history, and serve the HTTP API and the page
    #[command(after_help = "\
Examples:
  vpa-index serve
  vpa-index serve --from dump.yaml
  vpa-index serve --listen :8443 --auth kubernetes --tls-cert tls.crt --tls-key tls.key")]
    Serve(Box<ServeFlags>),
    /// List VPAs that do nothing or do harm, each with a fix
    #[command(after_help = "\
Examples:
  vpa-index findings -A
  vpa-index findings -n shop --severity error
  helm template . | vpa-index findings -A --from -")]
    Findings(problems::FindingsArgs),
    /// Explain which VPA controls a pod, or what a VPA controls
    #[command(after_help = "\
Examples:
  vpa-index why pod web-6d4b-x7k2p -n shop
  vpa-index why vpa web -n shop
  vpa-index why pod web-6d4b-x7k2p -n shop --at 2h --server http://127.0.0.1:8080")]
    Why(why::WhyArgs),
    /// List VPAs
    #[command(after_help = "\
Examples:
  vpa-index vpas -A
  vpa-index vpas -n shop --target-kind Deployment -l team=checkout -o json")]
    Vpas(lists::VpasArgs),
    /// List targets that have more than one VPA
    #[command(after_help = "\
Examples:
  vpa-index overlaps -A
  vpa-index overlaps -A --from manifests/")]
    Overlaps(QueryFlags),
    /// Show what applying manifests would break. Nothing is written
    #[command(after_help = "\
Examples:
  vpa-index check -f vpa.yaml
  kustomize build prod | vpa-index check -f - --server http://127.0.0.1:8080")]
    Check(problems::CheckArgs),
    /// Show a VPA's timeline, newest first
    #[command(after_help = "\
Examples:
  vpa-index history web -n shop --server http://127.0.0.1:8080
  vpa-index history web -n shop --since 2d --data-dir /data")]
    History(history::HistoryArgs),
    /// Show what changed, of any kind, newest first
    #[command(after_help = "\
Examples:
  vpa-index events -n shop --since 2h --server http://127.0.0.1:8080
  vpa-index events -A --kind Machine --at 2026-03-01T04:00:00Z --data-dir /data")]
    Events(history::EventsArgs),
    /// List Cluster API Machines
    #[command(after_help = "\
Examples:
  vpa-index machines -A --node ip-10-0-1-7
  vpa-index machines --pod web-6d4b-x7k2p -n shop --at 3h --server http://127.0.0.1:8080")]
    Machines(lists::MachinesArgs),
    /// List the node groups that cluster-autoscaler would find
    #[command(after_help = "\
Examples:
  vpa-index node-groups -A --all
  vpa-index node-groups -A --node-group-auto-discovery clusterapi:clusterName=prod")]
    NodeGroups(lists::NodeGroupsArgs),
    /// Show the sources, the store, and how far back history reaches
    #[command(after_help = "\
Examples:
  vpa-index status --server http://127.0.0.1:8080")]
    Status(QueryFlags),
    /// Write a backup of a running or a stopped service
    #[command(after_help = "\
Examples:
  vpa-index backup today.backup --server http://127.0.0.1:8080
  vpa-index backup - --data-dir /data > today.backup")]
    Backup(upkeep::BackupArgs),
    /// Make a store from a backup, in an empty folder
    #[command(after_help = "\
Examples:
  vpa-index restore today.backup --data-dir /data")]
    Restore {
        /// The backup; - is standard input
        file: PathBuf,
        #[command(flatten)]
        store: StoreFlags,
    },
    /// Check a stopped service's checksums, and its indexes against a replay of the log
    #[command(after_help = "\
Examples:
  vpa-index verify --data-dir /data")]
    Verify(StoreFlags),
    /// Make a stopped service's state and indexes again from the log
    #[command(after_help = "\
Examples:
  vpa-index rebuild --data-dir /data")]
    Rebuild(StoreFlags),
    /// Print a completion script for a shell
    #[command(after_help = "\
Examples:
  source <(vpa-index completions bash)
  vpa-index completions fish > ~/.config/fish/completions/vpa-index.fish")]
    Completions { shell: clap_complete::Shell },
    /// As --version, where kubectl's users look for it
    #[command(hide = true)]
    Version,
}

#[derive(Args)]
pub struct StoreFlags {
    /// The data folder
    #[arg(long, env = "VPA_INDEX_DATA_DIR", value_name = "DIR")]
    pub data_dir: PathBuf,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Source")]
pub struct ServerFlags {
    /// Ask a running vpa-index
    #[arg(long, env = "VPA_INDEX_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// A bearer token for --server
    #[arg(long, env = "VPA_INDEX_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The PEM certificates to trust for --server [default: the system's]
    #[arg(long, env = "VPA_INDEX_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Read a stopped service's data folder
    #[arg(long, env = "VPA_INDEX_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

#[derive(Args, Clone)]
pub struct QueryFlags {
    /// The namespace to ask about [default: the kubeconfig context's]
    #[arg(long, short, value_name = "NS", value_parser = parse_namespace)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
    /// As of a time, a while ago such as 2h, or a sequence number. Needs --server or --data-dir
    #[arg(long, value_name = "WHEN", value_parser = parse_moment)]
    pub at: Option<Moment>,
    /// json and yaml give the HTTP answer
    #[arg(long, short, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    #[command(flatten)]
    pub service: ServerFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub rules: RuleFlags,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Json,
    Yaml,
}

pub fn parse_time(text: &str) -> Result<Time, String> {
    let ago = || parse_duration(text).map(|duration| Time::now().minus(duration).max(Time(0)));
    text.parse()
        .or_else(|_| ago())
        .map_err(|_| "expected a while such as 2h, or a time with its zone such as 2026-03-01T03:00:00Z".into())
}

fn parse_moment(text: &str) -> Result<Moment, String> {
    text.parse().map(Moment::Seq).or_else(|_| parse_time(text).map(Moment::Time))
}
