//! Every query command and every route that reads, with what each answer must hold.
//!
//! `{ns}`, `{app}` and `{pod}` stand for [`APP`]'s names, `{then}` for a sequence number in the later half of the
//! history, and `{change}` for a file with a second VPA for that app.

use super::shapes::{APP, Shape};

/// How often an answer holds its text, at the least.
#[derive(Clone, Copy, PartialEq)]
pub enum Times {
    Once,
    EachApp,
    EachNeighbour,
    EachNamespace,
    EachFault,
    EachMachine,
    EachHour,
}
use Times::*;

impl Times {
    pub fn count(self, shape: Shape) -> usize {
        let fleet = shape.fleet;
        match self {
            Once => 1,
            EachApp => fleet.apps,
            EachNeighbour => (0..fleet.apps).filter(|app| fleet.namespace(*app) == fleet.namespace(APP)).count(),
            EachNamespace => fleet.namespaces,
            EachFault => fleet.apps / 100,
            EachMachine => shape.machines(),
            EachHour => shape.hours(),
        }
    }
}

/// A command line or a URL, a text of its answer, and how often that comes.
pub type Question = (&'static str, &'static str, Times);

const SHEET: &[&str] = &["json", "yaml", "csv"];
const REPORT: &[&str] = &["json", "yaml", "github", "sarif", "markdown"];
const DATA: &[&str] = &["json", "yaml"];

/// The commands about a state, which every source answers, each with its formats beside the table.
pub const OF_STATE: [(Question, &[&str]); 23] = [
    (("findings -A", "stray-", EachFault), &["json", "yaml", "csv", "github", "sarif"]),
    // Markdown lists only as many as fit into a comment.
    (("findings -A --reason TargetMissing", "stray-", Once), &["markdown"]),
    (("findings -n team-0", "stray-0", Once), &[]),
    (("why pod {pod} -n {ns}", "{app}", Once), DATA),
    (("why vpa {app} -n {ns}", "{app}", Once), &["json", "yaml", "manifest"]),
    (("why deploy {app} -n {ns}", "{app}", Once), DATA),
    (("vpas -A", "service-", EachApp), SHEET),
    (("vpas -n {ns}", "service-", EachNeighbour), &[]),
    (("vpas -A --target-name {app}", "{app}", Once), &[]),
    (("sizing -A", "service-", EachApp), SHEET),
    (("sizing -A --totals", "team-", EachNamespace), SHEET),
    (("sizing -A --totals --off-by 50", "team-", EachNamespace), &[]),
    (("plan -A", "service-", EachApp), SHEET),
    (("plan {app} -n {ns}", "{app}", Once), &[]),
    (("plan {app} -n {ns} --mode Off", "{app}", Once), &[]),
    (("checkpoints -A", "service-", EachApp), DATA),
    (("checkpoints {app} -n {ns}", "{app}", Once), &["manifest"]),
    (("overlaps -A", "spare-", EachFault), DATA),
    (("check -f {change}", "rival", Once), REPORT),
    (("machines -A", "workers-", EachMachine), DATA),
    (("machines -A --node node-3", "workers-3", Once), &[]),
    (("node-groups -A", "workers", Once), DATA),
    (("status", "VerticalPodAutoscaler", Once), DATA),
];

/// Reading a large dump is most of any command's time, so only these commands are given one.
pub const OF_LARGE_DUMP: [&str; 3] = ["findings -A", "plan -A", "check -f {change}"];

/// The commands that need a history.
pub const OF_HISTORY: [(Question, &[&str]); 14] = [
    (("findings -A --at {then}", "stray-", EachFault), &[]),
    (("why pod {pod} -n {ns} --at {then}", "{app}", Once), &[]),
    (("why vpa {app} -n {ns} --at {then}", "{app}", Once), &[]),
    (("vpas -A --at {then}", "service-", EachApp), &[]),
    (("sizing -A --totals --at {then}", "team-", EachNamespace), &[]),
    (("plan {app} -n {ns} --mode Recreate --since 2026-01-01", "{app}", Once), &[]),
    (("timeline {app} -n {ns}", "deployer", Once), SHEET),
    (("timeline pod/{pod} -n {ns}", "deployer", Once), &[]),
    (("history {app} -n {ns}", "deployer", EachHour), SHEET),
    (("history {app} -n {ns} --recommendations", "deployer", EachHour), &[]),
    (("events -A --since 2026-01-01 --kind vpa --path /spec/resourcePolicy", "deployer", EachHour), SHEET),
    (("events -A --since 2026-01-01 --user deployer", "deployer", EachHour), &[]),
    (("events -n {ns} --since 2026-01-01 --kind vpa --name {app}", "deployer", EachHour), &[]),
    (("events -A --since 2026-01-01 --kind Finding --severity error", "stray-", EachFault), &[]),
];

/// Only a list's first page is asked for, as the page does. The commands go through all of them.
pub const ROUTES: [Question; 36] = [
    ("/v1/status", "VerticalPodAutoscaler", Once),
    ("/metrics", "vpa_index_findings", Once),
    ("/v1/findings?limit=100", "Overlap", Once),
    ("/v1/findings?severity=error&reason=TargetMissing&limit=100", "stray-", Once),
    ("/v1/findings?namespace=team-0&limit=100", "Overlap", Once),
    ("/v1/vpas?limit=100", "service-", Once),
    ("/v1/vpas?targetName={app}", "{app}", Once),
    ("/v1/vpas?labelSelector=owner%3Dnobody", r#""items":[]"#, Once),
    ("/v1/vpas?deleted=true", r#""items":[]"#, Once),
    ("/v1/vpas?limit=100&at={then}", "service-", Once),
    ("/v1/workloads?limit=100", "service-", Once),
    ("/v1/workloads?limit=100&sort=memory-excess", "service-", Once),
    ("/v1/plan?limit=100", "service-", Once),
    ("/v1/plan?limit=100&mode=InPlaceOrRecreate", "service-", Once),
    ("/v1/plan?namespace={ns}&name={app}", "{app}", Once),
    ("/v1/checkpoints?limit=100", "service-", Once),
    ("/v1/overlaps?limit=100", "spare-", Once),
    ("/v1/machines?limit=100", "workers-", Once),
    ("/v1/node-groups", "workers", Once),
    ("/v1/events?limit=100&since=2026-01-01&class=changes", "Added", Once),
    ("/v1/events?limit=1&user=deployer&namespace={ns}&name={app}", "deployer", Once),
    ("/v1/namespaces/{ns}/pods/{pod}", "requests", Once),
    ("/v1/namespaces/{ns}/pods/{pod}/vpa", "Matched", Once),
    ("/v1/namespaces/{ns}/pods/{pod}/vpa?at={then}", "Matched", Once),
    ("/v1/namespaces/{ns}/pods/{pod}/machine", "reason", Once),
    ("/v1/namespaces/{ns}/vpas/{app}", "ownerChain", Once),
    ("/v1/namespaces/{ns}/vpas/{app}?at={then}", "ownerChain", Once),
    ("/v1/namespaces/{ns}/vpas/{app}/pods", "{pod}", Once),
    ("/v1/namespaces/{ns}/vpas/{app}/timeline", "deployer", Once),
    ("/v1/namespaces/{ns}/vpas/{app}/history", "deployer", Once),
    ("/v1/namespaces/{ns}/vpas/{app}/recommendations", "target", Once),
    ("/v1/namespaces/{ns}/workloads/{app}", "sizing", Once),
    ("POST /v1/match", "Matched", Once),
    ("POST /v1/overlaps/check", r#""allowed":false"#, Once),
    ("POST /v1/check", "Overlap", Once),
    ("POST /v1/admission", "{app}", Once),
];
