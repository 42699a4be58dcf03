//! What reaches a terminal, and what reaches a pipe.

use std::process::{Command, Stdio};

use anstream::adapter::strip_str;
use serde_json::{Value, json};

use super::Workdir;
use crate::support::Service;
use crate::support::objects::{Edit, app, deployment, recommendation, vpa};
use crate::support::service::Ran;

/// What a shell line shows on a terminal of 72 columns. `$V` is the binary.
pub fn on_terminal(dir: &Workdir, line: &str) -> String {
    let line = format!("stty cols 72 rows 24; {line}");
    let mut script = Command::new("script");
    match cfg!(target_os = "linux") {
        true => script.args(["-qc", &line, "/dev/null"]),
        false => script.args(["-q", "/dev/null", "sh", "-c", &line]),
    };
    script.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("KUBECONFIG", "/nonexistent");
    script.env("TERM", "xterm").env("V", env!("CARGO_BIN_EXE_vpa-index")).current_dir(&dir.0);
    Ran::of(&mut script).out.replace("\r\n", "\n")
}

const ONE_FINDING: &str = "findings -n shop --reason HpaConflict --from shop.yaml";

#[test]
fn a_pipe_gets_no_colour_progress_or_wrapping() {
    let piped = Workdir::new().run(ONE_FINDING);
    assert!(!piped.out.contains('\x1b') && piped.err == "4 VPAs: 4 checked, 0 unknown\n", "{piped:?}");
    assert!(piped.out.lines().any(|line| line.len() > 100), "{piped:?}");
}

#[test]
fn a_terminal_gets_progress_that_is_erased_and_then_colour() {
    let shown = on_terminal(&Workdir::new(), &format!("$V {ONE_FINDING}"));
    let (progress, table) = shown.rsplit_once("\x1b[2K").unwrap_or_else(|| panic!("no line was erased: {shown:?}"));
    assert!(progress.contains("reading: ") && table.contains("\x1b[31merror\x1b[0m"), "{shown:?}");
}

#[test]
fn a_terminal_gets_the_words_of_a_pipe_wrapped_to_its_width() {
    let dir = Workdir::new();
    let table = strip_str(&on_terminal(&dir, &format!("$V {ONE_FINDING} 2>/dev/null"))).to_string();
    assert!(table.lines().all(|line| line.len() <= 72), "{table}");
    assert!(table.split_whitespace().eq(dir.run(ONE_FINDING).out.split_whitespace()), "{table}");
}

#[test]
fn no_color_takes_away_only_the_colour() {
    let dir = Workdir::new();
    let [coloured, plain] =
        ["", "NO_COLOR=1"].map(|it| on_terminal(&dir, &format!("{it} $V {ONE_FINDING} 2>/dev/null")));
    assert_eq!(plain, strip_str(&coloured).to_string());
}

#[test]
fn output_that_is_redirected_from_a_terminal_is_that_of_a_pipe() {
    let dir = Workdir::new();
    on_terminal(&dir, &format!("$V {ONE_FINDING} >redirected"));
    assert_eq!(std::fs::read_to_string(dir.path("redirected")).unwrap(), dir.run(ONE_FINDING).out);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_status() {
    let dir = Workdir::new();
    for (line, code) in [
        ("vpas -A --from shop.yaml", 0),
        ("findings -A --reason Overlap -o json --from shop.yaml", 1),
        ("completions bash", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(dir.command(line).stdout(writer).stderr(Stdio::piped()));
        assert_eq!((ran.code, ran.err.as_str()), (code, ""), "{line}");
    }
}

#[test]
fn an_empty_table_is_no_clean_bill_after_a_filter_or_with_a_blind_spot() {
    let dir = Workdir::new();
    dir.dump("vpa.json", &[vpa("web", &deployment("default", "web"), "Recreate")]);
    for (line, note) in [
        ("findings -A --reason SelectorLeak --from shop.yaml", "No matching findings.\n"),
        ("vpas -A -l team --from shop.yaml", "No matching VPAs.\n"),
        ("machines -A --node other --from shop.yaml", "No matching Machines.\n"),
        ("findings --from vpa.json", "No findings in what could be seen.\n"),
        (
            "check -f vpa.json --from vpa.json",
            "seen, and no pod changes its VPA. Deletions were not checked: that takes --base or --base-ref.\n",
        ),
    ] {
        let ran = dir.run(line);
        assert!(ran.code == 0 && ran.out.is_empty() && ran.err.contains(note), "{line}: {ran:?}");
    }
}

fn assert_yaml_equals_json(dir: &Workdir, line: &str) -> String {
    let yaml = dir.run(&format!("{line} -o yaml")).out;
    // Without strict booleans, this reads YAML 1.1 as kubectl does.
    let read: Value = serde_saphyr::from_str(&yaml).unwrap();
    assert_eq!(read, dir.run(&format!("{line} -o json")).json(), "{yaml}");
    yaml
}

#[test]
fn a_findings_patch_is_yaml_too() {
    let (dir, [web, set, pod]) = (Workdir::new(), app("shop", "web"));
    let policies = |names: &[&str]| {
        let policies = Vec::from_iter(names.iter().map(|name| json!({"containerName": name})));
        json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}})
    };
    dir.dump("dump.json", &[vpa("web", &web, "Off").with(policies(&["main", "gone"])), web, set, pod]);
    let answer: Value = serde_saphyr::from_str(&dir.run("findings -A --from dump.json -o yaml").out).unwrap();
    assert_eq!(answer["items"][0]["patch"], policies(&["main"]));
}

#[test]
fn yaml_reads_back_as_the_json() {
    let lookalikes = [
        "Off",
        "no",
        "y",
        "null",
        "~",
        "",
        "1e3",
        "0755",
        "1_000",
        "0x1f",
        "1:30",
        "2026-01-01",
        "a: b",
        " a",
        "a\n\n b\n",
        "#",
        "<<",
    ];
    let annotations = Value::from_iter(lookalikes.iter().map(|it| (it.to_string(), json!(it))));
    let web = vpa("web", &deployment("default", "web"), "Off").with(json!({"metadata": {"annotations": annotations}}));
    let service = Service::of(&[web], &[]);
    let yaml = assert_yaml_equals_json(&Workdir::new(), &format!("why vpa web --server {}", service.url));
    for quoted in ["mode: \"Off\"", ": \"no\"", ": \"0755\"", ": \"1:30\"", ": \"2026-01-01\""] {
        assert!(yaml.contains(quoted), "{quoted} in {yaml}");
    }
}

#[test]
fn text_from_the_cluster_stays_text() {
    const HOSTILE: &str = "x\x1b[2J\x1b]0;title\x07\r\nforged\u{9b}\u{202e}\u{2028}\u{7f}";
    let mut recommended = recommendation(100);
    recommended["status"]["recommendation"]["containerRecommendations"][0]["containerName"] = json!(HOSTILE);
    let [deployment, set, pod] = app("default", "web");
    let labels = json!({"metadata": {"labels": {HOSTILE: HOSTILE}}, "spec": {HOSTILE: HOSTILE}});
    let vpas = [vpa("web", &deployment, HOSTILE).with(recommended).with(labels), vpa(HOSTILE, &deployment, "Recreate")];
    let pod = pod.with(json!({"spec": {"nodeName": HOSTILE}}));
    let (dir, service) = (Workdir::new(), Service::of(&[&[deployment, set, pod][..], &vpas].concat(), &[]));
    let is_inert = |text: &str| {
        !text.contains(|c: char| c.is_control() && c != '\n' || ['\u{202e}', '\u{2028}'].contains(&c))
            && !text.lines().any(|line| line.starts_with("forged"))
    };
    for line in ["vpas", "overlaps", "findings", "why pod web-pod", "why vpa web", "history web", "events"] {
        let line = format!("{line} --server {}", service.url);
        // With colour on, nothing is stripped on the way out.
        let table = Ran::of(dir.command(&line).env("CLICOLOR_FORCE", "1")).out;
        let unpainted =
            ["0", "1", "2", "31", "32", "33"].iter().fold(table, |text, it| text.replace(&format!("\x1b[{it}m"), ""));
        assert!(is_inert(&unpainted) && unpainted.contains(r"x\u001b[2J"), "{line}: {unpainted:?}");
        assert!(is_inert(&assert_yaml_equals_json(&dir, &line)), "{line}");
    }
    let json = dir.run(&format!("vpas -o json --server {}", service.url));
    assert!(is_inert(&json.out) && json.json() == service.get("/v1/vpas?namespace=default"), "{json:?}");
    let error = Ran::of(dir.command("vpas --from").arg(HOSTILE).env("CLICOLOR_FORCE", "1")).err;
    assert!(is_inert(error.split_once(": ").unwrap().1), "{error:?}");
}

#[test]
fn columns_line_up_by_what_a_terminal_shows() {
    let (dir, web) = (Workdir::new(), deployment("default", "web"));
    dir.dump("wide.json", &[vpa("a", &web, "停止"), vpa("longer", &web, "Off").with(recommendation(1_000))]);
    let expected = "\
NAME     TARGET           MODE   CPU     MEMORY   AGE   CONTAINERS
a        Deployment/web   停止   -       -        -     -
longer   Deployment/web   Off    1000m   1000Mi   -     main
";
    assert_eq!(dir.run("vpas --from wide.json").out, expected);
}
