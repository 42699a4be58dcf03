//! What time it is, by three clocks: this machine's, the API server's, and the monotonic one.
//!
//! Each can be wrong. The first two can be set to anything, and the third stands still while the machine sleeps. So
//! time runs on by the monotonic clock, and takes a step only where the other two have both taken it.
//!
//! A clock is held as its *lead* over the monotonic one, in milliseconds, which is constant while all is well.
//!
//! Where no API server answers, as with files, events are dated by the machine's clock, and history is pruned by
//! the store's last contact plus the time since the start.

use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::Time;

/// Clocks that differ by no more than this agree.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(2);
const TOLERANCE: i64 = CLOCK_TOLERANCE.as_millis() as i64;
/// A step that both clocks have taken must last this long before history is pruned by it, or time goes back by it.
const PROBATION: i64 = 60_000;
/// The API server's `Date` header counts whole seconds.
const SECOND: i64 = 1_000;

/// Only a service that keeps a history sets this clock. Any other process goes by this machine's clock.
static CLOCK: RwLock<Option<Clock>> = RwLock::new(None);
static PROCESS_START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// This machine's two clocks, read together.
#[derive(Clone, Copy)]
struct Reading {
    monotonic: i64,
    lead: i64,
}

#[derive(Clone, Copy)]
pub struct Clock {
    /// The lead by which no time has passed since the store's last contact with its cluster, if it has had any.
    stored: Option<i64>,
    /// The lead of this machine's clock at the start.
    first: i64,
    /// The last lead that outlasted its probation.
    settled: Option<i64>,
    heard: Option<Heard>,
}

/// The leads at the API server's last answer.
#[derive(Clone, Copy)]
struct Heard {
    machine: i64,
    server: i64,
    believed: i64,
    /// The monotonic time of the last step in `believed`.
    since: i64,
}

/// By how many milliseconds each clock is ahead of the time that is gone by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockOffsets {
    pub machine: i64,
    /// `None` until the API server has answered.
    pub server: Option<i64>,
}

impl Reading {
    fn now() -> Self {
        let monotonic = monotonic(Instant::now());
        Self { monotonic, lead: jiff::Timestamp::now().as_millisecond() - monotonic }
    }
}

fn monotonic(instant: Instant) -> i64 {
    instant.saturating_duration_since(*PROCESS_START).as_millis() as i64
}

/// The process's own clock.
impl Time {
    /// The time by the [`Clock`], which does not follow a leap of this machine's.
    pub fn now() -> Self {
        Clock::read(Clock::lead)
    }
}

impl Clock {
    /// `last_contact` is the store's last contact with its cluster, if it has had any.
    pub fn start(last_contact: Option<Time>) {
        *CLOCK.write() = Some(Self::new(last_contact, Reading::now()));
    }

    /// Takes in the time that the API server gave in its answer to a request.
    pub fn note_date(date: Time, asked: Instant) {
        let (clock, reading) = (&mut *CLOCK.write(), Reading::now());
        if let Some(clock) = clock {
            clock.hear(reading, date.0 - reading.monotonic..=date.0 + SECOND - monotonic(asked));
        }
    }

    /// A time that has surely come, which is the only one that history may be pruned by.
    pub fn confirmed() -> Time {
        Self::read(Self::confirmed_lead)
    }

    /// `None` in a process that keeps no history.
    pub fn offsets() -> Option<ClockOffsets> {
        CLOCK.read().map(|clock| clock.offsets_at(Reading::now()))
    }

    fn read(lead: fn(&Self, Reading) -> i64) -> Time {
        let (clock, reading) = (*CLOCK.read(), Reading::now());
        Time(reading.monotonic + clock.map_or(reading.lead, |clock| lead(&clock, reading)))
    }
}

impl Clock {
    fn new(last_contact: Option<Time>, now: Reading) -> Self {
        Self { stored: last_contact.map(|time| time.0 - now.monotonic), first: now.lead, settled: None, heard: None }
    }

    /// The API server's lead lies somewhere in `server`.
    fn hear(&mut self, now: Reading, server: RangeInclusive<i64>) {
        let nearest = |lead: i64| lead.min(*server.end()).max(*server.start());
        let agrees = |lead: i64| (lead - nearest(lead)).abs() <= TOLERANCE;
        let believed = match self.heard {
            _ if agrees(now.lead) => now.lead,
            // At a start, the earlier of the two does less harm, unless the store shows that it has passed.
            None => {
                let leads = [now.lead, nearest(now.lead)];
                let possible =
                    leads.into_iter().filter(|lead| self.stored.is_some_and(|stored| stored - TOLERANCE <= *lead));
                possible.min().unwrap_or(nearest(now.lead))
            }
            Some(last) if agrees(last.believed) => nearest(last.believed),
            // The two differ as much as they did, so any step is one that both have taken.
            Some(last) if agrees(last.server + now.lead - last.machine) => last.believed + now.lead - last.machine,
            Some(last) => last.believed,
        };
        let steady = self.heard.filter(|last| (last.believed - believed).abs() <= TOLERANCE);
        let since = steady.map_or(now.monotonic, |last| last.since);
        if now.monotonic - since >= PROBATION {
            self.settled = Some(believed);
        }
        self.heard = Some(Heard { machine: now.lead, server: nearest(believed), believed, since });
    }

    fn lead(&self, now: Reading) -> i64 {
        let Some(Heard { believed, .. }) = self.heard else { return now.lead };
        let steady = believed.max(self.settled.unwrap_or(believed));
        // This machine's clock is the more exact, as long as it has taken no step.
        if (now.lead - steady).abs() <= TOLERANCE { now.lead } else { steady }
    }

    /// The confirmed lead is the earliest that any clock gives.
    fn confirmed_lead(&self, now: Reading) -> i64 {
        let by_monotonic = self.settled.or(self.stored).unwrap_or(self.first);
        self.heard.iter().map(|heard| heard.server.min(heard.believed)).fold(by_monotonic.min(now.lead), i64::min)
    }

    fn offsets_at(&self, now: Reading) -> ClockOffsets {
        let lead = self.lead(now);
        ClockOffsets { machine: now.lead - lead, server: self.heard.map(|heard| heard.server - lead) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;
    const YEAR: i64 = 365 * 24 * HOUR;

    /// Time 0 is the true one at the start, so each lead is that clock's error.
    struct Run {
        clock: Clock,
        now: Reading,
    }

    impl Run {
        fn start(stopped_for: Option<i64>, machine: i64, server: i64) -> Self {
            let now = Reading { monotonic: 0, lead: machine };
            Self { clock: Clock::new(stopped_for.map(|length| Time(-length)), now), now }.then(0, machine, server)
        }

        fn settled() -> Self {
            Self::start(Some(HOUR), 0, 0).then(HOUR, 0, 0)
        }

        fn then(mut self, pause: i64, machine: i64, server: i64) -> Self {
            self.now = Reading { monotonic: self.now.monotonic + pause, lead: machine };
            self.clock.hear(self.now, server..=server);
            self
        }

        /// The lead by which events are dated, and the one by which history is pruned.
        fn leads(&self) -> (i64, i64) {
            (self.clock.lead(self.now), self.clock.confirmed_lead(self.now))
        }
    }

    #[test]
    fn a_leap_of_one_clock_is_not_followed_however_long_it_lasts() {
        for (machine, server) in [(YEAR, 0), (0, YEAR)] {
            assert_eq!(Run::settled().then(1, machine, server).then(HOUR, machine, server).leads(), (0, 0));
        }
    }

    #[test]
    fn a_leap_is_not_followed_while_the_api_server_is_silent() {
        let run = Run::settled();
        assert_eq!(Run { now: Reading { lead: YEAR, ..run.now }, ..run }.leads(), (0, 0));
    }

    #[test]
    fn the_clock_that_is_off_is_named() {
        let run = Run::settled().then(1, HOUR, 0);
        assert_eq!(run.clock.offsets_at(run.now), ClockOffsets { machine: HOUR, server: Some(0) });
    }

    #[test]
    fn after_a_sleep_events_are_dated_at_once_and_history_is_pruned_later() {
        let woken = Run::settled().then(1, YEAR, YEAR);
        assert_eq!(woken.leads(), (YEAR, 0));
        assert_eq!(woken.then(PROBATION, YEAR, YEAR).leads(), (YEAR, YEAR));
    }

    #[test]
    fn a_sleep_is_noticed_while_one_clock_is_off() {
        assert_eq!(Run::settled().then(1, HOUR, 0).then(1, HOUR + YEAR, YEAR).leads().0, YEAR);
    }

    #[test]
    fn a_brief_leap_of_both_clocks_prunes_nothing_and_is_undone() {
        assert_eq!(Run::settled().then(1, YEAR, YEAR).then(SECOND, 0, 0).leads(), (0, 0));
    }

    #[test]
    fn both_clocks_are_followed_back_only_if_they_stay_there() {
        let stepped = Run::settled().then(1, -HOUR, -HOUR);
        assert_eq!(stepped.leads().0, 0);
        assert_eq!(stepped.then(PROBATION, -HOUR, -HOUR).leads().0, -HOUR);
    }

    #[test]
    fn a_start_with_one_wrong_clock_goes_by_the_other() {
        for (machine, server) in [(YEAR, 0), (-YEAR, 0), (0, YEAR), (0, -YEAR)] {
            let (dated, pruned) = Run::start(Some(HOUR), machine, server).then(HOUR, machine, server).leads();
            assert!(dated == 0 && pruned <= 0, "{machine}, {server}: {dated}, {pruned}");
        }
    }

    #[test]
    fn a_quick_restart_does_not_take_the_api_server_to_be_behind() {
        assert_eq!(Run::start(Some(-SECOND), YEAR, 0).leads().0, 0);
    }

    #[test]
    fn a_new_store_goes_by_the_api_server() {
        assert_eq!([YEAR, -YEAR].map(|machine| Run::start(None, machine, 0).leads().0), [0, 0]);
    }

    #[test]
    fn a_service_that_was_stopped_for_long_prunes_once_its_time_has_held() {
        let started = Run::start(Some(YEAR), 0, 0);
        assert_eq!(started.leads(), (0, -YEAR));
        assert_eq!(started.then(PROBATION, 0, 0).leads(), (0, 0));
    }
}
