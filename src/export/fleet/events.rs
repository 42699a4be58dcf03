//! Events and a VPA's history, from the shipped log.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::ensure;
use itertools::Itertools;

use super::connection::{Fleet, Part};
use super::lives::{Life, Lives, place};
use super::members::Member;
use crate::export::records::{LogRow, RowType};
use crate::export::select::Select;
use crate::model::{Class, ClusterApi, Key, Kind, Severity, Time};
use crate::query::Page;
use crate::query::parameters::{ChangeQuery, Period};
use crate::rules::history::coverage::LogCoverage;
use crate::rules::history::event::Event;
use crate::rules::history::series::ContainerSeries;

const EVENTS: &str = "SELECT * EXCEPT (store, time, paths) FROM events";
const LAST_OF_EACH: &str = "ORDER BY time_ms DESC, seq DESC LIMIT 1 BY cluster, kind, namespace, name";
const OF_VPAS: &str =
    "kind IN ('VerticalPodAutoscaler', 'KatalystVerticalPodAutoscaler') AND name != '' AND type != 'Write'";
/// An update's row has only its numbers, so what it changed cannot be told from its text.
const MAY_HOLD_WORD: &str = "position(changes, {word:String}) > 0 OR position(object, {word:String}) > 0 \
    OR type = 'Write' OR class = 'recommendations'";
const IS_NO_UPDATE: &str = "class != 'recommendations' OR type != 'Modified'";
const OWN_KINDS: [Kind; 6] = [Kind::DUMP, Kind::SOURCE, Kind::FINDING, Kind::SETTINGS, Kind::STORE, Kind::INSTALLER];
const DAY: Duration = Duration::from_secs(86_400);

pub struct EventsAsked<'a> {
    pub namespace: Option<&'a str>,
    /// A kind or `Kind.group`, in any case.
    pub kind: Option<&'a str>,
    pub name: Option<&'a str>,
    pub class: Option<Class>,
    pub severity: Option<Severity>,
    pub changes: &'a ChangeQuery,
    pub period: Period,
}

/// What the database has for a question.
struct Found {
    kind: Option<Kind>,
    classes: Vec<Class>,
    /// `rows` and `gaps` are by cluster, oldest first. The gaps go on beyond the period, since one is logged at its
    /// end.
    rows: HashMap<String, Vec<LogRow>>,
    gaps: HashMap<String, Vec<LogRow>>,
    lives: Lives,
}

fn by_cluster(rows: Vec<LogRow>) -> HashMap<String, Vec<LogRow>> {
    rows.into_iter().sorted_by_key(place).into_group_map_by(|row| row.cluster.clone())
}

/// The longest part of a JSON Pointer's segment that a pointer and a JSON text spell alike.
fn plain_word(segment: &str) -> &str {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    let unescaped = segment.split("~0").flat_map(|part| part.split("~1"));
    unescaped.flat_map(|part| part.split(|c| !is_plain(c))).max_by_key(|word| word.len()).unwrap_or_default()
}

impl EventsAsked<'_> {
    fn on_objects(&self, select: Select) -> Select {
        // A write without a name may be of any object of its kind.
        select
            .and_with("namespace = {namespace:String}", self.namespace)
            .and_with("name IN ({name:String}, '')", self.name)
    }

    /// Leaves out rows that cannot touch the path. [`Event::narrow_to`] decides on the others.
    fn near_path(&self, select: Select) -> Select {
        let Some(path) = self.changes.path.as_deref().filter(|path| !path.is_empty()) else { return select };
        // A list's index is not in the text of its elements, and an edit to the spec may show only in the generation.
        let fields = path.split('/').filter(|field| !field.bytes().all(|it| it.is_ascii_digit()) && path != "/spec");
        let word = fields.map(plain_word).rfind(|word| !word.is_empty());
        let select = select.and_with(MAY_HOLD_WORD, word);
        if path.split('/').nth(1) == Some("status") { select } else { select.and(IS_NO_UPDATE) }
    }

    fn in_period(&self, select: Select) -> Select {
        let Period { since, until } = self.period;
        select
            .and_with("time_ms >= {since:Int64}", since.map(|it| it.0))
            .and_with("time_ms <= {until:Int64}", until.map(|it| it.0))
    }
}

impl Fleet {
    pub async fn events(&self, asked: &EventsAsked<'_>) -> anyhow::Result<Vec<Part<Page<Event>>>> {
        let mut found = self.find(asked).await?;
        if found.rows.values().flatten().any(LogRow::is_update) {
            found.lives.add(self.vpa_changes(asked).await?);
            found.lives.add(self.vpa_updates(asked).await?);
        }
        let part = |member: &Member| {
            Ok(Part { freshness: member.of_log(), body: self.page(member, asked, &mut found, None)? })
        };
        self.members.iter().map(part).collect()
    }

    /// A VPA's events. With `wants_series`, also its recommendations, unless several clusters have such a VPA.
    pub async fn history(
        &self,
        vpa: &Key,
        (changes, period): (&ChangeQuery, Period),
        (wants_updates, wants_series): (bool, bool),
    ) -> anyhow::Result<(Vec<Part<Page<Event>>>, Option<Vec<ContainerSeries>>)> {
        let (kind, class) = (vpa.kind.to_string(), (!wants_updates).then_some(Class::Changes));
        let asked = &EventsAsked {
            namespace: Some(&vpa.namespace),
            kind: Some(&kind),
            name: Some(&vpa.name),
            class,
            severity: None,
            changes,
            period,
        };
        let (mut found, own) = futures::try_join!(self.find(asked), self.vpa_changes(asked))?;
        found.lives.add(own.into_iter().filter(|row| row.key() == *vpa).collect());
        let wants_series = wants_series && found.lives.len() <= 1;
        if wants_updates || wants_series || found.lives.len() == 0 {
            found.lives.add(self.vpa_updates(asked).await?);
        }
        let lives = || self.members.iter().filter_map(|member| found.lives.of(member.name(), vpa));
        ensure!(lives().next().is_some(), "the fleet's history has no event of {vpa}; check the name and -n");
        let series =
            lives().exactly_one().ok().filter(|_| wants_series).map(|it| it.series(period.since, period.until));
        let part = |member: &Member| {
            let page = self.page(member, asked, &mut found, Some(vpa))?;
            Ok(Part { freshness: member.of_log(), body: page })
        };
        Ok((self.members.iter().map(part).collect::<anyhow::Result<_>>()?, series))
    }

    /// The first kind that fits, as any cluster spells it. One that none watches any more may still have events.
    fn kind_typed_as(&self, text: &str) -> anyhow::Result<Kind> {
        ensure!(
            !Kind::IDENTITY.is_typed_as(text),
            "a fleet keeps no records of kind Identity: each event has its user"
        );
        let watched = self.members.iter().flat_map(|member| &member.details().kinds).map(|(kind, _)| kind);
        Ok(watched.chain(&OWN_KINDS).find(|kind| kind.is_typed_as(text)).cloned().unwrap_or_else(|| Kind::parse(text)))
    }

    async fn find(&self, asked: &EventsAsked<'_>) -> anyhow::Result<Found> {
        let kind = asked.kind.map(|text| self.kind_typed_as(text)).transpose()?;
        anyhow::ensure!(
            asked.class != Some(Class::Checkpoints) && kind != Some(Kind::CHECKPOINT),
            "a fleet keeps no checkpoints: ask the cluster's own service, with --server or --in-cluster"
        );
        let is_read = |class: &Class| {
            asked.class.is_none_or(|it| it == *class)
                && kind.as_ref().is_none_or(|it| ClusterApi::default().classes_of(it).contains(class))
        };
        let (name, group) = kind.as_ref().map(|it| (&it.name, &it.group)).unzip();
        let group = group.filter(|_| asked.kind.is_some_and(|text| text.contains('.')));
        let rows = asked
            .near_path(asked.in_period(asked.on_objects(self.select(EVENTS, ""))))
            .and_with("kind = {finding:String}", asked.severity.map(|_| Kind::FINDING.name))
            .and("type != 'Gap'")
            .and_with("class = {class:String}", asked.class)
            .and_with("kind = {kind:String}", name)
            .and_with("api_group = {group:String}", group)
            .and_with("{user:String} IN (user, impersonated_by)", asked.changes.user.as_ref());
        let gaps = self
            .select(EVENTS, "")
            .and("name = '' AND type = 'Gap' AND (class = 'changes' OR kind = 'Store')")
            .and_with("kind IN ({kind:String}, 'Store')", name)
            .and_with("api_group IN ({group:String}, 'vpa-index')", group)
            .and_with("namespace IN ({namespace:String}, '')", asked.namespace)
            .and_with("time_ms >= {since:Int64}", asked.period.since.map(|it| it.0));
        let (rows, gaps) = futures::try_join!(self.database.rows(&rows), self.database.rows(&gaps))?;
        let classes = Class::SHIPPED.into_iter().filter(is_read).collect();
        Ok(Found { kind, classes, rows: by_cluster(rows), gaps: by_cluster(gaps), lives: Lives::default() })
    }

    /// The VPAs' changes of all time, which are not many.
    async fn vpa_changes(&self, asked: &EventsAsked<'_>) -> anyhow::Result<Vec<LogRow>> {
        self.database.rows(&asked.on_objects(self.select(EVENTS, "")).and(OF_VPAS).and("class = 'changes'")).await
    }

    /// The recommendations' updates in the period, whoever made them, and each VPA's last one before it.
    async fn vpa_updates(&self, asked: &EventsAsked<'_>) -> anyhow::Result<Vec<LogRow>> {
        let updates = |tail| asked.on_objects(self.select(EVENTS, tail)).and(OF_VPAS).and("class = 'recommendations'");
        let mut rows = self.database.rows(&asked.in_period(updates(""))).await?;
        if let Some(since) = asked.period.since {
            rows.extend(
                self.database.rows(&updates(LAST_OF_EACH).and_with("time_ms < {since:Int64}", Some(since.0))).await?,
            );
        }
        Ok(rows)
    }

    /// With `vpa`, only the gaps in its life count, and a cluster that never had it has nothing to say.
    fn page(
        &self,
        member: &Member,
        asked: &EventsAsked<'_>,
        found: &mut Found,
        vpa: Option<&Key>,
    ) -> anyhow::Result<Page<Event>> {
        let (cluster, unknown) = (member.name(), unseen(member, asked, found));
        let life: Option<Life<'_>> = vpa.and_then(|vpa| found.lives.of(cluster, vpa));
        if vpa.is_some() && life.is_none() {
            return Ok(Page::default().missing(unknown));
        }
        let [rows, mut gaps] = [&mut found.rows, &mut found.gaps].map(|all| all.remove(cluster).unwrap_or_default());
        let reaches = |time: Option<Time>| time.zip(asked.period.until).is_none_or(|(time, until)| time <= until);
        let counts = gaps.iter().map(|gap| {
            (gap.class == Class::Changes || found.classes.contains(&gap.class))
                && reaches(gap.gap().and_then(|it| it.since).min(Some(gap.time_ms)))
                && life.is_none_or(|life| life.is_touched_by(gap, &gaps))
        });
        let mut counts = counts.collect_vec().into_iter();
        gaps.retain(|_| counts.next() == Some(true));
        let coverage = LogCoverage { since: self.covered_since(member, &found.classes), gaps: gaps.len() };
        gaps.retain(|gap| found.classes.contains(&gap.class) && reaches(Some(gap.time_ms)));

        let (writes, rows): (Vec<LogRow>, Vec<LogRow>) = rows.into_iter().partition(|row| row.r#type == RowType::Write);
        let mut writes = writes.iter().filter_map(|row| Some((place(row), row.write()?))).into_group_map();
        let mut items = Vec::new();
        for row in rows.into_iter().merge_by(gaps, |a, b| place(a) <= place(b)) {
            let (is_update, inside) = (row.is_update(), row.gap().and_then(|_| writes.remove(&place(&row))));
            let (event, last) = row.into_event();
            let mut event = event.with_writes(inside.into_iter().flatten().sorted_by_key(|it| it.time).collect());
            if let Some(life) = is_update.then(|| found.lives.of(cluster, &event.key)).flatten() {
                life.describe(&mut event);
            }
            if asked.severity.is_none_or(|severity| event.is_of_severity(severity))
                && asked.changes.path.as_ref().map_or(Ok(true), |path| event.narrow_to(path, |_| Ok(last)))?
            {
                items.push(event);
            }
        }
        Ok(Page { items, unknown, coverage: Some(coverage), ..Page::default() })
    }

    fn covered_since(&self, member: &Member, classes: &[Class]) -> Time {
        let expired =
            |class: Class| Time::now().minus(DAY.saturating_mul(self.setup.days(class).try_into().unwrap_or(u32::MAX)));
        classes
            .iter()
            .filter_map(|class| Some(member.ships_since(*class)?.max(expired(*class))))
            .max()
            .unwrap_or_default()
    }
}

/// Why a cluster may have had events that are not listed.
fn unseen(member: &Member, asked: &EventsAsked<'_>, Found { kind, classes, .. }: &Found) -> Vec<String> {
    // Every kind's gaps are among the changes.
    let withheld =
        [Class::Changes].iter().chain(classes).unique().filter(|class| member.ships_since(**class).is_none());
    let mut unknown = Vec::from_iter(withheld.map(|class| format!("it does not ship the class {class}")));
    unknown.extend(asked.namespace.and_then(|namespace| member.leaves_out(namespace)));
    if let Some(kind) = kind.as_ref().filter(|kind| !OWN_KINDS.contains(kind)) {
        match member.blind_spots(kind) {
            Some(causes) => unknown.extend_from_slice(causes),
            None => unknown.push(format!("no kind named {} is watched", kind.name)),
        }
    }
    unknown
}
