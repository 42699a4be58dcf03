//! Roots that go into different clusters, and objects that are given twice.

use serde_json::json;

use super::{NONE, Repository, check, counts, findings, placed, sized};
use crate::cli::assert_refused;
use crate::findings::{hpa, plus, says};
use crate::support::each;
use crate::support::objects::{Edit, deployment, vpa};

#[test]
fn two_overlays_of_one_base_do_not_meet() {
    let (repository, [web, sizer]) = (Repository::new(), sized("web"));
    repository.objects("a/more.yaml", &[hpa(&web, &[])]);
    repository.objects("b/more.yaml", &[sizer]);
    repository.objects("base/web.yaml", &[web]);
    repository.kustomization("base", json!({"resources": ["web.yaml"]}));
    ["a", "b"].iter().for_each(|it| repository.kustomization(it, json!({"resources": ["../base", "more.yaml"]})));
    assert_eq!(placed(&repository.findings()["items"]), NONE);
}

#[test]
fn one_cluster_does_not_have_the_workloads_of_another() {
    for [one, other] in [["clusters/a", "clusters/b"], ["dev", "production"]] {
        let (repository, [web, sizer]) = (Repository::new(), sized("web"));
        repository.objects(&format!("{one}/all.yaml"), &[web]);
        repository.objects(&format!("{other}/all.yaml"), &[deployment("shop", "api"), sizer]);
        assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing shop/web"], "{one}");
    }
}

#[test]
fn roots_that_are_no_alternatives_are_judged_together() {
    let (repository, [web, sizer]) = (Repository::new(), sized("web"));
    repository.objects("scaling/production/hpa.yaml", &[hpa(&web, &[])]);
    repository.objects("web/prod/web.yaml", &[web]);
    repository.objects("vpas/web.yaml", &[sizer]);
    assert_eq!(placed(&repository.findings()["items"]), ["HpaConflict shop/web"]);
}

#[test]
fn a_shared_vpa_is_judged_with_each_alternative_that_has_its_target() {
    let (repository, [web, sizer], api) = (Repository::new(), sized("web"), deployment("shop", "api"));
    repository.objects("a/all.yaml", std::slice::from_ref(&api));
    repository.objects("b/all.yaml", &[api.clone(), web.clone()]);
    repository.objects("c/all.yaml", &[api, hpa(&web, &[]), web]);
    repository.objects("vpas/web.yaml", &[sizer]);
    assert_eq!(placed(&repository.findings()["items"]), ["HpaConflict shop/web"]);
}

#[test]
fn a_workload_that_moves_to_another_root_is_not_deleted() {
    let (repository, [web, sizer]) = (Repository::new(), sized("web"));
    repository.objects("old/web.yaml", &[web]);
    repository.objects("vpas/web.yaml", &[sizer]);
    repository.commit();
    repository.git("mv old new");
    let answer = repository.check();
    assert_eq!((&answer["added"], counts(&answer)), (&json!([]), [1, 1]));
}

#[test]
fn each_alternative_is_laid_over_a_cluster() {
    let (repository, [web, sizer]) = (Repository::new(), sized("web"));
    repository.objects("a/all.yaml", &[web.clone(), sized("api")[0].clone(), sized("api")[1].clone()]);
    repository.objects("b/all.yaml", &[web.clone(), hpa(&web, &[])]);
    repository.dump("cluster.json", &[web, sizer]);
    let added = &repository.run("check -f repo --from cluster.json -o json").json()["added"];
    assert_eq!(
        (placed(added), each(added, "/file")),
        (vec!["HpaConflict shop/web".into()], vec!["repo/b/all.yaml".into()])
    );
}

#[test]
fn a_question_about_one_cluster_names_the_alternatives_that_it_leaves_out() {
    let repository = Repository::new();
    ["a", "b"].iter().for_each(|it| repository.objects(&format!("{it}/all.yaml"), &sized("web")));
    let ran = repository.run("vpas -A --from repo");
    assert!(ran.out.lines().count() == 2 && ran.err.contains("alternatives to what was read: repo/b"), "{ran:?}");
}

#[test]
fn an_object_given_twice_is_refused_only_if_a_vpa_in_question_needs_it() {
    let again = |name: &str| deployment("shop", name).with(json!({"spec": {"replicas": 7}}));
    let with_twice = |name: &str| plus(&sized("web"), [deployment("shop", "api"), again(name)]);
    assert_refused(&findings(&with_twice("web"), ""), &["Deployment shop/web is given twice"]);
    says(&findings(&with_twice("api"), "-o json").json()["unknown"][0], "the first is read");

    let (base, api) = (with_twice("web"), deployment("shop", "api"));
    assert_eq!(check(&base, &plus(&base, [vpa("api", &api, "Off")]), "").code, 0);
    assert_refused(&check(&sized("web"), &base, ""), &["given twice"]);
}

#[test]
fn names_that_are_alternatives_in_one_place_are_so_in_all() {
    let [web, sizer] = sized("web");
    for pattern in ["REGION/WHAT", "WHAT/overlays/REGION"] {
        let repository = Repository::new();
        for (region, what, object) in
            [("eu", "web", &web), ("us", "web", &web), ("eu", "vpas", &sizer), ("us", "hpas", &hpa(&web, &[]))]
        {
            let folder = pattern.replace("REGION", region).replace("WHAT", what);
            repository.objects(&format!("{folder}/all.yaml"), std::slice::from_ref(object));
        }
        let answer = repository.findings();
        assert_eq!((&answer["items"], counts(&answer)), (&json!([]), [1, 1]), "{pattern}");
    }
}

#[test]
fn a_workload_that_one_alternative_loses_is_not_taken_from_another() {
    for stage in ["dev", "prod"] {
        let (repository, [web, sizer]) = (Repository::new(), sized("web"));
        repository.objects("envs/common/vpa.yaml", &[sizer]);
        ["dev", "prod"]
            .iter()
            .for_each(|it| repository.objects(&format!("envs/{it}/web.yaml"), std::slice::from_ref(&web)));
        repository.commit();
        repository.objects(&format!("envs/{stage}/web.yaml"), &[deployment("shop", "site")]);
        assert_eq!(placed(&repository.check()["added"]), ["TargetMissing shop/web"], "{stage}");
    }
}

#[test]
fn a_vpa_whose_target_is_in_one_alternative_counts_once() {
    let (repository, targets) = (Repository::new(), ["dev", "prod"].map(|stage| (stage, deployment(stage, "web"))));
    repository.objects("vpas/all.yaml", &targets.each_ref().map(|(_, it)| vpa("web", it, "Initial")));
    targets.into_iter().for_each(|(stage, it)| repository.objects(&format!("{stage}/web.yaml"), &[it]));
    assert_eq!(counts(&repository.findings()), [2, 2]);
}

#[test]
fn a_renamed_root_keeps_its_base() {
    let repository = Repository::new();
    repository.objects("clusters/old/all.yaml", &[deployment("shop", "api"), sized("gone")[1].clone()]);
    repository.commit();
    repository.git("mv clusters/old clusters/new");
    let answer = repository.check();
    assert_eq!([&answer["added"], &answer["removed"]], [&json!([]); 2]);
}
