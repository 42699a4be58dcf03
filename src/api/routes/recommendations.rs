//! A VPA's recommendations over time, beside what its workload asked for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::events::{Period, require_history};
use super::vpas::WhichKind;
use crate::api::ask::{Answer, Ask, Context, Reply};
use crate::api::extract::{Named, Query};
use crate::api::paging::Paging;
use crate::model::{Class, ContainerRecommendation, Key, Link, Object, Recommendation, Resources, Seq, Time, What};
use crate::rules::{Read, resolve};
use crate::store::Logged;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Series {
    pub containers: Vec<ContainerSeries>,
    /// A page holds `limit` moments. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ContainerSeries {
    pub name: String,
    /// In the target's pod template today.
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    pub points: Vec<Point>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub seq: Seq,
    pub time: Time,
    #[serde(flatten)]
    pub values: Bounds,
    /// In the target's pod template at the time.
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    /// It stands for an hour: the values are its last, beside its `lowest` and `highest`.
    pub approximate: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowest: Option<Bounds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest: Option<Bounds>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    #[schema(value_type = BTreeMap<String, String>)]
    pub target: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub lower_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub upper_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub uncapped_target: Resources,
}

impl From<&ContainerRecommendation> for Bounds {
    fn from(container: &ContainerRecommendation) -> Self {
        let ContainerRecommendation { target, lower_bound, upper_bound, uncapped_target, .. } = container.clone();
        Self { target, lower_bound, upper_bound, uncapped_target }
    }
}

struct Sample {
    seq: Seq,
    time: Time,
    target: Option<Link>,
    last: Recommendation,
    range: Option<(Recommendation, Recommendation)>,
}

/// The recommendation over time, per container
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/recommendations",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, Period, Paging),
    responses((status = 200, description = "A point for each change of the recommendation, oldest first", body = Answer<Series>)))]
pub async fn recommendations(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(period), Query(paging)): (Query<WhichKind>, Query<Period>, Query<Paging>),
) -> Reply<Series> {
    let ask = ask.within(Some(&namespace));
    ask.answer(move |context| {
        let (snapshot, key, pager) =
            (context.snapshot, which.one().key(&namespace, &name), paging.of::<Seq>(context, "recommendations")?);
        require_history(context, &key)?;
        let horizon = snapshot.history().horizon_of(Class::Recommendations, &key);
        let after = horizon.seq.max(period.start(snapshot, [horizon])?).max(pager.after.unwrap_or(0));

        let before = snapshot.history().version_before(&key, after.saturating_add(1))?;
        let mut target = before.as_ref().and_then(|it| it.object.target().cloned());
        let mut shown = before.map(|it| it.recommendation);
        let entries = period.clip(snapshot.entries_of(&key, &[Class::Changes, Class::Recommendations], after));
        let samples = entries.filter_map(|logged| logged.map(|it| sample(it, &mut target, &mut shown)).transpose());
        let page = pager.page(samples, |sample| sample.seq)?;
        Ok(Series { containers: by_container(context, &key, page.items)?, r#continue: page.r#continue })
    })
    .await
}

/// An edit that left the recommendation as it was is no new point.
fn sample(
    Logged { seq, entry, .. }: Logged,
    target: &mut Option<Link>,
    shown: &mut Option<Recommendation>,
) -> Option<Sample> {
    let (last, range) = match entry.what {
        What::Added(version) | What::Modified { version, .. } => {
            *target = version.object.target().cloned();
            (Some(version.recommendation).filter(|it| Some(it) != shown.as_ref())?, None)
        }
        What::Recommended(update) => (update.recommendation, None),
        What::Thinned(hour) => (hour.last.recommendation, Some((hour.lowest, hour.highest))),
        What::Deleted { .. } => (Recommendation::default(), None),
        What::Gap(_) => return None,
    };
    *shown = Some(last.clone());
    (!last.is_empty()).then(|| Sample { seq, time: entry.time, target: target.clone(), last, range })
}

fn requests(workload: Option<&Object>, container: &str) -> Resources {
    let mut containers = workload.and_then(Object::workload).into_iter().flat_map(|it| &it.containers);
    containers.find(|it| it.name == container).map(|it| it.requests.clone()).unwrap_or_default()
}

fn by_container(context: &Context<'_>, vpa: &Key, samples: Vec<Sample>) -> Read<Vec<ContainerSeries>> {
    let today = match context.view.get(vpa)?.as_ref().and_then(Object::target) {
        Some(link)
            if let resolve::Resolution::Found(target) = resolve::resolve(context.view, &vpa.namespace, link)? =>
        {
            Some(*target)
        }
        _ => None,
    };
    let mut series: Vec<ContainerSeries> = Vec::new();
    // The target as last read, and the sequence number at which it next changed.
    let mut known: Option<(Key, Seq, Option<Object>)> = None;
    for Sample { seq, time, target, last, range } in samples {
        let key = target.map(|link| link.key(&vpa.namespace)).filter(|key| context.may_read(&key.kind, &key.namespace));
        known = match (known, key) {
            (Some(known), Some(key)) if known.0 == key && seq < known.1 => Some(known),
            (_, None) => None,
            (_, Some(key)) => {
                let then = context.snapshot.history().version_before(&key, seq)?.map(|version| version.object);
                let until = context.snapshot.history().next_entry(&key, seq)?.map_or(Seq::MAX, |next| next.seq);
                Some((key, until, then))
            }
        };
        for container in &last.containers {
            let name = &container.container_name;
            let bound = |of: &Recommendation| of.container(name).map(Bounds::from);
            let point = Point {
                seq,
                time,
                values: container.into(),
                requests: requests(known.as_ref().and_then(|(.., then)| then.as_ref()), name),
                approximate: range.is_some(),
                lowest: range.as_ref().and_then(|(lowest, _)| bound(lowest)),
                highest: range.as_ref().and_then(|(_, highest)| bound(highest)),
            };
            match series.iter_mut().find(|it| it.name == *name) {
                Some(existing) => existing.points.push(point),
                None => series.push(ContainerSeries {
                    name: name.clone(),
                    requests: requests(today.as_ref(), name),
                    points: vec![point],
                }),
            }
        }
    }
    Ok(series)
}
