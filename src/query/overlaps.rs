//! VPAs that share a target.

use itertools::Itertools;

use super::{Context, Page, Problem, Question};
use crate::model::{Kind, Object};
use crate::rules::upstream::overlap::{self, Overlap, OverlapCheck};

#[derive(Clone)]
pub struct ListOverlaps {
    pub namespace: Option<String>,
}

impl Question for ListOverlaps {
    type Answer = Page<Overlap>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (view, pager) = (context.view, context.pager::<(String, String, String)>("overlaps")?);
        context.require_vpas(self.namespace())?;
        let mut namespaces =
            self.namespace.clone().map_or_else(|| view.namespaces(&Kind::VPAS), |it| Ok([it].into()))?;
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let overlaps = namespaces.iter().map(|namespace| context.unless_cut(overlap::overlaps_in(view, namespace)));
        let overlaps = overlaps.flatten_ok().flatten_ok();
        let page = pager.page(overlaps, |Overlap { target, .. }| {
            (target.namespace.to_string(), target.kind.name.to_string(), target.name.to_string())
        })?;
        Ok(page.missing(context.unknown(&Kind::VPA, view.blind_spots(&Kind::VPAS, self.namespace()))))
    }
}

#[derive(Clone)]
pub struct CheckOverlap {
    pub vpa: Object,
}

impl Question for CheckOverlap {
    type Answer = OverlapCheck;
    const IS_LOOKUP: bool = true;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.key.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        context.require_vpas(self.namespace())?;
        Ok(overlap::check(context.view, &self.vpa, context.settings.overlap_policy)?)
    }
}
