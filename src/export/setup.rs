//! Makes or upgrades the tables and views. Every statement can be run again.

use anyhow::ensure;
use itertools::Itertools;
use serde::Deserialize;

use super::database::{Database, is_plain_name};
use super::records::{VERSION, number};
use super::select::Select;
use crate::model::Class;

const TABLES: &str = include_str!("../../deploy/clickhouse/tables.sql");
const DISTRIBUTED: &str = include_str!("../../deploy/clickhouse/distributed.sql");
const UPGRADE: &str = include_str!("../../deploy/clickhouse/upgrade.sql");
const BEATS: &str = include_str!("../../deploy/clickhouse/beats.sql");
const RETENTION: &str = include_str!("../../deploy/clickhouse/retention.sql");
const VIEWS: &str = include_str!("../../deploy/clickhouse/views.sql");

/// The version of the tables and views, by which an earlier release knows to leave them alone.
const SCHEMA: u8 = 2;
/// The version of every answer and heartbeat. It is beyond any time, since stored rows may have one as theirs.
const SAME_VERSION: u64 = 1 << 62;

/// What a database was set up with, as its view `setup` has it.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Setup {
    version: u8,
    /// ClickHouse's cluster, or empty for one node.
    pub on_cluster: String,
    #[serde(deserialize_with = "number")]
    pub changes_days: u64,
    #[serde(deserialize_with = "number")]
    pub pods_days: u64,
    #[serde(deserialize_with = "number")]
    pub recommendations_days: u64,
}

#[derive(Deserialize)]
struct Named {
    #[serde(rename = "name")]
    _name: String,
}

/// What a database needs beside the statements for a new one.
#[derive(Clone, Copy, Default)]
struct Needs {
    upgrade: bool,
    other_retention: bool,
    early_pruning: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self { version: SCHEMA, on_cluster: String::new(), changes_days: 400, pods_days: 14, recommendations_days: 30 }
    }
}

pub fn parse_cluster(text: &str) -> Result<String, &'static str> {
    is_plain_name(text).then(|| text.to_owned()).ok_or("it takes letters, digits, _ and -")
}

impl Setup {
    pub async fn of(database: &Database) -> anyhow::Result<Self> {
        let found: Option<Self> = database.rows(&Select::new("SELECT * FROM setup", "")).await?.pop();
        found.ok_or_else(|| anyhow::anyhow!("{} does not answer as ClickHouse does", database.url()))
    }

    pub fn days(&self, class: Class) -> u64 {
        match class {
            Class::Changes => self.changes_days,
            Class::Pods => self.pods_days,
            Class::Recommendations | Class::Checkpoints => self.recommendations_days,
        }
    }

    /// All that [`init`] runs on a new database.
    pub fn script(&self, database: &str) -> String {
        let statements = self.statements(database, Needs::default()).concat();
        format!("{};\nUSE `{database}`;\n\n{statements}", self.create_database(database))
    }

    fn on_cluster(&self) -> String {
        if self.on_cluster.is_empty() { String::new() } else { format!(" ON CLUSTER '{}'", self.on_cluster) }
    }

    fn create_database(&self, database: &str) -> String {
        format!("CREATE DATABASE IF NOT EXISTS `{database}`{}", self.on_cluster())
    }

    /// The statements, each with its comments and its semicolon.
    fn statements(&self, database: &str, needs: Needs) -> Vec<String> {
        let Self { changes_days, pods_days, recommendations_days, .. } = self;
        let (is_sharded, only_if) = (!self.on_cluster.is_empty(), |is: bool, text| if is { text } else { "" });
        let days = format!(
            "multiIf(class = 'pods', {pods_days}, class = 'recommendations', {recommendations_days}, {changes_days})"
        );
        let values = [
            ("local", only_if(is_sharded, "_local").to_owned()),
            ("replicated", only_if(is_sharded, "Replicated").to_owned()),
            // The default path has the table's UUID, so a replica that is added later would not join the others.
            (
                "keeper",
                only_if(is_sharded, "'/clickhouse/tables/{shard}/{database}/{table}', '{replica}', ").to_owned(),
            ),
            ("on_cluster", self.on_cluster()),
            ("cluster", format!("'{}'", self.on_cluster)),
            ("database", format!("'{database}'")),
            ("log_ttl", format!("toDateTime(intDiv(time_ms, 1000), 'UTC') + toIntervalDay({days})")),
            // Without this setting, a question about the last hour would read every month.
            (
                "prune_first",
                only_if(needs.early_pruning, " SETTINGS defer_partition_pruning_after_final = 0").to_owned(),
            ),
            ("version", VERSION.to_string()),
            ("schema", SCHEMA.to_string()),
            ("same_version", SAME_VERSION.to_string()),
            ("changes_days", changes_days.to_string()),
            ("pods_days", pods_days.to_string()),
            ("recommendations_days", recommendations_days.to_string()),
        ];
        let upgrade = |suffix: &str, is_there: bool| {
            only_if(needs.upgrade && is_there, UPGRADE).replace("${table_suffix}", suffix)
        };
        let files = [
            TABLES,
            only_if(is_sharded, DISTRIBUTED),
            &upgrade("_local", is_sharded),
            &upgrade("", true),
            only_if(needs.other_retention, RETENTION),
            BEATS,
            VIEWS,
        ];
        let files = files.iter().filter(|file| !file.is_empty()).join("\n");
        let sql = values.iter().fold(files, |sql, (name, value)| sql.replace(&format!("${{{name}}}"), value));
        sql.split_inclusive(";\n").map(str::to_owned).collect()
    }
}

/// `choose` is given what the database has, or the defaults, and returns what it shall have.
pub async fn init(database: &Database, choose: impl Fn(Setup) -> Setup) -> anyhow::Result<Setup> {
    let exists = async |select: Select| anyhow::Ok(!database.rows::<Named>(&select).await?.is_empty());
    let table = |name: &str| {
        let tables = Select::new("SELECT name FROM system.tables", "").and("database = currentDatabase()");
        tables.and_with("name = {name:String}", Some(name))
    };
    // The database is made on this node alone, until it is known what it was set up for.
    database.execute(&Setup::default().create_database(&database.name), false).await?;
    let before = if exists(table("setup")).await? { Some(Setup::of(database).await?) } else { None };
    let wanted = Setup { version: SCHEMA, ..choose(before.clone().unwrap_or_default()) };
    if let Some(before) = &before {
        ensure!(before.version <= SCHEMA, "a newer vpa-index has set up {}; run that one", database.url());
        ensure!(
            before.on_cluster == wanted.on_cluster,
            "{} was set up {}, which cannot be changed in place; name another database",
            database.url(),
            if before.on_cluster.is_empty() {
                "on one node".into()
            } else {
                format!("on cluster {}", before.on_cluster)
            }
        );
    }
    database.execute(&wanted.create_database(&database.name), false).await?;
    // Tables without a `setup` are of an earlier run that ended halfway.
    let has_tables = exists(table("log")).await?;
    let differs = |before: &Setup| Class::SHIPPED.into_iter().any(|class| before.days(class) != wanted.days(class));
    let settings = Select::new("SELECT name FROM system.settings", "");
    let needs = Needs {
        upgrade: has_tables && before.as_ref().is_none_or(|before| before.version < SCHEMA),
        other_retention: has_tables && before.as_ref().is_none_or(differs),
        early_pruning: exists(settings.and("name = 'defer_partition_pruning_after_final'")).await?,
    };
    for statement in wanted.statements(&database.name, needs) {
        database.execute(&statement, true).await?;
    }
    Ok(wanted)
}
