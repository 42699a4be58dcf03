//! Following Flux and Argo CD.

use serde_json::{Value, json};

use super::{Repository, counts, placed, sized, unplaced};
use crate::findings::says;
use crate::support::objects::{Edit, object};

fn flux(name: &str, spec: Value) -> Value {
    let own = json!({"sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", name).with(json!({"spec": own.with(spec)}))
}

fn application(name: &str, spec: Value) -> Value {
    let destination = json!({"destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"}});
    object("argoproj.io/v1alpha1", "Application", "argocd", name).with(json!({"spec": destination.with(spec)}))
}

/// `apps/web` has the Deployment `web`, and a VPA on `target`.
fn with_app(target: &str) -> Repository {
    let repository = Repository::new();
    repository.objects("apps/web/all.yaml", &[unplaced("web")[0].clone(), unplaced(target)[1].clone()]);
    repository
}

#[test]
fn a_flux_kustomization_gives_its_namespace_and_hides_nothing() {
    let repository = with_app("gone");
    repository
        .objects("clusters/home/apps.yaml", &[flux("apps", json!({"path": "./apps", "targetNamespace": "shop"}))]);
    for folder in ["repo", "repo/clusters/home"] {
        let answer = repository.run(&format!("findings -A -o json --from {folder}")).json();
        assert_eq!((placed(&answer["items"]), counts(&answer)), (vec!["TargetMissing shop/gone".into()], [1, 1]));
        assert_eq!(answer["items"][0]["file"], "repo/apps/web/all.yaml");
    }
}

#[test]
fn a_cluster_that_syncs_itself_is_read_once() {
    let repository = with_app("web");
    repository
        .objects("clusters/home/flux-system/sync.yaml", &[flux("flux-system", json!({"path": "./clusters/home"}))]);
    repository.kustomization("clusters/home/flux-system", json!({"resources": ["sync.yaml"]}));
    repository
        .objects("clusters/home/apps.yaml", &[&sized("api")[..], &[flux("apps", json!({"path": "./apps"}))]].concat());
    let answer = repository.findings();
    assert_eq!((&answer["unknown"], counts(&answer)), (&Value::Null, [2, 2]));
}

#[test]
fn fluxs_variables_are_filled_in_as_far_as_they_are_known() {
    let settings = object("v1", "ConfigMap", "flux-system", "settings").with(json!({"data": {"APP": "web"}}));
    let from = |kind: &str| json!({"substituteFrom": [{"kind": kind, "name": "settings"}]});
    for (target, post_build, checked) in [
        ("${APP}", json!({"substitute": {"APP": "web"}}), 1),
        ("${APP}", from("ConfigMap"), 1),
        ("${OTHER:=web}", from("ConfigMap"), 1),
        ("${OTHER:=web}", from("Secret"), 0),
    ] {
        let repository = with_app(target);
        repository.objects(
            "sync.yaml",
            &[settings.clone(), flux("web", json!({"path": "apps/web", "postBuild": post_build}))],
        );
        let answer = repository.findings();
        assert_eq!((&answer["items"], counts(&answer)), (&json!([]), [1, checked]), "{target} {post_build}");
    }
}

#[test]
fn a_flux_release_of_a_local_chart_has_its_name_and_values() {
    let repository = Repository::new();
    repository.chart("charts/web");
    let chart =
        json!({"spec": {"chart": "./charts/web", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}});
    let release = |spec: Value| {
        let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", "cart");
        repository.objects("release.yaml", &[release.with(json!({"spec": json!({"chart": chart}).with(spec)}))]);
        repository.findings()
    };
    assert_eq!(placed(&release(json!({"values": {"target": "gone"}}))["items"]), ["TargetMissing shop/cart"]);
    says(&release(json!({"postRenderers": [{"kustomize": {}}]}))["unknown"][0], "post-renderer, which is not run");
}

#[test]
fn an_application_has_its_values_in_argos_order() {
    let repository = Repository::new();
    repository.chart("charts/web");
    repository.put("charts/web/own.yaml", "target: own");
    repository.put("settings/shared.yaml", "target: shared");
    let mut options = json!({});
    for (more, target) in [
        (json!({"valueFiles": ["own.yaml"]}), "own"),
        (json!({"valueFiles": ["own.yaml", "$values/settings/shared.yaml"]}), "shared"),
        (json!({"valuesObject": {"target": "inline"}}), "inline"),
        (json!({"parameters": [{"name": "target", "value": "parameter"}]}), "parameter"),
    ] {
        options = options.with(more);
        let sources = json!([{"ref": "values"}, {"path": "charts/web", "helm": options}]);
        repository.objects("cart.yaml", &[application("cart", json!({"sources": sources}))]);
        let answer = repository.findings();
        assert_eq!(placed(&answer["items"]), ["TargetMissing shop/cart"]);
        says(&answer["items"][0]["message"], &format!("Deployment {target},"));
    }
}

#[test]
fn applications_for_two_clusters_are_judged_apart() {
    let repository = Repository::new();
    repository.objects("apps/workload/web.yaml", &unplaced("web")[..1]);
    repository.objects("apps/vpa/all.yaml", &[unplaced("api")[0].clone(), unplaced("web")[1].clone()]);
    let [here, there] = ["https://kubernetes.default.svc", "https://other.test"].map(|server| {
        let workload =
            application("web", json!({"source": {"path": "apps/workload"}, "destination": {"server": server}}));
        repository.objects("argo.yaml", &[workload, application("vpa", json!({"source": {"path": "apps/vpa"}}))]);
        placed(&repository.findings()["items"]).len()
    });
    assert_eq!([here, there], [0, 1]);
}

#[test]
fn an_application_set_over_folders_is_followed() {
    let repository = with_app("gone");
    let template = json!({"metadata": {"name": "{{.path.basename}}"},
        "spec": {"source": {"path": "{{.path.path}}"}, "destination": {"namespace": "{{ .path.basename }}"}}});
    let spec = json!({"generators": [{"git": {"directories": [{"path": "apps/*"}]}}], "template": template});
    repository.objects(
        "set.yaml",
        &[object("argoproj.io/v1alpha1", "ApplicationSet", "argocd", "all").with(json!({"spec": spec}))],
    );
    assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing web/gone"]);
}

#[test]
fn a_short_path_of_another_repository_is_not_taken_for_ours() {
    let repository = Repository::new();
    repository.git("remote add origin https://git.test/team/ours.git");
    repository.objects("deploy/all.yaml", &[sized("api")[0].clone(), sized("cache")[1].clone()]);
    let checked = ["ours", "theirs"].map(|name| {
        let source = json!({"repoURL": format!("https://git.test/team/{name}"), "path": "deploy"});
        repository.objects("argo.yaml", &[application("all", json!({"source": source}))]);
        counts(&repository.findings())[1]
    });
    assert_eq!(checked, [1, 0]);
}
