//! A VPA's recommendations over time, beside what its workload asked for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ask::{Ask, Reply};
use crate::api::context::Answer;
use crate::api::extract::{Named, Query};
use crate::api::parameters::{Paging, Period, WhichKind};
use crate::model::{Kind, Seq};
use crate::rules::series::{self, ContainerSeries};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Series {
    pub containers: Vec<ContainerSeries>,
    /// A page holds `limit` moments. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
}

/// The recommendation over time, per container
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/recommendations",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, Period, Paging),
    responses((status = 200, description = "A point for each change of the recommendation or the requests, oldest first", body = Answer<Series>)))]
pub async fn recommendations(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(period), Query(paging)): (Query<WhichKind>, Query<Period>, Query<Paging>),
) -> Reply {
    let (ask, key, period) = (ask.within(Some(&namespace)), which.one().key(&namespace, &name), period.get()?);
    ask.answer(move |context| {
        let pager = paging.of::<Seq>(context, "recommendations")?;
        context.require_history(&key)?;
        let may_read = |kind: &Kind| context.may_read(kind, &namespace);
        let samples =
            series::samples(context.snapshot, &key, (period, pager.after.unwrap_or(0), context.as_of.seq), &may_read)?;
        let page = pager.page(samples, |sample| sample.seq)?;
        Ok(Series { containers: series::by_container(page.items), r#continue: page.r#continue })
    })
    .await
}
