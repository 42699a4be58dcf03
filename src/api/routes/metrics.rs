//! `/metrics`: the service's own series, and then those of the VPAs as the client takes them.
//!
//! No label of the service's own series names a pod or a VPA. A source has the labels `group`, `kind` and `scope`,
//! which is its namespace or is empty for the whole cluster. Counters start with the process. The series about
//! findings and about the reach of history are absent until the first sync has ended, and those about the export
//! and the peers are absent without their flags.

use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use prometheus::proto::MetricFamily;
use strum::VariantArray;

use super::finding_metrics;
use super::vpa_metrics::Cursor;
use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::api::exposition::{self, family, labels, single, source_labels};
use crate::model::{Class, Limit, Time, Via};
use crate::query::{Context, Problem};
use crate::service::{ClockStatus, ExportFault, ExportStatus, PeerState, PeerStatus, Peers};
use crate::source::SourceProgress;

fn own(context: &Context<'_>) -> Vec<MetricFamily> {
    let (state, head, now) = (context.state, context.snapshot.head(), Time::now());
    let (sources, claims) = (state.statuses.sources(), state.claims.counts());
    let per_source = |name: &str, help: &str, value: &dyn Fn(&SourceProgress) -> Option<f64>| {
        family(name, help, sources.iter().filter_map(|(source, it)| Some((source_labels(source), value(it)?))))
    };
    let flag = |name: &str, help: &str, value: bool| single(name, help, f64::from(value));
    let states = sources.iter().map(|(source, progress)| {
        ([source_labels(source), labels([("state", &format!("{:?}", progress.phase))])].concat(), 1.0)
    });
    // Until the first sync ends, a zero in these would be a guess.
    let history = context.snapshot.log();
    let per_class = |name: &str, help: &str, value: &dyn Fn(Class) -> f64| {
        let classes = Class::ALL.into_iter().filter(|_| head.ready);
        family(name, help, classes.map(|class| (labels([("class", &class.to_string())]), value(class))))
    };
    vec![
        family("vpa_index_build_info", "The version.", [(labels([("version", env!("CARGO_PKG_VERSION"))]), 1.0)]),
        family("vpa_index_source_state", "What each source is doing.", states),
        per_source("vpa_index_events_total", "Watch events received.", &|it| Some(it.events as f64)),
        per_source("vpa_index_resumes_total", "Watches resumed from a position.", &|it| Some(it.resumes as f64)),
        per_source("vpa_index_relists_total", "Lists that a lost watch made necessary.", &|it| Some(it.relists as f64)),
        per_source("vpa_index_gaps_total", "Lost watches that no peer made up for.", &|it| Some(it.gaps as f64)),
        per_source(
            "vpa_index_last_contact_age_seconds",
            "Time since the API server last answered for this kind.",
            &|it| Some(now.since(it.contact?).as_secs_f64()),
        ),
        flag("vpa_index_synced", "Whether every source is current and the store is writing.", context.as_of.synced),
        flag(
            "vpa_index_config_error",
            "Whether the ConfigMap's content is invalid and not in force.",
            state.config_status.lock().error.is_some(),
        ),
        flag("vpa_index_store_stalled", "Whether writing is paused, as on a full disk.", !state.store.is_healthy()),
        single("vpa_index_store_sequence", "The last sequence number.", head.seq as f64),
        single("vpa_index_store_disk_bytes", "The data folder's size.", state.store.disk_bytes() as f64),
        single(
            "vpa_index_store_logical_bytes",
            "The size of the store's keys, values and segments.",
            context.snapshot.logical_bytes() as f64,
        ),
        single(
            "vpa_index_store_max_disk_bytes",
            "The cap in force on the data folder's size: --max-disk, or less on a small volume.",
            state.store.disk_cap(context.settings.retention.max_disk) as f64,
        ),
        per_class(
            "vpa_index_oldest_record_timestamp_seconds",
            "How far back each class of history reaches in every namespace.",
            &|class| history.horizon_for(class, None, None).time.0 as f64 / 1e3,
        ),
        per_class(
            "vpa_index_history_capped",
            "Whether the disk cap, and not the retention, ends any namespace's history.",
            &|class| f64::from(history.horizon_for(class, None, None).limit != Limit::Age),
        ),
        per_class(
            "vpa_index_history_lost_spans",
            "Spans of the retained history that were lost to damage.",
            &|class| history.losses(class).count() as f64,
        ),
        family(
            "vpa_index_claims_total",
            "Writes that the admission webhook or the audit log has reported.",
            [("admission", claims.reviewed), ("audit", claims.audited)]
                .map(|(via, count)| (labels([("via", via)]), count as f64)),
        ),
        single("vpa_index_claims_refused_total", "Reported writes for which there was no room.", claims.dropped as f64),
        family(
            "vpa_index_reports_refused_total",
            "Admission reviews and bodies of audit entries that were not taken whole.",
            [Via::Admission, Via::Audit]
                .map(|via| (labels([("via", &via.to_string())]), state.claims.refused_reports(via) as f64)),
        ),
        single("vpa_index_claims_pending", "Reported writes that are held for their events.", claims.pending as f64),
    ]
}

fn of_clocks(context: &Context<'_>) -> Vec<MetricFamily> {
    let status = ClockStatus::of(context.snapshot.head().time);
    let offsets = status.iter().flat_map(|status| {
        [("machine", Some(status.machine)), ("api_server", status.api_server), ("log", Some(status.log))]
    });
    let offsets = offsets.filter_map(|(clock, offset)| Some((labels([("clock", clock)]), offset?)));
    let is_off = status.as_ref().is_some_and(|status| status.error.is_some());
    vec![
        single("vpa_index_clock_off", "Whether a clock is off by more than 5 seconds.", f64::from(is_off)),
        family("vpa_index_clock_offset_seconds", "How far a clock is ahead of the time given to events.", offsets),
    ]
}

fn of_export(context: &Context<'_>) -> Vec<MetricFamily> {
    let Some(ExportStatus { seq, time, cause, gaps, .. }) = context.state.export.lock().clone() else {
        return Vec::new();
    };
    let faults =
        ExportFault::VARIANTS.iter().map(|it| (labels([("cause", &it.to_string())]), f64::from(cause == Some(*it))));
    vec![
        single("vpa_index_export_sequence", "The last event that ClickHouse has acknowledged.", seq as f64),
        single(
            "vpa_index_export_lag_seconds",
            "Time since ClickHouse last had all that was recorded.",
            Time::now().since(time).as_secs_f64(),
        ),
        family("vpa_index_export_failing", "Whether shipping is stuck for this cause.", faults),
        single("vpa_index_export_gaps_total", "Times that events were pruned before they were shipped.", gaps as f64),
    ]
}

fn of_peers(context: &Context<'_>) -> Vec<MetricFamily> {
    let peers = context.state.peers.get().map(Peers::statuses).unwrap_or_default();
    let states = peers.iter().cartesian_product(PeerState::VARIANTS).map(|(peer, state)| {
        (labels([("peer", &peer.url), ("state", &state.to_string())]), f64::from(peer.state == *state))
    });
    let per_peer = |name: &str, help: &str, value: fn(&PeerStatus) -> u64| {
        family(name, help, peers.iter().map(|peer| (labels([("peer", &peer.url)]), value(peer) as f64)))
    };
    vec![
        family("vpa_index_peer_state", "Whether a peer is in this state.", states),
        per_peer("vpa_index_peer_events_total", "Events taken from a peer.", |peer| peer.events),
        per_peer("vpa_index_peer_claims_total", "Reported writes taken from a peer.", |peer| peer.claims),
    ]
}

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", content_type = "text/plain", body = String)))]
pub async fn metrics(ask: Ask) -> Reply {
    ask.app.access.require_path(&ask.caller, "get", "/metrics").await?;
    // The VPAs' series name VPAs, so they need the right to list them.
    let shows_vpas = ask.app.vpa_metrics.is_some() && ask.rights().await.is_ok();
    let visible = finding_metrics::visible_namespaces(&ask).await;
    let ask = ask.trusted().even_before_first_sync().in_lane(Lane::Lookups).keeping_a_place()?;
    let requests = ask.app.requests.families();
    let first = ask
        .compute(move |context| {
            let findings = finding_metrics::families(context, &visible)?;
            exposition::text(
                [own(context), of_clocks(context), findings, of_export(context), of_peers(context), requests].concat(),
            )
        })
        .await?;
    let rest = stream::try_unfold((ask, shows_vpas.then(Cursor::default)), |(ask, cursor)| async move {
        let Some(cursor) = cursor else { return Ok::<_, Problem>(None) };
        let app = Arc::clone(&ask.app);
        let (text, next) = ask.compute(move |context| cursor.read(context, app.vpa_metrics.as_ref())).await?;
        Ok(Some((text, (ask, next))))
    });
    // An error ends the stream abruptly, which fails the scrape.
    let body = Body::from_stream(stream::iter([Ok(first)]).chain(rest.map_err(|problem| problem.detail)));
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], body).into_response())
}
