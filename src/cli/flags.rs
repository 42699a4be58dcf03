//! The flags that several commands share.

use std::path::{Path, PathBuf};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum};

use crate::config::{ClusterFlags, RuleFlags, parse_namespace};
use crate::export::Login;
use crate::model::diff::parse_pointer;
use crate::model::{Moment, Time};
use crate::query::parameters::ChangeQuery;
use crate::service::Reads;
use crate::source::cluster::Kubeconfig;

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
    /// Ask the vpa-index that the chart installed in the kubeconfig's cluster
    #[arg(long, env = "VPA_INDEX_IN_CLUSTER", value_name = "NS[/NAME]", num_args = 0..=1, require_equals = true,
        default_missing_value = "true", value_parser = parse_place, conflicts_with = "server")]
    pub in_cluster: Option<Place>,
    /// A bearer token for --server
    #[arg(long, env = "VPA_INDEX_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The PEM certificates to trust for --server or --fleet [default: the system's]
    #[arg(long, env = "VPA_INDEX_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Read a stopped service's data folder
    #[arg(long, env = "VPA_INDEX_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
}

/// Where the chart is installed, as far as the user has said.
#[derive(Clone, Default)]
pub struct Place {
    pub namespace: Option<String>,
    /// The name of the Service, or of one pod.
    pub name: Option<String>,
}

fn parse_place(text: &str) -> Result<Place, String> {
    let (namespace, name) =
        text.split_once('/').map_or((text, None), |(namespace, name)| (namespace, Some(name.to_owned())));
    Ok(if text == "true" { Place::default() } else { Place { namespace: Some(parse_namespace(namespace)?), name } })
}

impl ServerFlags {
    pub fn is_running(&self) -> bool {
        self.server.is_some() || self.in_cluster.is_some()
    }
}

#[derive(Args, Clone)]
pub struct QueryFlags {
    /// The namespace to ask about [default: the kubeconfig context's]
    #[arg(long, short, value_name = "NS", value_parser = parse_namespace)]
    pub namespace: Option<String>,
    /// Every namespace
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
    /// As of a time, a date, a while ago such as 2h, or a sequence number. Needs a service or its --data-dir
    #[arg(long, value_name = "WHEN", value_parser = parse_moment)]
    pub at: Option<Moment>,
    /// json and yaml give the HTTP answer
    #[arg(long, short, value_name = "FORMAT", default_value = "table", value_parser = formats(&[]))]
    pub output: Format,
    #[command(flatten)]
    pub service: ServerFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub rules: RuleFlags,
    #[arg(skip)]
    pub reads: Reads,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Source")]
pub struct FleetFlags {
    /// Ask the ClickHouse database that a fleet ships to
    #[arg(long, env = "VPA_INDEX_FLEET", hide_env_values = true, value_name = "URL")]
    pub fleet: Option<String>,
    /// Only this cluster of --fleet
    #[arg(long, value_name = "NAME", requires = "fleet")]
    pub cluster_name: Option<String>,
    /// A line USER:PASSWORD for --fleet
    #[arg(long, env = "VPA_INDEX_CREDENTIALS_FILE", value_name = "FILE")]
    pub credentials_file: Option<PathBuf>,
}

impl FleetFlags {
    pub fn login<'a>(&'a self, ca_file: Option<&'a Path>) -> Login<'a> {
        let credentials_file = self.credentials_file.as_deref();
        Login { credentials_file, credentials_flag: "--credentials-file", ca_file, ca_flag: "--ca-file" }
    }
}

/// The flags of the commands that can read several contexts, which also change `--context` with [`repeatable`].
#[derive(Args)]
#[command(next_help_heading = "Source")]
pub struct SeveralFlags {
    /// Read every context of the kubeconfig, side by side
    #[arg(long, conflicts_with = "context")]
    pub all_contexts: bool,
    #[command(flatten)]
    pub fleet: FleetFlags,
}

pub fn repeatable(context: Arg) -> Arg {
    context.action(ArgAction::Append).help("The kubeconfig context to use (repeatable)")
}

impl QueryFlags {
    pub fn reading(self, reads: Reads) -> Self {
        Self { reads, ..self }
    }

    pub fn kubeconfig(&self) -> Kubeconfig {
        Kubeconfig { path: self.cluster.kubeconfig.clone(), context: self.cluster.context.first().cloned() }
    }

    pub fn default_namespace(&self) -> String {
        self.namespace
            .clone()
            .or_else(|| self.kubeconfig().namespace())
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| "default".into())
    }

    /// Whether a flag says what to read. The usual kubeconfig alone does not.
    pub fn names_source(&self) -> bool {
        let ClusterFlags { from, kubeconfig, context, .. } = &self.cluster;
        self.has_history() || !from.is_empty() || kubeconfig.is_some() || !context.is_empty()
    }

    pub fn has_history(&self) -> bool {
        self.service.is_running() || self.service.data_dir.is_some()
    }

    /// For a command that names one object.
    pub fn require_one_namespace(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.all_namespaces, "a name needs its namespace: use -n, not -A");
        Ok(())
    }

    pub fn require_history(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.has_history(),
            "the past needs --server or --data-dir, or --in-cluster where the chart is installed: a cluster and files show only the present"
        );
        Ok(())
    }
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table,
    Json,
    Yaml,
    Csv,
    Manifest,
    Github,
    Sarif,
    Markdown,
}

/// For `--output` of a command that has further formats than those of every query.
pub fn formats(further: &[Format]) -> impl TypedValueParser<Value = Format> + use<> {
    let all = [Format::Table, Format::Json, Format::Yaml].iter().chain(further);
    PossibleValuesParser::new(all.filter_map(Format::to_possible_value)).try_map(|name| Format::from_str(&name, false))
}

/// The filters on who changed what.
#[derive(Args)]
pub struct ChangeFlags {
    /// Only changes by this user
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Option<String>,
    /// Only changes under this JSON Pointer, such as /spec
    #[arg(long, value_name = "POINTER", value_parser = parse_pointer)]
    path: Option<String>,
}

impl From<ChangeFlags> for ChangeQuery {
    fn from(ChangeFlags { user, path }: ChangeFlags) -> Self {
        Self { user, path }
    }
}

pub fn parse_time(text: &str) -> Result<Time, String> {
    Time::parse_typed(text, Time::now())
}

fn parse_moment(text: &str) -> Result<Moment, String> {
    text.parse().map(Moment::Seq).or_else(|_| parse_time(text).map(Moment::Time))
}
