//! Where findings can be, and what could hide one.

use std::collections::BTreeSet;

use super::scope::Scope;
use crate::model::builtin::is_builtin_group;
use crate::model::{
    BlindSpot, InFindings, IndexKey, Key, Kind, Range, Read, Settings, SourceId, SourceState, Sources, Unknown, View,
};

/// The namespaces that can have findings.
pub fn namespaces(view: &dyn View, settings: &Settings) -> Read<BTreeSet<String>> {
    let kinds = [&Kind::VPAS[..], &settings.cluster_api.pools()].concat();
    let mut found = view.namespaces(&kinds)?;
    found.extend(view.lookup(&IndexKey::Undecodable, None)?.into_iter().map(|key| key.namespace.into()));
    Ok(found)
}

/// Whether a namespace can have findings, or has some that are logged as open.
pub fn may_have_any(Scope { view, namespace, settings, .. }: Scope<'_>) -> Read<bool> {
    for kind in [&Kind::VPAS[..], &[Kind::FINDING], &settings.cluster_api.pools()].concat() {
        if view.scan(Range::of(&kind, Some(namespace))).next().transpose()?.is_some() {
            return Ok(true);
        }
    }
    Ok(view.lookup(&IndexKey::Undecodable, None)?.iter().any(|key| key.namespace == namespace))
}

/// Whether one who sees only `part` of the sources gets the same findings in a namespace.
pub fn is_alike_in(whole: &Sources, part: &Sources, namespace: &str) -> bool {
    let mut read =
        whole.kinds().filter(|kind| kind.facts().is_namespaced && kind.facts().in_findings != InFindings::Never);
    read.all(|kind| whole.state(kind, namespace) == part.state(kind, namespace))
}

/// Why findings may be missing: the kinds that they depend on and that cannot be seen.
pub fn unseen(view: &dyn View, settings: &Settings, namespace: Option<&str>) -> Vec<BlindSpot> {
    let sources = view.sources();
    let scopes = |kind| namespace.map_or_else(|| sources.scopes(kind), |namespace| vec![namespace]);
    let withheld = |(kind, scope): (&Kind, &str)| match sources.state(kind, scope) {
        // Outside the watched namespaces, only VPA's components are looked for.
        _ if *kind == Kind::DEPLOYMENT && namespace.is_none() && !settings.watches(scope) => None,
        // Files without Cluster API, or a custom kind that nothing needs, hide nothing.
        SourceState::Unwatched | SourceState::NotInFiles if !is_builtin_group(&kind.group) && !kind.is_vpa() => None,
        _ => sources.blind_spot(kind, scope),
    };
    let examined = sources.kinds().filter(|kind| settings.cluster_api.facts(kind).in_findings == InFindings::Examined);
    // One who asks about a namespace rarely may see nodes, and is told so only where a pod is stuck.
    let is_whole = namespace.is_none() && settings.namespaces.is_empty();
    let is_barred =
        |kind: &&Kind| is_whole && **kind == Kind::NODE && sources.state(kind, "") == SourceState::Forbidden;
    let nodes = sources.kinds().filter(is_barred);
    examined.chain(nodes).flat_map(|kind| std::iter::repeat(kind).zip(scopes(kind))).filter_map(withheld).collect()
}

/// The notes on VPAs whose target could not be examined. A kind that is `unseen` is named once, not for each VPA on it.
pub fn unknown_targets<'a>(
    unexamined: &'a [(Key, Unknown)],
    unseen: &'a [BlindSpot],
) -> impl Iterator<Item = String> + 'a {
    let is_named =
        |cause: &Unknown| matches!(cause, Unknown::Unseen(spot) if unseen.iter().any(|named| named.includes(spot)));
    let unnamed = unexamined.iter().filter(move |(_, cause)| !is_named(cause));
    unnamed.map(|(vpa, cause)| format!("the target of {vpa}: {cause}"))
}

/// Whether a source is forbidden, and some VPA cannot be judged without it. `unexamined` is of all namespaces.
pub fn is_missed(
    view: &dyn View,
    SourceId { kind, namespace }: &SourceId,
    unexamined: &[(Key, Unknown)],
) -> Read<bool> {
    let sources = view.sources();
    if sources.state(kind, namespace) != SourceState::Forbidden {
        return Ok(false);
    }
    let hides_target = |(vpa, cause): &(Key, Unknown)| {
        (namespace.is_empty() || vpa.namespace == *namespace)
            && cause.blind_spot().is_some_and(|spot| spot.source.kind == *kind)
    };
    if kind.is_vpa() || unexamined.iter().any(hides_target) {
        return Ok(true);
    }
    // What lies between a target and its pods, or bears on every target.
    let below = match kind {
        _ if *kind == Kind::REPLICA_SET => Some(Kind::DEPLOYMENT),
        _ if *kind == Kind::JOB => Some(Kind::CRON_JOB),
        _ if [Kind::POD, Kind::HPA].contains(kind) => None,
        _ => return Ok(false),
    };
    for vpa in view.list(Range::of(&Kind::VPA, Some(namespace.as_str()).filter(|it| !it.is_empty()))) {
        if vpa?.target().is_some_and(|target| below.as_ref().is_none_or(|above| target.kind == *above.name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A namespace that holds nothing is likelier a typo than a clean bill.
pub fn unknown_namespace(view: &dyn View, namespace: &str) -> Read<Option<String>> {
    for kind in view.sources().kinds().filter(|kind| kind.facts().in_findings == InFindings::Examined) {
        if view.list(Range::of(kind, Some(namespace))).next().transpose()?.is_some() {
            return Ok(None);
        }
    }
    Ok(Some(format!("no VPA, workload or pod is in sight in namespace {namespace}; is its name right?")))
}

/// Whether any node group is in sight. If so, findings are worth asking for even while the workload cluster is out of
/// sight.
pub fn sees_node_groups(view: &dyn View, settings: &Settings, namespace: Option<&str>) -> bool {
    let (sources, pools) = (view.sources(), settings.cluster_api.machine_deployment());
    let scopes = namespace.map_or_else(|| sources.scopes(&pools), |namespace| vec![namespace]);
    scopes.iter().any(|scope| sources.shows(&pools, scope))
}
