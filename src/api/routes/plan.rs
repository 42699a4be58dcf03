//! What each VPA will do.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::Query;
use crate::query::parameters::{Paging, PlanQuery, When, Within};
use crate::query::plan::ListPlans;
use crate::query::{Answer, Page};
use crate::rules::plans::Plan;

/// What each VPA does next, or would in another mode, and what it would have done
#[utoipa::path(get, path = "/v1/plan", params(Within, PlanQuery, When, Paging),
    responses((status = 200, description = "A page of plans, by namespace and name", body = Answer<Page<Plan>>)))]
pub async fn list_plans(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<PlanQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListPlans { namespace, query }).await
}
