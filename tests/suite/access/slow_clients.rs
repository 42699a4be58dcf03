//! Clients that stall at each stage, all at once so that the deadlines are waited out once.

use serde_json::json;

use super::wire::Wire;
use super::{assert_problem, shop};
use crate::support::chance::noise;
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::{Service, eventually, settles};

#[test]
fn a_client_that_stalls_is_dropped_and_holds_up_nobody() {
    // More than a connection's buffers take, even when compressed.
    let mut random = fastrand::Rng::with_seed(1);
    let bulk = (0..40).map(|index| {
        let noise = noise(&mut random, 250_000);
        vpa(&format!("bulk-{index}"), &deployment("bulk", "web"), "Off")
            .with(json!({"metadata": {"annotations": {"noise": noise}}}))
    });
    let service = Service::of(&[shop(), bulk.collect()].concat(), &[]);

    let mut backups = [(); 2].map(|()| Wire::asking(&service, "GET /v1/backup", &[]));
    assert!(backups.iter_mut().all(|backup| backup.status() == 200));
    let (silent, mut dripping) = (Wire::to(&service), Wire::to(&service));
    dripping.send(b"GET /livez HTTP/1.1\r\nX-Slow: ");
    let mut idle = Wire::asking(&service, "GET /livez", &[]);
    assert_eq!(idle.status(), 200);
    let mut half_a_body = Wire::asking(&service, "POST /v1/check", &["Content-Length: 100"]);
    half_a_body.send(b"{");

    assert_problem(&service.fetch("/v1/backup"), 503, "2 backups at once");
    eventually("endless headers to be cut off", || {
        assert_eq!(service.get("/v1/namespaces/shop/pods/web-pod/vpa")["vpa"]["name"], "web");
        !dripping.is_taking(b"a")
    });
    assert_eq!(silent.rest(), "");
    assert!(idle.rest().ends_with("ok\n"));
    assert_eq!(half_a_body.status(), 408);
    assert!(half_a_body.rest().contains("the body took more than 30 s"));
    settles("a stalled backup to be dropped", 200, || Wire::asking(&service, "GET /v1/backup", &[]).status());
}
