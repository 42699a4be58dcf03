//! The page.

/// The page
#[utoipa::path(get, path = "/", responses((status = 200, description = "HTML", content_type = "text/html", body = String)))]
pub async fn page() -> axum::response::Redirect {
    axum::response::Redirect::temporary("/v1/findings")
}
