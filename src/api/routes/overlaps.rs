//! VPAs that share a target.

use itertools::Itertools;

use crate::api::ask::{Ask, Reply};
use crate::api::context::Answer;
use crate::api::extract::{Query, Upload};
use crate::api::paging::Page;
use crate::api::parameters::{DefaultNamespace, Paging, When, Within};
use crate::model::Kind;
use crate::rules::overlap::{self, Overlap, OverlapCheck};

/// Targets with more than one VPA
#[utoipa::path(get, path = "/v1/overlaps", params(Within, When, Paging),
    responses((status = 200, description = "A page of overlaps", body = Answer<Page<Overlap>>)))]
pub async fn list_overlaps(
    ask: Ask,
    Query(Within { namespace }): Query<Within>,
    Query(when): Query<When>,
    Query(paging): Query<Paging>,
) -> Reply {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (view, pager) = (context.view, paging.of::<(String, String, String)>(context, "overlaps")?);
        context.require_vpas(namespace.as_deref())?;
        let mut namespaces = namespace.clone().map_or_else(|| view.namespaces(&Kind::VPAS), |it| Ok([it].into()))?;
        namespaces.retain(|namespace| pager.after.as_ref().is_none_or(|(after, ..)| namespace >= after));
        let overlaps = namespaces.iter().map(|namespace| context.unless_cut(overlap::overlaps_in(view, namespace)));
        let overlaps = overlaps.flatten_ok().flatten_ok();
        let page = pager.page(overlaps, |Overlap { target, .. }| {
            (target.namespace.to_string(), target.kind.name.to_string(), target.name.to_string())
        })?;
        Ok(page.missing(context.unknown(&Kind::VPA, view.blind_spots(&Kind::VPAS, namespace.as_deref()))))
    })
    .await
}

/// Whether the overlap policy would allow a VPA
#[utoipa::path(post, path = "/v1/overlaps/check", params(When, DefaultNamespace),
    request_body(description = "A VPA manifest", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The verdict", body = Answer<OverlapCheck>)))]
pub async fn check_overlap(
    mut ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply {
    let vpa = upload.parse_one(&mut ask, Kind::VPAS.into(), default.get()).await?;
    let ask = ask.within(Some(&vpa.key.namespace)).at(&when);
    ask.look_up(move |context| {
        context.require_vpas(Some(&vpa.key.namespace))?;
        Ok(overlap::check(context.view, &vpa, context.settings.overlap_policy)?)
    })
    .await
}
