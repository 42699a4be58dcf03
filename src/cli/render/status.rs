//! A service's status: its store, VPA's components and its sources.

use bytesize::ByteSize;

use super::installation::components_table;
use super::table::{Table, or_dash};
use super::terminal::{GREEN, RED, YELLOW, paint};
use crate::model::{Seq, Time, show_duration};
use crate::query::Answer;
use crate::query::status::Status;

/// A temporary store is of no interest, so the store and its history are shown only if it `is_kept`.
pub fn status_tables(Answer { body: status, as_of }: &Answer<Status>, is_kept: bool) -> String {
    let (facts, sources) = (facts_table(status, as_of.seq, is_kept), sources_table(status));
    let components = status.installation.as_ref().map(components_table);
    itertools::join([Some(facts), components, Some(sources)].into_iter().flatten(), "\n")
}

fn facts_table(status: &Status, seq: Seq, is_kept: bool) -> String {
    let mut facts = Table::default();
    let mut fact = |name: &str, value: String| facts.row([format!("{name}:"), value]);
    fact("Synced", if status.synced { paint(GREEN, "yes") } else { paint(YELLOW, "no") });
    if is_kept {
        fact("Store", format!("{}, at event {}", status.store_id, seq));
        let cap = status.store.max_disk_bytes.map(|cap| format!(" of {}", ByteSize(cap)));
        fact("Disk", format!("{}{}", ByteSize(status.store.disk_bytes), cap.unwrap_or_default()));
    }
    for (class, reach) in status.retention.iter().filter(|_| is_kept) {
        let exact = reach.exact_since.map(|time| format!(", by the hour before {}", time.in_seconds()));
        let since = reach.others_since.unwrap_or(reach.time).in_seconds();
        let capped = if reach.capped && reach.cut.is_empty() { ", cut short by the disk cap" } else { "" };
        fact(&format!("History of {class}"), format!("since {since}{capped}{}", exact.unwrap_or_default()));
        for cut in &reach.cut {
            let place =
                if cut.namespace.is_empty() { "outside namespaces".into() } else { format!("in {}", cut.namespace) };
            let text =
                format!("{class} {place} reach back only to {}, to stay under the disk cap", cut.time.in_seconds());
            fact("Cut", paint(YELLOW, text));
        }
        for lost in &reach.lost {
            let (since, until) = (lost.since.in_seconds(), lost.until.in_seconds());
            fact("Lost", paint(RED, format!("{class} from {since} to {until}, to damage")));
        }
    }
    if let Some(export) = &status.export {
        let lag = show_duration(Time::now().since(export.time));
        fact("Shipped", format!("as {}, up to event {}, {lag} behind", export.cluster_name, export.seq));
        export.error.iter().for_each(|error| fact("Error", paint(RED, error)));
    }
    for peer in &status.peers {
        let seeded = if peer.seeded { "its history, " } else { "" };
        let (url, state, events, claims) = (&peer.url, peer.state, peer.events, peer.claims);
        fact("Peer", format!("{url} is {state}; took {seeded}{events} events and {claims} reported writes"));
        peer.error.iter().for_each(|error| fact("Error", paint(RED, error)));
    }
    let clock_error = status.clock.iter().flat_map(|clock| &clock.error);
    let errors = status.store.error.iter().chain(&status.config.error).chain(clock_error);
    errors.for_each(|error| fact("Error", paint(RED, error)));
    status.unverified.iter().chain(&status.config.warnings).for_each(|warning| fact("Warning", paint(YELLOW, warning)));

    facts.render()
}

fn sources_table(status: &Status) -> String {
    let mut sources = Table::new(&["KIND", "GROUP", "NAMESPACE", "STATE", "VERSION", "RELISTS"])
        .only_if(status.sources.iter().any(|it| !it.namespace.is_empty()), "NAMESPACE")
        .only_if(status.sources.iter().any(|it| it.resource_version.is_some()), "VERSION")
        .only_if(status.sources.iter().any(|it| it.relists > 0), "RELISTS");
    for it in &status.sources {
        let [group, namespace] =
            [&*it.kind.group, &*it.namespace].map(|it| or_dash(Some(it).filter(|it| !it.is_empty())));
        let cells = [
            it.kind.name.to_string(),
            group,
            namespace,
            format!("{:?}", it.state),
            or_dash(it.resource_version.as_ref()),
            it.relists.to_string(),
        ];
        sources.row_with(cells, Vec::from_iter(it.error.as_ref().map(|error| paint(RED, error))));
    }
    sources.render()
}
