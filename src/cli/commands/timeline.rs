//! `timeline`.

use std::time::Duration;

use anyhow::Context;
use clap::Args;

use crate::cli::client::{Client, note_coverage};
use crate::cli::flags::{Format, QueryFlags, formats, parse_time};
use crate::cli::kinds::parse_kind;
use crate::cli::outcome::Outcome;
use crate::cli::render::terminal;
use crate::cli::render::timeline::timeline_table;
use crate::csv;
use crate::model::{Key, Kind, Moment, Time, reference};
use crate::query::events::ListEvents;
use crate::query::parameters::{EventQuery, Period};
use crate::query::pods::PodVpa;
use crate::query::timeline::VpaTimeline;
use crate::rules::history::event::EventType;

/// Before and after a pod's life: time enough for what led to it, and for its replacement.
const MARGIN: Duration = Duration::from_secs(900);

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
pub struct TimelineArgs {
    /// The VPA; kvpa/NAME for Katalyst's; or pod/NAME for the time around a pod's life, also after its deletion
    name: String,
    /// From a time, a date, or a while ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Up to a time, a date, or a while ago
    #[arg(long, value_name = "WHEN", value_parser = parse_time, conflicts_with = "at")]
    until: Option<Time>,
    /// A line for each item, with no repeats folded
    #[arg(long)]
    unfolded: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(TimelineArgs { name, since, until, unfolded, query }: TimelineArgs) -> anyhow::Result<Outcome> {
    query.require_history()?;
    query.require_one_namespace()?;
    let named = name.split_once('/').map_or(Some((Kind::VPA, &*name)), |(kind, name)| Some((parse_kind(kind)?, name)));
    let (kind, name) = named
        .filter(|(kind, _)| kind.is_vpa() || *kind == Kind::POD)
        .context("`timeline` takes a VPA or a pod; `vpas --target-name NAME` finds a workload's VPAs")?;
    let client = Client::open(QueryFlags { at: until.map(Moment::Time).or(query.at), ..query }).await?;
    let (key, period) = (kind.key(&client.namespace, name), client.period(since, None).await?);
    let (vpa, period) = if kind == Kind::POD { around_pod(&client, key, period).await? } else { (key, period) };
    let answer = client.logged(&VpaTimeline { vpa, period }, |item| item.seq).await?;
    let rows = client.sheet(&answer, |page| csv::timeline(&page.items))?;
    let shown = client.show(answer, |answer| rows.unwrap_or_else(|| timeline_table(&answer.body.items, !unfolded)))?;
    if shown.body.items.is_empty() && client.is_table() {
        let is_whole = shown.as_of.synced
            && shown.body.unknown.is_empty()
            && shown.body.coverage.is_some_and(|coverage| coverage.gaps == 0 && period.since >= Some(coverage.since));
        terminal::note(if is_whole { "Nothing happened in that period." } else { "Nothing was seen in that period." });
    }
    note_coverage(&client, shown.body.coverage, period);
    Ok(Outcome::Fine)
}

/// The VPA that the last pod of a name had at its end, and the time around its life. What was `asked` for comes first.
async fn around_pod(client: &Client, pod: Key, asked: Period) -> anyhow::Result<(Key, Period)> {
    let query =
        EventQuery { kind: Some(pod.kind.to_string()), name: Some(pod.name.to_string()), ..EventQuery::default() };
    let of_pod = ListEvents {
        namespace: client.within(),
        query,
        period: Period { since: None, ..asked },
        ..ListEvents::default()
    };
    let events = client.logged(&of_pod, |event| event.seq).await?.defused()?.items;
    let birth = events.iter().rfind(|event| event.r#type == EventType::Added);
    let death =
        events.iter().rfind(|event| event.r#type != EventType::Gap).filter(|it| it.r#type == EventType::Deleted);
    // The garbage collector removes a pod's owners before the pod, so they may be known only at its start.
    let last = death.map(|event| Moment::Seq(event.seq.saturating_sub(1))).or(client.flags.at);
    let mut cause = String::new();
    for moment in [last].into_iter().chain(birth.map(|event| Some(Moment::Seq(event.seq)))) {
        let matched = client.get_at(&PodVpa { pod: pod.clone() }, moment).await?.defused()?;
        let Some(vpa) = matched.updater_vpa.or(matched.vpa).or(matched.candidates.into_iter().next().map(|it| it.vpa))
        else {
            cause = matched.message;
            continue;
        };
        let since = birth.filter(|event| !event.initial).map(|event| event.time.minus(MARGIN));
        let until =
            death.map(|event| event.time.plus(MARGIN)).filter(|until| asked.since.is_none_or(|since| since <= *until));
        let gone =
            death.map(|event| format!(", until its deletion at {}", event.time.in_seconds())).unwrap_or_default();
        terminal::note(&format!("The story of {}, which had {}{gone}.", reference(&vpa), reference(&pod)));
        return Ok((vpa, Period { since: asked.since.or(since), until: asked.until.or(until) }));
    }
    anyhow::bail!("{pod} had no VPA: {cause}")
}
