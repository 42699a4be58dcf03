//! Kinds as people type them.

use crate::model::Kind;

/// By kubectl's short names and plurals too.
pub fn parse_kind(text: &str) -> Option<Kind> {
    let word = text.split('.').next()?.to_ascii_lowercase();
    let known = |word: &str| match word {
        "po" | "pod" => Some(Kind::POD),
        "vpa" | "verticalpodautoscaler" => Some(Kind::VPA),
        "kvpa" | "katalystverticalpodautoscaler" => Some(Kind::KATALYST_VPA),
        "deploy" | "deployment" => Some(Kind::DEPLOYMENT),
        "rs" | "replicaset" => Some(Kind::REPLICA_SET),
        "sts" | "statefulset" => Some(Kind::STATEFUL_SET),
        "ds" | "daemonset" => Some(Kind::DAEMON_SET),
        "rc" | "replicationcontroller" => Some(Kind::REPLICATION_CONTROLLER),
        "job" => Some(Kind::JOB),
        "cj" | "cronjob" => Some(Kind::CRON_JOB),
        "hpa" | "horizontalpodautoscaler" => Some(Kind::HPA),
        _ => None,
    };
    known(&word).or_else(|| known(word.strip_suffix('s')?))
}

/// A kind as the API spells it. With a group, it may be a custom one such as StatefulSet.apps.kruise.io.
pub fn kind_name(text: &str) -> String {
    match (parse_kind(text), text.split_once('.')) {
        (Some(kind), None) => kind.name.to_string(),
        (Some(kind), Some((_, group))) => format!("{}.{group}", kind.name),
        (None, _) => text.to_owned(),
    }
}

/// `NAME`, `vpa/NAME` or `kvpa/NAME`.
pub fn parse_vpa(text: &str) -> Option<(Kind, &str)> {
    text.split_once('/')
        .map_or(Some((Kind::VPA, text)), |(kind, name)| Some((parse_kind(kind).filter(Kind::is_vpa)?, name)))
}
