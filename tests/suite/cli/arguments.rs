//! Flags, variables, help and exit statuses.

use std::process::Command;

use serde_json::json;

use super::{Workdir, assert_refused, column};
use crate::support::service::Ran;

#[test]
fn the_exit_status_tells_fine_from_found_from_no_answer() {
    let dir = Workdir::new();
    for (line, code) in [
        ("findings -A", 1),
        ("findings -A -o json", 1),
        ("findings -A --severity warning", 0),
        ("findings -n data", 0),
        ("overlaps -n shop", 1),
        ("overlaps -n data", 0),
        ("check -f shop.yaml", 0),
        ("why vpa checkout -n shop", 0),
        ("why vpa nothing -n shop", 2),
    ] {
        let ran = dir.run(&format!("{line} --from shop.yaml"));
        assert_eq!(ran.code, code, "{line}: {ran:?}");
    }
}

#[test]
fn flags_may_come_before_the_command() {
    let dir = Workdir::new();
    for line in [
        "-n data --from shop.yaml vpas",
        "-ndata --from=shop.yaml vpas",
        "--legacy-selectors --namespace data vpas --from shop.yaml",
    ] {
        assert_eq!(column(&dir.run(line), 0), ["postgres"], "{line}");
    }
    let named_like_a_command = dir.run("-n events vpas --from shop.yaml");
    assert_eq!(named_like_a_command.err, "No VPAs in namespace events; -A asks about all.\n");
}

#[test]
fn the_namespace_is_the_contexts_unless_one_is_named() {
    let dir = Workdir::new();
    let context = |name: &str| json!({"name": name, "context": {"cluster": "none", "namespace": name}});
    let config = json!({"current-context": "data", "contexts": [context("data"), context("shop")]});
    let config = dir.write("config", config.to_string());
    let rows = |flags: &str| {
        let ran = Ran::of(dir.command(&format!("vpas --from shop.yaml {flags}")).env("KUBECONFIG", &config));
        column(&ran, 0).len()
    };
    assert_eq!(["", "--context shop", "-n shop", "-A"].map(rows), [1, 4, 4, 5]);
}

#[test]
fn kubeconfigs_are_merged_as_kubectl_does_and_their_faults_named() {
    let dir = Workdir::new();
    let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "no-such-plugin"}});
    let clusters = json!({"clusters": [{"name": "c", "cluster": {"server": "http://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": plugin}]});
    let contexts = json!({"contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}]});
    let files = [dir.path("absent"), dir.write("a", clusters.to_string()), dir.write("b", contexts.to_string())];
    let run = |flags: &str| Ran::of(dir.command(&format!("vpas {flags}")).env("KUBECONFIG", files.join(":")));
    assert_refused(&run(""), &["no context is current (--context may be prod)"]);
    assert_refused(&run("--context nope"), &["there is no context \"nope\" (--context may be prod)"]);
    assert_refused(&run("--context prod"), &["cannot get credentials for http://127.0.0.1:1 from no-such-plugin"]);
}

#[test]
fn status_is_about_every_namespace_unless_one_is_named() {
    let dir = Workdir::new();
    let pods_in = |flags: &str| {
        let status = dir.run(&format!("status --from shop.yaml -o json {flags}")).json();
        status["sources"].as_array().unwrap().iter().find(|it| it["kind"] == "Pod").unwrap()["namespace"].clone()
    };
    assert_eq!(["", "-n shop"].map(pods_in), ["", "shop"]);
}

#[test]
fn a_typed_source_beats_the_environment_and_an_empty_variable_is_unset() {
    let dir = Workdir::new();
    let typed = Ran::of(
        dir.command("vpas -n data --from shop.yaml")
            .env("VPA_INDEX_SERVER", "not a URL")
            .env("VPA_INDEX_DATA_DIR", "none"),
    );
    assert_eq!((column(&typed, 0), typed.err.as_str()), (vec!["postgres"], ""));
    let empty = ["VPA_INDEX_SERVER", "VPA_INDEX_DATA_DIR", "VPA_INDEX_OVERLAP_POLICY"].map(|name| (name, ""));
    let from_variables = Ran::of(dir.command("vpas -n data").env("VPA_INDEX_FROM", "shop.yaml").envs(empty));
    assert_eq!(column(&from_variables, 0), ["postgres"]);
}

#[test]
fn errors_say_what_to_do_next() {
    let dir = Workdir::new();
    for (line, advice) in [
        ("findings", "pass --kubeconfig, or read files with --from"),
        ("history web --from shop.yaml", "needs --server or --data-dir"),
        ("vpas --at 2h --from shop.yaml", "needs --server or --data-dir"),
        ("vpas --at yesterday", "such as 2h"),
        ("vpas -n Shop", "not a namespace name"),
        ("vpas --data-dir data --from shop.yaml", "not both"),
        ("vpas --server ftp://127.0.0.1", "such as http://127.0.0.1:8080"),
        ("why vpa/ --from shop.yaml", "say what to explain"),
        ("vpas --at 2026-03-01T03:00:00", "with its zone"),
        ("why pod web -A", "use -n"),
        ("why pod web --from shop.yaml", "check the name and -n"),
        ("check -f - --from -", "put one of them in a file"),
        ("serve --from shop.yaml --listen 8080", "such as 127.0.0.1:8080"),
        ("serve --from shop.yaml --max-disk 1MiB", "minimum of 32MiB"),
    ] {
        assert_refused(&dir.run(line), &[advice]);
    }
}

#[test]
fn a_port_in_use_is_named_before_the_advice() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ran = Workdir::new().run(&format!("serve --from shop.yaml --listen {}", taken.local_addr().unwrap()));
    assert_refused(&ran, &["in use", "; choose another --listen\n"]);
}

#[test]
fn kubectls_spellings_work() {
    let dir = Workdir::new();
    for kind in ["StatefulSet", "statefulsets", "sts"] {
        assert_eq!(column(&dir.run(&format!("vpas -A --target-kind {kind} --from shop.yaml")), 1), ["postgres"]);
    }
    assert_eq!(dir.run("check -R -f . --from shop.yaml").code, 0);
    assert_eq!(dir.run("version").out, format!("vpa-index {}\n", env!("CARGO_PKG_VERSION")));
}

pub fn commands(dir: &Workdir) -> Vec<String> {
    let help = dir.run("--help").out;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<String> = listed.map(|line| line.split_whitespace().next().unwrap().to_owned()).collect();
    assert!(names.len() > 10, "{help}");
    names.into_iter().filter(|name| name != "help").collect()
}

#[test]
fn every_command_has_examples_whose_flags_it_takes() {
    let dir = Workdir::new();
    for name in commands(&dir) {
        let help = dir.run(&format!("{name} --help")).out;
        let (_, examples) = help.split_once("Examples:\n").unwrap_or_else(|| panic!("{name} has no examples"));
        for example in examples.lines() {
            let words = example.split_once("vpa-index ").unwrap().1.split([')', '>']).next().unwrap();
            // Words are checked in order, so --help is reached only if the rest is right.
            let ran = dir.run(&format!("{words} --help"));
            assert!(ran.code == 0 && ran.out.contains(&format!("Usage: vpa-index {name}")), "{example}: {ran:?}");
        }
    }
}

#[test]
fn completions_complete() {
    let dir = Workdir::new();
    let script = dir.write("script", dir.run("completions bash").out);
    let try_it = r#"source "$0"; function=$(complete -p vpa-index | sed 's/.*-F \([^ ]*\).*/\1/')
        COMP_WORDS=(vpa-index "$@"); COMP_CWORD=$#
        $function vpa-index "${COMP_WORDS[$#]}" "${COMP_WORDS[$#-1]}"; echo "${COMPREPLY[@]}""#;
    for (typed, offered) in
        [("find", "findings"), ("findings --severity w", "warning"), ("node-groups --ser", "--server")]
    {
        let ran = Ran::of(Command::new("bash").args(["-c", try_it, &script]).args(typed.split(' ')));
        assert_eq!(ran.out.trim_end(), offered, "{typed}: {ran:?}");
    }
    for shell in ["zsh", "fish", "powershell"] {
        assert!(dir.run(&format!("completions {shell}")).out.contains("node-groups"), "{shell}");
    }
}
