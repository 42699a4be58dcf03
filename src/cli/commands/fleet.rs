//! `fleet init`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::flags::FleetFlags;
use crate::cli::outcome::Outcome;
use crate::cli::render::terminal;
use crate::config::parse_period;
use crate::export::Database;
use crate::export::setup::{self, Setup, parse_cluster};

/// ClickHouse's dates end in 2106.
const MAX_DAYS: u64 = 7_300;

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Make or upgrade the database, its tables and its views. What no flag names stays as it is
    #[command(after_help = "\
Examples:
  vpa-index fleet init http://127.0.0.1:8123/vpa_index
  vpa-index fleet init https://clickhouse:8443/vpa_index --credentials-file admin --on-cluster main")]
    Init(InitArgs),
}

#[derive(Args)]
pub struct InitArgs {
    /// ClickHouse's HTTP interface. The path is the database
    url: String,
    /// Replicate and shard the tables over this cluster of ClickHouse's
    #[arg(long, value_name = "NAME", value_parser = parse_cluster)]
    on_cluster: Option<String>,
    /// How long to keep changes [default: 400d]
    #[arg(long, value_name = "TIME", value_parser = parse_days)]
    retain_changes: Option<u64>,
    /// How long to keep pods' events [default: 14d]
    #[arg(long, value_name = "TIME", value_parser = parse_days)]
    retain_pods: Option<u64>,
    /// How long to keep recommendations [default: 30d]
    #[arg(long, value_name = "TIME", value_parser = parse_days)]
    retain_recommendations: Option<u64>,
    /// Print the SQL for a new database, and run nothing
    #[arg(long)]
    print: bool,
    /// A line USER:PASSWORD
    #[arg(long, env = "VPA_INDEX_CREDENTIALS_FILE", value_name = "FILE")]
    credentials_file: Option<PathBuf>,
    /// The PEM certificates to trust [default: the system's]
    #[arg(long, env = "VPA_INDEX_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

fn parse_days(text: &str) -> Result<u64, String> {
    let days = parse_period(text)?.as_secs().div_ceil(86_400).max(1);
    (days <= MAX_DAYS).then_some(days).ok_or_else(|| format!("the most is {MAX_DAYS}d"))
}

pub async fn run(FleetCommand::Init(args): FleetCommand) -> anyhow::Result<Outcome> {
    let flags = FleetFlags { credentials_file: args.credentials_file, ..FleetFlags::default() };
    let database = Database::new(&args.url, &flags.login(args.ca_file.as_deref()))?;
    let choose = |mut setup: Setup| {
        setup.on_cluster = args.on_cluster.clone().unwrap_or(setup.on_cluster);
        setup.changes_days = args.retain_changes.unwrap_or(setup.changes_days);
        setup.pods_days = args.retain_pods.unwrap_or(setup.pods_days);
        setup.recommendations_days = args.retain_recommendations.unwrap_or(setup.recommendations_days);
        setup
    };
    if args.print {
        return terminal::print(&choose(Setup::default()).script(&database.name)).map(|()| Outcome::Fine);
    }
    let (Setup { changes_days, pods_days, recommendations_days, .. }, url) =
        (setup::init(&database, choose).await?, database.url());
    terminal::print(&format!(
        "{url} is ready. It keeps changes for {changes_days} days, pods for {pods_days} and recommendations for {recommendations_days}.\n\
        In each cluster: vpa-index serve --cluster-name NAME --export {url}\n"
    ))?;
    Ok(Outcome::Fine)
}
