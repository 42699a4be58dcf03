//! `--from`: dumps and manifests as people keep them, and as they break them.

use std::fs::File;

use serde_json::{Value, json};

use super::{Workdir, assert_refused, column};
use crate::support::objects::{Edit, app, deployment, reference, vpa};
use crate::support::service::Ran;
use crate::support::{Service, each};

/// No UID, namespace or timestamp.
const PLAIN: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: web
  annotations: {note: Größe}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy:
    updateMode: Off
";

#[track_caller]
fn changed(from: &str, to: &str) -> String {
    assert!(PLAIN.contains(from), "{from}");
    PLAIN.replace(from, to)
}

fn as_objects() -> Vec<Value> {
    serde_saphyr::from_multiple(&changed("Off", "'Off'")).unwrap()
}

/// The VPA was read as it was meant, and so was its target.
#[track_caller]
fn assert_read(what: &str, ran: &Ran) {
    assert_eq!(ran.code, 0, "{what}: {ran:?}");
    let vpa = ran.json();
    let read = [&vpa["mode"], &vpa["ownerChain"][0]["state"], &vpa["object"]["metadata"]["annotations"]["note"]];
    assert_eq!(read, ["Off", "Top", "Größe"], "{what}");
}

#[test]
fn manifests_are_read_however_they_were_saved() {
    let utf16 = |text: String, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let (dir, objects, crlf) = (Workdir::new(), as_objects(), changed("\n", "\r\n"));
    let list = format!("{:#}", json!({"apiVersion": "v1", "items": objects, "kind": "List"}));
    let typed = json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [objects[0].clone().with(json!({"apiVersion": null, "kind": null}))]});
    let comments = "# a licence, or a block that is turned off\n".repeat(200);
    let unrelated = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {9000: x, on: y, a: !Ref x, b: !!binary /w==, c: 1e999}\n";
    let forms: [(&str, Vec<u8>); 19] = [
        ("plain", PLAIN.into()),
        ("CRLF", crlf.clone().into()),
        ("a BOM on each joined file", format!("\u{feff}{}", changed("---\n", "\u{feff}---\n")).into()),
        ("PowerShell's UTF-16", utf16(format!("\u{feff}{crlf}"), u16::to_le_bytes)),
        ("big-endian UTF-16 JSON", utf16(format!("\u{feff}{list}"), u16::to_be_bytes)),
        ("Latin-1 in a comment", [b"# Gr\xf6\xdfe\n", PLAIN.as_bytes()].concat()),
        ("empty documents", format!("---\n---\n# Source: empty.yaml\n---\n{PLAIN}...\n---\nnull\n---").into()),
        ("long comments", format!("{comments}{}", changed("spec:\n", &format!("spec:\n{comments}"))).into()),
        (
            "anchors",
            changed("  updatePolicy:\n    updateMode: Off", "  x: &off {updateMode: Off}\n  updatePolicy: {<<: *off}")
                .into(),
        ),
        ("unrelated kinds", format!("{unrelated}---\n{PLAIN}---\n- a list\n---\njust text\n").into()),
        ("repeated keys", changed("  name: web\n", "  name: first\n  name: web\n  labels: {a: b, a: b}\n").into()),
        ("a whole number with a point", changed("replicas: 2", "replicas: 2.0").into()),
        ("v1beta2", changed("k8s.io/v1", "k8s.io/v1beta2").into()),
        (
            "former groups",
            changed("autoscaling.k8s.io/v1", "poc.autoscaling.k8s.io/v1alpha1")
                .replacen("apps/v1", "extensions/v1beta1", 1)
                .into(),
        ),
        ("given twice", format!("{PLAIN}---\n{PLAIN}").into()),
        ("a JSON list", list.into()),
        ("JSON lines", format!("{}\n{}\n", objects[0], objects[1]).into()),
        ("a JSON array", json!(objects).to_string().into()),
        ("a list from the API", format!("{typed}\n---\n{}", objects[1]).into()),
    ];
    for (form, bytes) in forms {
        dir.write("form", bytes);
        assert_read(form, &dir.run("why vpa web -o json --from form"));
    }
}

#[test]
fn folders_several_files_and_standard_input_are_read() {
    let (dir, (deployment, vpa)) = (Workdir::new(), PLAIN.split_once("---\n").unwrap());
    dir.write("repo/base/web.YML", deployment);
    let file = dir.write("repo/prod/eu/vpa.yaml", vpa);
    dir.write("repo/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n");
    dir.write("repo/Chart.yaml", "apiVersion: v2\nname: web\n");
    dir.write("repo/tsconfig.json", "{ // not JSON, and not ours\n");
    dir.write("repo/values.yaml", "kind: Deployment\nmetadata: {labels: {}}\n");
    dir.write("repo/playbook.yml", "- name: install kind\n  version: {{ latest }}\n");
    dir.write("repo/README.md", "kind: {{");
    dir.write("repo/.git/old.yaml", changed("Off", "Initial"));
    assert_read("a folder", &dir.run("why vpa web -o json --from repo"));
    let mut piped = dir.command("why vpa web -n other -o json --from repo/base --from -");
    assert_read("standard input", &Ran::of(piped.stdin(File::open(file).unwrap())));
    assert_refused(&dir.run("vpas --from -"), &["no Kubernetes object in standard input"]);
    dir.write("repo/prod/eu/again.yaml", vpa.replace("Off", "Initial"));
    assert_refused(
        &dir.run("vpas --from repo"),
        &["twice", "repo/prod/eu/again.yaml, line 1", "repo/prod/eu/vpa.yaml, line 1"],
    );
}

#[test]
fn what_the_files_leave_out_is_unknown_rather_than_missing() {
    let dir = Workdir::new();
    let reasons = |objects: &[Value]| {
        dir.dump("some.json", objects);
        let ran = dir.run("findings -A -o json --from some.json");
        (each(&ran.json()["items"], "/reason").join(" "), ran.err.contains("the files hold none"))
    };
    let (web, other) = (vpa("web", &deployment("shop", "web"), "Recreate"), deployment("shop", "other"));
    assert_eq!(reasons(std::slice::from_ref(&web)), (String::new(), true));
    assert_eq!(reasons(&[web, other]), ("TargetMissing".into(), false));
}

#[test]
fn a_namespace_that_no_cluster_would_take_is_pointed_out() {
    let dir = Workdir::new();
    let file = dir.write("typo.yaml", changed("  annotations", "  namespace: Shop\n  annotations"));
    let doubt = "is not a namespace name; it is read as a namespace of its own";
    for line in ["findings -n shop --from typo.yaml", "check -f typo.yaml --from shop.yaml"] {
        let ran = dir.run(line);
        assert!(ran.err.starts_with(&format!("warning: VerticalPodAutoscaler web: \"Shop\" {doubt}\n")), "{ran:?}");
    }
    assert!(Service::start(&["--from", &file]).process.log().contains(doubt));
}

#[test]
fn a_service_for_one_namespace_puts_manifests_without_one_there() {
    let dir = Workdir::new();
    let service = Service::start(&["--from", &dir.write("plain.yaml", PLAIN), "--namespace", "shop"]);
    assert_eq!(each(&service.items("/v1/vpas"), "/namespace"), ["shop"]);
}

#[test]
fn a_vpa_without_a_creation_time_is_the_newest() {
    let (dir, web) = (Workdir::new(), app("default", "web"));
    let vpas = [vpa("a-new", &web[0], "Initial"), vpa("b-old", &web[0], "Initial").created("2199-01-01T00:00:00Z")];
    dir.dump("both.json", &[&web[..], &vpas].concat());
    assert_eq!(dir.run("why pod web-pod -o json --from both.json").json()["vpa"]["name"], "b-old");
}

#[test]
fn a_newer_dump_logs_the_differences_and_a_broken_one_changes_nothing() {
    let (dir, web, api) = (Workdir::new(), deployment("shop", "web"), deployment("shop", "api"));
    let load = |vpas: &[Value]| {
        let dump = dir.dump("dump.json", &[&[web.clone(), api.clone()], vpas].concat());
        let service = Service::start(&["--from", &dump, "--data-dir", &dir.path("data")]);
        let events = service.items("/v1/events?kind=VerticalPodAutoscaler").as_array().unwrap().clone();
        service.stop();
        Value::from_iter(events.into_iter().filter(|event| event["type"] != "Gap"))
    };
    let (kept, edited) = (vpa("kept", &web, "Off"), vpa("edited", &web, "Off"));
    load(&[kept.clone(), edited.clone(), vpa("dropped", &web, "Off")]);
    let newer = [kept, edited.with(json!({"spec": {"targetRef": reference(&api)}})), vpa("added", &web, "Off")];
    let events = load(&newer);
    let logged = |it: &Value| json!([it["name"], it["type"], it["inferred"], it["changes"]]);
    let retarget = json!([{"path": "/spec/targetRef/name", "from": "web", "to": "api"}]);
    assert_eq!(
        Value::from_iter(events.as_array().unwrap()[3..].iter().map(logged)),
        json!([["added", "Added", true, []], ["edited", "Modified", true, retarget], ["dropped", "Deleted", true, []]])
    );
    assert_eq!(load(&newer), events);

    let before = dir.run("events -A -o json --data-dir data").out;
    dir.write("broken.yaml", changed("replicas: 2", "replicas: two"));
    for folder in ["data", "fresh"] {
        let line = format!("serve --listen 127.0.0.1:0 --data-dir {folder} --from shop.yaml --from broken.yaml");
        assert_refused(&dir.run(&line), &["broken.yaml, line 1"]);
    }
    assert_eq!(dir.run("events -A -o json --data-dir data").out, before);
    assert!(!std::fs::exists(dir.path("fresh")).unwrap());
    assert_eq!(column(&dir.run("vpas -A --data-dir data"), 1), ["added", "edited", "kept"]);
}

#[test]
fn a_broken_file_gets_its_name_place_and_cause() {
    let (dir, list) =
        (Workdir::new(), format!("{:#}", json!({"apiVersion": "v1", "items": as_objects(), "kind": "List"})));
    let secret = "apiVersion: v1\nkind: Secret\nstringData:\n  password: \"hunter2\n";
    let faults: [(Vec<u8>, &[&str]); 18] = [
        (changed("  replicas", "\treplicas").into(), &["line 6, column 2", "tab"]),
        (changed("  selector", " selector").into(), &["line 7, column 2"]),
        (changed("replicas: 2", "replicas: '2'").into(), &["line 1: Deployment web: spec.replicas"]),
        (changed("{note: Größe}", "{}\n  labels: {version: 1.10}").into(), &["line 9", "labels.version", "quotes"]),
        (changed("---\n", "").into(), &["line 1", "is a --- missing"]),
        (changed("  name: web\n  ann", "  ann").into(), &["line 9", "no metadata.name"]),
        (changed("apiVersion: apps/v1\n", "").into(), &["line 1", "no apiVersion"]),
        (changed("autoscaling.k8s.io/v1", "autoscaling/v1").into(), &["line 9", "autoscaling.k8s.io/v1"]),
        (changed("Autoscaler", "AutoScaler").into(), &["line 9", "spelled VerticalPodAutoscaler"]),
        (changed("replicas: 2", "replicas: {{ .Values.replicas }}").into(), &["line 6", "`helm template`"]),
        (changed("kind: Deployment\n", "kind:\u{a0}Deployment\n").into(), &["line 2", "no-break space"]),
        (format!("```yaml\n{PLAIN}```\n").into(), &["line 1", "Markdown fence"]),
        (format!("// exported\n{list}").into(), &["JSON has no comments"]),
        (list[..200].into(), &["not valid JSON at line", "cut short"]),
        (list.replace("\"Off\"", "7").into(), &["item 2: VerticalPodAutoscaler web: spec.updatePolicy.updateMode"]),
        ("apiVersion: v1\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n".into(), &["cut short"]),
        (secret.into(), &["line 4", "quote"]),
        (b"\x1f\x8b\x08\0".into(), &["compressed"]),
    ];
    for (bytes, parts) in faults {
        dir.write("broken", bytes);
        let ran = dir.run("vpas --from shop.yaml --from broken");
        assert_refused(&ran, &[&["error: broken"], parts].concat());
        assert!(ran.err.matches("line ").count() < 2 && !ran.err.contains("hunter2"), "{ran:?}");
    }
    assert_refused(&dir.run("vpas --from absent.yaml"), &["absent.yaml", "No such file"]);
}

#[test]
fn bombs_are_refused_from_a_file_and_by_a_server() {
    let levels = |level: fn(usize) -> String| format!("a0: &a0 {{k: v}}\n{}", String::from_iter((1..40).map(level)));
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    let deep = nested(100_000);
    let deep_vpa = vpa("web", &deployment("shop", "web"), "DEEP").to_string().replace("\"DEEP\"", &nested(20_000));
    let (dir, service) = (Workdir::new(), Service::of(&app("shop", "web"), &[]));
    for (bomb, cause) in [
        (levels(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))), "aliases"),
        (levels(|n| format!("a{n}: &a{n} {{<<: [*a{0}, *a{0}]}}\n", n - 1)), "aliases"),
        (format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(100_000)), "aliases"),
        (format!("a: {deep}"), "nested more than 100"),
        ("- ".repeat(100_000), "nested more than 100"),
        (deep, "nested more than 4"),
        (deep_vpa, "recursion limit"),
    ] {
        dir.write("bomb", &bomb);
        let ran = dir.run("vpas --from bomb");
        assert_refused(&ran, &[cause]);
        assert!(ran.err.len() < 200, "{ran:?}");
        let reply = service.send("POST", "/v1/check", &[("content-type", "application/yaml")], bomb.as_bytes());
        // A file's JSON may be deep in the fields that are skipped. A request's may not.
        let cause = if bomb.starts_with(['[', '{']) { "nested more than 100" } else { cause };
        assert!((400..500).contains(&reply.status) && reply.text().contains(cause), "{}", reply.text());
    }
}

#[test]
fn findings_do_not_pass_while_a_namespace_could_not_be_examined() {
    let (dir, failpoints) = (Workdir::new(), crate::support::failpoints::Failpoints::new());
    let healthy =
        |namespace| [&app(namespace, "web")[..], &[vpa("web", &deployment(namespace, "web"), "Off")]].concat();
    dir.dump("dump.json", &[healthy("bank"), healthy("shop")].concat());
    failpoints.hold("findings/bank");
    let ran = Ran::of(failpoints.apply_to(&mut dir.command("findings -A -o json --from dump.json")));
    assert_eq!((ran.code, &ran.json()["unexamined"]), (2, &json!(["bank"])));
    assert!(ran.err.contains("error: 1 namespace could not be examined: bank"), "{ran:?}");
}
