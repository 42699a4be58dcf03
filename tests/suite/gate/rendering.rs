//! Overlays and charts, rendered by the real kustomize and Helm.

use serde_json::{Value, json};

use super::{NONE, Repository, counts, placed, sized, unplaced};
use crate::cli::output::on_terminal;
use crate::findings::says;
use crate::support::objects::{Edit, deployment};
use crate::support::service::Ran;

/// `web` in `base`, and an overlay of it in the namespace `eu`.
fn overlay(fields: Value) -> Repository {
    let repository = Repository::new();
    repository.objects("base/web.yaml", &unplaced("web"));
    repository.kustomization("base", json!({"resources": ["web.yaml"]}));
    repository.kustomization("eu", json!({"resources": ["../base"], "namespace": "eu"}).with(fields));
    repository
}

/// The findings when only these programs are on PATH.
fn findings_with(repository: &Repository, programs: &[&str]) -> Value {
    repository.write("bin/.keep", "");
    let search = std::env::var("PATH").unwrap();
    for program in programs {
        let found = std::env::split_paths(&search).map(|it| it.join(program)).find(|it| it.exists()).unwrap();
        std::os::unix::fs::symlink(found, repository.path(&format!("bin/{program}"))).unwrap();
    }
    Ran::of(repository.command("findings -A -o json --from repo").env("PATH", repository.path("bin"))).json()
}

#[test]
fn a_prefix_that_parts_a_vpa_from_its_target_is_found_with_either_program() {
    for program in ["kustomize", "kubectl"] {
        let items = &findings_with(&overlay(json!({"namePrefix": "x-"})), &[program])["items"];
        assert_eq!(placed(items), ["TargetMissing eu/x-web"], "{program}");
        assert_eq!(
            json!([items[0]["file"], items[0]["line"], items[0]["root"]]),
            json!(["repo/base/web.yaml", 4, "repo/eu"])
        );
    }
}

#[test]
fn without_a_program_an_overlay_is_unknown_and_not_judged_as_written() {
    let repository = overlay(json!({}));
    repository.objects("base/web.yaml", &[unplaced("api")[0].clone(), unplaced("web")[1].clone()]);
    let answer = findings_with(&repository, &[]);
    assert_eq!((placed(&answer["items"]), &answer["vpas"]["unread"]), (vec![], &json!(["repo/base/web.yaml"])));
    says(&answer["unknown"][0], "repo/eu is not rendered: it takes kustomize or kubectl on PATH");
}

#[test]
fn a_plain_list_of_resources_needs_no_program() {
    let repository = overlay(json!({"namespace": null}));
    assert_eq!(counts(&findings_with(&repository, &[])), [1, 1]);
}

#[test]
fn each_way_to_alter_a_resource_is_applied() {
    let patch = json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
        "metadata": {"name": "web"}, "spec": {"targetRef": {"name": "other"}}});
    let target =
        json!({"group": "autoscaling.k8s.io", "version": "v1", "kind": "VerticalPodAutoscaler", "name": "web"});
    let replacement = json!({"source": {"kind": "Deployment", "fieldPath": "kind"},
        "targets": [{"select": target, "fieldPaths": ["spec.targetRef.name"]}]});
    let transformer =
        json!({"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}, "path": "patch.yaml"});
    for fields in [
        json!({"patches": [{"path": "patch.yaml"}]}),
        json!({"patches": [{"patch": patch.to_string()}]}),
        json!({"patchesStrategicMerge": ["patch.yaml"]}),
        json!({"patchesJson6902": [{"path": "steps.yaml", "target": target}]}),
        json!({"replacements": [{"path": "replacement.yaml"}]}),
        json!({"transformers": ["transformer.yaml"]}),
        json!({"components": ["../other"]}),
    ] {
        let repository = overlay(fields.clone());
        repository.put("eu/patch.yaml", &patch);
        repository.put("eu/steps.yaml", "- {op: replace, path: /spec/targetRef/name, value: other}");
        repository.put("eu/replacement.yaml", &replacement);
        repository.put("eu/transformer.yaml", &transformer);
        repository.kustomization("other", json!({"kind": "Component", "patches": [{"patch": patch.to_string()}]}));
        assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing eu/web"], "{fields}");
    }
}

#[test]
fn a_prefix_reaches_the_target_where_a_configuration_says_so() {
    let repository = overlay(json!({"namePrefix": "x-", "configurations": ["names.yaml"]}));
    let field = json!({"kind": "VerticalPodAutoscaler", "path": "spec/targetRef/name"});
    repository.put("eu/names.yaml", json!({"nameReference": [{"kind": "Deployment", "fieldSpecs": [field]}]}));
    let answer = repository.findings();
    assert_eq!((placed(&answer["items"]), counts(&answer)), (vec![], [1, 1]));
}

#[test]
fn a_generated_secret_needs_no_file() {
    let repository = overlay(json!({"secretGenerator": [{"name": "keys", "envs": ["ignored.env"]}]}));
    assert_eq!(counts(&repository.findings()), [1, 1]);
}

#[test]
fn an_overlay_that_fails_is_unknown_with_kustomizes_cause() {
    let repository = overlay(json!({"patches": [{"patch": deployment("shop", "absent").to_string()}]}));
    let answer = repository.findings();
    assert_eq!(counts(&answer), [0, 0]);
    ["repo/eu is not rendered: kustomize says", "absent"].iter().for_each(|part| says(&answer["unknown"][0], part));
}

#[test]
fn an_overlay_that_fails_hides_only_its_own_workloads() {
    let repository = overlay(json!({"typo": true}));
    repository.objects("vpas.yaml", &[deployment("shop", "api"), sized("web")[1].clone(), sized("gone")[1].clone()]);
    assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing shop/gone"]);
}

#[test]
fn a_chart_is_rendered_with_each_set_of_values_that_it_keeps() {
    let repository = Repository::new();
    repository.chart("web");
    repository.put("web/values-prod.yaml", "target: other");
    let answer = repository.findings();
    assert_eq!((placed(&answer["items"]), counts(&answer)), (vec!["TargetMissing default/web".into()], [2, 2]));
    assert_eq!(
        [&answer["items"][0]["file"], &answer["items"][0]["root"]],
        ["repo/web/templates/vpa.yaml", "repo/web/values-prod.yaml"]
    );
}

#[test]
fn a_local_dependency_is_rendered_and_a_remote_one_may_make_a_target() {
    let repository = Repository::new();
    repository.chart("web");
    repository.put("all/values.yaml", "site: {target: cache}");
    for (remote, expected) in
        [(None, [1, 1]), (Some(json!({"name": "cache", "repository": "oci://charts.test"})), [1, 0])]
    {
        let local = json!({"name": "web", "alias": "site", "version": "1.0.0", "repository": "file://../web"});
        let dependencies = Vec::from_iter([local].into_iter().chain(remote));
        repository.put(
            "all/Chart.yaml",
            json!({"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": dependencies}),
        );
        let answer = repository.findings();
        assert_eq!((counts(&answer), &answer["vpas"]["unread"]), (expected, &Value::Null));
    }
}

#[test]
fn a_remote_dependency_does_not_excuse_a_vpa_that_leaves_the_charts_own_workload() {
    let (repository, dependencies) = (Repository::new(), json!([{"name": "cache", "repository": "oci://charts.test"}]));
    repository.chart("web");
    repository.put(
        "web/Chart.yaml",
        json!({"apiVersion": "v2", "name": "web", "version": "1.0.0", "dependencies": dependencies}),
    );
    repository.commit();
    let codes = ["web-server", "web-cache"].map(|target| {
        repository.put("web/values.yaml", format!("target: {target}"));
        repository.run("check -f repo --base-ref HEAD").code
    });
    assert_eq!(codes, [1, 0]);
}

#[test]
fn a_chart_that_nothing_installs_hides_only_what_is_named_after_it() {
    let repository = Repository::new();
    repository.chart("web");
    repository.objects("vpas.yaml", &[deployment("shop", "api"), sized("eu-web")[1].clone(), sized("gone")[1].clone()]);
    assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing shop/gone"]);
}

#[test]
fn a_chart_without_a_workload_has_its_target_elsewhere() {
    let repository = Repository::new();
    repository.chart("web");
    repository.put("web/templates/workload.yaml", "");
    repository.objects("other.yaml", &unplaced("api"));
    assert_eq!(placed(&repository.findings()["items"]), NONE);
}

#[test]
fn a_vpa_that_the_values_switch_off_is_named_as_unread() {
    let repository = Repository::new();
    repository.chart("web");
    repository.put("web/templates/vpa.yaml", format!("{{{{ if .Values.on }}}}\n{}\n{{{{ end }}}}", unplaced("web")[1]));
    assert_eq!(repository.findings()["vpas"]["unread"], json!(["repo/web/templates/vpa.yaml"]));
}

#[test]
fn a_terminal_shows_what_is_being_rendered() {
    assert!(on_terminal(&overlay(json!({})), "$V findings -A --from repo").contains("rendering: 0 done, now repo/eu"));
}
