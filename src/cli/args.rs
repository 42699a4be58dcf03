//! The commands' names and help. Each command's own flags stand beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::commands::{
    backup, check, checkpoints, events, findings, fleet, history, machines, node_groups, plan, sizing, status,
    timeline, vpas, why,
};
use super::flags::{QueryFlags, StoreFlags};
use crate::config::ServeFlags;

/// Shows what VerticalPodAutoscalers do to a Kubernetes cluster, and keeps the evidence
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

A query reads your kubeconfig's cluster, unless it is given --server, --in-cluster, --data-dir, --from or --fleet.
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
A TIME is written as 90s, 2h30m or 400d, and a SIZE as 500MiB, 10Gi or 10GB. In a variable, a switch
is true or false. Namespaces, peers, KEYS and CLASSES are separated by commas, and other repeatable
values by semicolons, except that the variables of --from and --exclude hold one value.

On Linux, the default store is under $XDG_DATA_HOME/vpa-index or ~/.local/share/vpa-index.

Examples:
  vpa-index serve
  vpa-index serve --example
  vpa-index serve --from dump.yaml
  vpa-index serve --listen :8443 --auth kubernetes --tls-cert tls.crt --tls-key tls.key")]
    Serve(Box<ServeFlags>),
    /// List VPAs that do nothing or do harm, each with a fix
    #[command(after_help = "\
Examples:
  vpa-index findings -A
  vpa-index findings -n shop --severity error
  vpa-index findings -A --all-contexts
  helm template . | vpa-index findings -A --from -")]
    Findings(findings::FindingsArgs),
    /// Explain which VPA controls a pod or a workload, or what a VPA controls
    #[command(after_help = "\
REQUEST and LIMIT are in force in the live pods, and TEMPLATE is the request in the workload's pod
template. LOWER, TARGET and UPPER are the recommendation. MIN and MAX are the caps of the VPA's
policy, and UNCAPPED is the target before those caps.

Examples:
  vpa-index why pod web-6d4b-x7k2p -n shop
  vpa-index why deploy/web -n shop
  vpa-index why vpa web -n shop
  vpa-index why pod web-6d4b-x7k2p -n shop --at 2h --server http://127.0.0.1:8080
  vpa-index why vpa web -n shop --at 2026-03-01 -o manifest --data-dir /data")]
    Why(why::WhyArgs),
    /// List VPAs
    #[command(after_help = "\
Examples:
  vpa-index vpas -A
  vpa-index vpas -n shop --target-kind Deployment -l team=checkout -o json")]
    Vpas(vpas::VpasArgs),
    /// Compare what each workload's pods request with the recommendation, and add it up
    #[command(after_help = "\
--at reaches back as far as the service's --retain-pods, which is 14 days by default, and
--retain-recommendations.

Examples:
  vpa-index sizing -A --sort memory-excess
  vpa-index sizing -n shop --off-by 50
  vpa-index sizing -A --totals --at 7d --server http://127.0.0.1:8080
  vpa-index sizing -A -o csv > sizing.csv")]
    Sizing(sizing::SizingArgs),
    /// Foretell what VPAs do next, or would do in another mode
    #[command(after_help = "\
Examples:
  vpa-index plan -A
  vpa-index plan web -n shop --mode Recreate
  vpa-index plan -A --mode Recreate --since 30d --server http://127.0.0.1:8080
  vpa-index plan -A --mode InPlaceOrRecreate --all-contexts -o csv")]
    Plan(plan::PlanArgs),
    /// Show what VPA has learned, or print a kept copy of it to give back
    #[command(after_help = "\
Examples:
  vpa-index checkpoints -A
  vpa-index checkpoints web -n shop --server http://127.0.0.1:8080
  vpa-index checkpoints web -n shop --at 2h -o manifest --server http://127.0.0.1:8080
  vpa-index checkpoints web -n shop --for shop-v2/web -o manifest
  vpa-index checkpoints -A -o manifest > checkpoints.yaml")]
    Checkpoints(checkpoints::CheckpointsArgs),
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
    Check(check::CheckArgs),
    /// Tell what happened to a VPA and its pods, and why, oldest first
    #[command(after_help = "\
Without --since, it tells all that is retained. Three or more items that say the same are folded
into one line, except in JSON, YAML and CSV.

Examples:
  vpa-index timeline web -n shop --since 6h --server http://127.0.0.1:8080
  vpa-index timeline pod/web-6d4b-x7k2p -n shop --server http://127.0.0.1:8080
  vpa-index timeline web -n shop --at 2026-03-01T04:00:00Z --data-dir /data")]
    Timeline(timeline::TimelineArgs),
    /// Show a VPA's recommendation over time and each change to it, newest first
    #[command(after_help = "\
MIN and MAX are the lowest and the highest target of the period. ALLOWED shows the policy's caps.

Examples:
  vpa-index history web -n shop --server http://127.0.0.1:8080
  vpa-index history web -n shop --since 2d --data-dir /data")]
    History(history::HistoryArgs),
    /// Show what changed, of any kind, and who changed it, newest first
    #[command(after_help = "\
With --follow, an event is printed again if its user becomes known later, and -o json prints one
event a line.

Examples:
  vpa-index events -n shop --since 2h --server http://127.0.0.1:8080
  vpa-index events -A --since 90d --path /spec --user alice -o csv --data-dir /data
  vpa-index events -A --kind Machine --at 2026-03-01T04:00:00Z --data-dir /data")]
    Events(events::EventsArgs),
    /// List Cluster API Machines
    #[command(after_help = "\
The column DELETION appears once a Machine is being deleted, or is marked with the delete-machine
annotation and so goes first when its group shrinks.

Examples:
  vpa-index machines -A --node ip-10-0-1-7
  vpa-index machines --pod web-6d4b-x7k2p -n shop --at 3h --server http://127.0.0.1:8080")]
    Machines(machines::MachinesArgs),
    /// List the node groups that cluster-autoscaler would find
    #[command(after_help = "\
Examples:
  vpa-index node-groups -A --all
  vpa-index node-groups -A --node-group-auto-discovery clusterapi:clusterName=prod")]
    NodeGroups(node_groups::NodeGroupsArgs),
    /// Show the sources, the store, and how far back history reaches
    #[command(after_help = "\
Examples:
  vpa-index status --server http://127.0.0.1:8080
  vpa-index status --fleet http://127.0.0.1:8123/vpa_index")]
    Status(status::StatusArgs),
    /// Set up the ClickHouse database that several clusters ship to
    #[command(
        subcommand,
        after_help = "\
Examples:
  vpa-index fleet init http://127.0.0.1:8123/vpa_index"
    )]
    Fleet(fleet::FleetCommand),
    /// Write a backup of a running or a stopped service
    #[command(after_help = "\
Examples:
  vpa-index backup today.backup --server http://127.0.0.1:8080
  vpa-index backup - --data-dir /data > today.backup")]
    Backup(backup::BackupArgs),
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
