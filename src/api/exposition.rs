//! Prometheus's text format, and the only metric that is counted as things happen.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus::core::Collector;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{HistogramOpts, HistogramVec, TextEncoder};

use crate::model::SourceId;
use crate::query::Problem;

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

    pub fn families(&self) -> Vec<MetricFamily> {
        self.0.collect()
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

/// A family of one sample, without labels.
pub fn single(name: &str, help: &str, value: f64) -> MetricFamily {
    family(name, help, [(Vec::new(), value)])
}

pub fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Vec<(String, String)> {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

pub fn source_labels(source: &SourceId) -> Vec<(String, String)> {
    // Not `namespace`: a scrape configuration usually gives that name to the pod's own.
    labels([("group", &source.kind.group), ("kind", &source.kind.name), ("scope", &source.namespace)])
}

pub fn text(mut families: Vec<MetricFamily>) -> Result<String, Problem> {
    families.retain(|family| !family.get_metric().is_empty());
    TextEncoder::new().encode_to_string(&families).map_err(Problem::internal)
}
