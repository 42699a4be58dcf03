//! A VPA's recommendations over time, beside what its workload asked for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::Period;
use super::{Context, Paged, Problem, Question};
use crate::model::{Key, Kind, Seq};
use crate::rules::history::series::{self, ContainerSeries};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Series {
    pub containers: Vec<ContainerSeries>,
    /// A page holds `limit` moments. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
}

impl Paged for Series {
    fn take_token(&mut self) -> Option<String> {
        self.r#continue.take()
    }

    fn append(&mut self, later: Self) {
        self.containers.extend(later.containers);
        self.r#continue = later.r#continue;
    }
}

#[derive(Clone)]
pub struct Recommendations {
    pub vpa: Key,
    pub period: Period,
}

impl Question for Recommendations {
    type Answer = Series;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (key, period) = (&self.vpa, self.period.get()?);
        let pager = context.pager::<Seq>("recommendations")?;
        context.require_history(key)?;
        let may_read = |kind: &Kind| context.may_read(kind, &key.namespace);
        let samples =
            series::samples(context.snapshot, key, (period, pager.after.unwrap_or(0), context.as_of.seq), &may_read)?;
        let page = pager.page(samples, |sample| sample.seq)?;
        Ok(Series { containers: series::by_container(page.items), r#continue: page.r#continue })
    }
}
