//! Lookups while the real controllers make and remove ReplicaSets, Jobs and pods.

use super::*;
use crate::support::objects::{app, deployment, object, pod_template, vpa};

#[test]
fn lookups_follow_the_real_controllers() {
    let mut cluster = ControlPlane::start();
    cluster.start_controllers();
    let service = Service::on(&cluster, &[]);
    through_a_rollout_a_retarget_and_a_deletion(&cluster, &service);
    from_a_cron_job_through_its_job(&cluster, &service);
    assert_seamless(&service, 0);
}

/// Waits until the cluster has this many pods with these labels.
fn pods(cluster: &ControlPlane, selector: &str, count: usize) -> Vec<String> {
    let mut names = Vec::new();
    settles(selector, count, || {
        names = each(
            &cluster.api.get(&format!("/api/v1/namespaces/shop/pods?labelSelector={selector}"))["items"],
            "/metadata/name",
        );
        names.len()
    });
    names
}

#[track_caller]
fn await_controlled(service: &Service, vpa: &str, pods: &[String]) {
    pods.iter().for_each(|pod| await_lookup(service, "shop", pod, vpa));
    settles(vpa, pods.to_vec(), || each(&service.items(&format!("/v1/namespaces/shop/vpas/{vpa}/pods")), "/name"));
}

fn through_a_rollout_a_retarget_and_a_deletion(cluster: &ControlPlane, service: &Service) {
    // No pod ever becomes ready, so a rollout must not wait for one.
    let web = |version: &str| {
        deployment("shop", "web")
            .with(json!({"spec": {"replicas": 2, "strategy": {"rollingUpdate": {"maxUnavailable": "100%"}},
            "template": {"metadata": {"labels": {"version": version}}}}}))
    };
    let [database, ..] = app("shop", "db");
    let database = database.with(json!({"kind": "StatefulSet"}));
    cluster.apply_all(&[web("one"), database.clone(), vpa("sizer", &web("one"), "Recreate")]);
    let old = pods(cluster, "version=one", 2);
    await_controlled(service, "sizer", &old);

    cluster.apply(&web("two"));
    let new = pods(cluster, "version=two", 2);
    await_controlled(service, "sizer", &new);
    old.iter().for_each(|pod| await_lookup(service, "shop", pod, "404"));

    cluster.apply(&vpa("sizer", &database, "Recreate"));
    await_controlled(service, "sizer", &pods(cluster, "app=db", 1));
    assert_eq!(lookup(service, "shop", &new[0]), "NoVpa");

    cluster.delete(&database);
    await_lookup(service, "shop", "db-0", "404");
    await_controlled(service, "sizer", &[]);

    cluster.apply(&vpa("sizer", &web("two"), "Recreate"));
    await_controlled(service, "sizer", &new);
    cluster.delete(&vpa("sizer", &web("two"), "Recreate"));
    await_lookup(service, "shop", &new[0], "NoVpa");
}

fn from_a_cron_job_through_its_job(cluster: &ControlPlane, service: &Service) {
    let template = pod_template("report").with(json!({"spec": {"restartPolicy": "Never"}}));
    let cron_job = object("batch/v1", "CronJob", "shop", "report").with(
        json!({"spec": {"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": {"template": template}}}}),
    );
    let job = object("batch/v1", "Job", "shop", "report-now").with(json!({"spec": {"template": template}}));
    let cron_job = cluster.apply(&cron_job);
    cluster.apply_all(&[
        job.clone().owned_by(&cron_job),
        vpa("on-cron", &cron_job, "Initial"),
        vpa("on-job", &job, "Initial"),
    ]);
    let pod = pods(cluster, "app=report", 1);
    await_controlled(service, "on-cron", &pod);
    settles("both verdicts", "Controls NotTopController".to_owned(), || {
        each(&service.get(&format!("/v1/namespaces/shop/pods/{}/vpa", pod[0]))["candidates"], "/verdict").join(" ")
    });

    // On its own, the Job is the top, with the selector that the API server gave it.
    cluster.patch("test", &job, "", &json!({"metadata": {"ownerReferences": null}}));
    await_controlled(service, "on-job", &pod);
    await_controlled(service, "on-cron", &[]);
}
