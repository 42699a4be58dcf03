//! How the answers that the releases of formats 1 and 2 recorded differ from today's, which are corrected.

use serde_json::{Map, Value, json};

use super::simulation::Simulation;
use crate::support::each;

/// Today's answer and the recorded one, in a form in which they can be compared.
pub fn aligned(actual: Value, recorded: &Value, answers: &Map<String, Value>, store: &Simulation) -> (Value, Value) {
    let expected = pointing_before_the_gap(naming_the_limit_range(corrected(recorded, answers)), store);
    (as_timeline_was(as_series_was(actual, recorded)), expected)
}

/// Format 1 gave the moment of a thinned event the time of an earlier one, though its own answers
/// show the event's.
fn corrected(recorded: &Value, answers: &Map<String, Value>) -> Value {
    let mut events = answers.values().filter_map(|answer| answer["items"].as_array()).flatten();
    match events.find(|event| event["approximate"] == true && event["seq"] == recorded["asOf"]["seq"]) {
        Some(event) => {
            let [wrong, right] = [&recorded["asOf"], event].map(|it| it["time"].to_string());
            let correct =
                |text: String, field| text.replace(&format!("\"{field}\":{wrong}"), &format!("\"{field}\":{right}"));
            serde_json::from_str(&["time", "since"].into_iter().fold(recorded.to_string(), correct)).unwrap()
        }
        None => recorded.clone(),
    }
}

/// Format 2's release did not name a LimitRange in a finding, and what it logged stays as it was.
fn naming_the_limit_range(mut recorded: Value) -> Value {
    let items = recorded.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    for finding in items.filter(|item| item.get("fix").is_some()) {
        let message = finding["message"].as_str().unwrap().replace("a LimitRange holds", "LimitRange caps holds");
        finding["message"] = json!(message);
    }
    recorded
}

/// Format 1's release gave the template's requests, and only where the recommendation moved.
fn as_series_was(mut actual: Value, recorded: &Value) -> Value {
    let containers = actual.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
    let pairs = containers.zip(recorded["containers"].as_array().into_iter().flatten());
    for (container, recorded) in pairs.filter(|(_, it)| it["points"].is_array() && it.get("templateRequests").is_none())
    {
        let moves = each(&recorded["points"], "/seq");
        container["requests"] = container["templateRequests"].take();
        let points = container["points"].as_array_mut().unwrap();
        points.retain(|point| moves.contains(&point["seq"].to_string()));
        points.iter_mut().for_each(|point| point["requests"] = point["templateRequests"].take());
    }
    actual
}

/// Format 2's release left the constraints out of a timeline, and a gap in the target's kind with the writes inside it.
fn as_timeline_was(mut actual: Value) -> Value {
    if let Some(items) = actual.get_mut("items").and_then(Value::as_array_mut) {
        items.retain(|item| item["type"] != "ConstraintChanged");
    }
    let Some(items) = actual["items"].as_array().filter(|items| items.iter().any(|it| it["type"] == "Write")) else {
        return actual;
    };
    let (gaps, rest): (Vec<_>, Vec<_>) = items
        .iter()
        .filter(|item| item["type"] != "Write")
        .cloned()
        .partition(|item| item["type"] == "Gap" && item["object"]["kind"] == "Deployment");
    actual["coverage"]["gaps"] = json!(actual["coverage"]["gaps"].as_u64().unwrap() - gaps.len() as u64);
    actual["items"] = json!(rest);
    actual
}

/// For a deletion that a list found, format 2's release pointed into the middle of that list.
fn pointing_before_the_gap(mut recorded: Value, store: &Simulation) -> Value {
    if let Some(deleted) = recorded.get_mut("deleted").filter(|deleted| deleted["withPodsAt"].is_u64()) {
        let events = store.items("/v1/events");
        let earlier = events.as_array().unwrap().iter().rev().skip_while(|event| event["seq"] != deleted["seq"]);
        let is_listed = |event: &Value| event["inferred"] == true || event["initial"] == true;
        let load = earlier.take_while(|it| is_listed(it) || it["type"] == "Gap" || it["group"] == "vpa-index");
        if let Some(gap) = load.filter(|event| event["type"] == "Gap").last() {
            deleted["withPodsAt"] = json!(gap["seq"].as_u64().unwrap() - 1);
        }
    }
    recorded
}
