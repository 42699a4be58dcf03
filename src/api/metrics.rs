//! `/metrics`. Only request latency is counted as it happens; the rest is read at each scrape.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use prometheus::core::Collector;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{HistogramOpts, HistogramVec, TextEncoder};

use super::ask::{Ask, Context};
use super::guard::Shared;
use super::problem::Problem;
use crate::model::{Class, SourceId, Time};
use crate::rules::Limit;
use crate::source::Progress;

pub struct RequestMetrics(HistogramVec);

impl RequestMetrics {
    pub fn new() -> prometheus::Result<Self> {
        let options = HistogramOpts::new("vpa_index_request_duration_seconds", "Time until a request's answer begins.");
        let buckets = vec![0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0];
        HistogramVec::new(options.buckets(buckets), &["route", "code"]).map(Self)
    }

    /// `route` is the pattern, never the path, so names make no new series.
    pub fn observe(&self, route: &str, status: StatusCode, took: Duration) {
        if let Ok(histogram) = self.0.get_metric_with_label_values(&[route, status.as_str()]) {
            histogram.observe(took.as_secs_f64());
        }
    }
}

pub type Sample = (Vec<(String, String)>, f64);

/// A name that ends in `_total` is a counter, and any other a gauge.
pub fn family(name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) -> MetricFamily {
    let is_counter = name.ends_with("_total");
    let metric = |(labels, value): Sample| {
        let mut metric = Metric::from_label(Vec::from_iter(labels.into_iter().map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name);
            pair.set_value(value);
            pair
        })));
        let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
        counter.set_value(value);
        gauge.set_value(value);
        if is_counter {
            metric.set_counter(counter)
        } else {
            metric.set_gauge(gauge)
        }
        metric
    };
    let mut family = MetricFamily::default();
    family.set_name(name.to_owned());
    family.set_help(help.to_owned());
    family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(samples.into_iter().map(metric).collect());
    family
}

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Vec<(String, String)> {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

fn source_labels(source: &SourceId) -> Vec<(String, String)> {
    // Not `namespace`: a scrape configuration usually gives that name to the pod's own.
    labels([("group", &source.kind.group), ("kind", &source.kind.name), ("scope", &source.namespace)])
}

fn own(context: &Context<'_>) -> Vec<MetricFamily> {
    let (app, head, now) = (context.app, context.snapshot.head(), Time::now());
    let sources = app.board.sources();
    let per_source = |name: &str, help: &str, value: &dyn Fn(&Progress) -> Option<f64>| {
        family(name, help, sources.iter().filter_map(|(source, it)| Some((source_labels(source), value(it)?))))
    };
    let single = |name: &str, help: &str, value: f64| family(name, help, [(Vec::new(), value)]);
    let flag = |name: &str, help: &str, value: bool| single(name, help, f64::from(value));
    let states = sources.iter().map(|(source, progress)| {
        ([source_labels(source), labels([("state", &format!("{:?}", progress.phase))])].concat(), 1.0)
    });
    // Until the first sync ends, a zero in either of these would be a guess.
    let history = context.snapshot.history();
    let per_class = |name: &str, help: &str, value: &dyn Fn(Class) -> f64| {
        let classes = Class::ALL.into_iter().filter(|_| head.ready);
        family(name, help, classes.map(|class| (labels([("class", &class.to_string())]), value(class))))
    };
    let findings = app.findings.totals().into_iter().filter(|_| head.ready).map(|((reason, severity), count)| {
        (
            labels([("reason", &format!("{reason:?}")), ("severity", &format!("{severity:?}").to_lowercase())]),
            count as f64,
        )
    });
    vec![
        family("vpa_index_build_info", "The version.", [(labels([("version", env!("CARGO_PKG_VERSION"))]), 1.0)]),
        family("vpa_index_source_state", "What each source is doing.", states),
        per_source("vpa_index_events_total", "Watch events received.", &|it| Some(it.events as f64)),
        per_source("vpa_index_resumes_total", "Watches resumed from a checkpoint.", &|it| Some(it.resumes as f64)),
        per_source("vpa_index_relists_total", "Lists that a lost watch made necessary.", &|it| Some(it.relists as f64)),
        per_source("vpa_index_gaps_total", "Watches that could not be resumed.", &|it| Some(it.gaps as f64)),
        per_source(
            "vpa_index_last_contact_age_seconds",
            "Time since the API server last answered for this kind.",
            &|it| Some(now.since(it.contact?).as_secs_f64()),
        ),
        flag("vpa_index_synced", "Whether every source is current.", context.as_of.synced),
        flag(
            "vpa_index_config_error",
            "Whether the ConfigMap's content is invalid and not in force.",
            app.config_status.lock().error.is_some(),
        ),
        flag("vpa_index_store_stalled", "Whether writing is paused, as on a full disk.", !app.store.is_healthy()),
        single("vpa_index_store_sequence", "The last sequence number.", head.seq as f64),
        single("vpa_index_store_disk_bytes", "The data folder's size.", app.store.disk_bytes() as f64),
        single(
            "vpa_index_store_logical_bytes",
            "The size of the store's keys, values and segments.",
            context.snapshot.logical_bytes() as f64,
        ),
        single(
            "vpa_index_store_max_disk_bytes",
            "The cap on the data folder's size.",
            context.settings.retention.max_disk as f64,
        ),
        per_class(
            "vpa_index_oldest_record_timestamp_seconds",
            "How far back each class of history reaches.",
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
        family("vpa_index_findings", "Findings that hold.", findings),
    ]
}

/// Metrics in Prometheus's text format
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "The metrics", content_type = "text/plain", body = String)))]
pub async fn metrics(ask: Ask, Extension(shared): Extension<Arc<Shared>>) -> Result<Response, Problem> {
    ask.caller.require_path(&ask.app, "get", "/metrics").await?;
    // These name VPAs, so they need the right to list them.
    let shows_vpas = ask.app.vpa_metrics.get().is_some() && ask.rights().await.is_ok();
    let read = Ask::trusted(ask.app).even_before_first_sync().answer(move |context| {
        let mut families = own(context);
        if let Some(vpa_metrics) = context.app.vpa_metrics.get().filter(|_| shows_vpas) {
            families.extend(vpa_metrics.families(context.view)?);
        }
        Ok(families)
    });
    let mut families = read.await?.body;
    families.extend(shared.metrics.0.collect());
    families.retain(|family| !family.get_metric().is_empty());
    let text =
        TextEncoder::new().encode_to_string(&families).map_err(|error| Problem::unavailable(error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
