//! `--auth token` and the webhook's keys.

use std::process::Command;

use super::questions::{self, Needs};
use super::wire::Wire;
use super::{admission_review, assert_lacks, assert_problem, serve_in, shop};
use crate::support::{Service, eventually, settles};

fn serve_two_tokens_and_a_key() -> (Service, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tokens"), "# ours\r\nfirst-secret\r\n\r\n  second-secret  \n").unwrap();
    std::fs::write(folder.path().join("keys"), "webhook-key").unwrap();
    let service = serve_in(folder.path(), "--auth=token --token-file=tokens --webhook-key-file=keys");
    settles("a sync", 200, || service.fetch("/readyz").status);
    (service, folder)
}

#[track_caller]
fn assert_tells_no_secret(service: &Service) {
    for secret in ["-secret", "/webhook-key"] {
        assert_lacks("the log", &service.process.log(), secret);
        assert_lacks("the metrics", &service.with_token("first-secret").fetch("/metrics").text(), secret);
    }
}

#[test]
fn every_route_is_closed_but_the_probes_and_the_page() {
    let (service, _folder) = serve_two_tokens_and_a_key();
    let known = service.with_token("second-secret");
    let now = known.get("/v1/status")["asOf"].take();
    for question in questions::all(&known, "shop", "shop", "web", &now) {
        let is_open = matches!(question.needs, Needs::Nothing | Needs::WebhookKey);
        for stranger in [service.clone(), service.with_token("wrong-secret"), service.with_token("webhook-key")] {
            assert_eq!(question.put_to(&stranger).status, if is_open { 200 } else { 401 }, "{question:?}");
        }
        let is_refused = [401, 403].contains(&question.put_to(&known).status);
        assert_eq!(is_refused, question.needs == Needs::OwnRight, "{question:?}");
    }
    assert_tells_no_secret(&service);
}

#[test]
fn only_a_whole_token_under_the_bearer_scheme_is_taken() {
    let (service, _folder) = serve_two_tokens_and_a_key();
    let with = |header: &str| service.send("GET", "/v1/vpas", &[("authorization", header)], &[]);
    assert_eq!(with("bearer first-secret").status, 200);
    for header in
        ["Bearer", "Bearer first-secre", "Bearer first-secret2", "Bearer # ours", "Basic first-secret", "first-secret"]
    {
        assert_eq!(with(header).headers["www-authenticate"], "Bearer", "{header}");
    }
    assert_tells_no_secret(&service);
}

#[test]
fn no_path_or_query_takes_the_place_of_a_token() {
    let (service, _folder) = serve_two_tokens_and_a_key();
    for path in
        ["/v1/new-route", "/livez/../v1/vpas", "//v1/vpas", "/v1/vpas?token=first-secret", "/v1/admission/x/../../vpas"]
    {
        assert_eq!(service.fetch(path).status, 401, "{path}");
    }
    assert_tells_no_secret(&service);
}

#[test]
fn a_token_is_no_key_of_the_webhook() {
    let (service, _folder) = serve_two_tokens_and_a_key();
    let reply = service.with_token("second-secret").post("/v1/admission/first-secret", &admission_review(&shop()[3]));
    assert_problem(&reply, 401, "key");
    assert_tells_no_secret(&service);
}

#[test]
fn a_changed_token_file_takes_hold_and_an_unusable_one_lets_nobody_in() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens");
    std::fs::write(&file, "old-secret").unwrap();
    let service = serve_in(folder.path(), "--auth=token --token-file=tokens");
    let statuses = || ["old-secret", "new-secret"].map(|token| service.with_token(token).fetch("/v1/status").status);
    settles("a sync", 200, || service.fetch("/readyz").status);
    let mut stream = Wire::asking(&service.with_token("old-secret"), "GET /v1/events?follow=true", &[]);
    assert_eq!((stream.status(), statuses()), (200, [200, 401]));

    std::fs::write(&file, "new-secret\nslipped secret").unwrap();
    settles("a file with a slip", [401, 401], statuses);
    std::fs::write(&file, "new-secret").unwrap();
    settles("the new token", [401, 200], statuses);
    std::fs::remove_file(&file).unwrap();
    settles("no file", [401, 401], statuses);

    stream.read_until("the token is not valid");
    assert_lacks("the log", &service.process.log(), "secret");
}

/// A pipe is what `--token-file <(...)` gives. The keys' file shows when files have been read again.
#[test]
fn tokens_from_a_pipe_are_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let [pipe, keys] = ["pipe", "keys"].map(|name| folder.path().join(name));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    std::fs::write(&keys, "old").unwrap();
    std::thread::spawn(move || std::fs::write(pipe, "piped"));
    let service = serve_in(folder.path(), "--auth=token --token-file=pipe --webhook-key-file=keys");
    std::fs::write(&keys, "new").unwrap();
    eventually("the new key", || service.post("/v1/admission/new", &admission_review(&shop()[3])).status == 200);
    service.with_token("piped").get("/v1/status");
}
