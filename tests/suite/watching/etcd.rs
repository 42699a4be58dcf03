//! What happens beneath the API server: compaction, a restore, and another cluster altogether.
//! The watch cache is off, since it would turn each of these into a plain 410.

use super::proxy::Proxy;
use super::*;
use crate::support::chance::{noise, unique};
use crate::support::objects::{app, deployment, object, vpa};
use crate::support::{crds, eventually};

#[test]
fn it_notices_what_happens_to_etcd() {
    let mut cluster = ControlPlane::bare(&["--watch-cache=false"]);
    cluster.install(&[crds::vpa()]);
    let web = app("shop", "web");
    cluster.apply_all(&[&web[..], &[vpa("kept", &web[0], "Recreate")]].concat());
    let installation = Installation::new(cluster.kubeconfig("admin"));
    a_restore_is_noticed_at_once_or_by_the_comparison(&mut cluster, &installation);
    lists_are_paged_and_gzipped_and_begun_again_if_they_expire(&cluster);
    another_cluster_at_the_address_is_refused(&mut cluster, &installation);
}

/// Moves the cluster's resourceVersion on, and returns it.
fn write(cluster: &ControlPlane) -> u64 {
    let counter = object("v1", "ConfigMap", "shop", "noise").with(json!({"data": {"n": unique().to_string()}}));
    cluster.apply(&counter)["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

fn a_restore_is_noticed_at_once_or_by_the_comparison(cluster: &mut ControlPlane, installation: &Installation) {
    let web = deployment("shop", "web");
    // A snapshot holds only what etcd has committed to its backend, which a compaction forces.
    cluster.etcdctl(&["compact", "--physical", &write(cluster).to_string()]);
    cluster.etcdctl(&["snapshot", "save", "snapshot"]);
    (0..100).for_each(|_| _ = write(cluster));
    cluster.apply(&vpa("undone", &web, "Off"));
    let sleeper = Installation::new(cluster.kubeconfig("indexer"));
    sleeper.start(&[]).stop();
    let service = installation.start(&[]);
    let (start, reached) = (seq(&service), write(cluster));

    cluster.restore("snapshot");
    await_story(&service, VPA, start, &["Gap ClusterRestored", "Deleted undone, inferred"]);
    await_story(&service, "Pod", start, &["Gap ClusterRestored"]);
    service.wait_until_synced();
    // A watch from the old position would drop this without a word.
    let start = seq(&service);
    cluster.apply(&vpa("unheard", &web, "Off"));
    assert!(write(cluster) < reached);
    await_story(&service, VPA, start, &["Added unheard"]);
    service.stop();

    // Once the cluster has overtaken the positions, only a list can tell.
    while write(cluster) <= reached {}
    let service = sleeper.start(&[]);
    assert_eq!(each(&service.items("/v1/vpas"), "/name"), ["kept", "undone"]);
    let start = seq(&service);
    drop(service);
    let before = cluster.requests_by("indexer").len();
    let service = sleeper.start(&["--reconcile-every=1s"]);
    await_story(&service, VPA, start, &["Gap Reconciled", "Added unheard, inferred", "Deleted undone, inferred"]);
    eventually("a second comparison of the pods", || {
        lists_by(cluster, "indexer", before).iter().filter(|uri| *uri == "/api/v1/pods?limit=500").count() > 1
    });
    assert_eq!(story(&service, "Pod", start), [""; 0], "a comparison that finds nothing is no gap");
}

/// Events have no cache, so their lists are always paged.
fn lists_are_paged_and_gzipped_and_begun_again_if_they_expire(cluster: &ControlPlane) {
    const COUNT: usize = 510;
    const PADDING: usize = 4_000;
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..COUNT {
        // Enough noise for a gzipped page to be larger than any other answer.
        let noise = noise(&mut random, 300);
        let event = object("v1", "Event", "shop", &format!("event-{index:03}")).with(json!({
            "metadata": {"annotations": {"padding": noise + &"x".repeat(PADDING)}},
            "reason": "EvictedByVPA", "involvedObject": {"kind": "Pod", "namespace": "shop", "name": "gone"}}));
        cluster.api.post("/api/v1/namespaces/shop/events", &event).ok();
    }
    let (proxy, before) = (Proxy::to(cluster.port), cluster.requests_by("indexer").len());
    proxy.freeze_beyond(100_000);
    let installation = Installation::new(cluster.kubeconfig_with("indexer-token", proxy.port, "default"));
    let service = installation.launch(&[]);
    eventually("the first page to be under way", || proxy.is_holding_back());
    assert_eq!(["/readyz", "/v1/vpas"].map(|path| service.fetch(path).status), [503, 503]);
    cluster.delete(&object("v1", "Event", "shop", "event-000"));
    cluster.etcdctl(&["compact", &write(cluster).to_string()]);
    proxy.thaw();
    service.wait_until_synced();

    let last = story(&service, "Event", 0).pop();
    assert_eq!(last.as_deref(), Some("Deleted event-000, inferred"));
    let mut pages = lists_by(cluster, "indexer", before);
    pages.retain(|uri| uri.starts_with("/api/v1/events?"));
    assert_eq!(Vec::from_iter(pages.iter().map(|uri| uri.contains("continue="))), [false, true, false, true]);
    assert!(proxy.carried() < COUNT * PADDING / 2, "two lists took {} bytes", proxy.carried());
}

fn another_cluster_at_the_address_is_refused(cluster: &mut ControlPlane, installation: &Installation) {
    cluster.wipe();
    let mut running = installation.launch(&[]);
    let stored = running.items("/v1/events");
    cluster.start_etcd();
    cluster.start_apiserver();
    assert_eq!(running.exit_code(), Some(2));
    let log = running.process.log();
    assert!(log.contains("is a different cluster") && log.contains("a new --data-dir"), "{log}");

    cluster.kill_apiserver();
    assert_eq!(installation.launch(&[]).items("/v1/events"), stored);
}
