//! Top controllers, with what their pods request beside what is recommended.

use crate::api::ask::{Ask, Reply};
use crate::api::download::{Sheet, Wanted};
use crate::api::extract::{Named, Query};
use crate::csv;
use crate::query::Answer;
use crate::query::parameters::{Paging, SizingQuery, When, Within, WorkloadKind};
use crate::query::workloads::{GetWorkload, ListWorkloads, Sizing, WorkloadDetail};

/// Top controllers: what their pods request, beside the recommendation
#[utoipa::path(get, path = "/v1/workloads", params(Within, SizingQuery, When, Paging, Wanted),
    responses((status = 200, description = "A page of workloads, with the totals",
        content((Answer<Sizing> = "application/json"), (String = "text/csv")))))]
pub async fn list_workloads(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<SizingQuery>),
    (Query(when), Query(paging), Query(wanted)): (Query<When>, Query<Paging>, Query<Wanted>),
) -> Reply {
    let question = ListWorkloads { namespace, query };
    let sheet = Sheet { name: "sizing", question, table: |sizing| csv::workloads(&sizing.page.items, false) };
    sheet.answer(ask, wanted, when, paging).await
}

/// Which VPA controls a workload's pods, why, and how far they are from its recommendation
#[utoipa::path(get, path = "/v1/namespaces/{ns}/workloads/{workload}",
    params(("ns" = String, Path), ("workload" = String, Path), WorkloadKind, When),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<WorkloadDetail>)))]
pub async fn get_workload(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(kind), Query(when)): (Query<WorkloadKind>, Query<When>),
) -> Reply {
    ask.at(&when).answer(GetWorkload { namespace, name, kind }).await
}
