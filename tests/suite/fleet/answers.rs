//! A fleet answers as each of its services does, in the commands' usual forms.

use serde_json::json;

use super::{WHOLE_LOG, export_flags, shop, strs, wait_until_shipped};
use crate::cli::assert_refused;
use crate::history::simulation::Simulation;
use crate::history::world::World;
use crate::support::objects::{Edit, app, deployment, pod, recommendation, vpa};
use crate::support::service::Ran;
use crate::support::{ClickHouse, Service, cli, command, each, rounds, settles};

const OF_STATE: [&str; 14] = [
    "findings -A",
    "findings -n shop",
    "findings -A --severity error",
    "vpas -A",
    "vpas -n shop",
    "vpas -A --target-kind deploy --target-name web",
    "sizing -A",
    "sizing -n shop --sort cpu",
    "sizing -A --sort memory-excess --off-by 20",
    "sizing -A --without-vpa",
    "sizing -A --totals",
    "sizing -n shop --totals",
    "sizing -A --totals --without-vpa",
    "sizing -n nowhere",
];

const OF_LOG: [&str; 12] = [
    WHOLE_LOG,
    "events -A --since 2020-01-01",
    "events -n shop --since 2020-01-01 --kind pods",
    "events -A --since 2020-01-01 --kind verticalpodautoscaler.autoscaling.k8s.io --path /spec",
    "events -n shop --since 2020-01-01 --name web-pod",
    "events -A --since 2020-01-01 --kind Finding",
    "events -A --since 2020-01-01 --class all --path /status/recommendation",
    "history web -n shop",
    "history web -n shop --recommendations",
    "history web -n shop --path /spec/updatePolicy",
    "events -n shop --since 2026-01-01T06:00:00Z --at 2026-01-01T20:00:00Z --class all",
    "history web -n shop --since 2026-01-01T06:00:00Z --at 2026-01-01T20:00:00Z --recommendations",
];

#[test]
fn a_namespace_is_told_of_an_outage_of_vpa_and_all_namespaces_once() {
    let database = ClickHouse::start();
    let down = crate::plans::component("kube-system", "updater", &[])
        .with(json!({"metadata": {"uid": "updater"}, "status": {"readyReplicas": null}}));
    let of =
        |namespace: &str, mode: &str| [deployment(namespace, "web"), vpa("web", &deployment(namespace, "web"), mode)];
    let objects = [&of("shop", "Recreate")[..], &of("bank", "Recreate"), &of("lab", "Off"), &[down]].concat();
    let service = Service::of(&objects, &strs(&export_flags(&database.url(), "prod")));
    wait_until_shipped(&database, || service.get("/v1/status"));
    let reasons = |scope: &str| {
        let answer = cli(&["findings", scope, "-o", "json", "--fleet", &database.url()]).json();
        each(&answer["items"], "/reason")
    };
    let told = ["--namespace=shop", "--namespace=lab", "-A"].map(reasons);
    assert_eq!(told, [vec!["ComponentDown"], vec![], vec!["ComponentDown"]]);
}

#[test]
fn whatever_has_happened_the_fleet_answers_as_the_service_does() {
    let database = ClickHouse::start();
    for seed in 0..rounds(2, 20) {
        let (mut store, cluster) = (Simulation::new(&[]), format!("world-{seed}"));
        let mut world = World::new(seed as u64, &mut store);
        store.start_shipping(&database.url(), &cluster, &[]);
        for step in 0..120 {
            world.step(&mut store);
            store.log_findings().unwrap();
            if step == 60 {
                store.seal().unwrap();
            }
        }
        store.wait_until_shipped(&database);
        let server = store.url();
        OF_STATE.iter().chain(&OF_LOG).for_each(|line| drop(database.assert_agrees(&cluster, &server, line)));
        let types = each(&database.assert_agrees(&cluster, &server, WHOLE_LOG), "/type");
        assert!(["Added", "Modified", "Deleted", "Gap"].iter().all(|it| types.contains(&it.to_string())));
    }
}

#[test]
fn rows_that_clickhouse_leaves_out_for_a_path_are_none_that_touch_it() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let (target, label) = (deployment("shop", "web"), "example.com/te~am");
    let web = vpa("web", &target, "Off").with(recommendation(100));
    let policy = json!({"containerName": "main", "maxAllowed": {"cpu": "2"}});
    let edits = [
        json!({"metadata": {"labels": {label: "a"}}}),
        json!({"spec": {"resourcePolicy": {"containerPolicies": [policy]}}}),
        recommendation(200),
    ];
    store.put(&[target, web.clone()]);
    edits.into_iter().fold(web, |web, edit| {
        let edited = web.with(edit);
        store.put(std::slice::from_ref(&edited));
        edited
    });
    store.delete("VerticalPodAutoscaler", "shop", "web").unwrap();
    store.ship(&database, "a");
    let server = store.url();
    for (path, types) in [
        ("/metadata/labels/example.com~1te~0am", &["Modified", "Deleted"][..]),
        ("/spec/resourcePolicy/containerPolicies/0", &["Modified", "Deleted"]),
        ("/spec/resourcePolicy/containerPolicies/0/maxAllowed/cpu", &["Modified", "Deleted"]),
        ("/status/recommendation/containerRecommendations/0/target", &["Added", "Modified", "Deleted"]),
    ] {
        let line = format!("events -n shop --since 2020-01-01 --kind vpa --class all --path {path}");
        assert_eq!(each(&database.assert_agrees("a", &server, &line), "/type"), types, "{path}");
    }
}

#[test]
fn the_examples_incident_reads_the_same_in_the_fleet() {
    let database = ClickHouse::start();
    let service = Service::start(&[&["--example"], &strs(&export_flags(&database.url(), "example"))[..]].concat());
    wait_until_shipped(&database, || service.get("/v1/status"));
    OF_STATE.iter().chain(&OF_LOG[..10]).for_each(|line| drop(database.assert_agrees("example", &service.url, line)));
    let user = database.sql("SELECT user FROM events WHERE user != '' AND user NOT LIKE '% %' LIMIT 1");
    assert_ne!(
        database.assert_agrees("example", &service.url, &format!("{WHOLE_LOG} --user {}", user.trim())),
        json!([])
    );

    // The requests over time are not shipped.
    let drawn =
        |text: String| Vec::from_iter(text.lines().nth(1).unwrap().split_whitespace().take(6).map(str::to_owned));
    assert_eq!(
        drawn(database.ask("history web -n shop").out),
        drawn(cli(&["history", "web", "-n", "shop", "--server", &service.url]).out)
    );
}

#[test]
fn labels_loose_pods_and_what_cannot_be_seen_carry_over() {
    let (database, mut store, web) = (ClickHouse::start(), Simulation::new(&[]), app("shop", "web"));
    let ours =
        vpa("web", &web[0], "Recreate").with(json!({"metadata": {"labels": {"team": "a"}}})).with(recommendation(300));
    store.put(
        &[&web[..], &[pod("shop", "loose", "x"), ours, vpa("other", &deployment("shop", "gone"), "Off")]].concat(),
    );
    store.forbid("HorizontalPodAutoscaler").unwrap();
    store.ship(&database, "a");
    let server = store.url();
    assert_eq!(each(&database.assert_agrees("a", &server, "vpas -A -l team=a"), "/name"), ["web"]);
    OF_STATE.iter().for_each(|line| drop(database.assert_agrees("a", &server, line)));
    assert!(database.ask("findings -A").err.contains("cluster a: cannot see HorizontalPodAutoscaler"));

    store.forbid("VerticalPodAutoscaler").unwrap();
    store.wait_until_shipped(&database);
    for line in ["vpas -A", "vpas -n shop", "findings -n other", "status"] {
        assert!(database.ask(line).err.contains("cluster a: cannot see VerticalPodAutoscaler"), "{line}");
    }
    assert_refused(&database.ask("vpas -A"), &["no cluster has given an answer"]);
}

#[test]
fn a_namespace_that_is_emptied_leaves_the_fleet_even_while_the_service_is_down() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let vpas = ["a", "b", "c"].map(|namespace| vpa("web", &deployment(namespace, "web"), "Off"));
    let namespaces = || each(&database.json("vpas -A")["items"], "/namespace");
    store.put(&vpas);
    store.ship(&database, "one");
    store.remove(&vpas[0]);
    settles("the first to go", vec!["b".to_owned(), "c".into()], namespaces);
    store.stop_export();
    store.remove(&vpas[1]);
    store.ship(&database, "one");
    settles("the second to go", vec!["c".to_owned()], namespaces);
}

fn two_shops() -> (ClickHouse, [Service; 2]) {
    let database = ClickHouse::start();
    let services = ["west", "east"].map(|cluster| shop(&database.url(), cluster, &[]));
    services.iter().for_each(|service| wait_until_shipped(&database, || service.get("/v1/status")));
    (database, services)
}

#[test]
fn every_form_names_the_cluster() {
    let (database, _services) = two_shops();
    for line in ["findings -A", "vpas -A", "sizing -A", "sizing -A --totals", "status"] {
        let table = database.ask(line).out;
        assert!(
            table.lines().next().unwrap().contains("CLUSTER") && table.contains("east") && table.contains("west"),
            "{table}"
        );
    }
    for line in ["findings -A", "vpas -A", "sizing -A", "sizing -A --totals", "events -A", "history web -n shop"] {
        let sheet = database.ask(&format!("{line} -o csv")).out;
        let firsts = std::collections::BTreeSet::from_iter(sheet.lines().map(|row| row.split(',').next().unwrap()));
        assert_eq!(firsts, ["\"clusterName\"", "\"east\"", "\"west\""].into(), "{line}");
    }
    for line in
        ["findings -A -o github", "findings -A -o markdown", "findings -A -o sarif", "events -A", "history web -n shop"]
    {
        assert!(database.ask(line).out.contains("west"), "{line}");
    }
    let results = database.ask("findings -A -o sarif").json()["runs"][0]["results"].take();
    assert!(itertools::Itertools::all_unique(&mut each(&results, "/partialFingerprints").iter()));
    assert_eq!((database.ask("findings -A").code, database.ask("findings -A --severity warning").code), (1, 0));
}

#[test]
fn sizing_is_sorted_and_added_up_across_clusters() {
    let (database, services) = two_shops();
    let (both, one) = (database.json("sizing -n shop --sort cpu"), services[0].get("/v1/workloads?namespace=shop"));
    assert_eq!(each(&both["items"], "/name"), ["web", "web", "search", "search", "checkout", "checkout"]);
    assert_eq!(both["total"]["memory"]["shortfall"], 2 * one["total"]["memory"]["shortfall"].as_u64().unwrap());
}

#[test]
fn a_cluster_that_has_gone_quiet_is_stale_in_every_answer() {
    let (database, [west, _east]) = two_shops();
    drop(west);
    settles("west to be stale", vec!["false".to_owned(), "true".into()], || {
        each(&database.json("status")["items"], "/stale")
    });
    assert!(database.ask("status").out.lines().any(|line| line.starts_with("west") && line.contains("stale")));
    for line in ["findings -A", "vpas -A", "sizing -A", "events -A", "history web -n shop"] {
        let (ran, answer) = (database.ask(line), database.json(line));
        assert!(ran.err.contains("cluster west: it is stale") && ran.out.contains("west"), "{ran:?}");
        assert!(
            answer["unknown"][0].as_str().unwrap().contains("west") && answer["asOf"]["synced"] == false,
            "{answer}"
        );
    }
    assert_eq!(database.sql("SELECT DISTINCT cluster FROM findings WHERE stale"), "west\n");
}

#[test]
fn what_a_fleet_cannot_answer_is_refused_with_the_way_out() {
    let (database, _services) = two_shops();
    for (line, parts) in [
        ("findings -A --at 2h", &["only the present", "--server"][..]),
        ("events -A --at 7", &["--at takes a time"]),
        ("events -A --follow", &["--follow needs --server"]),
        ("events -A --kind Identity", &["each event has its user"]),
        ("events -A --class checkpoints", &["keeps no checkpoints", "--server"]),
        ("history nope -n shop", &["no event of", "shop/nope"]),
        ("vpas -A --cluster-name north", &["no cluster named north", "east, west"]),
        ("vpas -A --all-contexts", &["not both"]),
    ] {
        assert_refused(&database.ask(line), parts);
    }
}

#[test]
fn a_cluster_whose_answer_makes_no_sense_hides_no_other() {
    let (database, [west, _east]) = two_shops();
    drop(west);
    database.sql(
        "INSERT INTO answers SELECT * REPLACE (replaceAll(items, 'TargetMissing', 'NewReason') AS items, sent_ms + 1 AS sent_ms)
        FROM answers FINAL WHERE cluster = 'west' AND route = 'findings'",
    );
    let ran = database.ask("findings -A");
    assert!(
        ran.out.contains("east") && ran.err.contains("cluster west: its findings in shop make no sense"),
        "{ran:?}"
    );
}

#[test]
fn a_cluster_on_the_command_line_overrules_a_fleet_in_the_environment() {
    for flag in ["--context=east", "--kubeconfig=/nonexistent"] {
        let ran = Ran::of(command().env("VPA_INDEX_FLEET", "not a URL").args(["vpas", flag]));
        assert_refused(&ran, &["cannot use the kubeconfig"]);
    }
}
