//! What cannot be seen is null, never zero.

use super::*;
use crate::support::Service;

#[test]
fn without_a_recommendation_nothing_is_said_to_be_free_or_short() {
    let cpu = &sized(&staged(&review()), "new")["cpu"];
    assert_eq!(json!([cpu["recommended"], cpu["excess"], cpu["shortfall"]]), json!([null, null, null]));
}

#[test]
fn without_the_pods_no_request_is_known_and_no_template_stands_in() {
    let mut stage = staged(&review());
    stage.forbid("Pod").unwrap();
    let answer = stage.ask("/v1/workloads");
    assert!(answer["unknown"][0].as_str().unwrap().contains("Pod"), "{answer:#}");
    for of in [&item(&answer, "web"), &item(&answer, "idle"), &answer["totals"][0], &answer["total"]] {
        assert_eq!(json!([of["pods"], of["cpu"]["requested"], of["fromTemplate"]]), json!([null, null, null]), "{of}");
    }
    assert_eq!(item(&answer, "web")["containers"][0]["target"]["cpu"], "200m");
}

#[test]
fn pods_whose_owners_are_unseen_are_not_called_uncovered() {
    let mut stage = staged(&review());
    stage.forbid("ReplicaSet").unwrap();
    let answer = stage.ask("/v1/workloads?namespace=shop");
    assert_eq!(figures(&answer["total"])[0], "requested 1.76, uncovered 0.01, undetermined 1.75");
    assert_eq!(item(&answer, "web")["pods"], Value::Null);
    assert!(answer["unknown"].to_string().contains("ReplicaSet"), "{answer:#}");
}

#[test]
fn without_the_vpas_there_is_no_report() {
    let mut stage = staged(&review());
    stage.forbid("VerticalPodAutoscaler").unwrap();
    let (status, problem) = stage.get("/v1/workloads").unwrap();
    assert_eq!((status, &problem["code"]), (503, &json!("KindForbidden")));
}

#[test]
fn an_absurd_request_does_not_overflow_the_sums() {
    let mut stage = Stage::web(1, "Recreate");
    ["a", "b"].iter().for_each(|name| stage.start(name, running(&[container("main", "9E", "1e300")])));
    let total = stage.ask("/v1/workloads")["total"].take();
    assert!(["cpu", "memory"].iter().all(|it| total[it]["requested"].as_f64().unwrap() > 1e15), "{total}");
}

#[test]
fn files_without_any_pod_give_templates_and_no_totals() {
    let objects = Vec::from_iter(review().into_iter().filter(|it| it["kind"] != "Pod"));
    let answer = Service::of(&objects, &[]).get("/v1/workloads");
    assert_eq!(figures(&item(&answer, "web"))[0], "requested 0.1, recommended 0.2, shortfall 0.1");
    assert_eq!(json!([answer["total"]["pods"], answer["total"]["cpu"]["requested"]]), json!([null, null]));
    assert!(answer["unknown"].to_string().contains("the files hold no pod"), "{answer:#}");
}

#[test]
fn files_that_leave_out_the_replica_sets_do_not_make_a_workload_idle() {
    let objects = Vec::from_iter(review().into_iter().filter(|it| it["kind"] != "ReplicaSet"));
    let answer = Service::of(&objects, &[]).get("/v1/workloads?namespace=shop");
    assert_eq!(item(&answer, "web")["pods"], Value::Null);
    assert!(answer["unknown"].to_string().contains("web-rs"), "{answer:#}");
}

#[test]
fn a_request_that_is_no_quantity_is_named() {
    let mut stage = Stage::web(1, "Recreate");
    stage.start("odd", running(&[container("main", "lots", "1Gi")]));
    assert!(
        stage.ask("/v1/workloads")["unknown"][0]
            .as_str()
            .unwrap()
            .contains("shop/odd has a request that is no quantity")
    );
}

#[test]
fn doubts_beyond_a_hundred_in_one_namespace_are_said_to_be_left_out() {
    let mut stage = Stage::web(1, "Recreate");
    (0..101).for_each(|number| stage.start(&format!("odd-{number}"), running(&[container("main", "much", "1Gi")])));
    let unknown = stage.ask("/v1/workloads")["unknown"].take();
    assert_eq!(unknown[100], "the workloads of further pods", "{unknown:#}");
}
