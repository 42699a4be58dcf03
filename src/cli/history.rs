//! `history` and `events`, which read like `git log -p`.

use std::time::Duration;

use anyhow::Context;
use clap::Args;
use http::StatusCode;
use itertools::{Itertools, MinMaxResult};
use serde_json::Value;

use super::Outcome;
use super::args::{QueryFlags, parse_time};
use super::query::{Query, Question, Refusal, typed};
use super::table::{Table, amount, or_dash, reference};
use super::terminal::{self, BOLD, DIM, GREEN, RED, YELLOW, paint};
use super::why::{kind_name, parse_kind};
use crate::api::routes::recommendations::{ContainerSeries, Series};
use crate::api::{Answer, Event, EventType, Page};
use crate::model::diff::{FieldChange, diff};
use crate::model::{Kind, Quantity, Time};
use crate::store::Moment;

const EVENTS_SHOWN_FOR: Duration = Duration::from_secs(3_600);
const SPARKLINE_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Args)]
pub struct HistoryArgs {
    /// The VPA; kvpa/NAME for Katalyst's
    name: String,
    /// From a time, or a while ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Also list each update of the recommendation
    #[arg(long)]
    recommendations: bool,
    #[command(flatten)]
    query: QueryFlags,
}

#[derive(Args)]
pub struct EventsArgs {
    /// From a time, or a while ago such as 2h [default: the hour up to --at, or up to now]
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Only objects of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only objects with this name
    #[arg(long)]
    name: Option<String>,
    /// The retention class [default: changes, or any with --kind Pod or Job]
    #[arg(long, value_parser = ["changes", "pods", "recommendations"])]
    class: Option<String>,
    #[command(flatten)]
    query: QueryFlags,
}

/// A state query dates `--at` even after its event is pruned, but is refused while VPAs were unknown.
async fn time_of(query: &Query, seq: u64) -> anyhow::Result<Time> {
    let state = query.list("/v1/vpas").with("limit", Some(1)).with("recommendations", Some(false));
    match query.get(&state).await {
        Err(error) if Refusal::is(&error, StatusCode::SERVICE_UNAVAILABLE) => {
            let event = Question::to("/v1/events").with("after", Some(seq.saturating_sub(1))).with("limit", Some(1));
            typed::<Page<Event>>(query.get(&event).await?)?.items.first().map(|event| event.time).ok_or(error)
        }
        answer => Ok(typed::<Answer<Value>>(answer?)?.as_of.time),
    }
}

/// Limits a question about the log to the time from `since` to `--at`, or else to the `usual` span.
async fn period(
    query: &Query,
    since: Option<Time>,
    usual: Option<Duration>,
) -> anyhow::Result<impl Fn(Question) -> Question> {
    let until = match query.flags.at {
        None => None,
        Some(Moment::Time(time)) => Some(time),
        Some(Moment::Seq(seq)) => Some(time_of(query, seq).await?),
    };
    let since = since.or(usual.map(|span| until.unwrap_or_else(Time::now).minus(span).max(Time(0))));
    anyhow::ensure!(since.zip(until).is_none_or(|(since, until)| since <= until), "--since must be earlier than --at");
    Ok(move |question: Question| question.with("since", since).with("until", until))
}

/// The routes end at a time, which all events of a commit share. `--at` may end between them.
async fn logged(query: &Query, question: &Question) -> anyhow::Result<Value> {
    let mut answer = query.all(question).await?;
    if let (Some(Moment::Seq(last)), Some(Value::Array(events))) = (query.flags.at, answer.get_mut("items")) {
        events.retain(|event| event.get("seq").and_then(Value::as_u64).is_none_or(|seq| seq <= last));
    }
    Ok(answer)
}

pub async fn history(args: HistoryArgs) -> anyhow::Result<Outcome> {
    args.query.require_history()?;
    anyhow::ensure!(!args.query.all_namespaces, "a name needs its namespace: use -n, not -A");
    let (kind, name) = match args.name.split_once('/') {
        Some((kind, name)) => {
            (parse_kind(kind).filter(Kind::is_vpa).context("`history` is for VPAs; `events` shows other kinds")?, name)
        }
        None => (Kind::VPA, args.name.as_str()),
    };
    let query = Query::open(args.query).await?;
    let during = period(&query, args.since, None).await?;
    let question = query.about_vpa(&kind, name, "/history").with("recommendations", Some(args.recommendations));
    let answer = logged(&query, &during(question)).await?;
    let mut series: Vec<ContainerSeries> = Vec::new();
    if query.is_table() {
        match query.pages(&during(query.about_vpa(&kind, name, "/recommendations"))).await {
            Ok(pages) => {
                pages.into_iter().try_for_each(|page| typed(page).map(|page: Series| series.extend(page.containers)))?
            }
            Err(error) if error.is::<Refusal>() => terminal::complain("warning", &error.to_string()),
            Err(error) => return Err(error),
        }
    }
    let shown = query.show(answer, |answer: &Answer<Page<Event>>| {
        let events = answer.body.items.iter().rev().map(|event| describe(event, false));
        Some(sparklines(&series)).filter(|lines| !lines.is_empty()).into_iter().chain(events).join("\n")
    })?;
    if shown.body.items.is_empty() && query.is_table() {
        terminal::note("No change in that period.");
    }
    Ok(Outcome::Fine)
}

pub async fn events(args: EventsArgs) -> anyhow::Result<Outcome> {
    args.query.require_history()?;
    let query = Query::open(args.query).await?;
    let kind = args.kind.as_deref().map(kind_name);
    let is_among_pods = [Kind::POD, Kind::JOB].iter().any(|it| kind.as_deref() == Some(&it.name));
    let class = args.class.or((!is_among_pods).then(|| "changes".into()));
    let question = Question::to("/v1/events")
        .with("namespace", query.scope())
        .with("kind", kind)
        .with("name", args.name)
        .with("class", class);
    let answer = logged(&query, &period(&query, args.since, Some(EVENTS_SHOWN_FOR)).await?(question)).await?;
    let shown = query.show(answer, |answer: &Answer<Page<Event>>| {
        answer.body.items.iter().rev().map(|event| describe(event, true)).join("\n")
    })?;
    query.note_if_none(&shown.body, "events in that period", None).await;
    Ok(Outcome::Fine)
}

fn describe(event: &Event, names_object: bool) -> String {
    let what = match (event.r#type, event.key.kind == Kind::FINDING) {
        (EventType::Added, true) => "Found".to_owned(),
        (EventType::Deleted, true) => "Cleared".to_owned(),
        _ if event.initial => "First seen".to_owned(),
        (other, _) => format!("{other:?}"),
    };
    let mut heading =
        vec![paint(YELLOW, format_args!("event {}", event.seq)), event.time.in_seconds(), paint(BOLD, what)];
    if names_object && event.r#type != EventType::Gap {
        heading.push(if event.key.kind == Kind::FINDING { event.key.name.clone() } else { reference(&event.key) });
        heading.extend((!event.key.namespace.is_empty()).then(|| format!("in {}", event.key.namespace)));
    }
    heading.extend(event.manager.as_ref().map(|manager| format!("(field manager {manager})")));
    heading.extend(event.inferred.then(|| "(inferred from a list)".to_owned()));
    heading.extend(event.caught_up.then(|| match event.object_time {
        Some(time) => format!("(caught up on; made at {})", time.in_seconds()),
        None => "(caught up on)".to_owned(),
    }));
    heading.extend(event.approximate.then(|| "(the last of its hour)".to_owned()));

    let mut lines = vec![heading.join("  ")];
    if let Some(gap) = &event.gap {
        let since = gap.since.map_or_else(|| "an unknown time".into(), Time::in_seconds);
        let of = if event.key.kind == Kind::STORE { "anything" } else { &event.key.kind.name };
        lines.push(format!("  {:?}: changes to {of} since {since} may have been missed.", gap.reason));
    }
    let spec = event.object.as_ref().and_then(|object| object.get("spec")).filter(|_| event.key.kind.is_vpa());
    for FieldChange { path, to, .. } in spec.map(|spec| diff(&Value::Null, spec)).unwrap_or_default() {
        lines.push(paint(GREEN, format_args!("+ /spec{path}: {}", plain(&to))));
    }
    for FieldChange { path, from, to, item } in &event.changes {
        let item = item.as_ref().map(|item| paint(DIM, format_args!("  # {item}"))).unwrap_or_default();
        let sides = [(RED, '-', from), (GREEN, '+', to)].into_iter().filter(|(.., value)| !value.is_null());
        lines.extend(
            sides.map(|(style, sign, value)| paint(style, format_args!("{sign} {path}: {}", plain(value))) + &item),
        );
    }
    lines.join("\n") + "\n"
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `series` may hold a container several times, a page of its points each.
fn sparklines(series: &[ContainerSeries]) -> String {
    let mut table = Table::new(&["CONTAINER", "RESOURCE", "RECOMMENDED", "MIN", "MAX", "LAST", "REQUEST"]);
    for container in series.iter().unique_by(|it| &it.name) {
        let points = series.iter().filter(|it| it.name == container.name).flat_map(|it| &it.points).collect_vec();
        for resource in points.iter().flat_map(|point| point.values.target.keys()).unique() {
            let targets = points.iter().filter_map(|point| point.values.target.get(resource));
            let targets: Vec<(f64, &Quantity)> = targets.filter_map(|it| Some((it.value()?, it))).collect();
            let (low, high) = match targets.iter().minmax_by(|a, b| a.0.total_cmp(&b.0)) {
                MinMaxResult::MinMax(low, high) => (low, high),
                MinMaxResult::OneElement(only) => (only, only),
                MinMaxResult::NoElements => continue,
            };
            // A cell shows its highest value, so that no spike is averaged away.
            let cells = targets
                .chunks(targets.len().div_ceil(SPARKLINE_WIDTH))
                .map(|cell| cell.iter().map(|it| it.0).fold(low.0, f64::max));
            let level = |value: f64| {
                if high.0 > low.0 { ((value - low.0) / (high.0 - low.0) * 7.0).round() as usize } else { 3 }
            };
            let line: String = cells.filter_map(|value| BARS.get(level(value))).collect();
            let shown = [Some(low.1), Some(high.1), targets.last().map(|it| it.1), container.requests.get(resource)];
            let [low, high, last, request] = shown.map(|it| or_dash(it.map(|it| amount(resource, it))));
            table.row([container.name.clone(), resource.clone(), line, low, high, last, request]);
        }
    }
    table.render()
}
