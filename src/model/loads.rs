//! A load: the lists that follow one outage, or that bring in one dump.
//!
//! Its differences are logged kind by kind and in the order of their names, so a state in the middle of it
//! never was. Only its gaps are logged as such. Its end is found by searching for the last listed entry.

use std::time::Duration;

use itertools::Itertools;

use super::{Action, Class, EventFilter, History, Logged, Read, Seq, Sources, Span};

/// How far from a moment the parts of its load are sought.
const LONGEST_LOAD: Duration = Duration::from_secs(600);
/// After an outage, each watch finds out by its own retries that it has expired.
const LONGEST_BETWEEN_GAPS: Duration = Duration::from_secs(60);

/// The load that has begun before the entry `seq` and is not complete with it: from its first gap to its end.
pub fn around(history: &dyn History, sources: &Sources, seq: Seq) -> Read<Option<Span>> {
    let time = history.time_at(seq)?;
    let earlier = Span { after: history.seq_at(time.minus(LONGEST_LOAD))?, until: seq.saturating_sub(1) };
    let mut gaps = gaps_in(history, sources, earlier)?;
    if gaps.is_empty() {
        return Ok(None);
    }
    let later = Span { after: earlier.until, until: history.seq_at(time.plus(LONGEST_LOAD))? };
    gaps.extend(gaps_in(history, sources, later)?);

    let mut load: Vec<&Logged> = Vec::new();
    for gap in &gaps {
        if !is_of_same_load(&load, gap) {
            if gap.seq >= seq {
                break;
            }
            load.clear();
        }
        load.push(gap);
    }
    let mut until = seq;
    for gap in load.iter().rev() {
        let next = gaps.iter().find(|other| other.key == gap.key && other.seq > gap.seq);
        let unsearched = Span { after: until.max(gap.seq), until: next.map_or(later.until, |next| next.seq - 1) };
        until = end_of_list(history, gap, unsearched)?;
    }
    Ok(load.first().filter(|_| seq < until).map(|first| Span { after: first.seq, until }))
}

fn gaps_in(history: &dyn History, sources: &Sources, span: Span) -> Read<Vec<Logged>> {
    let of_sources =
        sources.iter().flat_map(|(source, _)| history.entries_during(&source.gap_key(), &[Class::Changes], span));
    of_sources.process_results(|gaps| gaps.sorted_by_key(|gap| gap.seq).collect())
}

/// A gap belongs to a load if it is its source's first, and was already open when the load began.
fn is_of_same_load(load: &[&Logged], next: &Logged) -> bool {
    let (Some(first), Some(last), Action::Gap(gap)) = (load.first(), load.last(), &next.entry.action) else {
        return false;
    };
    let began = first.entry.time;
    load.iter().all(|earlier| earlier.key != next.key)
        && next.entry.time.since(last.entry.time) <= LONGEST_BETWEEN_GAPS
        && (next.entry.time == began || gap.since.is_none_or(|since| since < began))
}

/// The last entry in a span that comes from the list after a gap, or else the span's start.
///
/// Between two of its gaps, a source's listed entries all precede its watched ones, which allows a binary search.
fn end_of_list(history: &dyn History, gap: &Logged, span: Span) -> Read<Seq> {
    let filter = EventFilter {
        namespace: Some(gap.key.namespace.clone()).filter(|namespace| !namespace.is_empty()).map(String::from),
        ..EventFilter::of(&gap.key.kind, "", &Class::of(&gap.key.kind).collect_vec())
    };
    // The search begins at the start, since most lists have ended by then.
    let (mut low, mut high, mut probe) = (span.after, span.until, span.after);
    while low < high {
        let entries = Span { after: probe, until: high }.clip(history.events(&filter, probe)?);
        let next = entries.filter_ok(|logged| !matches!(logged.entry.action, Action::Gap(_))).next().transpose()?;
        match next.filter(|logged| !logged.entry.origin.is_watched()) {
            Some(listed) => low = listed.seq,
            None => high = probe,
        }
        probe = low.midpoint(high);
    }
    Ok(low)
}
