//! The steps that give a VPA what it, or another, had learned.

use crate::model::{Key, Time};
use crate::rules::upstream::installation::{Installed, SYSTEM};

pub struct Restore<'a> {
    pub from: &'a Key,
    pub to: &'a Key,
    /// `None` for a copy that has been saved as [`SAVED`].
    pub at: Option<Time>,
}

pub const SAVED: &str = "checkpoints.yaml";

impl Restore<'_> {
    /// The command that prints the checkpoints.
    pub fn printing(&self) -> String {
        let Self { from: Key { name, namespace, .. }, to, at } = self;
        let at = at.map(|at| format!(" --at {at}")).unwrap_or_default();
        let heir = if to.name == *name { String::new() } else { format!(" --for {}", to.name) };
        format!("vpa-index checkpoints {name} -n {namespace}{at}{heir} -o manifest")
    }
}

/// `kubectl apply` would mix the copy's buckets with those of the checkpoint that exists.
pub fn steps(restore: &Restore<'_>, recommender: Option<&Installed>) -> String {
    let (namespace, name) =
        recommender.map_or((SYSTEM, "vpa-recommender"), |found| (&found.key.namespace, &found.key.name));
    let scale = format!("kubectl -n {namespace} scale deployment {name}");
    let replace = match restore.at {
        Some(_) => format!(
            "`{} | kubectl replace --force -f -`, with the --server or --in-cluster of this service",
            restore.printing()
        ),
        None => format!("`kubectl replace --force -f {SAVED}`"),
    };
    format!(
        "stop the recommender with `{scale} --replicas=0`, and wait until its pod is gone, since it overwrites checkpoints. \
         Run {replace}. Then `{scale} --replicas=1`: the recommender loads checkpoints only at its start."
    )
}
