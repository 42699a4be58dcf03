//! ClickHouse's HTTP interface, and what its refusals mean.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use axum::body::Body;
use base64::Engine;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderValue, Request, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::batch::Batch;
use super::select::Select;
use crate::config::Reloading;
use crate::config::tokens::first_token;
use crate::model::clipped;
use crate::service::ExportFault;
use crate::transport::{Server, Transport, parse_url};

const INSERT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for an answer to begin, and for each further row. A statement on a cluster waits 180 s for its
/// hosts.
const QUERY_TIMEOUT: Duration = Duration::from_secs(200);
/// Without these settings, an acknowledgement does not mean that the rows are safe. The URL may give other values,
/// or an empty one to leave a setting to the server.
const INSERT_SETTINGS: [(&str, &str); 4] = [
    ("insert_distributed_sync", "1"),
    ("insert_quorum", "auto"),
    ("wait_for_async_insert", "1"),
    ("input_format_skip_unknown_fields", "0"),
];
/// ClickHouse's codes for a wrong user or password. Their messages name the user.
const LOGIN_FAILURES: [&str; 4] = ["192", "193", "194", "516"];
const ACCESS_DENIED: &str = "497";
/// ClickHouse's codes for a missing table and a missing database.
const NOT_FOUND: [&str; 2] = ["60", "81"];
/// The code of `throwIf`, which only `deploy/clickhouse/beats.sql` calls.
const BEAT_MISSING: &str = "395";

/// The files that go with a URL, and their flags' names.
pub struct Login<'a> {
    pub credentials_file: Option<&'a Path>,
    pub credentials_flag: &'static str,
    pub ca_file: Option<&'a Path>,
    pub ca_flag: &'static str,
}

pub struct Database {
    transport: Transport,
    pub name: String,
    /// ClickHouse's settings, from the URL's query.
    settings: Vec<(String, String)>,
    credentials: Option<Reloading<HeaderValue>>,
    credentials_flag: &'static str,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub cause: ExportFault,
    pub message: String,
    /// ClickHouse lacks a heartbeat that it has acknowledged.
    pub has_forgotten: bool,
}

impl Failure {
    pub fn of(cause: ExportFault, error: impl Display) -> Self {
        Self { cause, message: format!("{error:#}"), has_forgotten: false }
    }
}

/// A name that is safe in the places where ClickHouse takes no parameter.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn basic_authorization(files: &[Vec<u8>]) -> anyhow::Result<HeaderValue> {
    let line = files.first().and_then(|file| first_token(file)).filter(|line| line.contains(':'));
    let encoded = base64::prelude::BASE64_STANDARD.encode(line.context("it holds no line USER:PASSWORD")?);
    let mut header = HeaderValue::try_from(format!("Basic {encoded}"))?;
    header.set_sensitive(true);
    Ok(header)
}

/// An answer's text from where ClickHouse's own error begins, if it has one.
fn error_in(answer: &str) -> Option<&str> {
    answer.get(answer.find("Code: ")?..)
}

fn reader(response: Response<Body>) -> impl AsyncBufRead {
    StreamReader::new(response.into_body().into_data_stream().map_err(io::Error::other))
}

impl Database {
    /// Makes no request. No message repeats the URL, in which someone may have put a password.
    pub fn new(url: &str, login: &Login<'_>) -> anyhow::Result<Self> {
        const EXAMPLE: &str = "such as http://clickhouse:8123/vpa_index";
        let Login { credentials_flag, ca_flag, .. } = *login;
        let query = url.split_once('?').map_or("", |(_, query)| query);
        let settings = Vec::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned());
        let has = |names: &[&str]| settings.iter().any(|(name, _)| names.contains(&name.as_str()));
        ensure!(
            !url.contains('@') && !has(&["user", "password"]),
            "credentials in ClickHouse's URL would show in logs and process lists; put them in {credentials_flag}"
        );
        let uri = parse_url(url).with_context(|| format!("ClickHouse's address is not an HTTP URL {EXAMPLE}"))?;
        let name = uri.path().trim_matches('/').to_owned();
        ensure!(
            is_plain_name(&name) && !has(&["database", "query"]),
            "the path of ClickHouse's URL must name the database, in letters, digits, _ and -, {EXAMPLE}"
        );
        let base =
            format!("{}://{}", uri.scheme_str().unwrap_or_default(), uri.authority().map_or("", |it| it.as_str()));
        let credentials = login.credentials_file.map(|path| Reloading::new(vec![path.into()], basic_authorization));
        Ok(Self {
            transport: Transport::new(base, login.ca_file, Server { program: "ClickHouse's HTTP interface", ca_flag })?,
            name,
            settings,
            credentials: credentials.transpose().context(credentials_flag)?,
            credentials_flag,
        })
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.transport.base(), self.name)
    }

    /// Returns once ClickHouse has the rows.
    pub async fn insert(&self, table: &str, batch: Batch) -> Result<(), Failure> {
        self.insert_with(table, batch, None).await
    }

    /// ClickHouse may gather several services' rows and refuse them together. These rows are not gathered, so a refusal
    /// is about them alone.
    pub async fn insert_alone(&self, table: &str, batch: Batch) -> Result<(), Failure> {
        self.insert_with(table, batch, Some(("async_insert", "0"))).await
    }

    async fn insert_with(&self, table: &str, batch: Batch, setting: Option<(&str, &str)>) -> Result<(), Failure> {
        if batch.is_empty() {
            return Ok(());
        }
        let sql = format!("INSERT INTO {table} FORMAT JSONEachRow");
        let defaults = INSERT_SETTINGS.into_iter().filter(|(name, _)| self.settings.iter().all(|(it, _)| it != name));
        let parameters = [("database", self.name.as_str()), ("query", &sql)].into_iter().chain(defaults).chain(setting);
        let rows = batch.finish().map_err(|error| Failure::of(ExportFault::Store, error))?;
        let request = self.request(parameters).header(header::CONTENT_ENCODING, "gzip").body(rows.into());
        // A proxy's login page has status 200 too.
        match self.beginning_of(self.send(request, INSERT_TIMEOUT).await?).await? {
            text if text.is_empty() => Ok(()),
            _ => Err(Failure::of(ExportFault::Refused, format!("{} does not answer as ClickHouse does", self.url()))),
        }
    }

    /// Runs a statement of our own, in the database or before there is one.
    pub async fn execute(&self, sql: &str, is_inside: bool) -> anyhow::Result<()> {
        let request = self.request(is_inside.then_some(("database", self.name.as_str()))).body(sql.to_owned().into());
        // On a cluster, the answer is a row for each host, and an error may come after the status.
        let mut answer = String::new();
        timeout(QUERY_TIMEOUT, reader(self.send(request, QUERY_TIMEOUT).await?).read_to_string(&mut answer)).await??;
        error_in(&answer).map_or(Ok(()), |error| bail!("{}", clipped(error)))
    }

    /// The answer's lines in one of ClickHouse's formats, as they arrive.
    pub async fn lines(
        &self,
        select: &Select,
        format: &str,
    ) -> anyhow::Result<impl Stream<Item = anyhow::Result<String>> + use<>> {
        let sql = format!("{} FORMAT {format}", select.sql());
        let request = self.request(select.parameters().chain([("database", self.name.as_str())])).body(sql.into());
        let lines = reader(self.send(request, QUERY_TIMEOUT).await?).lines();
        Ok(stream::try_unfold(lines, async |mut lines| {
            let line = timeout(QUERY_TIMEOUT, lines.next_line()).await.context("ClickHouse's answer stalled")?;
            Ok(line.context("ClickHouse's answer broke off")?.map(|line| (line, lines)))
        }))
    }

    /// ClickHouse reports an error in the place of a row once it has begun to answer, so the message quotes the line.
    pub fn unreadable(&self, line: &str, cause: impl Display) -> anyhow::Error {
        anyhow!("cannot make sense of {}'s answer ({cause}): {}", self.url(), clipped(line))
    }

    pub async fn rows<T: DeserializeOwned>(&self, select: &Select) -> anyhow::Result<Vec<T>> {
        let row = |line: String| serde_json::from_str(&line).map_err(|error| self.unreadable(&line, error));
        self.lines(select, "JSONEachRow").await?.map(|line| row(line?)).try_collect().await
    }

    fn request<'a>(&self, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> http::request::Builder {
        let parameters = Vec::from_iter(parameters);
        let is_open = |name: &str| parameters.iter().all(|(given, _)| *given != name);
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&parameters)
            .extend_pairs(self.settings.iter().filter(|(name, value)| !value.is_empty() && is_open(name)))
            .finish();
        let authorization = self.credentials.as_ref().map(|it| HeaderValue::clone(&it.get()));
        authorization
            .into_iter()
            .fold(Request::post(format!("/?{query}")), |it, value| it.header(header::AUTHORIZATION, value))
    }

    async fn beginning_of(&self, response: Response<Body>) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        match timeout(INSERT_TIMEOUT, reader(response).take(4_096).read_to_end(&mut bytes)).await {
            Ok(Ok(_)) => Ok(String::from_utf8_lossy(&bytes).trim().to_owned()),
            _ => Err(Failure::of(ExportFault::Unreachable, format!("the answer of {} broke off", self.url()))),
        }
    }

    async fn send(&self, request: http::Result<Request<Body>>, limit: Duration) -> Result<Response<Body>, Failure> {
        let request = request.map_err(|error| Failure::of(ExportFault::Refused, error))?;
        let response =
            self.transport.send(request, limit).await.map_err(|it| Failure::of(ExportFault::Unreachable, it))?;
        let (status, url) = (response.status(), self.url());
        if status == StatusCode::OK {
            return Ok(response);
        }
        let text = self.beginning_of(response).await?;
        let error = error_in(&text).and_then(|error| error.lines().next()).map_or("", clipped);
        let code = error.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty()).unwrap_or_default();
        let (cause, message) = match code {
            _ if LOGIN_FAILURES.contains(&code) || status == StatusCode::UNAUTHORIZED => (
                ExportFault::Denied,
                format!("{url} refuses the credentials; pass valid ones with {}", self.credentials_flag),
            ),
            ACCESS_DENIED => {
                (ExportFault::Denied, format!("{url} denies this user the right to that; check its grants"))
            }
            BEAT_MISSING => (ExportFault::Refused, format!("{url} lacks rows that it has acknowledged")),
            _ if NOT_FOUND.contains(&code) => (
                ExportFault::Refused,
                format!("{url} lacks the fleet's tables; `vpa-index fleet init` makes or upgrades them"),
            ),
            "" => (ExportFault::Refused, format!("{url} answered {status}; is that ClickHouse's HTTP port?")),
            _ => (ExportFault::Refused, format!("{url} answered: {error}")),
        };
        Err(Failure { cause, message, has_forgotten: code == BEAT_MISSING })
    }
}
