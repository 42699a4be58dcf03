//! The routes, one file per subject. Registering one here also documents it and closes it.

mod admission;
mod audit;
mod backup;
mod checkpoints;
mod events;
mod finding_metrics;
mod findings;
mod follow;
mod machines;
mod metrics;
mod overlaps;
mod peer;
mod plan;
mod pods;
mod recommendations;
mod status;
mod timeline;
mod vpa_metrics;
mod vpas;
mod workloads;

use std::sync::Arc;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::{openapi, page};

pub fn all() -> OpenApiRouter<Arc<App>> {
    OpenApiRouter::with_openapi(openapi::base())
        .routes(routes!(status::livez))
        .routes(routes!(status::readyz))
        .routes(routes!(status::status))
        .routes(routes!(pods::get_pod))
        .routes(routes!(pods::pod_vpa))
        .routes(routes!(pods::match_manifest))
        .routes(routes!(vpas::list_vpas))
        .routes(routes!(vpas::get_vpa))
        .routes(routes!(vpas::vpa_pods))
        .routes(routes!(workloads::list_workloads))
        .routes(routes!(workloads::get_workload))
        .routes(routes!(events::history))
        .routes(routes!(timeline::timeline))
        .routes(routes!(recommendations::recommendations))
        .routes(routes!(overlaps::list_overlaps))
        .routes(routes!(overlaps::check_overlap))
        .routes(routes!(findings::list_findings))
        .routes(routes!(findings::check))
        .routes(routes!(plan::list_plans))
        .routes(routes!(checkpoints::list_checkpoints))
        .routes(routes!(admission::admit))
        .routes(routes!(admission::admit_with_key))
        .routes(routes!(audit::audit))
        .routes(routes!(audit::audit_with_key))
        .routes(routes!(events::list_events))
        .routes(routes!(machines::list_machines))
        .routes(routes!(machines::list_node_groups))
        .routes(routes!(machines::pod_machine))
        .routes(routes!(backup::backup))
        .routes(routes!(peer::peer))
        .routes(routes!(metrics::metrics))
        .routes(routes!(openapi::document))
        .routes(routes!(page::page))
}
