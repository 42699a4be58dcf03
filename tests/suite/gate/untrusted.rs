//! A pull request makes the renderers run nothing, fetch nothing and read nothing outside the checkout.

use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};

use super::{Repository, counts, sized, unplaced};
use crate::findings::says;
use crate::support::objects::{deployment, object};

fn with_web(fields: &Value) -> Repository {
    let repository = Repository::new();
    repository.objects("app/web.yaml", &unplaced("web"));
    let mut all = json!({"resources": ["web.yaml"], "namespace": "shop"});
    all.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    repository.kustomization("app", all);
    repository
}

/// Each field in which kustomize would follow a path or a URL.
fn naming(place: &str) -> Vec<Value> {
    let builtin = |kind: &str, field: &str| {
        format!("apiVersion: builtin\nkind: {kind}\nmetadata: {{name: x}}\n{field}: {place}\n")
    };
    vec![
        json!({"resources": ["web.yaml", place]}),
        json!({"bases": [place]}),
        json!({"Resources": [place]}),
        json!({"components": [place]}),
        json!({"patches": [{"path": place}]}),
        json!({"patches": [{"Path": place}]}),
        json!({"patchesStrategicMerge": [place]}),
        json!({"patchesJson6902": [{"path": place, "target": {"kind": "Deployment", "name": "web"}}]}),
        json!({"replacements": [{"path": place}]}),
        json!({"configurations": [place]}),
        json!({"crds": [place]}),
        json!({"openapi": {"path": place}}),
        json!({"configMapGenerator": [{"name": "x", "files": [place], "envs": [place]}]}),
        json!({"secretGenerator": [{"name": "x", "files": [place]}]}),
        json!({"generators": [place], "validators": [place]}),
        json!({"transformers": [place]}),
        json!({"transformers": [builtin("PatchTransformer", "path")]}),
        json!({"transformers": [builtin("ValueAddTransformer", "targetFilePath")]}),
        json!({"helmCharts": [{"name": "x", "repo": place, "valuesFile": place}]}),
    ]
}

struct Listener(TcpListener);

impl Listener {
    fn new() -> (Self, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/team/repository/a.yaml", listener.local_addr().unwrap());
        (Self(listener), url)
    }

    fn was_called(&self) -> bool {
        self.0.accept().is_ok()
    }
}

#[test]
fn no_field_of_a_kustomization_is_fetched() {
    let (listener, url) = Listener::new();
    for fields in naming(&url) {
        let ran = with_web(&fields).run("findings -A --from repo --render-timeout 20s");
        assert!(ran.code == 0 && !listener.was_called(), "{fields}: {ran:?}");
    }
}

#[test]
fn a_chart_fetches_no_schema_dependency_or_values() {
    let ((listener, url), repository) = (Listener::new(), Repository::new());
    repository.chart("charts/web");
    repository.put("charts/web/values.schema.json", json!({"$ref": url}));
    let dependencies = json!([{"name": "cache", "version": "1.0.0", "repository": url}]);
    repository.put(
        "charts/web/Chart.yaml",
        json!({"apiVersion": "v2", "name": "web", "version": "1.0.0", "dependencies": dependencies}),
    );
    assert_eq!(counts(&repository.findings()), [1, 1]);
    let mut application = object("argoproj.io/v1alpha1", "Application", "argocd", "web");
    application["spec"] = json!({"source": {"path": "charts/web", "helm": {"valueFiles": [url]}}});
    repository.objects("application.yaml", &[application]);
    says(&repository.findings()["unknown"][0], "are not in the checkout");
    assert!(!listener.was_called());
}

#[test]
fn what_is_left_beside_a_remote_base_is_rendered_even_with_a_patch_for_that() {
    let patch = deployment("shop", "remote").to_string();
    let repository =
        with_web(&json!({"bases": ["https://user:hunter2@git.test/team/base"], "patches": [{"patch": patch}]}));
    repository.objects("app/web.yaml", &[&unplaced("web")[..], &unplaced("remote")[1..]].concat());
    let answer = repository.findings();
    assert_eq!((&answer["items"], counts(&answer)), (&json!([]), [2, 1]));
    says(&answer["unknown"][0], "git.test/team/base is remote, and nothing is fetched");
    assert!(!answer.to_string().contains("hunter2"));
}

#[test]
fn nothing_outside_the_checkout_is_read() {
    for place in ["../../outside/vpa.yaml", "../../outside", "link.yaml", "linked/vpa.yaml", "../.git/vpa.yaml"] {
        let repository = with_web(&json!({"resources": ["web.yaml", place]}));
        let outside = repository.dump("outside/vpa.yaml", &sized("private"));
        repository.write("outside/kustomization.yaml", "resources: [vpa.yaml]");
        repository.objects(".git/vpa.yaml", &sized("private"));
        for link in ["repo/app/link.yaml", "repo/loose.yaml"] {
            symlink(&outside, repository.path(link)).unwrap();
        }
        symlink(repository.path("outside"), repository.path("repo/app/linked")).unwrap();
        let answer = repository.findings();
        assert_eq!(counts(&answer), [1, 1], "{place}");
        assert!(answer["unknown"].to_string().contains("is outside the checkout"), "{answer:#}");
    }
}

#[test]
fn a_chart_with_a_link_that_leaves_the_checkout_is_not_rendered() {
    let repository = Repository::new();
    repository.chart("web");
    symlink(repository.write("private.yaml", "target: private"), repository.path("repo/web/values.yaml")).unwrap();
    let answer = repository.findings();
    says(&answer["unknown"][0], "values.yaml is outside the checkout");
    assert!(!answer.to_string().contains("private"));
}

#[test]
fn no_plugin_is_run() {
    for field in ["generators", "transformers", "validators"] {
        let repository = with_web(&json!({field: ["plugin.yaml"]}));
        let script = repository.write("repo/app/plugin", format!("#!/bin/sh\ntouch {}\n", repository.path("ran")));
        std::fs::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
        let annotations = json!({"config.kubernetes.io/function": format!("exec: {{path: {script}}}")});
        let metadata = json!({"name": "plugin", "annotations": annotations});
        repository
            .put("app/plugin.yaml", json!({"apiVersion": "example.com/v1", "kind": "Plugin", "metadata": metadata}));
        let read = counts(&repository.findings())[0];
        assert_eq!((read, Path::new(&repository.path("ran")).exists()), (u64::from(field != "transformers"), false));
    }
}

#[test]
fn a_chart_that_never_ends_or_prints_too_much_is_given_up() {
    let endless = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}";
    let long = "kind: ConfigMap\napiVersion: v1\nmetadata: {name: x}\n#{{ repeat 70000000 \"x\" }}";
    for (template, timeout, cause) in [(endless, "1s", "helm took over 1 s"), (long, "5m", "helm printed over 64 MiB")]
    {
        let repository = Repository::new();
        repository.chart("web");
        repository.put("web/templates/more.yaml", template);
        let ran = repository.run(&format!("findings -A -o json --from repo --render-timeout {timeout}"));
        says(&ran.json()["unknown"][0], cause);
    }
}

#[test]
fn a_kustomization_that_includes_itself_is_unknown() {
    let repository = with_web(&json!({"bases": ["../other"]}));
    repository.kustomization("other", json!({"resources": ["../app"]}));
    repository.kustomization("top", json!({"resources": ["../app"]}));
    says(&repository.findings()["unknown"][0], "includes itself");
}
