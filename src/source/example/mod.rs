//! A made-up day in the cluster of `examples/shop.yaml`, which ends now.
//!
//! A release is uninstalled. Then a sync caps the memory of `web` too low, a drain brings pods of that size,
//! and they are OOM-killed and evicted in a loop until the cap is raised. In the last hour, another drain
//! gives `thumbnails` a pod whose limit VPA has lowered, and that is still being killed. It all reaches the store as
//! a cluster's objects and audit entries would.
//!
//! Beside that, the VPAs of `backoffice` are `Off`, and give a plan of each verdict.

mod objects;
mod script;

use serde_json::Value;

pub use script::Step;

use crate::model::{ClusterApi, Kind, Time};
use objects::{
    COUPONS_POD, THUMBNAILS_POD, YOUNG_VPA, addition, components, coupons, memory_cap, sized_pod, thumbnails, waiting,
};
use script::{DAY, Script, UPDATER, id_of, merge};

const SHOP: &str = include_str!("../../../examples/shop.yaml");

const HELM: (&str, &str) = ("system:serviceaccount:ci:deployer", "helm");
const ARGO_CD: (&str, &str) = ("system:serviceaccount:argocd:argocd-application-controller", "argocd-controller");
const ADMIN: (&str, &str) = ("kubernetes-admin", "kubectl-edit");

/// The day's steps, oldest first.
pub fn day(now: Time, api: &ClusterApi) -> anyhow::Result<Vec<(Time, Step)>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(SHOP)?;
    objects.retain(|it| it.pointer("/metadata/labels/app").is_none_or(|app| app != "web"));
    for object in &mut objects {
        let (kind, name) = id_of(object);
        merge(object, addition(&kind, &name));
    }
    let mut pods = [("web-6d4b9-q5hvc", 1), ("web-6d4b9-8tnfd", 2)].map(|(name, node)| (name.to_owned(), node));
    objects.extend(
        pods.iter().map(|(name, node)| sized_pod(name, *node, "410m", "320Mi")).chain(coupons()).chain(thumbnails()),
    );
    objects.extend(waiting().into_iter().chain(components()));
    let is_young = |object: &mut Value| id_of(object) == (Kind::VPA.name.to_string(), YOUNG_VPA.to_owned());
    let young = Vec::from_iter(objects.extract_if(.., is_young));
    let mut script = Script::begin(objects, api, now.minus(DAY), now)?;

    script.run_until(13 * 60)?;
    for (kind, name) in [(Kind::DEPLOYMENT, "coupons"), (Kind::REPLICA_SET, "coupons-5c9d8"), (Kind::POD, COUPONS_POD)]
    {
        script.delete(&kind, name, (kind == Kind::DEPLOYMENT).then_some(HELM.0))?;
    }
    script.delete(&Kind::VPA, "coupons", Some(HELM.0))?;

    script.run_until(17 * 60)?;
    young.into_iter().try_for_each(|vpa| script.create_vpa(vpa))?;

    script.run_until(18 * 60)?;
    script.edit("web", ARGO_CD, &memory_cap("200Mi"))?;
    script.run_until(18 * 60 + 40)?;
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..8 {
        for (name, node) in &mut pods {
            script.evict(name, if round == 0 { ADMIN.0 } else { UPDATER })?;
            let suffix = std::iter::repeat_with(|| random.choice("bcdfghjklmnpqrstvwxz2456789".bytes())).flatten();
            *name = format!("web-6d4b9-{}", String::from_iter(suffix.take(5).map(char::from)));
            script.admit(name, *node)?;
            script.run_for(4)?;
            script.kill_for_memory(name, 1)?;
            script.run_for(3)?;
        }
    }

    script.edit("web", ADMIN, &memory_cap("1Gi"))?;
    for ((old, node), new) in pods.iter().zip(["web-6d4b9-x7k2p", "web-6d4b9-m9qzt"]) {
        script.run_for(10)?;
        script.evict(old, UPDATER)?;
        script.admit(new, *node)?;
    }

    script.run_until(23 * 60 + 20)?;
    script.evict(THUMBNAILS_POD, ADMIN.0)?;
    let starved = "thumbnails-7f6b4-c4wkj";
    script.admit(starved, 1)?;
    for kills in 1..=7 {
        script.run_for(5)?;
        script.kill_for_memory(starved, kills)?;
    }
    script.run_until(24 * 60)?;
    Ok(script.steps)
}
