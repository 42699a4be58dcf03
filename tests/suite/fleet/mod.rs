//! Several clusters: read side by side, or shipped to ClickHouse and asked there.

mod answers;
mod clocks;
mod clusters;
mod contexts;
mod delivery;
mod faults;
mod identities;
mod inferred;
mod losses;
mod present;
mod secrets;
mod servers;
mod setup;
mod upgrade;

use serde_json::{Value, json};

use crate::history::simulation::Simulation;
use crate::support::objects::{deployment, vpa};
use crate::support::service::Ran;
use crate::support::{ClickHouse, SHOP, Service, cli, eventually, settles};

/// Every event of every class.
pub const WHOLE_LOG: &str = "events -A --since 2020-01-01 --class all";

fn web(mode: &str) -> Value {
    vpa("web", &deployment("shop", "web"), mode)
}

pub fn export_flags(url: &str, cluster: &str) -> [String; 3] {
    [format!("--export={url}"), format!("--cluster-name={cluster}"), "--export-every=200ms".to_owned()]
}

fn strs(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}

/// The example's file, as a cluster of this name.
fn shop(url: &str, cluster: &str, more: &[&str]) -> Service {
    Service::start(&[&["--from", SHOP], &strs(&export_flags(url, cluster))[..], more].concat())
}

/// Returns once the log, the present answers, and then a heartbeat, have arrived.
#[track_caller]
pub fn wait_until_shipped(database: &ClickHouse, status: impl Fn() -> Value) {
    let answered =
        "arrayMap(it -> parseDateTime64BestEffort(it.2), JSONExtractKeysAndValues(details, 'answered', 'String'))";
    let is_answered =
        format!("arrayMin({answered}) >= fromUnixTimestamp64Milli({})", jiff::Timestamp::now().as_millisecond());
    eventually("the log to be shipped", || {
        let status = status();
        let (store, seq) = (status["storeId"].as_str().unwrap(), &status["asOf"]["seq"]);
        let beats = format!(
            "SELECT count() FROM replicas WHERE store = '{store}' AND shipped_seq = {seq} AND synced AND {is_answered}"
        );
        status["export"]["seq"] == *seq && database.number(&beats) > 0
    });
}

impl Simulation {
    fn start_shipping(&mut self, url: &str, cluster: &str, more: &[&str]) {
        self.export(&[&strs(&export_flags(url, cluster))[..], more].concat()).unwrap();
    }

    /// Ships all that there is, and goes on.
    #[track_caller]
    fn ship(&mut self, database: &ClickHouse, cluster: &str) {
        self.start_shipping(&database.url(), cluster, &[]);
        self.wait_until_shipped(database);
    }

    #[track_caller]
    fn wait_until_shipped(&self, database: &ClickHouse) {
        wait_until_shipped(database, || self.ok("/v1/status"));
    }

    fn url(&self) -> String {
        format!("http://{}", self.listen().unwrap())
    }
}

impl ClickHouse {
    /// A command, split at spaces.
    fn ask(&self, line: &str) -> Ran {
        cli(&[&line.split(' ').collect::<Vec<_>>()[..], &["--fleet", &self.url()], &strs(&self.login())].concat())
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ask(&format!("{line} -o json")).json()
    }

    /// Waits until it answers for a cluster as that one's service does. Returns the items.
    #[track_caller]
    fn assert_agrees(&self, cluster: &str, server: &str, line: &str) -> Value {
        let mut items = Value::Null;
        settles(line, None, || {
            let own = comparable(ask_server(server, line));
            items = own["items"].clone();
            difference(
                "",
                &own,
                &comparable(without_cluster(self.json(&format!("{line} --cluster-name {cluster}")), cluster)),
            )
        });
        items
    }
}

#[track_caller]
fn ask_server(server: &str, line: &str) -> Value {
    cli(&[&line.split(' ').collect::<Vec<_>>()[..], &["-o", "json", "--server", server]].concat()).json()
}

/// Each item and each total must have named the cluster.
fn without_cluster(mut answer: Value, cluster: &str) -> Value {
    for (_, list) in
        answer.as_object_mut().unwrap().iter_mut().filter(|(name, _)| ["items", "totals"].contains(&name.as_str()))
    {
        for item in list.as_array_mut().unwrap() {
            assert_eq!(item.as_object_mut().unwrap().remove("clusterName"), Some(json!(cluster)));
        }
    }
    for cause in answer["unknown"].as_array_mut().into_iter().flatten() {
        *cause = cause.as_str().unwrap().strip_prefix(&format!("cluster {cluster}: ")).unwrap().into();
    }
    answer
}

/// Copies of checkpoints are not shipped.
fn comparable(mut answer: Value) -> Value {
    answer["items"].as_array_mut().unwrap().retain(|item| item["kind"] != "VerticalPodAutoscalerCheckpoint");
    json!({"items": answer["items"], "totals": answer["totals"], "total": answer["total"],
        "unknown": answer["unknown"], "gaps": answer["coverage"]["gaps"]})
}

/// The first, since whole answers are too long to read.
fn difference(path: &str, own: &Value, fleets: &Value) -> Option<String> {
    match (own, fleets) {
        _ if own == fleets => None,
        (Value::Array(own), Value::Array(fleets)) => {
            (0..).find_map(|index| match (own.get(index), fleets.get(index)) {
                (own, fleets) if own == fleets => None,
                (own, fleets) => {
                    Some(format!("{path}/{index}: the service has {}, the fleet {}", json!(own), json!(fleets)))
                }
            })
        }
        (Value::Object(fields), _) => {
            fields.iter().find_map(|(name, it)| difference(&format!("{path}/{name}"), it, &fleets[name]))
        }
        _ => Some(format!("{path}: the service has {own}, the fleet {fleets}")),
    }
}
