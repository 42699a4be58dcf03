//! Which connections give way when there are too many.

use super::serve_three_callers;
use super::wire::Wire;
use crate::support::http::Http;

/// More than the service keeps open.
const FLOOD: usize = 1_400;

#[test]
fn handshakes_that_never_begin_shut_out_neither_probes_nor_callers() {
    let (service, [caller, ..], _folder) = serve_three_callers("--tls-cert=tls.crt --tls-key=tls.key");
    let _silent = Vec::from_iter((0..FLOOD).map(|_| Wire::to(&service)));
    assert_eq!([Http::new(&service.url).fetch("/livez").status, caller.fetch("/v1/vpas").status], [200; 2]);
}

#[test]
fn a_caller_with_too_many_loses_its_own_and_leaves_room_for_probes() {
    let (service, [greedy, modest, _], _folder) = serve_three_callers("");
    let mut follower = Wire::asking(&modest, "GET /v1/events?follow=true&namespace=none", &[]);
    follower.read_until("following");
    let _unfinished = Vec::from_iter((0..FLOOD).map(|_| {
        let mut upload = Wire::asking(&greedy, "POST /v1/check", &["Content-Length: 9", "Expect: 100-continue"]);
        assert_eq!(upload.status(), 100);
        upload
    }));
    assert_eq!([Http::new(&service.url).fetch("/livez").status, modest.fetch("/v1/vpas").status], [200; 2]);
    // A stream that is still open gets a comment now and then.
    follower.read_until(":");
}
