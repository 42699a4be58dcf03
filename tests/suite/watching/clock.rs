//! A service whose own clock is wrong, beside an API server whose clock is right.

use std::path::PathBuf;
use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{VPA, events};
use crate::history::simulation::{DAY, Simulation, text};
use crate::support::chance::unique;
use crate::support::objects::{Edit, deployment, pod, vpa};
use crate::support::{ControlPlane, Service, command, each, eventually};

/// The leap, in seconds, is longer than pods are kept for, and shorter than the API server's certificate is valid for.
const LEAP: i64 = 20 * 86_400;

/// Preloaded, it moves the wall clock by as many seconds as the link that `CLOCK_SHIFT` names points to.
const SHIM: &str = r#"
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    char seconds[32] = {0};
    int outcome = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME && readlink(getenv("CLOCK_SHIFT"), seconds, 31) > 0) time->tv_sec += atol(seconds);
    return outcome;
}
"#;

/// A cluster, a data folder, and a clock for the services on them.
struct Machine {
    cluster: ControlPlane,
    folder: TempDir,
}

impl Machine {
    fn new() -> Self {
        let machine = Self { cluster: ControlPlane::start(), folder: tempfile::tempdir().unwrap() };
        std::fs::write(machine.path("shim.c"), SHIM).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", "shim.so", "shim.c"]).current_dir(&machine.folder);
        assert!(compiler.status().unwrap().success());
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn shift_clock(&self, seconds: i64) {
        std::os::unix::fs::symlink(seconds.to_string(), self.path("next")).unwrap();
        std::fs::rename(self.path("next"), self.path("shift")).unwrap();
    }

    fn serve(&self) -> Service {
        let mut serve = command();
        serve.args([
            "serve",
            "--kubeconfig",
            &self.cluster.kubeconfig("admin"),
            "--data-dir",
            text(&self.path("data")),
        ]);
        let service =
            Service::launch(serve.env("LD_PRELOAD", self.path("shim.so")).env("CLOCK_SHIFT", self.path("shift")));
        service.wait_until_synced();
        service
    }
}

/// Edits a VPA, and checks that its event has the true time.
#[track_caller]
fn assert_dated_rightly(cluster: &ControlPlane, service: &Service) {
    let (before, edit) = (Timestamp::now(), json!({"metadata": {"labels": {"edit": unique().to_string()}}}));
    let stored = cluster.apply(&vpa("web", &deployment("shop", "web"), "Off").with(edit));
    let mut event = None;
    eventually("the event", || {
        let is_edit = |event: &Value| event["resourceVersion"] == stored["metadata"]["resourceVersion"];
        event = events(service, VPA, 0).into_iter().find(is_edit);
        event.is_some()
    });
    let second = event.unwrap()["time"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second();
    assert!((before.as_second() - 2..=Timestamp::now().as_second() + 2).contains(&second), "{second}, not {before}");
}

fn clock_error(service: &Service) -> String {
    service.get("/v1/status")["clock"]["error"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_leap_is_reported_and_neither_dates_nor_prunes_anything() {
    let machine = Machine::new();
    let service = machine.serve();
    machine.cluster.apply(&pod("shop", "web", "web"));
    assert_dated_rightly(&machine.cluster, &service);
    eventually("the pod", || events(&service, "Pod", 0).len() == 1);

    machine.shift_clock(LEAP);
    eventually("the warning", || service.process.log().contains("a clock is off"));
    assert_dated_rightly(&machine.cluster, &service);
    assert!(clock_error(&service).starts_with("this machine's clock is 20 days ahead"), "{}", clock_error(&service));
    assert!(service.fetch("/metrics").text().contains("\nvpa_index_clock_off 1\n"));

    machine.shift_clock(0);
    eventually("the all-clear", || service.process.log().contains("the clocks agree again"));
    assert_dated_rightly(&machine.cluster, &service);
    assert_eq!((events(&service, "Pod", 0).len(), events(&service, VPA, 0).len()), (1, 3));
}

#[test]
fn a_start_with_a_wrong_clock_goes_by_the_api_server() {
    let machine = Machine::new();
    for (edits, shift) in [(1, LEAP), (2, 0), (3, LEAP), (4, -1_800)] {
        machine.shift_clock(shift);
        let service = machine.serve();
        assert_dated_rightly(&machine.cluster, &service);
        assert_eq!((events(&service, VPA, 0).len(), clock_error(&service).is_empty()), (edits, shift == 0));
        service.stop();
    }
}

#[test]
fn a_store_that_is_in_the_future_is_corrected() {
    let (cluster, mut store) = (ControlPlane::start(), Simulation::new(&[]));
    store.advance(50_000 * DAY);
    store.put(&[vpa("earlier", &deployment("shop", "web"), "Off")]);
    store.close();
    let service = Service::on(&cluster, &["--data-dir", text(&store.data), "--retain-changes=40000d"]);
    assert_dated_rightly(&cluster, &service);
    assert_eq!(events(&service, VPA, 0)[0]["caughtUp"], true);
}

#[test]
#[ignore = "it takes over a minute; tests/run --long runs it"]
fn a_service_that_was_stopped_for_months_prunes_in_the_end() {
    let (cluster, mut store) = (ControlPlane::start(), Simulation::new(&[]));
    store.put(&[pod("shop", "old", "web")]);
    store.remove(&pod("shop", "old", "web"));
    store.close();
    let service = Service::on(&cluster, &["--data-dir", text(&store.data), "--watch-timeout=5s"]);
    eventually("the pruning", || !each(&service.items("/v1/events?kind=Pod"), "/name").contains(&"old".into()));
}
