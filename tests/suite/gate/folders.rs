//! A repository as it is checked out.

use serde_json::json;

use super::{brief, findings, sized};
use crate::cli::{Workdir, assert_refused};
use crate::findings::{hpa, policies, says};
use crate::support::objects::{Edit, deployment, vpa};

const UNQUOTED: &str = "\
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {namespace: shop, name: api}
spec:
  targetRef: {kind: Deployment, name: api}
  updatePolicy: {updateMode: Off}
";

/// `repo`, with a VPA whose target is missing.
fn repository() -> Workdir {
    let dir = Workdir::new();
    dir.dump("repo/base/app.json", &[deployment("shop", "api"), sized("typo")[1].clone()]);
    dir
}

#[test]
fn a_broken_file_of_another_kind_is_skipped_unless_it_is_named() {
    let dir = repository();
    dir.write(
        "repo/bootstrap.yaml",
        "apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nextra: [${gateway}]\n",
    );
    let ran = dir.run("findings -A -o json --from repo");
    assert_eq!(brief(&ran.json()["items"]), ["TargetMissing typo"]);
    assert_eq!(ran.err.matches("warning: skipped repo/bootstrap.yaml: not valid YAML").count(), 1, "{ran:?}");
    assert_refused(&dir.run("findings -A --from repo/base --from repo/bootstrap.yaml"), &["line 3"]);
}

#[test]
fn a_broken_vpa_or_workload_is_refused_until_it_is_excluded() {
    for kind in ["VerticalPodAutoscaler", "Deployment"] {
        let dir = repository();
        dir.write("repo/dev/new.yaml", format!("apiVersion: v1\nkind: {kind}\n# see {{{{ docs }}}}\nspec: [\n"));
        assert_refused(&dir.run("findings -A --from repo"), &["repo/dev/new.yaml"]);
        for pattern in ["dev", "dev/", "new.*", "repo/**/new.yaml"] {
            assert_eq!(dir.run(&format!("findings -A --from repo --exclude {pattern}")).code, 1, "{pattern}");
        }
    }
}

#[test]
fn a_variable_makes_only_its_field_unknown() {
    let api = deployment("shop", "api").with(json!({"spec": {"replicas": "${replicas:=2}"}}));
    let answer = findings(&[api, sized("api")[1].clone(), sized("typo")[1].clone()], "-o json").json();
    assert_eq!(brief(&answer["items"]), ["TargetMissing typo"]);
    assert_eq!(
        answer["unknown"],
        json!(["spec.replicas of Deployment shop/api: it is a variable that is yet to be filled in"])
    );
}

#[test]
fn without_rendering_an_overlay_is_read_as_written_and_its_patches_are_no_objects() {
    let dir = repository();
    dir.write("repo/base/kustomization.yaml", "resources: [app.json]\n");
    dir.write("repo/prod/kustomization.yaml", "resources: [../base]\npatches: [{path: more.yaml}]\n");
    dir.dump("repo/prod/more.yaml", &[deployment("shop", "typo")]);
    let answer = dir.run("findings -A -o json --from repo --no-render").json();
    assert_eq!(brief(&answer["items"]), ["TargetMissing typo"]);
    says(&answer["unknown"][0], "`kustomize build repo/prod`");
}

#[test]
fn without_rendering_a_helm_template_is_called_that() {
    let dir = repository();
    dir.write("repo/chart/Chart.yaml", "apiVersion: v2\nname: api\n");
    dir.write("repo/chart/templates/vpa.yaml", "{{- if .Values.on }}\nkind: VerticalPodAutoscaler\n{{- end }}\n");
    says(&dir.run("findings -A -o json --from repo --no-render").json()["unknown"][0], "`helm template repo/chart`");
    assert_refused(&dir.run("findings --from repo/chart/templates"), &["a template", "`helm template`"]);
    assert_refused(&dir.run("findings --from repo/chart/templates/vpa.yaml"), &["not valid YAML", "Helm template"]);
}

#[test]
fn a_template_that_is_valid_yaml_is_not_judged() {
    let (dir, [api, sizer]) = (Workdir::new(), sized("api"));
    dir.dump("repo/api.json", &[api]);
    let policy = json!({"containerName": "*", "minAllowed": {"cpu": "{{ .cpu }}"}});
    dir.write("repo/vpa.yaml", sizer.with(policies(json!([policy]))).to_string());
    let answer = dir.run("findings -A -o json --from repo").json();
    assert_eq!((&answer["items"], &answer["vpas"]["unread"]), (&json!([]), &json!(["repo/vpa.yaml"])));
}

#[test]
fn an_unquoted_off_is_an_error_unless_kustomize_quotes_it() {
    let dir = Workdir::new();
    dir.write("repo/vpa.yaml", UNQUOTED);
    dir.write("base.yaml", UNQUOTED.replace("Off", "'Off'"));
    assert_eq!(brief(&dir.run("findings -A -o json --from repo").json()["items"]), ["InvalidSpec api"]);
    assert_eq!(dir.run("check -f repo --base base.yaml").code, 1);
    dir.write("repo/kustomization.yaml", "resources: [vpa.yaml]\n");
    assert_eq!(["repo", "repo/vpa.yaml"].map(|path| dir.run(&format!("findings -A --from {path}")).code), [0, 0]);
}

#[test]
fn a_mode_that_is_a_variable_is_not_taken_to_be_on() {
    let api = deployment("shop", "api");
    let ran = findings(&[vpa("api", &api, "${MODE:=Off}"), hpa(&api, &[]), api], "");
    assert!(ran.code == 0 && ran.err.contains("updateMode of VerticalPodAutoscaler shop/api"), "{ran:?}");
}

#[test]
fn a_file_that_its_kustomization_no_longer_lists_is_deleted() {
    let (dir, [api, sizer]) = (Workdir::new(), sized("api"));
    for (tree, listed) in [("base", "[api.json, vpa.json]"), ("head", "[vpa.json]")] {
        dir.write(&format!("{tree}/api.json"), api.to_string());
        dir.write(&format!("{tree}/vpa.json"), sizer.to_string());
        dir.write(&format!("{tree}/Kustomization"), format!("resources: {listed}\n"));
    }
    let ran = dir.run("check -f head --base base");
    assert!(ran.code == 1 && ran.err.contains("head/api.json: no kustomization lists it"), "{ran:?}");
}
