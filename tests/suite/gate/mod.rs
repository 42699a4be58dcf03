//! `findings` and `check` as a gate on a repository's pull requests.

mod deletions;
mod folders;
mod installers;
mod reports;

use serde_json::{Value, json};

use crate::cli::Workdir;
use crate::support::each;
use crate::support::objects::{Edit, deployment, object, vpa};
use crate::support::service::Ran;

/// A Deployment in `shop` and its VPA, of one name.
fn sized(name: &str) -> [Value; 2] {
    let target = deployment("shop", name);
    [target.clone(), vpa(name, &target, "Recreate")]
}

fn helm_release(name: &str) -> Value {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop", name).with(json!({"spec": {"chart": {}}}))
}

fn check(base: &[Value], head: &[Value], flags: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("base.json", base);
    dir.dump("head.json", head);
    dir.run(&format!("check -f head.json --base base.json {flags}"))
}

fn findings(objects: &[Value], flags: &str) -> Ran {
    let dir = Workdir::new();
    dir.dump("all.json", objects);
    dir.run(&format!("findings -A --from all.json {flags}"))
}

/// As `Reason name`.
fn brief(findings: &Value) -> Vec<String> {
    each(findings, "/reason").iter().zip(each(findings, "/object/name")).map(|(a, b)| format!("{a} {b}")).collect()
}
