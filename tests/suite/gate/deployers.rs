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
    let judged = |spec: Value| {
        repository.objects("release.yaml", &[release("shop", spec)]);
        repository.findings()
    };
    assert_eq!(placed(&judged(json!({"values": {"target": "gone"}}))["items"]), ["TargetMissing shop/cart"]);
    says(&judged(json!({"postRenderers": [{"kustomize": {}}]}))["unknown"][0], "post-renderer, which is not run");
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

#[test]
fn a_linked_worktree_knows_which_repository_is_ours() {
    let repository = Repository::new();
    repository.git("remote add origin https://git.test/team/ours.git");
    repository.objects("deploy/all.yaml", &[sized("api")[0].clone(), sized("cache")[1].clone()]);
    let source = json!({"repoURL": "https://git.test/team/theirs", "path": "deploy"});
    repository.objects("argo.yaml", &[application("all", json!({"source": source}))]);
    repository.commit();
    repository.git("worktree add --quiet ../linked");
    assert_eq!(counts(&repository.run("findings -A --from linked -o json").json())[1], 0);
}

fn release(namespace: &str, spec: Value) -> Value {
    let chart = json!({"chart": "./charts/web", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", namespace, "cart");
    release.with(json!({"spec": json!({"chart": {"spec": chart}}).with(spec)}))
}

#[test]
fn each_release_has_the_values_of_its_own_namespace_and_a_change_to_them_is_marked_there() {
    let repository = Repository::new();
    repository.chart("charts/web");
    let values = |namespace: &str, target: &str| {
        let data = json!({"data": {"values.yaml": format!("target: {target}")}});
        repository
            .objects(&format!("flux/{namespace}.yaml"), &[object("v1", "ConfigMap", namespace, "values").with(data)]);
    };
    let from = json!({"valuesFrom": [{"kind": "ConfigMap", "name": "values"}]});
    repository.objects("flux/releases.yaml", &["bank", "shop"].map(|it| release(it, from.clone())));
    ["bank", "shop"].iter().for_each(|namespace| values(namespace, "cart"));
    repository.commit();
    values("bank", "gone");
    let added = &repository.check()["added"];
    assert_eq!((&placed(added)[0][..], &added[0]["file"]), ("TargetMissing bank/cart", &json!("repo/flux/bank.yaml")));
    assert!(!added.to_string().contains("shop"), "{added:#}");
}

#[test]
fn a_release_that_a_change_keeps_from_being_rendered_is_unknown_even_if_another_renders_its_chart() {
    let repository = Repository::new();
    repository.chart("charts/web");
    repository.put("charts/web/own.yaml", "");
    let source = |files: Value| json!({"source": {"path": "charts/web", "helm": {"valueFiles": files}}});
    repository
        .objects("argo.yaml", &[application("a", source(json!([]))), application("b", source(json!(["own.yaml"])))]);
    repository.commit();
    repository.git("rm --quiet charts/web/own.yaml");
    let ran = repository.run("check -f repo --base-ref HEAD --fail-on unknown");
    assert!(ran.code == 1 && ran.err.contains("own.yaml are not in the checkout"), "{ran:?}");
}

#[test]
fn a_plain_folder_goes_with_its_application_unless_a_set_may_take_over() {
    let set = object("argoproj.io/v1alpha1", "ApplicationSet", "argocd", "all");
    let codes = [None, Some(set)].map(|set| {
        let (repository, [web, sizer]) = (Repository::new(), sized("web"));
        repository.objects("apps/web/web.yaml", &[web]);
        repository.objects("vpas/all.yaml", &[sizer]);
        repository.objects("argo.yaml", &[application("site", json!({"source": {"path": "apps/web"}}))]);
        repository.commit();
        repository.objects("argo.yaml", set.as_slice());
        repository.run("check -f repo --base-ref HEAD").code
    });
    assert_eq!(codes, [1, 0]);
}
