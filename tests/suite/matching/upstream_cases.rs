//! Snapshots with the answers that upstream's own matcher gave for them.

use serde_json::Value;

use crate::support::Service;

#[test]
fn every_case_gives_upstreams_answer() {
    let cases: Vec<_> = std::fs::read_dir("tests/cases")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert!(cases.len() >= 63);
    let mut wrong = Vec::new();
    for case in cases {
        let service = Service::start(&["--from", case.join("cluster.json").to_str().unwrap()]);
        let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        for (pod, vpa) in expected["pods"].as_object().unwrap() {
            let (namespace, name) = pod.split_once('/').unwrap();
            let answer = service.get(&format!("/v1/namespaces/{namespace}/pods/{name}/vpa"));
            if answer["vpa"]["name"] != *vpa {
                wrong.push(format!("{}: {pod} should have {vpa}: {answer}", case.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
