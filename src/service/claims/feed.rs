//! The claims that this replica was given lately, kept for its peers to ask for.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::model::{Channel, Claim, FeedCursor, Loss, PassedClaims, Time};

/// A peer that has had every claim is answered after this long, so that it knows that this replica is up.
pub const WAIT_FOR_NEWS: Duration = Duration::from_secs(2);
/// A peer that was cut off for this long still gets the rival of a claim that it believed.
const KEPT_FOR: Duration = Duration::from_mins(10);
/// A peer that starts gets older names with their events. Only claims this recent may still await an event.
const RECENT: Duration = Duration::from_secs(120);
const MAX_WEIGHT: usize = 8 << 20;

pub struct Feed {
    /// Tells this process from every other.
    pub run: u64,
    kept: Mutex<Kept>,
    /// The number of the next claim.
    next: watch::Sender<u64>,
}

struct Kept {
    /// Each claim with its time of arrival, and whether it is being withdrawn.
    claims: VecDeque<(Time, Arc<Claim>, bool)>,
    /// The number of the oldest claim that is kept.
    first: u64,
    weight: usize,
    /// No claim that arrived after this time has been dropped.
    whole_since: Time,
    /// For each channel, when the writes of all dropped claims were made.
    dropped: Vec<Loss>,
}

impl Default for Feed {
    fn default() -> Self {
        let kept = Kept { claims: VecDeque::new(), first: 0, weight: 0, whole_since: Time::now(), dropped: Vec::new() };
        Self { run: fastrand::u64(..), kept: Mutex::new(kept), next: watch::Sender::new(0) }
    }
}

impl Kept {
    fn note_dropped(&mut self, channel: Channel, Loss { since, until, .. }: Loss) {
        match self.dropped.iter_mut().find(|loss| loss.channel == channel) {
            Some(loss) => (loss.since, loss.until) = (loss.since.min(since), loss.until.max(until)),
            None => self.dropped.push(Loss::everywhere(channel, since, until)),
        }
    }
}

impl Feed {
    pub fn push(&self, claim: Arc<Claim>, is_withdrawn: bool, now: Time) {
        let kept = &mut *self.kept.lock();
        kept.weight += claim.weight();
        kept.claims.push_back((now, claim, is_withdrawn));
        while let Some((arrived, claim, _)) =
            kept.claims.pop_front_if(|(arrived, ..)| kept.weight > MAX_WEIGHT || now.since(*arrived) > KEPT_FOR)
        {
            (kept.first, kept.weight, kept.whole_since) = (kept.first + 1, kept.weight - claim.weight(), arrived);
            kept.note_dropped(claim.channel, Loss::of(&claim));
        }
        self.next.send_replace(kept.first + kept.claims.len() as u64);
    }

    pub async fn wait_for_news(&self, cursor: FeedCursor) {
        let mut next = self.next.subscribe();
        let news = next.wait_for(|next| cursor.run != self.run || *next > cursor.next);
        tokio::time::timeout(WAIT_FOR_NEWS, news).await.ok();
    }

    /// A peer that has fallen behind the oldest is told of a loss.
    pub fn beyond(&self, cursor: Option<FeedCursor>, now: Time) -> PassedClaims {
        let kept = self.kept.lock();
        let since = kept.whole_since.max(now.minus(RECENT));
        let wanted = match cursor {
            Some(cursor) if cursor.run == self.run => cursor.next,
            Some(_) => 0,
            None if kept.whole_since == since => 0,
            None => kept.first + kept.claims.partition_point(|(arrived, ..)| *arrived < since) as u64,
        };
        let losses =
            kept.dropped.iter().filter(|_| wanted < kept.first).map(|loss| (Arc::new(loss.to_stored()), false));
        let claims = kept.claims.iter().skip(usize::try_from(wanted.saturating_sub(kept.first)).unwrap_or(usize::MAX));
        PassedClaims {
            claims: losses.chain(claims.map(|(_, claim, is_withdrawn)| (Arc::clone(claim), *is_withdrawn))).collect(),
            cursor: FeedCursor { run: self.run, next: kept.first + kept.claims.len() as u64 },
            since,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Proof;

    fn review(id: u64, time: Time) -> Arc<Claim> {
        Arc::new(Claim { id, proof: Proof::Uid, completed: time, ..Loss::of_review(time).to_stored() })
    }

    /// The ids, with `None` for a loss.
    fn passed(claims: &PassedClaims) -> Vec<Option<u64>> {
        claims.claims.iter().map(|(claim, _)| Loss::stored_as(claim).is_none().then_some(claim.id)).collect()
    }

    #[test]
    fn a_peer_that_has_fallen_behind_is_told_of_a_loss() {
        let (feed, start) = (Feed::default(), Time::now());
        let behind = feed.beyond(None, start).cursor;
        feed.push(review(1, start), false, start);
        let (current, later) = (feed.beyond(Some(behind), start).cursor, start.plus(2 * KEPT_FOR));
        feed.push(review(2, later), false, later);
        assert_eq!(passed(&feed.beyond(Some(current), later)), [Some(2)]);
        assert_eq!(passed(&feed.beyond(Some(behind), later)), [None, Some(2)]);
    }

    #[test]
    fn a_peer_that_starts_gets_only_the_recent_claims() {
        let (feed, start) = (Feed::default(), Time::now());
        let later = start.plus(2 * RECENT);
        feed.push(review(1, start), false, start);
        feed.push(review(2, later), false, later);
        assert_eq!(passed(&feed.beyond(None, later)), [Some(2)]);
    }
}
