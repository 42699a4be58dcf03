//! Safety in a shared cluster: who gets in, what they see, and the limits.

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
mod wire;

use std::path::Path;

use serde_json::Value;

use crate::support::http::Reply;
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
