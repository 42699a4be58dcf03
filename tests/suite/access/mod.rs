//! Safety in a shared cluster: who gets in, what they see, and the limits.

mod connections;
mod costs;
mod isolation;
mod limits;
mod listener;
mod neighbours;
mod overload;
mod parsers;
mod questions;
mod reviews;
mod secrets;
mod slow_clients;
pub mod tenants;
mod tokens;
pub mod wire;

use std::path::Path;

use serde_json::Value;

use crate::support::http::{Http, Reply};
use crate::support::objects::{admission_review, app, list, vpa};
use crate::support::{Service, command};

/// The Deployment `web` in `shop`, with its ReplicaSet, pod and VPA.
pub fn shop() -> Vec<Value> {
    let web = app("shop", "web");
    [&web[..], &[vpa("web", &web[0], "Recreate")]].concat()
}

/// Serves [`shop`] from within `folder`, logging all that it can. It may not be ready yet.
#[track_caller]
fn serve_in(folder: &Path, flags: &str) -> Service {
    std::fs::write(folder.join("shop.json"), list(&shop()).to_string()).unwrap();
    let mut serve = command();
    serve.current_dir(folder).env("RUST_LOG", "trace,sled=off").args(["serve", "--from=shop.json"]);
    Service::launch(serve.args(flags.split_whitespace()))
}

/// Serves [`shop`] to three tokens, beside a certificate `tls.crt` and its key `tls.key`.
fn serve_three_callers(flags: &str) -> (Service, [Http; 3], tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop.json"), list(&shop()).to_string()).unwrap();
    std::fs::write(folder.path().join("tokens"), "first\nsecond\nthird").unwrap();
    crate::support::certificates::issue_certificate(folder.path());
    let mut serve = command();
    serve.current_dir(&folder).args(["serve", "--from=shop.json", "--auth=token", "--token-file=tokens"]);
    let service = Service::launch(serve.args(flags.split_whitespace()));
    crate::support::eventually("a sync", || Http::new(&service.url).fetch("/readyz").status == 200);
    let callers = ["first", "second", "third"].map(|token| Http::new(&service.url).with_token(token));
    (service, callers, folder)
}

#[track_caller]
fn assert_problem(reply: &Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text().contains(cause), "{}: {}", reply.status, reply.text());
    assert_eq!(reply.headers["content-type"], "application/problem+json");
}

#[track_caller]
fn assert_lacks(what: &str, text: &str, word: &str) {
    if let Some(place) = text.find(word) {
        let near = &text.as_bytes()[place.saturating_sub(300)..text.len().min(place + 100)];
        panic!("{what} has {word}: {}", String::from_utf8_lossy(near));
    }
}
