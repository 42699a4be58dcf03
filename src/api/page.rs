//! The page: one document, put together from the files in `page/`.
//!
//! It holds no data, so it is open to all; its scripts ask `/v1` as any client does. The
//! Content-Security-Policy lets only these very scripts run, and lets none of them parse markup.

use std::sync::LazyLock;

use axum::http::header;
use axum::response::{Html, IntoResponse};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{SHA256, digest};

/// The scripts share one scope, and only the last does anything when it loads.
const SCRIPTS: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/lists.js"),
    include_str!("page/place.js"),
    include_str!("page/client.js"),
    include_str!("page/listing.js"),
    include_str!("page/download.js"),
    include_str!("page/notices.js"),
    include_str!("page/search.js"),
    include_str!("page/moment.js"),
    include_str!("page/findings.js"),
    include_str!("page/vpas.js"),
    include_str!("page/sizing.js"),
    include_str!("page/plan.js"),
    include_str!("page/plans.js"),
    include_str!("page/scales.js"),
    include_str!("page/chart.js"),
    include_str!("page/recommendations.js"),
    include_str!("page/story.js"),
    include_str!("page/timeline.js"),
    include_str!("page/vpa.js"),
    include_str!("page/health.js"),
    include_str!("page/status.js"),
    include_str!("page/redraw.js"),
    include_str!("page/main.js"),
];

struct Document {
    html: String,
    policy: String,
}

static DOCUMENT: LazyLock<Document> = LazyLock::new(|| {
    // A browser hashes the text after it has normalised line ends, which a checkout may have changed.
    let [style, script] = [include_str!("page/style.css"), &SCRIPTS.join("\n")].map(|text| text.replace("\r\n", "\n"));
    let [style_hash, script_hash] = [&style, &script].map(|text| STANDARD.encode(digest(&SHA256, text.as_bytes())));
    Document {
        html: include_str!("page/index.html")
            .replace("<style></style>", &format!("<style>{style}</style>"))
            .replace("<script></script>", &format!("<script type=\"module\">{script}</script>")),
        policy: format!(
            "default-src 'none'; script-src 'sha256-{script_hash}'; style-src 'sha256-{style_hash}'; \
             connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
             require-trusted-types-for 'script'; trusted-types 'none'"
        ),
    }
});

/// The page
#[utoipa::path(get, path = "/", responses((status = 200, description = "HTML", content_type = "text/html", body = String)))]
pub async fn page() -> impl IntoResponse {
    let headers =
        [(header::CONTENT_SECURITY_POLICY, DOCUMENT.policy.as_str()), (header::REFERRER_POLICY, "no-referrer")];
    (headers, Html(DOCUMENT.html.as_str()))
}
