//! A long answer shows one state, however much is committed while it is read.

use std::collections::BTreeSet;

use serde_json::Value;

use super::simulation::Simulation;
use crate::support::http::Http;
use crate::support::objects::{deployment, vpa};
use crate::support::{cli, each};

/// Asks again and again while the first and the last VPA change together, each time in one commit.
fn assert_one_state(count: usize, ask: impl Fn(&str) -> Value + Send) {
    let numbered = |index: usize, mode: &str| vpa(&format!("vpa-{index:05}"), &deployment("shop", "web"), mode);
    let mut store = Simulation::new(&[]);
    store.put(&Vec::from_iter((0..count).map(|index| numbered(index, "Off"))));
    let url = format!("http://{}", store.listen().unwrap());
    std::thread::scope(|threads| {
        let reader = threads.spawn(move || {
            let mut seen = BTreeSet::new();
            while seen.len() < 3 {
                let modes = each(&ask(&url)["items"], "/mode");
                assert_eq!((modes.len(), modes.first()), (count, modes.last()));
                seen.insert(modes[0].clone());
            }
        });
        for mode in (0..).map(|edit| format!("Mode{edit}")).take_while(|_| !reader.is_finished()) {
            store.put(&[numbered(0, &mode), numbered(count - 1, &mode)]);
        }
    });
}

#[test]
fn a_page_is_of_one_state() {
    assert_one_state(1_000, |url| Http::new(url).get("/v1/vpas"));
}

#[test]
fn the_pages_that_a_command_joins_are_of_one_state() {
    assert_one_state(5_001, |url| cli(&["vpas", "-A", "--server", url, "-o", "json"]).json());
}
