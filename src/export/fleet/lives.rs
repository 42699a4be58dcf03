//! VPAs' rows in order, for what no single row says: what an update changed, and which gaps touch a VPA.

use std::collections::HashMap;

use serde_json::json;

use crate::export::records::{LogRow, RowType};
use crate::model::diff::diff;
use crate::model::{Key, Kind, Seq, Time};
use crate::rules::history::event::Event;
use crate::rules::history::series::{ContainerSeries, End, Point};

/// Two replicas number their events differently, so the time comes first.
pub type Place = (Time, Seq);

pub fn place(row: &LogRow) -> Place {
    (row.time_ms, row.seq)
}

#[derive(Default)]
pub struct Lives(HashMap<(String, Key), Vec<LogRow>>);

#[derive(Clone, Copy)]
pub struct Life<'a>(&'a [LogRow]);

impl Lives {
    pub fn add(&mut self, rows: Vec<LogRow>) {
        rows.into_iter().for_each(|row| self.0.entry((row.cluster.clone(), row.key())).or_default().push(row));
        self.0.values_mut().for_each(|rows| rows.sort_by_key(place));
    }

    pub fn of(&self, cluster: &str, vpa: &Key) -> Option<Life<'_>> {
        self.0.get(&(cluster.to_owned(), vpa.clone())).map(|rows| Life(rows))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<'a> Life<'a> {
    fn split_at(self, at: Place) -> (&'a [LogRow], &'a [LogRow]) {
        self.0.split_at(self.0.partition_point(|row| place(row) < at))
    }

    /// Fills in an update's uid and changes.
    pub fn describe(self, update: &mut Event) {
        let (before, from_it) = self.split_at((update.time, update.seq));
        let document = |row: &LogRow| Some(row.recommendation()?.placed_in(json!({}), &update.key.kind));
        match before.last().and_then(document).zip(from_it.first().and_then(document)) {
            Some((from, to)) => {
                update.changes = diff(&from, &to);
                update.put_in_words();
            }
            None => update.message = Some("its recommendation changed, from one that was not shipped".into()),
        }
        update.uid = before.iter().rfind(|row| !row.is_update()).map(|row| row.uid.clone()).unwrap_or_default();
        update.doubt_manager();
    }

    /// As in a store: the VPA existed when the gap began, or the list after it found the VPA.
    pub fn is_touched_by(self, gap: &LogRow, gaps: &[LogRow]) -> bool {
        let (before, after) = self.split_at(place(gap));
        let next_gap = gaps.iter().filter(|it| it.key() == gap.key()).map(place).filter(|it| *it > place(gap)).min();
        let is_found = |next: &LogRow| next.is_inferred() && next_gap.is_none_or(|it| it > place(next));
        let existed = before
            .last()
            .map_or(after.first().is_some_and(|it| it.r#type != RowType::Added), |it| it.r#type != RowType::Deleted);
        gap.key().kind == Kind::STORE || existed || after.first().is_some_and(is_found)
    }

    /// The recommendations from what held at `since` on, without the requests and the caps.
    pub fn series(self, since: Option<Time>, until: Option<Time>) -> Vec<ContainerSeries> {
        let held = self.split_at((since.unwrap_or_default(), 0)).0.len().saturating_sub(1);
        let mut all: Vec<ContainerSeries> = Vec::new();
        for row in self.0.iter().skip(held).take_while(|row| until.is_none_or(|until| row.time_ms <= until)) {
            let (recommendation, (time, seq)) = (row.recommendation().unwrap_or_default(), place(row));
            for container in &recommendation.containers {
                if all.iter().all(|it| it.name != container.container_name) {
                    all.push(ContainerSeries {
                        name: container.container_name.to_string(),
                        ..ContainerSeries::default()
                    });
                }
            }
            let by_container = recommendation.by_container();
            for series in &mut all {
                // Only whether the last row has ended it matters, and replicas' numbers cannot be compared.
                series.ends.clear();
                match by_container.get(series.name.as_str()) {
                    Some(container) => {
                        series.points.push(Point { seq, time, values: (*container).into(), ..Point::default() })
                    }
                    None => series.ends.push(End { seq: Seq::MAX, time }),
                }
            }
        }
        all
    }
}
