//! `findings` and `check` as a gate on a repository's pull requests.

mod alternatives;
mod coverage;
mod deletions;
mod deployers;
mod folders;
mod inputs;
mod installers;
mod rendering;
mod reports;
mod retargets;
mod revisions;
mod untrusted;

use std::process::Command;

use serde_json::{Value, json};

use crate::cli::Workdir;
use crate::support::each;
use crate::support::objects::{Edit, deployment, object, vpa};
use crate::support::service::Ran;

/// A Deployment in `shop` and its VPA, of one name.
fn sized(name: &str) -> [Value; 2] {
    let target = deployment("shop", name);
    [target.clone(), vpa(name, &target, "Recreate")]
}

fn helm_release(name: &str) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", name).with(json!({"spec": {"chart": {}}}))
}

fn check(base: &[Value], head: &[Value], flags: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("base.json", base);
    dir.dump("head.json", head);
    dir.run(&format!("check -f head.json --base base.json {flags}"))
}

fn findings(objects: &[Value], flags: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("all.json", objects);
    dir.run(&format!("findings -A --from all.json {flags}"))
}

/// Each finding as `Reason name`.
fn brief(findings: &Value) -> Vec<String> {
    each(findings, "/reason").iter().zip(each(findings, "/object/name")).map(|(a, b)| format!("{a} {b}")).collect()
}

/// A Deployment and its VPA, of one name and in no namespace.
fn unplaced(name: &str) -> [Value; 2] {
    sized(name).map(|it| it.with(json!({"metadata": {"namespace": null}})))
}

/// A git checkout in `repo`. Commands run beside it.
struct Repository(Workdir);

impl std::ops::Deref for Repository {
    type Target = Workdir;

    fn deref(&self) -> &Workdir {
        &self.0
    }
}

impl Repository {
    fn new() -> Self {
        let repository = Self(Workdir::new());
        repository.put("README.md", "");
        repository.git("init --quiet");
        repository
    }

    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        let ran = Ran::of(git.current_dir(self.path("repo")).args(line.split(' ')));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }

    fn commit(&self) {
        self.git("add --all");
        self.git("commit --quiet --message=base");
    }

    fn put(&self, name: &str, text: impl ToString) {
        self.write(&format!("repo/{name}"), text.to_string());
    }

    /// Each object is on a line of its own: 2, 4 and so on.
    fn objects(&self, name: &str, objects: &[Value]) {
        self.put(name, String::from_iter(objects.iter().map(|it| format!("---\n{it}\n"))));
    }

    fn kustomization(&self, folder: &str, fields: Value) {
        self.put(&format!("{folder}/kustomization.yaml"), fields);
    }

    /// The chart makes a Deployment that is named after the release, and a VPA on `.Values.target`, which by
    /// default is that Deployment.
    fn chart(&self, folder: &str) {
        let [workload, sizer] =
            unplaced("NAME").map(|it| it.with(json!({"metadata": {"name": "RELEASE"}})).to_string());
        let template = |text: &str| {
            let text = text.replace("RELEASE", "{{ .Release.Name }}");
            format!("---\n{}", text.replace("NAME", "{{ .Values.target | default .Release.Name }}"))
        };
        self.put(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        self.put(&format!("{folder}/templates/workload.yaml"), template(&workload));
        self.put(&format!("{folder}/templates/vpa.yaml"), template(&sizer));
    }

    fn findings(&self) -> Value {
        self.run("findings -A -o json --from repo").json()
    }

    fn check(&self) -> Value {
        self.run("check -f repo --base-ref HEAD -o json").json()
    }
}

/// Each finding as `Reason namespace/name`.
fn placed(findings: &Value) -> Vec<String> {
    let text = |finding: &Value, pointer: &str| finding.pointer(pointer).unwrap().as_str().unwrap().to_owned();
    let line = |it| format!("{} {}/{}", text(it, "/reason"), text(it, "/object/namespace"), text(it, "/object/name"));
    findings.as_array().unwrap().iter().map(line).collect()
}

/// How many VPAs were read, and how many checked.
fn counts(answer: &Value) -> [u64; 2] {
    ["read", "checked"].map(|field| answer["vpas"][field].as_u64().unwrap())
}

const NONE: [&str; 0] = [];
