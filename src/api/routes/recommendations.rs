//! A VPA's recommendations over time, beside what its workload asked for.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query};
use crate::query::Answer;
use crate::query::parameters::{Paging, Period, WhichKind};
use crate::query::recommendations::{Recommendations, Series};

/// The recommendation over time, per container
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/recommendations",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, Period, Paging),
    responses((status = 200, description = "A point for each change of the recommendation or the requests, oldest first", body = Answer<Series>)))]
pub async fn recommendations(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(period), Query(paging)): (Query<WhichKind>, Query<Period>, Query<Paging>),
) -> Reply {
    ask.paged(paging).answer(Recommendations { vpa: which.one().key(&namespace, &name), period }).await
}
