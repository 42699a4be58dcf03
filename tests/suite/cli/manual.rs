//! The README and the guide are held to what their commands really print.
//!
//! A `console` block shows commands with their output, and an `sh` block commands alone.
//! `VPA_INDEX_TEST_BINARY` puts an installed binary in the place of the built one.

use std::path::Path;
use std::process::Command;

use super::{Workdir, arguments};
use crate::support::objects::{app, vpa};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, eventually};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

fn read(page: &str) -> String {
    std::fs::read_to_string(Path::new(CHECKOUT).join(page)).unwrap()
}

/// A page's commands, each with the output that is shown for it.
pub fn commands(page: &str) -> Vec<(String, Option<String>)> {
    let mut commands = Vec::new();
    for block in read(page).split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", lines) => {
                commands.extend(lines.lines().map(|line| (line.split(" #").next().unwrap().trim().to_owned(), None)))
            }
            ("console", session) => {
                for exchange in format!("\n{session}").split("\n$ ").skip(1) {
                    let (line, output) = exchange.split_once('\n').unwrap_or((exchange, ""));
                    commands.push((line.to_owned(), Some(output.trim_end().to_owned())));
                }
            }
            _ => {}
        }
    }
    commands
}

/// A home outside the checkout, with the examples, and the binary where `cargo install` puts it.
fn home() -> Workdir {
    let dir = Workdir::new();
    for example in ["examples/shop.yaml", "examples/pull-request.yaml"] {
        dir.write(example, read(example));
    }
    let binary = std::env::var("VPA_INDEX_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_vpa-index").into());
    std::fs::create_dir_all(dir.path(".cargo/bin")).unwrap();
    std::os::unix::fs::symlink(binary, dir.path(".cargo/bin/vpa-index")).unwrap();
    dir
}

fn shell(home: &Workdir, kubeconfig: &str, line: &str) -> Command {
    let mut shell = Command::new("sh");
    let path = format!("{}:{}", home.path(".cargo/bin"), std::env::var("PATH").unwrap());
    shell.env_clear().env("PATH", path).env("HOME", home.path("")).env("KUBECONFIG", kubeconfig);
    shell.current_dir(&home.0).args(["-c", line]);
    shell
}

#[track_caller]
fn assert_prints(home: &Workdir, kubeconfig: &str, line: &str, shown: &str) {
    assert_eq!(Ran::of(&mut shell(home, kubeconfig, &format!("{line} 2>&1"))).out.trim_end(), shown, "{line}");
}

/// Starts the service on a free port, and tries the query that it prints and the page.
fn serve(home: &Workdir, kubeconfig: &str, line: &str) -> Service {
    let service = Service::launch(&mut shell(home, kubeconfig, &format!("exec {line}")));
    eventually("a query to try", || service.process.log().contains("Try: "));
    if !line.contains("--from") {
        service.wait_until_synced();
    }
    let log = service.process.log();
    let path = log.lines().find_map(|line| line.strip_prefix(&format!("Try: curl {}", service.url))).unwrap();
    assert!(service.fetch(path).text().contains("Overlap"), "{line}");
    assert!(service.fetch("/").text().contains("<title>"), "{line}");
    service
}

#[test]
fn the_readme_works_as_written() {
    let (home, cluster, web) = (home(), ControlPlane::start(), app("shop", "web"));
    cluster.apply_all(&[&web[..], &[vpa("web", &web[0], "Initial"), vpa("web-too", &web[0], "Initial")]].concat());
    let (kubeconfig, mut service, mut outputs) = (cluster.kubeconfig("admin"), None::<Service>, 0);
    for (line, shown) in commands("README.md") {
        let line = line.replace("cargo run --", "vpa-index");
        let line = line.replace("http://127.0.0.1:8080", service.as_ref().map_or("", |it| &it.url));
        match shown {
            // The first is running now, and tests/install does the second.
            None if line == "tests/run" || line == "cargo install --locked --path ." => {}
            None if line.starts_with("vpa-index serve") => service = Some(serve(&home, &kubeconfig, &line)),
            None => {
                let ran = Ran::of(&mut shell(&home, &kubeconfig, &line));
                assert!(ran.code == i32::from(line.contains("findings")) && ran.err.is_empty(), "{line}: {ran:?}");
                assert!(ran.out.contains("web") || line.starts_with("ln "), "{line}: {ran:?}");
            }
            Some(shown) => {
                assert_prints(&home, &kubeconfig, &line, &shown);
                outputs += 1;
            }
        }
    }
    assert!(outputs > 0);
    let from_cluster = service.unwrap();
    assert_eq!(from_cluster.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
    from_cluster.stop();
}

#[test]
fn the_guides_show_what_the_examples_give() {
    let home = home();
    let on_examples = ["docs/guide.md", "docs/sizing.md"]
        .into_iter()
        .flat_map(commands)
        .filter(|(line, _)| line.contains("examples/"));
    let checked = on_examples.map(|(line, shown)| assert_prints(&home, "/nonexistent", &line, &shown.unwrap()));
    assert!(checked.count() > 2);
}

#[test]
fn the_reference_names_every_command_flag_and_variable() {
    let (dir, reference) = (Workdir::new(), read("docs/commands.md") + &read("docs/configuration.md"));
    for name in arguments::commands(&dir) {
        assert!(reference.contains(&format!("`{name}")), "{name}");
        let help = dir.run(&format!("{name} --help")).out;
        let words = Vec::from_iter(help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_'));
        for flag in words.iter().filter(|word| word.starts_with("--")) {
            assert!(reference.contains(flag), "{flag} of {name}");
        }
        // The reference gives the rule by which a flag's name makes its variable's.
        for variable in words.iter().filter_map(|word| word.strip_prefix("VPA_INDEX_")) {
            let flag = format!("--{}", variable.to_lowercase().replace('_', "-"));
            assert!(words.contains(&flag.as_str()), "VPA_INDEX_{variable} of {name}");
        }
    }
}
