//! The gate on a checkout. Each app has a base and an overlay, which the user's kustomize renders.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::generated::{Fleet, STANDARD, name};
use crate::measure::{Samples, figure, measure, show};
use crate::support::command;
use crate::support::objects::Edit;

const RUNS: usize = 3;

pub fn run() {
    for apps in [10, 1_000] {
        let (fleet, checkout) = (Fleet { apps, ..STANDARD }, tempfile::tempdir().unwrap());
        (0..apps).for_each(|app| write_app(checkout.path(), fleet, app, &name(app)));
        let commit =
            "git init -q && git add . && git -c user.name=bench -c user.email=bench@example.com commit -qm apps";
        assert!(Command::new("sh").current_dir(&checkout).args(["-c", commit]).status().unwrap().success());
        write_app(checkout.path(), fleet, 3, "renamed");
        let [findings, check] = ["findings -A --from .", "check --base-ref HEAD"].map(|line| {
            let run = |_| {
                let mut program = command();
                program.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&checkout);
                let measured = measure(program.args(line.split(' ')));
                assert_eq!(measured.output.matches("TargetMissing").count(), 1, "{}", measured.output);
                measured.took
            };
            show((0..RUNS).map(run).collect::<Samples>().median())
        });
        let what = format!("A checkout of {apps} overlays: `findings`; `check` of one renamed Deployment");
        figure(&what, &format!("{findings}; {check}"), "");
    }
}

fn write_app(checkout: &Path, fleet: Fleet, app: usize, deployment_name: &str) {
    let metadata = |name: &str| json!({"metadata": {"name": name, "namespace": null}});
    for (file, content) in [
        ("base/deployment.yaml", fleet.deployment(app).with(metadata(deployment_name))),
        ("base/vpa.yaml", fleet.vpa(app).with(metadata(&name(app)))),
        ("base/kustomization.yaml", json!({"resources": ["deployment.yaml", "vpa.yaml"]})),
        ("prod/kustomization.yaml", json!({"resources": ["../base"], "namespace": fleet.namespace(app)})),
    ] {
        let path = checkout.join("apps").join(name(app)).join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, serde_saphyr::to_string(&content).unwrap()).unwrap();
    }
}
