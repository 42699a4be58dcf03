//! What each VPA will do.

use crate::api::ask::{Ask, Reply};
use crate::api::download::{Sheet, Wanted};
use crate::api::extract::Query;
use crate::csv;
use crate::query::parameters::{Paging, PlanQuery, When, Within};
use crate::query::plan::ListPlans;
use crate::query::{Answer, Page};
use crate::rules::plans::Plan;

/// What each VPA does next, or would in another mode, and what it would have done
#[utoipa::path(get, path = "/v1/plan", params(Within, PlanQuery, When, Paging, Wanted),
    responses((status = 200, description = "A page of plans, by namespace and name",
        content((Answer<Page<Plan>> = "application/json"), (String = "text/csv")))))]
pub async fn list_plans(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<PlanQuery>),
    (Query(when), Query(paging), Query(wanted)): (Query<When>, Query<Paging>, Query<Wanted>),
) -> Reply {
    let question = ListPlans { namespace, query };
    let sheet = Sheet { name: "plans", question, table: |page| csv::plans(&page.items, false) };
    sheet.answer(ask, wanted, when, paging).await
}
