//! The manual is held to the binary: its examples to what they print, and its flags and links to what exists.
//!
//! A `console` block shows commands with their output, and an `sh` block commands alone. A last line
//! of `…` stands for the rest of an output.
//! `VPA_INDEX_TEST_BINARY` puts an installed binary in the place of the built one.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use regex::Regex;

use super::{Workdir, arguments};
use crate::support::objects::{app, vpa};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, eventually};

const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// The examples that hold this replay a recording of the real VPA, and `plans::recorded` checks them.
pub const OF_THE_RECORDING: &str = "-n rollout";

pub fn read(page: &str) -> String {
    std::fs::read_to_string(Path::new(CHECKOUT).join(page)).unwrap()
}

/// The files that fit some patterns, as paths from the top of the checkout.
fn files(patterns: &[&str]) -> Vec<String> {
    let top = glob::Pattern::escape(CHECKOUT);
    let found = patterns.iter().flat_map(|pattern| glob::glob(&format!("{top}/{pattern}")).unwrap());
    found.map(|path| path.unwrap().strip_prefix(CHECKOUT).unwrap().to_str().unwrap().to_owned()).collect()
}

pub fn pages() -> Vec<String> {
    files(&["README.md", "docs/*.md"])
}

/// A page without its code blocks.
fn prose(page: &str) -> String {
    read(page).split("```").step_by(2).collect()
}

/// The first group of each match.
pub fn captured(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// What a command printed, cut short where the manual cuts it short.
pub fn as_far_as_shown(printed: &str, shown: &str) -> String {
    let lines = shown.lines().count() - 1;
    if shown.ends_with("\n…") && printed.lines().count() > lines {
        printed.lines().take(lines).chain(["…"]).join("\n")
    } else {
        printed.trim_end().to_owned()
    }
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
fn assert_prints(home: &Workdir, line: &str, shown: &str) {
    let printed = Ran::of(&mut shell(home, "/nonexistent", &format!("{line} 2>&1"))).out;
    assert_eq!(as_far_as_shown(&printed, shown), shown, "{line}");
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
    let (kubeconfig, mut service) = (cluster.kubeconfig("admin"), None::<Service>);
    for (line, _) in commands("README.md").into_iter().filter(|(line, _)| !line.contains(OF_THE_RECORDING)) {
        match line.as_str() {
            // The first is running now, and tests/install does the second.
            "tests/run" | "cargo install --locked --path ." => {}
            _ if line.starts_with("vpa-index serve") => service = Some(serve(&home, &kubeconfig, &line)),
            _ => {
                let ran = Ran::of(&mut shell(&home, &kubeconfig, &line));
                assert!(ran.code == i32::from(line.contains("findings")) && ran.err.is_empty(), "{line}: {ran:?}");
                assert!(ran.out.contains("web") || line.starts_with("ln "), "{line}: {ran:?}");
            }
        }
    }
    let from_cluster = service.unwrap();
    assert_eq!(from_cluster.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
    from_cluster.stop();
}

#[test]
fn the_manual_shows_what_the_example_files_give() {
    let home = home();
    let all = pages().into_iter().flat_map(|page| commands(&page));
    let on_examples = all.filter(|(line, _)| line.contains("examples/") && !line.starts_with("vpa-index serve"));
    let checked = on_examples.map(|(line, shown)| assert_prints(&home, &line, &shown.unwrap()));
    assert!(checked.count() > 6);
}

/// The `--help` of every command.
fn helps(dir: &Workdir) -> Vec<String> {
    let names = arguments::commands(dir).into_iter().chain(["fleet init".to_owned()]);
    names.map(|name| dir.run(&format!("{name} --help")).out).collect()
}

#[test]
fn every_flag_has_a_help_text() {
    for help in helps(&Workdir::new()) {
        // The text follows the flag and its value, on the same line or the next. What clap adds is in brackets.
        let flags = captured(r"(?m)^ {2}(?:-\w,| {3}) (--[\w-]+)", &help);
        let described = captured(r"(?m)^ {2}(?:-\w,| {3}) (--[\w-]+)(?:\[=\S+| <\S+)?(?: {2,}|\n {7,})[^\s\[]", &help);
        assert!(!flags.is_empty() && described == flags, "{help}");
    }
}

#[test]
fn every_variable_is_named_after_its_flag() {
    for help in helps(&Workdir::new()) {
        for variable in captured(r"VPA_INDEX_(\w+)", &help) {
            assert!(help.contains(&format!("--{}", variable.to_lowercase().replace('_', "-"))), "{variable}");
        }
    }
}

#[test]
fn every_flag_that_the_manual_names_exists() {
    let flag = r"(--[a-z][a-z-]*)";
    let known = BTreeSet::from_iter(captured(flag, &helps(&Workdir::new()).concat()));
    // Code that begins with one of these is about another program.
    let foreign = [
        "--audit-",
        "--long",
        "--output-branch-manifests",
        "aws ",
        "kubectl apply",
        "kubectl patch",
        "tests/",
        "zstd ",
    ];
    for page in pages() {
        let in_prose = captured("`([^`]+)`", &prose(&page));
        let in_prose = in_prose.into_iter().filter(|code| !foreign.iter().any(|start| code.starts_with(start)));
        let in_blocks = captured(r"(?m)^(?:\$ |kubectl )?vpa-index ([a-z](?:[^|`\\\n]|\\\n)*)", &read(&page));
        for named in in_prose.chain(in_blocks).flat_map(|code| captured(flag, &code)) {
            assert!(known.contains(&named), "{page} names {named}");
        }
    }
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let is_kept = |character: &char| character.is_alphanumeric() || ['-', '_'].contains(character);
    let anchor = |heading: String| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect();
    captured(r"(?m)^#+ (.*)", &prose(page)).into_iter().map(anchor).collect()
}

#[test]
fn every_link_and_anchor_resolves() {
    let mut checked = 0;
    for page in files(&["*.md", "docs/*.md", "tests/*/*.md"]) {
        for link in captured(r"\]\(([^):]+)\)", &prose(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone().into() } else { Path::new(&page).with_file_name(file) };
            assert!(Path::new(CHECKOUT).join(&target).exists(), "{page} links to {link}");
            let has_anchor = || anchors(target.to_str().unwrap()).iter().any(|known| known == anchor);
            assert!(anchor.is_empty() || has_anchor(), "{page} links to {link}");
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn the_readme_lists_every_page() {
    let listed = captured(r"(?m)^\| \[[^\]]+\]\((docs/[\w-]+\.md)\)", &read("README.md"));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(files(&["docs/*.md"])));
}
