//! `events`.

use std::pin::pin;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures::{TryStreamExt, stream};
use http::StatusCode;
use itertools::Itertools;

use crate::cli::client::{Client, Fetched, is_refusal, matching, merged, note_coverage};
use crate::cli::flags::{ChangeFlags, FleetFlags, Format, QueryFlags, formats, parse_time};
use crate::cli::kinds::kind_name;
use crate::cli::outcome::Outcome;
use crate::cli::render::events::describe;
use crate::cli::render::follow::Printer;
use crate::cli::render::terminal;
use crate::config::one_of;
use crate::csv;
use crate::export::fleet::{EventsAsked, Fleet};
use crate::model::{Class, Kind, Severity, Time};
use crate::query::Page;
use crate::query::events::ListEvents;
use crate::query::parameters::{ChangeQuery, EventQuery, Period};
use crate::rules::history::event::{Event, EventType};

const EVENTS_SHOWN_FOR: Duration = Duration::from_secs(3_600);
/// Their creation and deletion are in the class of pods.
const AMONG_PODS: [Kind; 2] = [Kind::POD, Kind::JOB];

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
pub struct EventsArgs {
    /// From a time, a date, or a while ago such as 2h [default: the hour up to --at, or up to now]
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Only objects of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only objects with this name, pods too
    #[arg(long)]
    name: Option<String>,
    /// The retention class [default: changes, or all with --kind Pod or Job]
    #[arg(long, value_parser = class_or_all())]
    class: Option<ClassChoice>,
    /// Only the events of findings that have, or just had, this severity
    #[arg(long, value_parser = one_of::<Severity>())]
    severity: Option<Severity>,
    #[command(flatten)]
    changes: ChangeFlags,
    /// Print them oldest first, and go on as more come. Needs --server
    #[arg(long, short, conflicts_with = "at")]
    follow: bool,
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

/// `None` stands for all.
#[derive(Clone, Copy)]
struct ClassChoice(Option<Class>);

fn class_or_all() -> impl TypedValueParser<Value = ClassChoice> {
    let names = Class::ALL.iter().map(Class::to_string).chain(["all".to_owned()]);
    PossibleValuesParser::new(names).map(|name| ClassChoice(Class::ALL.into_iter().find(|it| it.to_string() == name)))
}

struct EventsCommand {
    client: Client,
    query: EventQuery,
    /// A name alone may be a pod's or a Job's. Asking every class would bring each status and recommendation too.
    further: Vec<EventQuery>,
    changes: ChangeQuery,
    period: Period,
}

pub async fn run(args: EventsArgs) -> anyhow::Result<Outcome> {
    if args.fleet.fleet.is_none() {
        args.query.require_history()?;
    }
    anyhow::ensure!(
        !args.follow || args.query.service.is_running(),
        "--follow needs --server or --in-cluster: a data folder stands still, and a fleet is sent batches"
    );
    let (client, kind) = (Client::open_any(args.query, args.fleet, false).await?, args.kind.as_deref().map(kind_name));
    let is_among_pods = AMONG_PODS.iter().any(|it| kind.as_deref() == Some(&it.name));
    let is_name_alone = args.name.is_some() && kind.is_none() && args.class.is_none();
    let class = args.class.map_or((!is_among_pods).then_some(Class::Changes), |choice| choice.0);
    let query = EventQuery { kind, name: args.name, class, severity: args.severity, ..EventQuery::default() };
    let of_kind = |kind: &Kind| EventQuery { kind: Some(kind.to_string()), class: Some(Class::Pods), ..query.clone() };
    let further = AMONG_PODS.iter().filter(|_| is_name_alone).map(of_kind).collect();
    let period = client.period(args.since, Some(EVENTS_SHOWN_FOR)).await?;
    let command = EventsCommand { client, query, further, changes: args.changes.into(), period };
    if args.follow { command.follow().await } else { command.list().await }.map(|()| Outcome::Fine)
}

impl EventsCommand {
    fn question(&self, query: &EventQuery, period: Period) -> ListEvents {
        ListEvents { namespace: self.client.within(), query: query.clone(), changes: self.changes.clone(), period }
    }

    /// Pods are kept for less long than changes, so the period may begin before they do.
    async fn as_far_as_kept<T>(
        &self,
        query: &EventQuery,
        ask: impl AsyncFn(ListEvents) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        for period in [self.period, Period { since: None, ..self.period }] {
            match ask(self.question(query, period)).await {
                Err(error) if is_refusal(&error, StatusCode::GONE) => {
                    if period.since.is_some() {
                        let kind = Kind::parse(query.kind.as_deref().unwrap_or_default()).name;
                        terminal::warning(&format!("{kind}s are not kept for all of that period"));
                    }
                }
                answer => return answer.map(Some),
            }
        }
        Ok(None)
    }

    async fn of_fleet(&self, fleet: &Fleet) -> anyhow::Result<Fetched<Page<Event>>> {
        let ask = async |EventQuery { kind, name, class, severity, .. }: &EventQuery| {
            let (namespace, kind, name) = (self.client.scope(), kind.as_deref(), name.as_deref());
            fleet
                .events(&EventsAsked {
                    namespace,
                    kind,
                    name,
                    class: *class,
                    severity: *severity,
                    changes: &self.changes,
                    period: self.period,
                })
                .await
        };
        let mut parts = ask(&self.query).await?;
        for query in &self.further {
            for (part, further) in parts.iter_mut().zip(ask(query).await?) {
                part.body.items.extend(further.body.items);
                part.body.items.sort_by_key(|event| (event.time, event.seq));
            }
        }
        Ok(merged(parts, |page| page.items.sort_by_key(|event| event.time)))
    }

    async fn of_one(&self) -> anyhow::Result<Fetched<Page<Event>>> {
        let ask = async |question: ListEvents| self.client.logged(&question, |event| event.seq).await;
        let mut further = Vec::new();
        for query in &self.further {
            if let Some(mut answer) = self.as_far_as_kept(query, &ask).await? {
                further.append(&mut answer.verbatim().items);
            }
        }
        let mut answer = ask(self.question(&self.query, self.period)).await?;
        let events = &mut answer.verbatim().items;
        events.extend(further);
        events.sort_by_key(|event| event.seq);
        // Each event has its user already, so the records that brought it are only shown if asked for.
        events.retain(|event| self.query.kind.is_some() || event.r#type != EventType::Identified);
        Ok(answer)
    }

    async fn list(self) -> anyhow::Result<()> {
        let client = &self.client;
        let answer = match client.fleet() {
            Some(fleet) => self.of_fleet(fleet).await?,
            None => self.of_one().await?,
        };
        let rows = client.sheet(&answer, |page| csv::events(&page.items, client.is_several()))?;
        let shown = client.show(answer, |answer| {
            rows.unwrap_or_else(|| answer.body.items.iter().rev().map(|event| describe(event, true)).join("\n"))
        })?;
        client
            .note_if_none(
                &shown.body,
                &matching("events in that period", self.changes.is_filter() || self.query.severity.is_some()),
                None,
            )
            .await;
        note_coverage(client, shown.body.coverage, self.period);
        Ok(())
    }

    async fn follow(self) -> anyhow::Result<()> {
        let (client, question) = (&self.client, self.question(&self.query, self.period));
        let first = client.first(&question).await?.defused()?;
        first.unknown.iter().for_each(|cause| terminal::warning(cause));
        note_coverage(client, first.coverage, self.period);
        let mut streams = vec![client.follow(question).await?];
        for query in &self.further {
            streams.extend(self.as_far_as_kept(query, async |question| client.follow(question).await).await?);
        }
        let (mut events, mut printer) =
            (pin!(stream::select_all(streams.into_iter().map(Box::pin))), Printer::start(client.flags.output)?);
        while let Some(event) = events.try_next().await? {
            if !printer.print(event)? {
                break;
            }
        }
        Ok(())
    }
}
