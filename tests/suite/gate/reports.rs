//! Accepting findings, failing, and the formats for a CI system.

use serde_json::{Value, json};

use super::{check, findings, sized};
use crate::cli::{Workdir, assert_refused};
use crate::findings::{plus, policies};
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::{Service, each};

fn orphan() -> Vec<Value> {
    vec![deployment("shop", "api"), sized("gone")[1].clone()]
}

fn accepting(reason: &str) -> Vec<Value> {
    let annotations = json!({format!("vpa-index/accept-{reason}"): "made by hand"});
    vec![orphan()[0].clone(), orphan()[1].clone().with(json!({"metadata": {"annotations": annotations}}))]
}

#[test]
fn an_annotation_accepts_its_reason_alone() {
    let ran = findings(&accepting("TargetMissing"), "-o json");
    assert_eq!((ran.code, each(&ran.json()["items"], "/accepted")), (0, vec!["made by hand".into()]));
    assert_eq!(findings(&accepting("Overlap"), "").code, 1);
}

#[test]
fn taking_the_annotation_away_adds_the_finding() {
    let accepted = accepting("TargetMissing");
    assert_eq!([check(&orphan(), &accepted, "").code, check(&accepted, &orphan(), "").code], [0, 1]);
}

#[test]
fn an_accepted_finding_raises_no_alert() {
    let count = |objects: &[Value]| {
        let metrics = Service::of(objects, &[]).send("GET", "/metrics", &[], b"").text();
        metrics.lines().find(|line| line.contains("\"TargetMissing\"")).unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    assert_eq!([count(&orphan()), count(&accepting("TargetMissing"))], ["1", "0"]);
}

#[test]
fn a_flag_accepts_a_reason_or_an_id() {
    let id = "TargetMissing/VerticalPodAutoscaler/shop";
    let codes = ["TargetMissing".into(), format!("{id}/gone"), format!("{id}/go"), "Overlap".into()];
    assert_eq!(codes.map(|it: String| findings(&orphan(), &format!("--accept {it}")).code), [0, 0, 1, 1]);
    assert!(findings(&orphan(), "--accept TargetMissing").out.contains("Accepted: --accept TargetMissing"));
    assert_refused(&findings(&orphan(), "--accept TargetMising"), &["none of the reasons"]);
}

#[test]
fn a_warning_fails_only_on_request() {
    let [api, sizer] = sized("api");
    let warned = [api.clone(), sizer.with(policies(json!([{"containerName": "old"}])))];
    let codes = |flags: &str| [findings(&warned, flags).code, check(std::slice::from_ref(&api), &warned, flags).code];
    assert_eq!([codes(""), codes("--fail-on warning")], [[0, 0], [1, 1]]);
}

/// A finding whose message has this target's name, on line 3 of a file with an awkward name.
fn report(target: &str, flags: &str) -> String {
    let (dir, sizer) = (Workdir::new(), vpa("sizer", &deployment("shop", target), "Recreate"));
    dir.write("a,b%.yaml", format!("{}\n---\n{sizer}\n", deployment("shop", "api")));
    dir.run(&format!("findings -A --from ./a,b%.yaml {flags}")).out
}

#[test]
fn github_gets_one_command_for_a_finding_with_its_place() {
    let lines = report("x%0A\n::error::y", "-o github");
    let start = "::error file=a%2Cb%25.yaml,line=3,title=TargetMissing::VerticalPodAutoscaler shop/sizer: Its target, Deployment x%250A";
    assert!(lines.starts_with(start) && lines.lines().count() == 3, "{lines}");
    assert!(report("x", "-o github --accept TargetMissing").starts_with("::notice "));
}

#[test]
fn sarif_has_the_rule_the_place_and_what_is_accepted() {
    let sarif: Value = serde_json::from_str(&report("x", "-o sarif --accept TargetMissing")).unwrap();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        [&sarif["version"], &run["tool"]["driver"]["rules"][0]["id"], &result["ruleId"]],
        ["2.1.0", "TargetMissing", "TargetMissing"]
    );
    let place = json!({"artifactLocation": {"uri": "a%2Cb%25.yaml"}, "region": {"startLine": 3}});
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    assert_eq!(result["suppressions"][0]["justification"], "--accept TargetMissing");
}

#[test]
fn in_markdown_text_stays_text() {
    let comment = report("@team <img src=x> [a](b) `*c*`", "-o markdown");
    let prose = String::from_iter(comment.split('`').step_by(2));
    assert!(comment.contains("` @team <img") && !prose.contains(['@', '<', '[']), "{comment}");
}

#[test]
fn a_comment_on_many_findings_fits_githubs_limit() {
    let many = plus(&orphan(), (0..600).map(|number| sized(&format!("gone-{number}"))[1].clone()));
    let comment = findings(&many, "-o markdown").out;
    assert!(comment.len() < 65_536 && comment.contains("601 findings") && comment.contains(" others\n"), "{comment}");
}
