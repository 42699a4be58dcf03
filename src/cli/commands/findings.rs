//! `findings`.

use clap::Args;

use crate::api::parameters::FindingQuery;
use crate::cli::client::{Client, matching, request};
use crate::cli::flags::{QueryFlags, one_of};
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::model::{Kind, Severity};
use crate::rules::findings::Reason;

#[derive(Args)]
pub struct FindingsArgs {
    /// Only findings of this severity
    #[arg(long, value_parser = one_of::<Severity>())]
    severity: Option<Severity>,
    /// Only findings for this reason
    #[arg(long, value_parser = one_of::<Reason>())]
    reason: Option<Reason>,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(FindingsArgs { severity, reason, query }: FindingsArgs) -> anyhow::Result<Outcome> {
    let client = Client::open(query).await?;
    let answer = client.all(&request::findings(client.within(), FindingQuery { severity, reason })).await?;
    let shown = client.show(answer, |answer| {
        findings_table(
            &answer.body.items,
            client.scope().is_none(),
            client.flags.has_history().then_some(answer.as_of.time),
        )
    })?;
    client
        .note_if_none(&shown.body, &matching("findings", severity.is_some() || reason.is_some()), Some(&Kind::VPA))
        .await;
    Ok(Outcome::of(shown.body.items.iter().map(|finding| finding.severity)))
}
