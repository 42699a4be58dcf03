//! A backup, read a chunk at a time as the client takes it.

use axum::BoxError;
use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures::{TryStreamExt, stream};

use crate::api::ask::{Ask, Reply};
use crate::api::capacity;
use crate::store::Backup;

/// A consistent backup, for `vpa-index restore`
#[utoipa::path(get, path = "/v1/backup",
    responses((status = 200, description = "The backup", content_type = "application/zstd", body = String)))]
pub async fn backup(ask: Ask) -> Reply {
    ask.app.access.require_backup(&ask.caller, &ask.app.state).await?;
    let ask = ask.trusted();
    let permit = ask.app.capacity.backups.take(&ask.caller.name, 1)?;
    let backup = ask.compute(|context| Ok(Backup::begin(context.snapshot)?)).await?;
    let disposition = format!("attachment; filename=\"vpa-index-{}.backup\"", backup.seq());
    // An error ends the stream abruptly, and without its last record a backup is refused.
    let chunks = stream::try_unfold((backup, permit), |(mut backup, permit)| async move {
        let next = async { tokio::task::spawn_blocking(move || (backup.next(), backup)).await };
        let (chunk, backup) = capacity::lost([&permit]).or(next).await.map_err(|problem| problem.detail)??;
        Ok::<_, BoxError>(chunk.transpose()?.map(|chunk| (chunk, (backup, permit))))
    });
    let chunks = chunks.inspect_err(|error| tracing::error!(%error, "a backup failed"));
    let headers = [(header::CONTENT_TYPE, "application/zstd".to_owned()), (header::CONTENT_DISPOSITION, disposition)];
    Ok((headers, Body::from_stream(chunks)).into_response())
}
