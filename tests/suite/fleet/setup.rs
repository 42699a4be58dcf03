//! `fleet init`, its SQL, and the manual's queries.

use itertools::Itertools;

use super::{WHOLE_LOG, export_flags, strs, wait_until_shipped};
use crate::cli::assert_refused;
use crate::history::simulation::Simulation;
use crate::history::world::World;
use crate::support::{ClickHouse, Service, cli};

const MANUAL: &str = include_str!("../../../docs/fleet.md");

#[test]
fn a_second_run_keeps_the_rows_and_the_retention_that_no_flag_names() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    World::after(30, 6, &mut store);
    store.ship(&database, "a");
    assert!(cli(&["fleet", "init", &database.url()]).out.contains("changes for 7300 days, pods for 7300"));
    database.assert_agrees("a", &store.url(), WHOLE_LOG);

    assert_eq!(cli(&["fleet", "init", &database.url(), "--retain-pods=1d"]).code, 0);
    database.sql("OPTIMIZE TABLE log FINAL");
    assert_eq!(database.sql("SELECT DISTINCT class FROM log ORDER BY class"), "changes\nrecommendations\n");
}

#[test]
fn a_database_that_it_cannot_upgrade_is_left_alone() {
    let database = ClickHouse::start();
    let setup = |version: u8, cluster: &str| {
        let days = "1 AS changes_days, 1 AS pods_days, 1 AS recommendations_days";
        database.sql(&format!(
            "CREATE OR REPLACE VIEW setup AS SELECT {version} AS version, '{cluster}' AS on_cluster, {days}"
        ));
    };
    setup(200, "");
    assert_refused(&cli(&["fleet", "init", &database.url()]), &["a newer vpa-index"]);
    setup(1, "");
    assert_refused(&cli(&["fleet", "init", &database.url(), "--on-cluster=main"]), &["set up on one node"]);
}

/// The engine has no Keeper here, so the statements are parsed as they are, and run without replication.
#[test]
fn the_sharded_schema_gives_the_same_answers() {
    let database = ClickHouse::empty();
    let retention = ["changes", "pods", "recommendations"].map(|class| format!("--retain-{class}=7300d"));
    let script =
        cli(&[&["fleet", "init", &database.url(), "--on-cluster=main", "--print"], &strs(&retention)[..]].concat()).out;
    assert_eq!(script.matches("ENGINE = ReplicatedReplacingMergeTree").count(), 3);
    for (place, statement) in script.split_terminator(";\n").enumerate() {
        assert!(statement.contains("ON CLUSTER 'main'") || statement.starts_with("USE"), "{statement}");
        let local = statement.replace(" ON CLUSTER 'main'", "").replace("= Replicated", "= ");
        let local = local.replace("'/clickhouse/tables/{shard}/{database}/{table}', '{replica}', ", "");
        for sql in [format!("EXPLAIN AST {statement}"), local] {
            let reply = database.try_sql(if place == 0 { "default" } else { "fleet" }, &sql).unwrap();
            assert_eq!(reply.status, 200, "{sql}: {}", reply.text());
        }
    }
    let mut store = Simulation::new(&[]);
    World::after(60, 7, &mut store);
    store.log_findings().unwrap();
    store.ship(&database, "a");
    assert_eq!(database.number("SELECT count() FROM log_local"), store.seq());
    let server = store.url();
    for line in [
        WHOLE_LOG,
        "history web -n shop --since 2026-01-01T05:00:00Z --recommendations",
        "findings -A",
        "vpas -n shop",
        "sizing -A",
    ] {
        database.assert_agrees("a", &server, line);
    }
}

#[test]
fn a_narrow_question_reads_only_its_part_of_the_log() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    World::after(60, 8, &mut store);
    store.ship(&database, "a");
    for (narrowing, unread) in [("time_ms > 2000000000000", "class = 'pods'"), ("cluster = 'b'", "true")] {
        let plan = database.sql(&format!("EXPLAIN indexes = 1 SELECT name FROM events WHERE {narrowing} AND {unread}"));
        // What inferred edits are compared with is read only if the question has any.
        let reads = plan
            .split("(fleet.log)")
            .skip(1)
            .filter(|read| {
                narrowing.starts_with("cluster") || !read.split("Indexes:").next().unwrap().contains("type = ")
            })
            .map(|read| read.lines().find(|line| line.contains("| Granules: ")).unwrap());
        assert!(reads.clone().count() > 0 && reads.clone().all(|line| line.contains("Parts: 0 |")), "{plan}");
    }
}

/// The engine has no users here, so its one session gets the settings that the manual gives the reader.
#[test]
fn the_manuals_read_only_user_skips_the_months_that_are_not_asked_about() {
    let database = ClickHouse::start();
    database.sql(
        "INSERT INTO log (class, cluster, kind, name, occurrence, time_ms)
        SELECT 'changes', 'a', 'Node', 'n', toString(number), 1767225600000 + number * 86400000 FROM numbers(365)",
    );
    let (_, settings) = MANUAL.split_once("ALTER USER reader ADD SETTINGS ").unwrap();
    database.sql(&format!("SET {}, readonly = 1", settings.split_once(';').unwrap().0));
    assert_eq!(database.sql("SELECT getSetting('readonly')"), "1\n");
    let plan = database.sql("EXPLAIN indexes = 1 SELECT name FROM events WHERE time_ms > 1798000000000");
    let of_events = plan.split("(fleet.log)").nth(1).unwrap();
    assert!(of_events.lines().find(|line| line.contains("| Granules: ")).unwrap().contains("Parts: 1 |"), "{plan}");
}

#[test]
fn the_manuals_queries_each_find_something_in_the_example() {
    let database = ClickHouse::start();
    let service = Service::start(&[&["--example"], &strs(&export_flags(&database.url(), "example"))[..]].concat());
    wait_until_shipped(&database, || service.get("/v1/status"));
    let blocks = MANUAL.split("```sql\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let (queries, others): (Vec<&str>, Vec<&str>) = blocks.partition(|sql| sql.starts_with("SELECT"));
    assert_eq!(queries.len(), 3);
    for query in queries {
        assert!(database.sql(query).contains("example"), "{query}");
    }
    let statements = others.iter().flat_map(|block| block.split_terminator(";\n")).collect_vec();
    assert!(statements.len() > 2);
    for statement in statements {
        // The engine has no users to grant anything to.
        database.sql(&if statement.starts_with("DELETE") {
            statement.to_owned()
        } else {
            format!("EXPLAIN AST {statement}")
        });
    }
}

#[test]
fn the_manual_names_every_column_of_every_view() {
    let database = ClickHouse::start();
    let views = "'events', 'findings', 'vpas', 'workloads', 'unknown'";
    let columns =
        database.sql(&format!("SELECT name FROM system.columns WHERE database = 'fleet' AND table IN ({views})"));
    assert!(columns.lines().count() > 50);
    assert_eq!(columns.lines().filter(|column| !MANUAL.contains(&format!("`{column}`"))).collect_vec(), [""; 0]);
}
