//! `--base`, and `$patch: delete`.

use serde_json::{Value, json};

use super::{brief, check, helm_release, sized};
use crate::cli::Workdir;
use crate::findings::plus;
use crate::support::objects::{Edit, app, deployment, list, object, vpa, workload};
use crate::support::{ControlPlane, Service, crds, each};

fn deletion(object: &Value) -> Value {
    json!({"$patch": "delete", "apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]})
}

#[test]
fn a_workload_that_is_renamed_without_its_vpa_fails() {
    let [cart, sizer] = sized("cart");
    let ran = check(&[cart, sizer.clone()], &[deployment("shop", "cart-v2"), sizer], "-o json");
    assert_eq!((ran.code, brief(&ran.json()["added"])), (1, vec!["TargetMissing cart".into()]));
    assert_eq!(ran.json()["added"][0]["file"], "head.json");
}

#[test]
fn a_vpa_that_is_renamed_passes_with_a_warning_about_its_learning() {
    let [cart, sizer] = sized("cart");
    let ran = check(&[cart.clone(), sizer], &[vpa("sizer", &cart, "Recreate"), cart], "");
    assert!(ran.code == 0 && ran.out.starts_with("Adds 1 finding:") && ran.out.contains("LearningLost"), "{ran:?}");
    assert!(ran.out.contains("Alters the plan of 1 VPA:") && !ran.out.contains("changes its VPA"), "{ran:?}");
}

#[test]
fn a_workload_is_unmanaged_if_it_outlives_its_active_vpa() {
    let (base, other) = (sized("cart"), deployment("shop", "other"));
    let unmanaged = |head: &[Value]| each(&check(&base, head, "-o json").json()["unmanaged"], "/name");
    assert_eq!(unmanaged(&base[..1]), ["cart"]);
    assert_eq!(unmanaged(&[base[0].clone(), vpa("cart", &base[0], "Off")]), ["cart"]);
    assert_eq!(unmanaged(&[other]), [""; 0]);
    let ran = check(&base, &base[..1], "");
    assert!(
        ran.code == 0 && ran.out.contains("1 workload unmanaged") && ran.out.contains("Deployment/cart"),
        "{ran:?}"
    );
}

#[test]
fn a_removed_target_is_an_error_unless_the_change_brings_what_makes_it() {
    let ([cart, sizer], argo) = (sized("cart"), object("argoproj.io/v1alpha1", "Application", "argocd", "cart"));
    let code = |new: &str| {
        check(&[argo.clone(), cart.clone(), sizer.clone()], &[argo.clone(), sizer.clone(), helm_release(new)], "").code
    };
    assert_eq!([code("cache"), code("cart")], [1, 0]);
}

#[test]
fn a_vpa_that_outlives_its_release_is_an_error() {
    let kept = [deployment("shop", "api"), sized("cache")[1].clone()];
    assert_eq!(
        brief(&check(&plus(&kept, [helm_release("cache")]), &kept, "-o json").json()["added"]),
        ["TargetMissing cache"]
    );
}

#[test]
fn an_unknown_target_does_not_go_missing_because_of_a_new_neighbour() {
    let base = [deployment("blog", "api"), sized("cache")[1].clone()];
    assert_eq!(check(&base, &plus(&base, [deployment("shop", "new")]), "").code, 0);
}

#[test]
fn without_a_base_the_all_clear_says_what_was_left_out() {
    let dir = Workdir::new();
    dir.dump("head.json", &sized("cart"));
    assert!(dir.run("check -f head.json --from head.json").err.contains("Deletions were not checked"));
}

#[test]
fn only_the_difference_is_laid_over_another_source() {
    let (dir, [cart, sizer], web) = (Workdir::new(), sized("cart"), app("shop", "web"));
    let drifted = sized("undeployed")[1].clone();
    let live = plus(&web, [cart.clone(), sizer]);
    dir.dump("live.json", &live);
    dir.dump("base.json", &[cart, drifted.clone()]);
    dir.dump("head.json", &[drifted]);
    let service = Service::of(&live, &[]);
    for source in ["--from live.json".to_owned(), format!("--server {}", service.url)] {
        let ran = dir.run(&format!("check -f head.json --base base.json -o json {source}"));
        assert_eq!(brief(&ran.json()["added"]), ["TargetMissing cart"], "{source}");
    }
}

#[test]
fn what_a_deleted_object_owned_goes_with_it() {
    let operated = object("example.com/v1", "Database", "shop", "main");
    let (set, web) = (workload("StatefulSet", "shop", "db", "db").owned_by(&operated), app("shop", "web"));
    let crd = crds::custom("example.com", "Database", &["v1"], &json!({}));
    let more = [crd, vpa("db", &set, "Initial"), set, vpa("web", &web[0], "Initial")];
    let service = Service::of(&plus(&web, more), &[]);
    let answer = service.post("/v1/check", &list(&[deletion(&operated), deletion(&web[0])])).ok();
    assert_eq!(
        (brief(&answer["added"]), &answer["pods"]),
        (vec!["TargetMissing db".into(), "TargetMissing web".into()], &json!([]))
    );
}

#[test]
fn on_a_real_cluster_a_new_release_may_make_a_target_and_a_deletion_removes_one() {
    let (cluster, dir, [cart, sizer]) = (ControlPlane::start(), Workdir::new(), sized("cart"));
    cluster.apply_all(&[cart.clone(), sizer.clone(), sized("dead")[1].clone()]);
    dir.dump("base.json", &[cart, sizer.clone()]);
    dir.dump("head.json", &[sizer, helm_release("cache"), sized("cache")[1].clone()]);
    let line = format!("check -f head.json --base base.json -o json --kubeconfig {}", cluster.kubeconfig("admin"));
    let answer = dir.run(&line).json();
    assert_eq!((brief(&answer["added"]), &answer["removed"]), (vec!["TargetMissing cart".into()], &json!([])));
    assert!(answer["unknown"].to_string().contains("but HelmRelease cache may make it"), "{answer:#}");
}

#[test]
fn a_custom_target_is_removed_even_without_its_crd() {
    let [old, new] = ["web", "web2"].map(|name| object("argoproj.io/v1alpha1", "Rollout", "shop", name));
    let kept = [deployment("shop", "api"), vpa("web", &old, "Recreate")];
    assert_eq!(
        brief(&check(&plus(&kept, [old]), &plus(&kept, [new]), "-o json").json()["added"]),
        ["TargetMissing web"]
    );
}

#[test]
fn a_new_release_takes_over_under_its_release_name_but_an_edited_one_does_not() {
    let [web, sizer] = sized("web");
    let release = helm_release("podinfo").with(json!({"spec": {"releaseName": "web"}}));
    let head = [sizer.clone(), release.clone().with(json!({"spec": {"interval": "1h"}}))];
    let codes = [vec![web.clone(), sizer.clone()], vec![web, sizer, release]].map(|base| check(&base, &head, "").code);
    assert_eq!(codes, [0, 1]);
}

#[test]
fn of_deleted_installers_only_the_targets_own_release_counts() {
    let kept = [deployment("shop", "api"), sized("redis-master")[1].clone()];
    let with_other = plus(&kept, [helm_release("other")]);
    assert_eq!(check(&plus(&with_other, [helm_release("redis")]), &with_other, "").code, 1);
    assert_eq!(check(&plus(&kept, [object("example.com/v1", "Password", "shop", "redis")]), &kept, "").code, 0);
}

#[test]
fn an_unchanged_installer_counts_against_another_source() {
    let dir = Workdir::new();
    dir.dump("live.json", &app("shop", "web"));
    dir.dump("base.json", &[helm_release("redis")]);
    dir.dump("head.json", &[helm_release("redis"), sized("redis-master")[1].clone()]);
    let ran = dir.run("check -f head.json --base base.json --from live.json");
    assert!(ran.code == 0 && ran.err.contains("HelmRelease redis may make it"), "{ran:?}");
}

#[test]
fn a_change_that_mends_the_base_passes() {
    let [web, sizer] = sized("web");
    let broken = sizer.clone().with(json!({"spec": {"updatePolicy": [1]}}));
    assert_eq!(check(&[web.clone(), broken], &[web, sizer], "").code, 0);
}
