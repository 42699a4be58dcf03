//! What an auditor takes away, through the built binary.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{shop, web, with_response};
use crate::history::simulation::{DAY, Simulation};
use crate::support::objects::{Edit, audit_entry, deployment, pod, recommendation};
use crate::support::process::{Process, free_port};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, cli, command, each, eventually, settles};

fn ask(shop: &Simulation, line: &str) -> Ran {
    let server = shop.listen().unwrap().to_string();
    cli(&Vec::from_iter(line.split(' ').chain(["-n", "shop", "--server", &server])))
}

fn rows(ran: &Ran) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(ran.out.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn edited() -> Simulation {
    let mut shop = shop(&[]);
    let entry = shop.edit(&web("Initial").with(json!({"metadata": {"labels": {"tier": "front"}}})), "team-a");
    shop.report(&[entry]);
    shop
}

#[test]
fn each_command_on_the_log_shows_the_user_and_no_record() {
    let shop = edited();
    for line in ["history web", "timeline web", "events --since 2026-01-01"] {
        let ran = ask(&shop, line);
        assert_eq!(ran.out.matches("team-a").count(), 1, "{ran:?}");
    }
}

#[test]
fn csv_has_a_row_for_each_changed_field() {
    let shop = edited();
    let fields = |line: &str| {
        Vec::from_iter(
            rows(&ask(&shop, line)).iter().map(|row| ["user", "path", "from", "to"].map(|it| &*row[it]).join("|")),
        )
    };
    let both = ["team-a|/metadata/labels/tier||front", "team-a|/spec/updatePolicy/updateMode|Off|Initial"];
    assert_eq!(fields("events --since 2026-01-01 --user team-a -o csv"), both);
    assert_eq!(fields("history web --user team-a --path /spec -o csv"), both[1..]);
}

#[test]
fn in_csv_text_stays_text() {
    let mut shop = shop(&[]);
    let texts = ["=1+1", " +1", "-2+3", "@SUM(A1)", "\t=1", "a,\"b\"\nc;=1", "\u{1b}[2J"];
    let annotations = Value::from_iter(texts.iter().enumerate().map(|(place, text)| (place.to_string(), *text)));
    let entry = shop.edit(&web("Off").with(json!({"metadata": {"annotations": annotations}})), "=user");
    shop.report(&[entry]);
    let rows = rows(&ask(&shop, "history web --path /metadata/annotations -o csv"));
    let shown = ["'=1+1", "' +1", "'-2+3", "'@SUM(A1)", "'\t=1", "a,\"b\"\nc;=1", "\\u001b[2J"];
    assert_eq!(
        (Vec::from_iter(rows.iter().map(|row| &row["to"])), &*rows[0]["user"]),
        (Vec::from_iter(&shown.map(String::from)), "'=user")
    );
}

#[test]
fn in_csv_text_does_not_become_another_number() {
    let mut shop = shop(&[]);
    let texts = ["007", "1.10", "1e5", "1-2", "12345678901234567890", "0.5", "500m"];
    let labels = Value::from_iter(texts.iter().enumerate().map(|(place, text)| (place.to_string(), *text)));
    shop.put(&[web("Off").with(json!({"metadata": {"labels": labels}}))]);
    let rows = rows(&ask(&shop, "history web --path /metadata/labels -o csv"));
    let shown = ["'007", "'1.10", "'1e5", "'1-2", "'12345678901234567890", "0.5", "500m"];
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &*row["to"])), shown);
}

#[test]
fn a_path_narrows_the_rows_of_a_creation() {
    let rows = rows(&ask(&shop(&[]), "history web --path /spec/updatePolicy -o csv"));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| [&*row["path"], &*row["to"]])),
        [["/spec/updatePolicy/updateMode", "Off"]]
    );
}

#[test]
fn a_format_is_refused_by_a_command_that_lacks_it() {
    let shop = shop(&[]);
    assert_eq!(
        ["overlaps -o csv", "events -o manifest", "why pod web -o manifest"].map(|line| ask(&shop, line).code),
        [2; 3]
    );
}

#[test]
fn a_period_from_before_the_store_is_noted_on_standard_error() {
    let shop = shop(&[]);
    let notes =
        ["2025-10-01", "2026-01-01T00:00:30Z"].map(|since| ask(&shop, &format!("events --since {since} -o csv")).err);
    assert!(
        notes[0].starts_with("The history covers only the time since 2026-01-01T00:00:00Z") && notes[1].is_empty(),
        "{notes:?}"
    );
}

#[test]
fn a_name_alone_finds_a_pod_and_all_classes_find_everything() {
    let mut shop = shop(&["--retain-pods=1d"]);
    shop.put(&[pod("shop", "old", "web")]);
    shop.pass(2 * DAY);
    let status = deployment("shop", "web").with(json!({"status": {"replicas": 1}}));
    shop.put(&[deployment("shop", "web"), pod("shop", "web", "web"), status, web("Off").with(recommendation(100))]);
    let kinds = |flags: &str| {
        each(&ask(&shop, &format!("events --name web {flags} -o json")).json()["items"], "/kind").join(" ")
    };
    assert_eq!(kinds("--since 2026-01-01"), "VerticalPodAutoscaler Deployment Pod");
    assert_eq!(kinds("--since 2026-01-02 --class all"), "Deployment Pod Deployment VerticalPodAutoscaler");
}

#[test]
fn a_deleted_vpa_is_brought_back_by_following_the_advice() {
    let cluster = ControlPlane::start();
    let service = Service::on(&cluster, &[]);
    // YAML 1.1, which kubectl reads, takes these for something other than text.
    let words = [
        "Off",
        "y",
        "no",
        "~",
        "null",
        "1e3",
        "0x1F",
        "010",
        "1_000",
        "12:30",
        "2026-03-01",
        ".inf",
        "<<",
        "=",
        "a: b\n  c\n",
        "",
    ];
    let annotations = Value::from_iter(words.iter().enumerate().map(|(place, word)| (format!("k{place}"), *word)));
    let owner = cluster.apply(&deployment("shop", "web"));
    let metadata = json!({"annotations": annotations, "labels": {"on": "off", "1": "2"}});
    let original =
        cluster.apply(&web("Off").owned_by(&owner).with(json!({"metadata": metadata})).with(recommendation(100)));
    cluster.delete(&original);
    let why = |flags: &[&str]| cli(&[&["why", "vpa", "web", "-n", "shop", "--server", &service.url], flags].concat());
    eventually("the deletion", || why(&[]).err.contains("was deleted at"));
    let advice = why(&[]).err;
    let manifest = why(&["-o", "manifest", "--at", advice.split("--at ").nth(1).unwrap().split(' ').next().unwrap()]);
    assert_eq!(manifest.err, "Its ownerReferences are left out.\n");
    std::fs::write(cluster.path("web.yaml"), &manifest.out).unwrap();
    for way in ["--server-side=true", "--server-side=false"] {
        let ran = cluster.kubectl(&["apply", way, "-o", "json", "-f", cluster.path("web.yaml").to_str().unwrap()]);
        let applied = ran
            .json()
            .with(json!({"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": null}}}));
        for part in ["/spec", "/metadata/labels", "/metadata/annotations"] {
            assert_eq!(applied.pointer(part), original.pointer(part), "{}", manifest.out);
        }
        cluster.delete(&applied);
    }
}

#[test]
fn a_follower_gets_each_event_once_and_then_its_user_across_a_restart() {
    let cluster = ControlPlane::start();
    std::fs::write(cluster.path("keys"), "the-key").unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let [data, keys] = ["data", "keys"].map(|name| cluster.path(name).to_str().unwrap().to_owned());
    let serve = || Service::on(&cluster, &["--listen", &address, "--data-dir", &data, "--webhook-key-file", &keys]);
    let mut service = serve();
    let follow = |name: &str, flags: &str| {
        let mut events = command();
        events.args(["events", "--follow", "-n", "shop", "--kind", "vpa", "--server", &address]).args(flags.split(' '));
        Process::spawn(&mut events, &cluster.path(name))
    };
    let (all, one_user) = (follow("all", "-o json"), follow("one", "--user team-a"));
    let printed = || {
        let events = Value::from_iter(all.log().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
        itertools::izip!(each(&events, "/type"), each(&events, "/about/type"), each(&events, "/user/name"))
            .map(|(a, b, c)| format!("{a} {b} {c}").trim().to_owned())
            .collect::<Vec<_>>()
    };
    cluster.apply(&web("Off"));
    settles("the creation", vec!["Added".to_owned()], printed);
    eventually("both to connect", || one_user.log().contains("covers only"));
    service.process.kill();
    let (time, stored) = (jiff::Timestamp::now().to_string(), cluster.apply(&web("Initial")));
    let service = serve();
    settles("the edit", 2, || printed().len());
    service.post("/v1/audit/the-key", &with_response(audit_entry("patch", &stored, "team-a", &time), &stored)).ok();
    settles("its user", ["Added", "Modified", "Identified Modified team-a"].map(String::from).to_vec(), printed);
    eventually("the edit by that user", || {
        one_user.log().contains("by team-a") && one_user.log().contains("+ /spec/updatePolicy/updateMode: Initial")
    });
}
