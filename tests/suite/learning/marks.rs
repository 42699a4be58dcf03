//! How much is behind a number.

use std::collections::HashMap;

use super::*;
use crate::effects::stage::row;

/// Two pods request 128Mi each, and the target is 64Mi.
fn after(learned: u64) -> Stage {
    let mut stage = Stage::web(2, "Off");
    stage.recommend(100, 64);
    stage.save("web", learned);
    stage
}

fn freed(stage: &Stage) -> Value {
    stage.ask("/v1/workloads")["total"]["memory"]["excess"].take()
}

#[test]
fn a_target_from_under_a_day_frees_nothing() {
    assert_eq!([23 * HOUR, 25 * HOUR].map(|learned| freed(&after(learned))), [json!(0), json!(128 << 20)]);
}

#[test]
fn a_young_target_at_the_recommenders_floor_frees_nothing_either() {
    let mut stage = after(HOUR);
    stage.recommend(25, 64);
    let workload = stage.ask("/v1/workloads")["items"][0].take();
    assert_eq!([&workload["containers"][0]["atFloor"][0], &workload["cpu"]["excess"]], [&json!("cpu"), &json!(0)]);
}

#[test]
fn it_frees_as_soon_as_its_day_is_full() {
    let mut stage = after(23 * HOUR);
    let before = freed(&stage);
    stage.learn(2 * HOUR, 10 * MINUTE);
    assert_eq!([before, freed(&stage)], [json!(0), json!(128 << 20)]);
}

#[test]
fn a_spreadsheet_has_the_mark_and_nothing_freed_to_add_up() {
    let mut stage = after(5 * HOUR);
    stage.recommend(100, 32);
    for (command, freed, nothing) in
        [("sizing", "memoryExcessBytes", "0"), ("plan --mode Recreate", "memoryFreedBytes", "")]
    {
        let printed = stage.run(&format!("{command} -n shop -o csv"));
        let row: HashMap<String, String> =
            csv::Reader::from_reader(printed.as_bytes()).deserialize().next().unwrap().unwrap();
        assert_eq!(["learnedSeconds", "tentative", freed].map(|column| &row[column]), ["18000", "true", nothing]);
    }
}

#[test]
fn a_shortfall_counts_however_young_its_target() {
    let mut stage = after(HOUR);
    stage.recommend(100, 256);
    assert_eq!(stage.ask("/v1/workloads")["total"]["memory"]["shortfall"], 256 << 20);
}

#[test]
fn a_target_after_a_reset_frees_nothing_even_on_its_second_day() {
    let mut stage = after(8 * DAY);
    stage.save("web", 2 * DAY);
    assert_eq!(freed(&stage), 0);
}

#[test]
fn few_samples_over_many_days_are_under_a_day() {
    let mut stage = after(8 * DAY);
    stage.patch(CHECKPOINT, "web-main", json!({"status": {"totalSamplesCount": 300}}));
    assert_eq!(stage.checkpoints("")[0]["seconds"], 5 * HOUR);
}

#[test]
fn a_young_target_is_not_called_safe_to_turn_on() {
    let verdict = |learned| after(learned).ask("/v1/plan?mode=Recreate")["items"][0]["verdict"].take();
    assert_eq!([HOUR, 2 * DAY].map(verdict), ["Unknown", "Safe"]);
}

#[test]
fn why_sizing_and_plan_show_it() {
    for (learned, cell) in [(5 * HOUR, "5 h!"), (8 * DAY, "8 days")] {
        let mut stage = after(learned);
        stage.edit(mode("Initial"));
        for command in ["why vpa web", "why pod web-0", "why deploy/web", "sizing", "plan"] {
            assert_eq!(row(&stage.run(&format!("{command} -n shop")), &[cell]).last(), Some(&cell));
        }
    }
}
