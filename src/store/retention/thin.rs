//! Thinning: a VPA's recommendation updates become one entry for each hour of each of its lives.

use crate::model::{Action, Entry, Recommendation, Seq, Thinned};
use crate::store::error::StoreError;
use crate::store::format::row::{Role, Row};

/// Passes on rows, which come in the order of object and sequence number.
pub struct Thinning {
    after: Seq,
    /// The current hour's last row, and all its updates as one if it has had several.
    hour: Option<(Row, Option<Entry>)>,
}

impl Thinning {
    pub fn beyond(after: Seq) -> Self {
        Self { after, hour: None }
    }

    /// A row up to `cut` is what holds at its namespace's horizon, and stays as it is.
    pub fn push(
        &mut self,
        row: Row,
        cut: Seq,
        mut out: impl FnMut(&Row) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let is_update = row.role == Role::Update && row.seq > self.after.max(cut);
        let goes_on = |(last, _): &mut (Row, _)| {
            is_update && last.object == row.object && last.time.start_of_hour() == row.time.start_of_hour()
        };
        if let Some((last, merged)) = self.hour.take_if(goes_on) {
            let earlier = merged.map_or_else(|| last.entry(), Ok)?;
            let merged = merge((last.seq, earlier), (row.seq, row.entry()?));
            self.hour = Some((row, Some(merged)));
            return Ok(());
        }
        self.flush(&mut out)?;
        if is_update {
            self.hour = Some((row, None));
            return Ok(());
        }
        out(&row)
    }

    /// An hour's only update stays as it is, and exact.
    pub fn flush(&mut self, mut out: impl FnMut(&Row) -> Result<(), StoreError>) -> Result<(), StoreError> {
        match self.hour.take() {
            Some((last, Some(merged))) => out(&Row::new(last.object, last.seq, last.role, &merged)?),
            Some((only, None)) => out(&only),
            None => Ok(()),
        }
    }
}

fn as_hour(seq: Seq, action: Action) -> Option<Thinned> {
    match action {
        Action::Thinned(hour) => Some(hour),
        action => action.into_recommended().map(|last| {
            let bound = || Recommendation { containers: last.recommendation.containers.clone(), verbatim: None };
            Thinned { first: seq, lowest: bound(), highest: bound(), last }
        }),
    }
}

fn merge((first, earlier): (Seq, Entry), (seq, later): (Seq, Entry)) -> Entry {
    let Some(mut hour) = as_hour(first, earlier.action) else { return later };
    if let Some(next) = as_hour(seq, later.action) {
        hour.lowest.absorb(&next.lowest, |new, held| new < held);
        hour.highest.absorb(&next.highest, |new, held| new > held);
        hour.last = next.last;
    }
    Entry { action: Action::Thinned(hour), ..later }
}
