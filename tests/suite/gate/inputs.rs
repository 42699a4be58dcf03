//! The right answer to each of `tests/inputs/gate`.

use std::fs::File;
use std::path::Path;

use serde_json::{Value, json};

use super::{NONE, brief, counts};
use crate::cli::Workdir;
use crate::findings::says;
use crate::support::each;
use crate::support::service::Ran;

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs/gate");

fn run(line: &str) -> Ran {
    let cluster = File::open(format!("{INPUTS}/sarif-cluster.json")).unwrap();
    Ran::of(Workdir::new().command(line).current_dir(INPUTS).stdin(cluster))
}

fn findings(input: &str) -> Value {
    run(&format!("findings -A -o json --from {input}")).json()
}

fn check_as(input: &str, format: &str) -> Ran {
    let ending = if Path::new(INPUTS).join(input).join("head").is_dir() { "" } else { ".yaml" };
    run(&format!("check -f {input}/head{ending} --base {input}/base{ending} -o {format}"))
}

fn check(input: &str) -> Value {
    check_as(input, "json").json()
}

#[test]
fn leaving_a_workload_that_stays_for_a_name_that_nothing_shows_is_an_error() {
    let ran = check_as("retarget", "json");
    assert!(ran.code == 1 && brief(&ran.json()["added"]).contains(&"TargetMissing cart".into()), "{ran:?}");
}

#[test]
fn a_slip_in_the_name_of_a_releases_workload_is_reported() {
    assert!(brief(&check("release-typo")["added"]).contains(&"TargetMissing cache".into()));
}

#[test]
fn what_cannot_make_the_target_does_not_hide_that_it_is_missing() {
    for input in ["cluster-scoped-cr.yaml", "local-overlay", "own-flux-sync.yaml"] {
        assert_eq!(brief(&findings(input)["items"]), ["TargetMissing cart"], "{input}");
    }
}

#[test]
fn a_remote_releases_workload_is_unknown_and_counted_so() {
    let answer = findings("release-values.yaml");
    assert_eq!((&answer["items"], counts(&answer)), (&json!([]), [1, 0]));
}

#[test]
fn a_rollout_needs_no_crd() {
    let [alone, with_crd] = ["rollout.yaml", "rollout.yaml --from rollout-crd.yaml"].map(findings);
    assert_eq!(brief(&alone["items"]), ["StaleContainer cart", "TargetMissing till"]);
    assert_eq!(each(&alone["items"], "/fix"), each(&with_crd["items"], "/fix"));
}

#[test]
fn a_container_that_the_base_had_makes_its_policy_stale() {
    let added = &check("container-rename")["added"];
    assert_eq!(brief(added), ["StaleContainer cart"]);
    says(&added[0]["fix"], "to metrics");
}

#[test]
fn a_known_field_that_is_misplaced_or_misspelt_is_invalid() {
    let items = &findings("misspelt-field.yaml")["items"];
    assert_eq!(brief(items), ["InvalidSpec cart"; 2]);
    assert_eq!(each(items, "/fix"), ["Spell it containerPolicies.", "Move it under spec.updatePolicy."]);
}

#[test]
fn a_version_that_is_not_served_is_invalid() {
    let added = &run("check -n shop -f v1beta2.yaml --from v1beta2-cluster.json -o json").json()["added"];
    assert_eq!(brief(added), ["InvalidSpec web"]);
    says(&added[0]["message"], "not served");
}

#[test]
fn a_workload_that_moves_into_kustomizes_helm_charts_is_unknown() {
    let answer = check("to-helmcharts");
    assert_eq!((&answer["added"], counts(&answer)), (&json!([]), [1, 0]));
}

#[test]
fn an_hpa_beside_a_vpa_that_the_overlay_turns_off_is_fine() {
    let answer = check("overlay-off");
    assert_eq!((&answer["added"], counts(&answer)), (&json!([]), [1, 1]));
}

#[test]
fn a_target_that_terraform_names_is_unknown() {
    let answer = findings("terraform");
    assert_eq!(brief(&answer["items"]), NONE);
    says(&answer["unknown"][0], "Terraform's cache may make it");
}

#[test]
fn a_namespace_that_helm_left_out_is_asked_for() {
    let answer = findings("helm-mixed-namespace.yaml");
    assert_eq!(brief(&answer["items"]), NONE);
    says(&answer["unknown"][0], "with -n");
    assert_eq!(counts(&findings("helm-mixed-namespace.yaml -n store")), [1, 1]);
}

#[test]
fn a_vpa_that_moves_to_the_owner_leaves_nothing_unmanaged() {
    let answer = check("to-parent");
    assert_eq!([&answer["added"], &answer["unmanaged"]], [&json!([]); 2]);
}

#[test]
fn namesakes_that_overlays_put_in_two_namespaces_are_both_read() {
    let answer = findings("twice");
    assert_eq!((&answer["unknown"], counts(&answer)), (&Value::Null, [1, 1]));
}

#[test]
fn an_answer_ends_with_what_was_read_and_what_was_not() {
    let ending = "seem to be in no-vpas/vpa.jsonnet, no-vpas/vpa.yaml.tpl\n0 VPAs: 0 checked, 0 unknown\n";
    assert!(run("findings -A --from no-vpas").err.ends_with(ending));
    assert!(run("findings -A --from no-workloads.yaml").err.ends_with("\n2 VPAs: 0 checked, 2 unknown\n"));
}

#[test]
fn an_empty_change_gets_no_notice() {
    for format in ["github", "github --no-render"] {
        let ran = check_as("noise", format);
        assert!(!ran.out.contains("::") && ran.err.is_empty(), "{ran:?}");
    }
}

#[test]
fn a_finding_on_a_clusters_vpa_is_put_on_the_file_that_causes_it() {
    let results = &run("check -n shop -f sarif-change.json --from - -o sarif").json()["runs"][0]["results"];
    assert_eq!(each(results, "/locations/0/physicalLocation/artifactLocation/uri"), ["sarif-change.json"]);
}
