//! What is wrong now, and what a proposal would make wrong.

use std::sync::Arc;

use crate::api::ask::{Ask, Reply};
use crate::api::download::{Sheet, Wanted};
use crate::api::extract::{Query, Upload};
use crate::csv;
use crate::query::check::Check;
use crate::query::findings::ListFindings;
use crate::query::parameters::{DefaultNamespace, FindingQuery, Paging, When, WhichVpa, Within};
use crate::query::{Answer, Page};
use crate::rules::findings::Finding;
use crate::rules::proposals::proposal::Checked;

/// VPAs that do nothing or do harm, and node groups that cannot scale
#[utoipa::path(get, path = "/v1/findings", params(Within, FindingQuery, WhichVpa, When, Paging, Wanted),
    responses((status = 200, description = "A page of findings, by namespace and id",
        content((Answer<Page<Finding>> = "application/json"), (String = "text/csv")))))]
pub async fn list_findings(
    ask: Ask,
    (Query(Within { namespace }), Query(query), Query(which)): (Query<Within>, Query<FindingQuery>, Query<WhichVpa>),
    (Query(when), Query(paging), Query(wanted)): (Query<When>, Query<Paging>, Query<Wanted>),
) -> Reply {
    let question = ListFindings { namespace, query, which };
    let sheet = Sheet { name: "findings", question, table: |page| csv::findings(&page.items, false) };
    sheet.answer(ask, wanted, when, paging).await
}

/// What applying manifests, and deleting those with `$patch: delete`, would change. Nothing is written
#[utoipa::path(post, path = "/v1/check", params(When, DefaultNamespace),
    request_body(description = "Manifests", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The findings added and removed, and the pods that change VPA", body = Answer<Checked>)))]
pub async fn check(
    mut ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply {
    let state = Arc::clone(&ask.app.state);
    let check = upload.parse(&mut ask, move |manifests| Check::of(&state, &manifests, &default.get())).await?;
    ask.at(&when).answer(check).await
}
