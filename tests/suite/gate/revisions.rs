//! `--base-ref`, and where in the diff a finding goes.

use serde_json::{Value, json};

use super::{NONE, Repository, brief, check, counts, placed, sized, unplaced};
use crate::cli::assert_refused;
use crate::findings::{hpa, says};
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::service::Ran;

/// Committed: `web` and its VPA in files of their own, under an overlay.
fn committed() -> Repository {
    let (repository, [web, sizer]) = (Repository::new(), unplaced("web"));
    repository.objects("base/web.yaml", &[unplaced("api")[0].clone(), web]);
    repository.objects("base/vpa.yaml", &[sizer]);
    repository.kustomization("base", json!({"resources": ["web.yaml", "vpa.yaml"]}));
    repository.put("eu/kustomization.yaml", OVERLAY);
    repository.commit();
    repository
}

const OVERLAY: &str = "namespace: shop\nresources:\n- ../base\n";

fn place(answer: &Value) -> String {
    format!("{}:{}", answer["added"][0]["file"].as_str().unwrap(), answer["added"][0]["line"])
}

#[test]
fn a_renamed_deployment_is_marked_on_the_deployment() {
    let repository = committed();
    repository.objects("base/web.yaml", &[unplaced("api")[0].clone(), unplaced("site")[0].clone()]);
    let answer = repository.check();
    assert_eq!(
        (placed(&answer["added"]), place(&answer)),
        (vec!["TargetMissing shop/web".into()], "repo/base/web.yaml:4".into())
    );
}

#[test]
fn a_new_hpa_is_marked_on_the_hpa() {
    let repository = committed();
    repository.objects("eu/hpa.yaml", &[hpa(&deployment("shop", "web"), &[])]);
    repository.put("eu/kustomization.yaml", format!("{OVERLAY}- hpa.yaml\n"));
    assert_eq!(place(&repository.check()), "repo/eu/hpa.yaml:2");
}

#[test]
fn what_a_kustomization_breaks_is_marked_on_its_changed_line() {
    let repository = committed();
    repository.put("eu/kustomization.yaml", format!("{OVERLAY}namePrefix: eu-\n"));
    assert_eq!(place(&repository.check()), "repo/eu/kustomization.yaml:4");
}

#[test]
fn what_values_break_is_marked_on_the_values() {
    let repository = Repository::new();
    repository.chart("web");
    repository.put("web/values.yaml", "other: 1\ntarget: web\n");
    repository.commit();
    repository.put("web/values.yaml", "other: 1\ntarget: site\n");
    assert_eq!(place(&repository.check()), "repo/web/values.yaml:2");
}

#[test]
fn the_work_tree_is_left_alone_and_is_the_default() {
    let repository = committed();
    repository.objects("base/web.yaml", &unplaced("site")[..1]);
    let state = || (repository.git("status --porcelain --ignored"), repository.git("worktree list"));
    let before = state();
    let ran = Ran::of(repository.command("check --base-ref HEAD -o json").current_dir(repository.path("repo/eu")));
    assert_eq!((ran.code, place(&ran.json()), state()), (1, "../base/web.yaml:2".into(), before));
}

#[test]
fn the_repositorys_attributes_do_not_hide_the_base() {
    let repository = committed();
    repository.put(".gitattributes", "*.yaml export-ignore\n");
    repository.commit();
    repository.objects("base/web.yaml", &unplaced("site")[..1]);
    assert_eq!(repository.check()["removed"], json!([]));
    assert_eq!(placed(&repository.check()["added"]), ["TargetMissing shop/web"]);
}

#[test]
fn a_path_that_the_base_lacks_is_all_new() {
    let repository = committed();
    repository.objects("new/all.yaml", &[sized("api")[0].clone(), sized("gone")[1].clone()]);
    for path in ["repo/new", "repo/new/all.yaml"] {
        assert_eq!(repository.run(&format!("check -f {path} --base-ref HEAD")).code, 1, "{path}");
    }
}

#[test]
fn a_base_that_git_does_not_have_is_refused() {
    let repository = committed();
    assert_refused(&repository.run("check -f repo --base-ref origin/main"), &["origin/main", "shallow clone"]);
    assert_refused(&repository.run("check -f shop.yaml --base-ref HEAD"), &["git checkout"]);
}

#[test]
fn a_change_that_mends_a_file_which_cannot_be_parsed_passes() {
    let repository = committed();
    repository.put("base/vpa.yaml", "apiVersion: v1\nkind: VerticalPodAutoscaler\nspec: [\n");
    repository.commit();
    repository.objects("base/vpa.yaml", &unplaced("web")[1..]);
    assert_eq!(counts(&repository.check()), [1, 1]);
}

#[test]
fn what_a_change_keeps_from_being_rendered_is_unknown_and_not_deleted() {
    let repository = committed();
    repository.objects("vpas/api.yaml", &sized("api")[1..]);
    repository.commit();
    repository.put("eu/kustomization.yaml", format!("{OVERLAY}patches: [{{path: absent.yaml}}]\n"));
    let answer = repository.check();
    assert_eq!(placed(&answer["added"]), NONE);
    says(&answer["unknown"][0], "absent.yaml does not exist");
    assert_eq!(repository.run("check -f repo --base-ref HEAD --fail-on unknown").code, 1);
}

#[test]
fn a_folder_that_is_taken_out_of_its_kustomization_is_deleted() {
    let (repository, [web, sizer]) = (Repository::new(), sized("web"));
    repository.objects("all/web/web.yaml", &[web]);
    repository.kustomization("all/web", json!({"resources": ["web.yaml"]}));
    repository.objects("all/vpa.yaml", &[sizer]);
    repository.kustomization("all", json!({"resources": ["web", "vpa.yaml"]}));
    repository.commit();
    repository.kustomization("all", json!({"resources": ["vpa.yaml"]}));
    let answer = repository.check();
    assert_eq!(
        (placed(&answer["added"]), place(&answer)),
        (vec!["TargetMissing shop/web".into()], "repo/all/kustomization.yaml:1".into())
    );
}

#[test]
fn an_old_error_in_a_submodule_is_not_added() {
    let repository = committed();
    repository
        .objects("vendor/all.yaml", &[deployment("blog", "api"), vpa("gone", &deployment("blog", "gone"), "Off")]);
    ["init --quiet", "add --all", "commit --quiet --message=own"]
        .iter()
        .for_each(|it| drop(repository.git(&format!("-C vendor {it}"))));
    repository.commit();
    assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing blog/gone"]);
    assert_eq!(placed(&repository.check()["added"]), NONE);
}

#[test]
fn an_old_error_in_a_downloaded_dependency_is_not_added() {
    let (repository, dependencies) = (Repository::new(), json!([{"name": "web", "version": "1.0.0"}]));
    repository.put(
        "all/Chart.yaml",
        json!({"apiVersion": "v2", "name": "all", "version": "1.0.0", "dependencies": dependencies}),
    );
    repository.put("all/values.yaml", "web: {target: gone}");
    repository.commit();
    repository.chart("../web");
    let packing = ["package", &repository.path("web"), "--destination", &repository.path("repo/all/charts")];
    assert_eq!(Ran::of(std::process::Command::new("helm").args(packing)).code, 0);
    assert_eq!(placed(&repository.findings()["items"]), ["TargetMissing default/all"]);
    assert_eq!(placed(&repository.check()["added"]), NONE);
}

#[test]
fn a_vpa_that_the_change_adds_is_younger_than_those_of_the_base_whatever_its_name() {
    let [target, existing] = sized("web");
    let edited = existing.clone().with(json!({"metadata": {"labels": {"edited": "yes"}}}));
    for kept in [existing, edited] {
        let head = [target.clone(), kept, vpa("autoscaler", &target, "Recreate")];
        assert_eq!(brief(&check(&sized("web"), &head, "-o json").json()["added"]), ["Overlap autoscaler"]);
    }
}
