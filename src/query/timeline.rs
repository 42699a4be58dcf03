//! A VPA's story.

use itertools::Itertools;

use super::parameters::Period;
use super::{Context, Page, Problem, Question};
use crate::model::{Class, EventFilter, History, Key, Kind, OWN_GROUP, Read, SourceId, Span, Time, worded};
use crate::rules::history::coverage::Asked;
use crate::rules::history::timeline::{Item, Place, Timeline};
use crate::rules::upstream::setup::Setup;

#[derive(Clone)]
pub struct VpaTimeline {
    pub vpa: Key,
    pub period: Period,
}

impl Question for VpaTimeline {
    type Answer = Page<Item>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (key, period) = (&self.vpa, self.period.get()?);
        let (history, pager): (&dyn History, _) = (context.snapshot, context.pager::<Place>("timeline")?);
        context.require_history(key)?;
        let after = period.start(history, [history.horizon_of(Class::Changes, key)])?;
        let span = Span { after, until: period.end(history, context.as_of.seq)? };
        let reader = context.reader()?;
        let sees_findings = reader.may_read(&Kind::FINDING, Some(&key.namespace));
        let may_read =
            |kind: &Kind| if kind.group == OWN_GROUP { sees_findings } else { context.may_read(kind, &key.namespace) };
        let heard_until = heard_until(context, &key.namespace)?;
        let installation = context.installation()?;
        let setup = &Setup::of(&installation, &key.namespace);
        let timeline = Timeline {
            history,
            present: context.view,
            setup,
            vpa: key,
            may_read: &may_read,
            heard_until,
            users: reader.users,
        };

        let placed = timeline.items(period, span, pager.after)?;
        let Page { items, r#continue, .. } = pager.page(placed, |(place, _)| *place)?;
        let last = history.version_before(key, span.until.saturating_add(1))?;
        let target = last.and_then(|it| Some(it.object.target()?.key(&key.namespace).kind));
        let unseen = unseen(context, key, target.as_ref(), span)?;
        let mut unknown = [period.lost(history, &Class::ALL, after), unseen].concat();
        unknown.extend((!sees_findings).then(|| "its findings name kinds that you may not list".to_owned()));
        let filter = EventFilter::of(&key.kind, &key.namespace, &[Class::Changes]);
        let kinds = [key.kind.clone(), Kind::POD].into_iter().chain(target).collect();
        let filter = EventFilter { kinds: Some(kinds), ..filter };
        let coverage = context.coverage(Asked { filter: &filter, object: Some(key), after, period })?;
        let items = items.into_iter().map(|(_, item)| item.with_user(reader.users)).try_collect()?;
        Ok(Page { items, r#continue, unknown, coverage, ..Page::default() })
    }
}

fn heard_until(context: &Context<'_>, namespace: &str) -> Read<Time> {
    if context.as_of.synced {
        return Ok(context.now());
    }
    let position = |scope: &str| context.snapshot.position(&SourceId { kind: Kind::EVENT, namespace: scope.into() });
    Ok([position(""), position(namespace)].into_iter().flatten().map(|it| it.contact).max().unwrap_or_default())
}

/// The kinds that are out of sight, and the classes that end within the VPA's part of the span.
fn unseen(context: &Context<'_>, vpa: &Key, target: Option<&Kind>, span: Span) -> Read<Vec<String>> {
    let history: &dyn History = context.snapshot;
    let between = target.and_then(|kind| match &*kind.name {
        "Deployment" => Some(Kind::REPLICA_SET),
        "CronJob" => Some(Kind::JOB),
        _ => None,
    });
    let kinds = [Kind::POD, Kind::EVENT].into_iter().chain(target.cloned()).chain(between).collect_vec();
    let mut unseen = worded(context.view.blind_spots(&kinds, Some(&vpa.namespace)));
    let first = history.next_entry(vpa, 0)?.map_or(0, |first| first.seq);
    let horizons = [
        history.horizon(Class::Pods, Some(&[Kind::POD]), Some(&vpa.namespace)),
        history.horizon_of(Class::Recommendations, vpa),
    ];
    unseen.extend(horizons.iter().filter(|horizon| horizon.seq > span.after.max(first)).map(ToString::to_string));
    Ok(unseen)
}
