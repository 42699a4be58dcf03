//! The grammar of `--node-group-auto-discovery`, and what its terms match.

use super::*;

fn flags(specs: &[&str]) -> Vec<String> {
    specs.iter().map(|spec| format!("--node-group-auto-discovery=clusterapi:{spec}")).collect()
}

fn discover(objects: &[Value], specs: &[&str]) -> Stocked {
    Stocked::new(objects, &Vec::from_iter(flags(specs).iter().map(String::as_str)))
}

fn found(objects: &[Value], specs: &[&str]) -> String {
    Vec::from_iter(by_name(&discover(objects, specs).get("/v1/node-groups")).into_keys()).join(" ")
}

fn labelled(object: Value, labels: Value) -> Value {
    object.with(json!({"metadata": {"labels": labels}}))
}

fn candidates() -> [Value; 5] {
    [
        labelled(group("p").of("ns", "c"), json!({"a": "b"})),
        labelled(group("q").of("ns", "d"), json!({"a": "b", "cluster.x-k8s.io/cluster-name": "c"})),
        labelled(group("r").of("b", "c"), json!({"a": "b"})),
        labelled(group("s").of("ns", "c"), json!({"a": ""})),
        labelled(group("t").of("a", "d"), json!({"clustername": "c"})),
    ]
}

#[test]
fn a_bad_spec_is_refused_by_its_bad_part() {
    let (long, prefix) = ("x".repeat(64), ["x"; 128].join("."));
    let key = |key: &str| format!("{key:?} is not a legal label key");
    let value = |value: &str| format!("{value:?} is not a legal label value");
    let rows: [(&str, &str); 24] = [
        ("", r#""" must have exactly one colon"#),
        ("clusterapi", r#""clusterapi" must have exactly one colon"#),
        ("clusterapi:a=b:c", r#""clusterapi:a=b:c" must have exactly one colon"#),
        ("asg:tag=x", r#"the provider "asg""#),
        ("ClusterAPI:", r#"the provider "ClusterAPI""#),
        (":a=b", r#"the provider """#),
        ("clusterapi:foo", r#""foo" must have exactly one ="#),
        ("clusterapi:a==b", r#""a==b" must have exactly one ="#),
        ("clusterapi:a=b=c", r#""a=b=c" must have exactly one ="#),
        ("clusterapi:namespace=a,b", r#""b" must have exactly one ="#),
        ("clusterapi:=v", &key("")),
        ("clusterapi:a!=b", &key("a!")),
        ("clusterapi:a/b/c=d", &key("a/b/c")),
        ("clusterapi:/a=b", &key("/a")),
        ("clusterapi:Example.com/a=b", &key("Example.com/a")),
        ("clusterapi:a=b, c=d", &key(" c")),
        (&format!("clusterapi:{long}=b"), &key(&long)),
        (&format!("clusterapi:{prefix}/a=b"), &key(&format!("{prefix}/a"))),
        ("clusterapi:a=x/y", &value("x/y")),
        ("clusterapi:a=-x", &value("-x")),
        (&format!("clusterapi:a={long}"), &value(&long)),
        // Of several faults, the one that upstream checks first.
        ("asg:a:b", "exactly one colon"),
        ("asg:foo", "the provider"),
        ("clusterapi:a!=-x,foo", &key("a!")),
    ];
    for (spec, part) in rows {
        let error = refusal(&format!("--node-group-auto-discovery={spec}"));
        assert!(error.contains(part), "{spec:?}: {error}");
    }
}

#[test]
fn a_spec_matches_what_it_does_upstream() {
    let (everything, longest) = ("p q r s t", format!("{0}={0}", "x".repeat(63)));
    let rows: [(&[&str], &str); 19] = [
        (&[], everything),
        (&[""], everything),
        (&[",,"], everything),
        (&["namespace=ns,clusterName=c,a=b"], "p"),
        (&[",a=b,"], "p q r"),
        (&["namespace="], everything),
        (&["clusterName="], everything),
        (&["a="], "s"),
        (&["cluster.x-k8s.io/cluster-name=c"], "q"),
        (&["clustername=c"], "t"),
        (&["namespace=a,namespace=b"], "r"),
        (&["clusterName=c,clusterName=d"], "q t"),
        (&["namespace=a,namespace=,clusterName=c,clusterName="], everything),
        (&["a=b,a="], ""),
        (&["namespace=Not_Valid"], ""),
        (&[&longest], ""),
        (&["a=b", "a=b", "namespace=b"], "p q r"),
        // Upstream would lose `r` in the first, and `q` and `t` in the second.
        (&["namespace=a", "namespace=b"], "r t"),
        (&["clusterName=d", "namespace=b"], "q r t"),
    ];
    for (specs, expected) in rows {
        assert_eq!(found(&candidates(), specs), expected, "{specs:?}");
    }
}

#[test]
fn a_candidate_that_is_filtered_out_names_the_unmet_term_of_each_spec() {
    let groups = by_name(&discover(&candidates(), &["namespace=ns,clusterName=c,a=b", "tier=gpu"]).get(ALL));
    for (name, term) in [("q", "clusterName=c"), ("r", "namespace=ns"), ("s", "a=b")] {
        assert_eq!(groups[name]["reason"], "FilteredOut");
        assert_eq!(groups[name]["message"], format!("auto-discovery needs {term}, or else tier=gpu"));
    }
}

#[test]
fn the_cluster_is_named_by_the_spec_and_only_failing_that_by_the_label() {
    let named = |name: &str, spec: Value, label: &str| {
        labelled(group(name), json!({label: "c"})).with(json!({"spec": {"clusterName": spec}}))
    };
    let label = "cluster.x-k8s.io/cluster-name";
    let objects = [
        named("by-spec", json!("c"), "other"),
        named("by-label", Value::Null, label),
        named("spec-differs", json!("d"), label),
        named("spec-empty", json!(""), label),
        named("spec-no-string", json!(7), label),
        named("old-label", Value::Null, "cluster.k8s.io/cluster-name"),
    ];
    assert_eq!(found(&objects, &["clusterName=c"]), "by-label by-spec");
}

#[test]
fn a_variable_holds_several_specs_or_bounds() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(candidates()).to_string()).unwrap();
    let mut serve = crate::support::command();
    serve.arg("serve").env("VPA_INDEX_FROM", file.path());
    serve.env("VPA_INDEX_NODE_GROUP_AUTO_DISCOVERY", "clusterapi:namespace=a;clusterapi:namespace=b,a=b");
    serve.env("VPA_INDEX_NODES", "2:3:MachineDeployment/ns/p;0:4:MachineDeployment/ns/q");
    let service = Service::launch(&mut serve);
    service.wait_until_synced();
    assert_eq!(verdicts(&service.get(ALL)), ["p 2-3", "q 0-4", "r 1-5", "s FilteredOut", "t 1-5"]);
}
