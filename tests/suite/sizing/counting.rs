//! Which pods, containers and VPAs count.

use super::*;
use crate::effects::stage::{VPA, conditions, mode, resources};
use crate::support::Service;
use crate::support::objects::{job, katalyst_vpa, object};

/// Two pods of 100m and 128Mi, under a target of 40m and 256Mi.
fn web() -> Stage {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(40, 256);
    stage
}

const CPU_OF_WEB: &str = "requested 0.2, recommended 0.08, excess 0.12";

fn cpu(stage: &Stage) -> String {
    figures(&sized(stage, "web"))[0].clone()
}

#[test]
fn the_totals_are_the_sums_worked_out_by_hand() {
    assert_totals_of_review(&staged(&review()).ask("/v1/workloads"));
}

#[test]
fn a_container_has_the_requests_of_most_pods_beside_its_template_and_bounds() {
    let mut stage = web();
    ["a", "b", "c"].iter().for_each(|name| stage.start(name, resources(json!({"requests": amounts("1", "1Gi")}))));
    let web = sized(&stage, "web");
    assert_eq!(
        json!([web["kind"], web["vpa"]["name"], web["mode"], web["pods"]]),
        json!(["Deployment", "web", "Recreate", 5])
    );
    let main = web["containers"][0].clone().with(json!({"cpu": null, "memory": null}));
    let expected = json!({"name": "main", "requests": amounts("1", "1Gi"), "templateRequests": amounts("100m", "128Mi"),
        "target": amounts("40m", "256Mi"), "uncappedTarget": amounts("40m", "256Mi"),
        "lowerBound": amounts("20m", "128Mi"), "upperBound": amounts("80m", "512Mi")});
    assert_eq!(main, expected);
}

#[test]
fn a_target_that_the_vpa_does_not_control_is_not_shown() {
    let stage = staged(&review());
    assert_eq!(sized(&stage, "db")["containers"][0]["target"], json!({"memory": "3Gi"}));
    assert_eq!(each(&sized(&stage, "web")["containers"], "/target/cpu"), ["200m", ""]);
}

#[test]
fn without_pods_the_figures_are_for_one_pod_of_the_template() {
    let idle = sized(&staged(&review()), "idle");
    assert_eq!(json!([idle["fromTemplate"], idle["pods"], idle["containers"][0]["requests"]]), json!([true, 0, null]));
    assert_eq!(figures(&idle)[0], "requested 0.1, recommended 0.025, excess 0.075");
}

#[test]
fn pods_that_hold_nothing_are_left_out() {
    let mut stage = web();
    let unschedulable = conditions(json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]));
    stage.start("done", json!({"status": {"phase": "Succeeded"}}));
    stage.start("failed", json!({"status": {"phase": "Failed"}}));
    stage.start("leaving", json!({"metadata": {"deletionTimestamp": stage.now()}}));
    stage.start("waiting", unschedulable.with(json!({"spec": {"nodeName": null}, "status": {"phase": "Pending"}})));
    assert_eq!(cpu(&stage), CPU_OF_WEB);
}

#[test]
fn a_resize_counts_once_the_node_has_made_it() {
    let mut stage = web();
    let status = |cpu| json!({"status": {"containerStatuses": [{"name": "main", "resources": {"requests": amounts(cpu, "128Mi")}}]}});
    stage.patch("Pod", "web-0", resources(json!({"requests": amounts("40m", "128Mi")})).with(status("100m")));
    assert_eq!(cpu(&stage), CPU_OF_WEB);
    stage.patch("Pod", "web-0", status("40m"));
    assert_eq!(cpu(&stage), "requested 0.14, recommended 0.08, excess 0.06");
}

#[test]
fn a_container_that_requests_nothing_is_short_of_its_whole_target() {
    let mut stage = web();
    stage.start("web-2", resources(json!({})));
    assert_eq!(cpu(&stage), "requested 0.2, recommended 0.12, excess 0.12, shortfall 0.04");
}

#[test]
fn a_pod_that_the_vpa_would_not_size_is_uncovered() {
    for pod in [
        json!({"metadata": {"labels": {"app": "other"}}}),
        json!({"spec": {"resources": {"requests": {"cpu": "100m"}}}}),
    ] {
        let mut stage = web();
        stage.start("web-2", pod);
        assert_eq!(cpu(&stage), "requested 0.3, recommended 0.18, excess 0.12, uncovered 0.1");
    }
}

#[test]
fn a_native_sidecar_is_uncovered_and_another_init_container_holds_nothing() {
    let mut stage = web();
    let sidecar = container("mesh", "2", "1Gi").with(json!({"restartPolicy": "Always"}));
    stage.start("web-2", json!({"spec": {"initContainers": [container("migrate", "8", "1Gi"), sidecar]}}));
    stage.seal().unwrap();
    assert_eq!(cpu(&stage), "requested 2.3, recommended 2.12, excess 0.18, uncovered 2");
}

#[test]
fn a_template_without_a_request_counts_with_its_limit() {
    let mut stage = Stage::web(0, "Recreate");
    stage.recommend(500, 256);
    let template = resources(json!({"limits": amounts("2", "2Gi"), "requests": {"memory": "1Gi"}}));
    stage.patch("Deployment", "web", json!({"spec": {"template": template}}));
    let expected = ["requested 2, recommended 0.5, excess 1.5", "requested 1024, recommended 256, excess 768"];
    assert_eq!(figures(&sized(&stage, "web")), expected);
}

#[test]
fn of_several_vpas_the_one_that_sizes_the_pods_counts_and_else_one_that_recommends() {
    let mut stage = web();
    let target = stage.object("Deployment", "web");
    stage.apply(&vpa("younger", &target, "Recreate").with(targets(&[["main", "1", "1Gi"]])));
    let chosen = |stage: &Stage| sized(stage, "web")["vpa"]["name"].clone();
    assert_eq!(chosen(&stage), "web");
    stage.edit(mode("Off"));
    assert_eq!(chosen(&stage), "younger");
    stage.patch(VPA, "younger", mode("Off"));
    assert_eq!(chosen(&stage), "web");
    stage.edit(json!({"status": null}));
    assert_eq!(chosen(&stage), "younger");
}

#[test]
fn katalysts_vpa_covers_a_workload_too() {
    let web = app("shop", "web");
    let stage = staged(&[&web[..], &[katalyst_vpa("theirs", &web[0])]].concat());
    assert_eq!(sized(&stage, "web")["vpa"]["kind"], "KatalystVerticalPodAutoscaler");
}

#[test]
fn a_vpa_below_the_top_controller_covers_nothing() {
    let web = app("shop", "web");
    let stage = staged(&[&web[..], &[vpa("web", &web[1], "Recreate").with(targets(&[["main", "1", "1Gi"]]))]].concat());
    assert_eq!(names(&stage.ask("/v1/workloads?withoutVpa=true")), ["web"]);
    assert_eq!(cpu(&stage), "requested 0.1, uncovered 0.1");
}

#[test]
fn a_cronjob_stands_for_its_jobs() {
    let template = json!({"spec": job("shop", "report")["spec"]});
    let cron = object("batch/v1", "CronJob", "shop", "report").with(json!({"spec": {"jobTemplate": template}}));
    let run = job("shop", "report-1").owned_by(&cron);
    let answer = staged(&[cron, run.clone(), pod("shop", "report-1-a", "report").owned_by(&run)]).ask("/v1/workloads");
    assert_eq!((each(&answer["items"], "/kind"), &answer["items"][0]["pods"]), (vec!["CronJob".to_owned()], &json!(1)));
}

#[test]
fn the_vpa_of_a_pods_workload_is_the_one_that_upstream_gives_the_pod() {
    let mut compared = 0;
    for case in std::fs::read_dir("tests/cases").unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()) {
        let service = Service::start(&["--from", case.join("cluster.json").to_str().unwrap()]);
        let expected: Value = serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
        for (pod, vpa) in expected["pods"].as_object().unwrap().iter().filter(|(_, vpa)| !vpa.is_null()) {
            let (namespace, name) = pod.split_once('/').unwrap();
            let chain = service.get(&format!("/v1/namespaces/{namespace}/pods/{name}/vpa"))["ownerChain"].take();
            let top = chain.as_array().unwrap().iter().find(|link| link["state"] == "Top").unwrap();
            let workloads = service.items(&format!("/v1/workloads?namespace={namespace}"));
            let is_top = |it: &&Value| ["group", "kind", "name"].iter().all(|field| it[field] == top[field]);
            let found = workloads.as_array().unwrap().iter().find(is_top).unwrap();
            // There, the pods of one workload have different VPAs.
            match case.ends_with("custom-same-kind-two-groups") {
                true => assert!(found["vpaUnknown"].as_str().unwrap().contains("namesake"), "{found}"),
                false => assert_eq!(found["vpa"]["name"], *vpa, "{}: {pod}", case.display()),
            }
            compared += 1;
        }
    }
    assert!(compared > 30);
}
