//! What `machines` and `node-groups` print.

use super::*;
use crate::cli::Workdir;
use crate::effects::stage::row;
use crate::support::service::Ran;

fn on(objects: &[Value], command: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("fleet.json", objects);
    dir.run(&format!("{command} -A --from fleet.json"))
}

#[test]
fn where_all_candidates_are_rejected_the_command_points_to_all() {
    let ran = on(&[pool("MachineDeployment", "unbounded")], "node-groups");
    assert!(ran.err.contains("No node groups, but 1 rejected candidate; --all says why."), "{ran:?}");
}

#[test]
fn a_machine_that_is_marked_or_being_deleted_is_shown_so() {
    let leaving = machine("leaving").with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    let marked = machine("chosen").annotated("cluster.x-k8s.io/delete-machine", "yes");
    let out = on(&[leaving, marked, machine("staying")], "machines").out;
    let last = ["chosen", "leaving", "staying"].map(|name| *row(&out, &[name]).last().unwrap());
    assert_eq!(last, ["marked", "under way", "-"]);
}
