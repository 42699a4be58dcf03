//! A list as a page of JSON, or whole as CSV.
//!
//! The CSV is worked out a page at a time as the client takes it, so each page has the usual budget and waits for its
//! turn. All pages are of the first one's state.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::ask::{Ask, Reply};
use crate::model::{Moment, Time};
use crate::query::parameters::{Paging, When};
use crate::query::{AsOf, MAX_PAGE, Paged, Problem, Question};

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Wanted {
    /// With `csv`, the whole list as the command's `-o csv` prints it. Only JSON says what is `unknown`.
    #[param(inline)]
    format: Option<Format>,
}

/// A list that can be downloaded.
pub struct Sheet<Q: Question> {
    /// The start of the file's name.
    pub name: &'static str,
    pub question: Q,
    /// The line of headings, and then the rows.
    pub table: fn(&Q::Answer) -> anyhow::Result<String>,
}

struct Piece {
    table: String,
    next_page: Option<String>,
    as_of: AsOf,
}

impl<Q: Question<Answer: Paged> + Clone> Sheet<Q> {
    pub async fn answer(self, ask: Ask, wanted: Wanted, when: When, paging: Paging) -> Reply {
        match wanted.format.unwrap_or_default() {
            Format::Json => ask.at(&when).paged(paging).answer(self.question).await,
            Format::Csv if paging.limit.is_some() || paging.token.is_some() => {
                Err(Problem::parameter("format=csv gives the whole list, so it takes neither limit nor continue"))
            }
            Format::Csv => self.download(ask, when).await,
        }
    }

    async fn download(self, ask: Ask, when: When) -> Reply {
        let (ask, began) = (ask.within(self.question.namespace()).keeping_a_place()?, Time::now());
        // The first page can still be answered with a status code.
        let Piece { table, next_page, as_of } = self.piece(ask.clone().at(&when), None).await?;
        let time = as_of.time.in_seconds().replace(':', "");
        let disposition = format!("attachment; filename=\"{}-{time}.csv\"", self.name);
        // A time that had not come yet would stand for a later state with each page.
        let settled = when.at.filter(|at| !matches!(at, Moment::Time(time) if *time >= began));
        let ask = ask.at(&When { at: Some(settled.unwrap_or(Moment::Seq(as_of.seq))) });
        let later = stream::try_unfold((self, ask, next_page), |(sheet, ask, token)| async move {
            let Some(token) = token else { return Ok::<_, Problem>(None) };
            let Piece { table, next_page, .. } = sheet.piece(ask.clone(), Some(token)).await?;
            let rows = table.split_once('\n').map(|(_headings, rows)| rows.to_owned()).unwrap_or_default();
            Ok(Some((rows, (sheet, ask, next_page))))
        });
        // An error ends the stream abruptly, so that no client takes a part for the whole.
        let later = later.inspect_err(|error| tracing::warn!(%error, "a download was cut short"));
        let headers =
            [(header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, disposition)];
        Ok((headers, Body::from_stream(stream::iter([Ok(table)]).chain(later))).into_response())
    }

    async fn piece(&self, ask: Ask, token: Option<String>) -> Result<Piece, Problem> {
        let (question, table) = (self.question.clone(), self.table);
        let ask = ask.paged(Paging { limit: Some(MAX_PAGE), token });
        ask.compute(move |context| {
            let mut page = question.answer(context)?;
            let table = table(&page).map_err(Problem::internal)?;
            Ok(Piece { table, next_page: page.take_token(), as_of: context.as_of })
        })
        .await
    }
}
