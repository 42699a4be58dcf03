//! What it means that manifests lack a target.

use serde_json::{Value, json};

use super::{brief, findings, helm_release, sized};
use crate::cli::Workdir;
use crate::findings::{plus, says};
use crate::support::crds;
use crate::support::objects::{Edit, app, deployment, object, vpa, workload};

/// For a VPA on the absent Deployment `shop/NAME`: the fix, or else what is unknown.
fn verdict(name: &str, beside: &[Value]) -> Result<String, String> {
    let answer = findings(&plus(beside, [sized(name)[1].clone()]), "-o json").json();
    let fix = answer["items"][0]["fix"].as_str().map(str::to_owned);
    fix.ok_or_else(|| answer["unknown"][0].as_str().unwrap().to_owned())
}

fn api() -> Value {
    deployment("shop", "orders")
}

#[test]
fn a_target_that_something_may_make_is_unknown() {
    let elsewhere = |api_version: &str, kind: &str, spec: Value| {
        object(api_version, kind, "gitops", "all").with(json!({"spec": spec}))
    };
    for installer in [
        helm_release("all"),
        object("example.com/v1", "Database", "shop", "all"),
        elsewhere("helm.toolkit.fluxcd.io/v2", "HelmRelease", json!({"targetNamespace": "shop"})),
        elsewhere("argoproj.io/v1alpha1", "Application", json!({"destination": {"namespace": "shop"}})),
        elsewhere("argoproj.io/v1alpha1", "ApplicationSet", json!({})),
        elsewhere("kustomize.toolkit.fluxcd.io/v1", "Kustomization", json!({})),
    ] {
        let cause = format!("but {} all may make it", installer["kind"].as_str().unwrap());
        assert!(verdict("cache", &[api(), installer]).unwrap_err().ends_with(&cause), "{cause}");
    }
}

#[test]
fn what_makes_no_workload_here_excuses_nothing() {
    for other in [
        helm_release("all").with(json!({"metadata": {"namespace": "blog"}})),
        object("monitoring.coreos.com/v1", "ServiceMonitor", "shop", "cache"),
        object("cert-manager.io/v1", "Certificate", "shop", "cache"),
        object("velero.io/v1", "Schedule", "shop", "cache"),
        object("postgresql.cnpg.io/v1", "ScheduledBackup", "shop", "cache"),
        object("example.com/v1", "Fleet", "shop", "all").with(json!({"metadata": {"namespace": null}})),
    ] {
        assert!(verdict("cache", &[api(), other]).unwrap().starts_with("Delete the VPA"));
    }
}

#[test]
fn a_dump_shows_all_that_was_made() {
    assert!(verdict("cache", &plus(&app("shop", "web"), [helm_release("cache")])).is_ok());
}

#[test]
fn a_slip_is_an_error_even_beside_an_installer() {
    let beside = [api(), workload("StatefulSet", "shop", "db", "db"), helm_release("cache")];
    assert!(verdict("odrers", &beside).unwrap().contains("kind: Deployment, name: orders"));
    assert!(verdict("db", &beside).unwrap().contains("kind: StatefulSet, name: db"));
}

#[test]
fn a_sibling_is_no_slip() {
    let siblings = ["worker-1", "api-eu"].map(|name| deployment("shop", name));
    let beside = plus(
        &plus(&siblings, sized("order")),
        [helm_release("cache"), workload("StatefulSet", "shop", "cache", "cache")],
    );
    for name in ["worker-2", "api-es", "orders", "cache"] {
        assert!(verdict(name, &beside).is_err(), "{name}");
    }
}

#[test]
fn a_namespace_that_the_files_do_not_fill_is_unknown_unless_the_target_is_in_another() {
    assert!(
        verdict("cache", &[deployment("blog", "web")]).unwrap_err().contains("any other workload of namespace shop")
    );
    assert!(verdict("web", &[deployment("blog", "web")]).unwrap().starts_with("Move the VPA to namespace blog"));
}

#[test]
fn the_clusters_installer_fills_its_own_namespaces() {
    let objects = [deployment("kube-system", "own"), vpa("dns", &deployment("kube-system", "coredns"), "Initial")];
    says(&findings(&objects, "-o json").json()["unknown"][0], "the cluster's installer may make it");
}

#[test]
fn a_custom_kind_is_unserved_only_in_a_dump_with_every_crd() {
    let sizer = vpa("sizer", &object("example.com/v1", "Cache", "shop", "main"), "Initial");
    let reasons = |beside: &[Value], crd: Value| {
        brief(&findings(&plus(beside, [crd, sizer.clone()]), "-o json").json()["items"]).len()
    };
    let dump = app("shop", "web");
    assert_eq!(
        [reasons(&[api()], crds::vpa()), reasons(&dump, crds::rollout()), reasons(&dump, crds::vpa())],
        [0, 0, 1]
    );
}

#[test]
fn findings_and_why_name_a_target_that_was_not_checked() {
    let dir = Workdir::new();
    dir.dump("all.json", &[api(), vpa("sizer", &object("example.com/v1", "Cache", "shop", "web"), "Initial")]);
    for command in ["findings", "why vpa sizer"] {
        let ran = dir.run(&format!("{command} -n shop -o json --from all.json"));
        says(&ran.json()["unknown"][0], "the target of VerticalPodAutoscaler shop/sizer");
    }
}

#[test]
fn a_mistyped_namespace_is_no_clean_bill() {
    let dir = Workdir::new();
    dir.dump("all.json", &[api()]);
    let unknown =
        |namespace: &str| dir.run(&format!("findings -n {namespace} -o json --from all.json")).json()["unknown"].take();
    says(&unknown("shpo")[0], "is its name right?");
    assert_eq!(unknown("shop"), Value::Null);
}

#[test]
fn a_stored_folder_forgets_an_installer_that_the_newer_files_lack() {
    let (dir, kept) = (Workdir::new(), [api(), sized("cache")[1].clone()]);
    let codes = [plus(&kept, [helm_release("cache")]), kept.to_vec()].map(|objects| {
        let (file, data) = (dir.dump("all.json", &objects), dir.write("data/.keep", "").replace("/.keep", ""));
        crate::support::Service::start(&["--from", &file, "--data-dir", &data]).stop();
        [dir.run("findings -A --data-dir data").code, dir.run("verify --data-dir data").code]
    });
    assert_eq!(codes, [[0, 0], [1, 0]]);
}
