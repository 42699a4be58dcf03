//! `findings`.

use anyhow::Context;
use clap::Args;

use crate::cli::client::{Client, Fetched, FileNotes, in_question, matching};
use crate::cli::flags::{Format, QueryFlags, SeveralFlags, formats, repeatable};
use crate::cli::gate::{self, GateFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::cli::render::progress;
use crate::cli::render::report::Report;
use crate::config::one_of;
use crate::csv;
use crate::model::{Kind, Severity, abridged, count};
use crate::query::findings::ListFindings;
use crate::query::parameters::FindingQuery;
use crate::query::{Answer, Page, Paged};
use crate::rules::findings::{Finding, Reason, Tally};
use crate::source::files::{self, Contents};

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[&gate::FORMATS[..], &[Format::Csv]].concat()))))]
#[command(mut_arg("context", repeatable))]
pub struct FindingsArgs {
    /// Only findings of this severity
    #[arg(long, value_parser = one_of::<Severity>())]
    severity: Option<Severity>,
    /// Only findings for this reason
    #[arg(long, value_parser = one_of::<Reason>())]
    reason: Option<Reason>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    several: SeveralFlags,
}

pub async fn run(FindingsArgs { severity, reason, gate, query, several }: FindingsArgs) -> anyhow::Result<Outcome> {
    let (flags, query) = (query, FindingQuery { severity, reason });
    let is_filtered = severity.is_some() || reason.is_some();
    let of_one =
        async |one: &Client| one.all(&ListFindings { namespace: one.within(), query, ..ListFindings::default() }).await;
    let is_from_files = !flags.cluster.from.is_empty() && !flags.has_history();
    let (client, mut answer) =
        if is_from_files && several.fleet.fleet.is_none() && !several.all_contexts && flags.cluster.context.len() < 2 {
            from_files(flags, of_one).await?
        } else {
            let client = Client::open_any(flags, several.fleet, several.all_contexts).await?;
            let answer = client.list(of_one, async |fleet| fleet.findings(client.scope(), query).await, |_| ()).await?;
            (client, answer)
        };
    let Page { items, unknown, .. } = answer.verbatim();
    gate.amend(items, unknown, &client.files);
    let sheet = client.sheet(&answer, |page| csv::findings(&page.items, client.is_several()))?;
    let shown = client.show(answer, |answer| {
        let Answer { body: Page { items: findings, unknown, vpas, .. }, as_of } = answer;
        let scope = if unknown.is_empty() { "" } else { " in what could be seen" };
        let summary = format!("{}{scope}.", count(findings.len(), &matching("finding", is_filtered)));
        let report =
            Report { summary, findings, unknown, tally: vpas.as_ref().filter(|_| is_from_files), ..Report::default() };
        sheet.or_else(|| report.render(client.flags.output)).unwrap_or_else(|| {
            let is_dated = client.flags.has_history() || client.fleet().is_some();
            findings_table(findings, client.columns(), is_dated.then_some(as_of.time))
        })
    })?;
    client.note_if_none(&shown.body, &matching("findings", is_filtered), Some(&Kind::VPA)).await;
    let tally = shown.body.vpas.as_ref();
    tally.filter(|_| is_from_files).into_iter().for_each(|tally| gate::note_tally(tally, client.flags.output));
    let has_unknown = tally.map_or(!shown.body.unknown.is_empty(), |it| it.unknown() > 0 || !it.unread.is_empty());
    let (outcome, unexamined) = (gate.outcome(&shown.body.items, has_unknown), &shown.body.unexamined);
    anyhow::ensure!(
        outcome == Outcome::FoundError || unexamined.is_empty(),
        "{} could not be examined: {}",
        count(unexamined.len(), "namespace"),
        abridged(unexamined, ", ")
    );
    Ok(outcome)
}

/// Judges each alternative that the files hold by itself.
async fn from_files(
    flags: QueryFlags,
    ask: impl AsyncFn(&Client) -> anyhow::Result<Fetched<Page<Finding>>>,
) -> anyhow::Result<(Client, Fetched<Page<Finding>>)> {
    let (settings, namespace) = (in_question(&flags), flags.default_namespace());
    let worlds = progress::rendering(|progress| {
        let reader = flags.cluster.reader(&settings.cluster_api, &namespace, progress);
        files::read_apart(&flags.cluster.from, &reader, |key| settings.watches(&key.namespace))
    })?;
    let (mut notes, mut last, mut whole) = (FileNotes::default(), None, Page::default());
    let is_asked = |world: &Contents| world.objects.keys().any(|key| settings.watches(&key.namespace));
    let has_any = worlds.iter().any(is_asked);
    for (place, world) in worlds.into_iter().enumerate() {
        notes.add(&world);
        if is_asked(&world) || !has_any && place == 0 {
            let client = Client::open_with(flags.clone(), settings.clone(), FileNotes::default(), Some(world)).await?;
            let mut answer = ask(&client).await?;
            answer.verbatim().items.iter_mut().for_each(|finding| notes.place(finding, None));
            whole.append(std::mem::take(answer.verbatim()));
            last = Some((client, answer));
        }
    }
    let (mut client, mut answer) = last.context("the files hold nothing")?;
    whole.items = gate::distinct(whole.items);
    whole.count(Some(Tally { unread: notes.unread.clone(), ..Tally::default() }));
    (client.files, *answer.verbatim()) = (notes, whole);
    Ok((client, answer))
}
