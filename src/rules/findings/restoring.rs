//! The steps that give a VPA what it, or another, had learned.
//!
//! `kubectl apply` is exact only where the checkpoint does not exist, and on the client's side it also drops a
//! null.

use itertools::Itertools;

use crate::model::{Key, Time, abridged};
use crate::rules::upstream::installation::{Installed, SYSTEM};

pub struct Restore<'a> {
    pub from: &'a Key,
    pub to: &'a Key,
    /// `None` for all containers.
    pub container: Option<&'a str>,
    /// `None` for a copy that has been saved as [`SAVED`].
    pub at: Option<Time>,
}

pub const SAVED: &str = "checkpoints.yaml";

impl Restore<'_> {
    /// The command that prints the checkpoints.
    pub fn printing(&self) -> String {
        let Self { from: Key { name, namespace, .. }, to, container, at } = self;
        let container = container.map(|container| format!(" --container {container}")).unwrap_or_default();
        let at = at.map(|at| format!(" --at {at}")).unwrap_or_default();
        let heir = if to.name == *name { String::new() } else { format!(" --for {}", to.name) };
        format!("vpa-index checkpoints {name} -n {namespace}{container}{at}{heir} -o manifest")
    }
}

/// The steps use `replace`, since `kubectl apply` would mix the copy's buckets with those of the checkpoint that
/// exists.
pub fn steps(restores: &[Restore<'_>], recommender: Option<&Installed>) -> String {
    let (namespace, name) =
        recommender.map_or((SYSTEM, "vpa-recommender"), |found| (&found.key.namespace, &found.key.name));
    let scale = format!("kubectl -n {namespace} scale deployment {name}");
    let piped = restores.iter().filter(|restore| restore.at.is_some());
    let replace = match piped.map(|it| format!("`{} | kubectl replace --force -f -`", it.printing())).collect_vec() {
        none if none.is_empty() => format!("`kubectl replace --force -f {SAVED}`"),
        piped => format!("{}, with the --server or --in-cluster of this service", abridged(piped, " and ")),
    };
    format!(
        "stop the recommender with `{scale} --replicas=0`, and wait until its pod is gone, since it \
         overwrites checkpoints. Run {replace}. Then `{scale} --replicas=1`: the recommender loads \
         checkpoints only at its start."
    )
}
