//! Takes the claims that the API server gave only to a peer.
//!
//! Claims are fetched and never pushed, since the rights of a backup must not be enough to make up a name.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::answering::greeting;
use super::peer::{GREETING_TIMEOUT, Peer, PeerFault};
use crate::model::{Channel, Claim, FeedCursor, PassedClaims, PeerAnswer, PeerReply, PeerRequest, Proof, Time};
use crate::service::claims::WAIT_FOR_NEWS;
use crate::service::state::State;

/// A peer that has just started takes reviews at once, and each should reach this replica before its event does.
const RETRY_EVERY: Duration = Duration::from_millis(500);
const LOOK_FOR_ROOM_EVERY: Duration = Duration::from_millis(50);

pub struct Follower {
    state: Arc<State>,
    peer: Arc<Peer>,
    cursor: Option<FeedCursor>,
}

impl Follower {
    /// Returns once the peer's recent claims are in, or the peer has turned out to be absent.
    pub async fn start(state: Arc<State>, peer: Arc<Peer>) -> Self {
        let mut follower = Self { state, peer, cursor: None };
        // The join has not started and so makes no room among the claims, which bounds this wait. `run` asks again.
        timeout(2 * GREETING_TIMEOUT, follower.take(GREETING_TIMEOUT)).await.ok();
        follower
    }

    pub async fn run(mut self) {
        loop {
            match self.take(WAIT_FOR_NEWS + GREETING_TIMEOUT).await {
                Ok(()) => {}
                Err(PeerFault::Itself) => return,
                Err(_) => sleep(RETRY_EVERY).await,
            }
        }
    }

    async fn take(&mut self, patience: Duration) -> Result<(), PeerFault> {
        let own = self.state.store.snapshot().map(|snapshot| greeting(&self.state, &snapshot));
        let own = own.map_err(|error| PeerFault::Unreachable(error.to_string()))?;
        let PeerReply { greeting, answer } = self.peer.ask(&own, &PeerRequest::Claims(self.cursor), patience).await?;
        let PeerAnswer::Claims(PassedClaims { mut claims, cursor, since }) = answer else {
            return Err(PeerFault::Unreachable("its answer does not fit the question".into()));
        };
        claims.retain(|_| !self.state.settings().no_identities);
        let writes = claims.iter().filter(|(claim, is_withdrawn)| !is_withdrawn && claim.proof != Proof::Lost).count();
        self.peer.report(|status| status.claims += writes as u64);
        // A review is dated by the peer's clock, and its event is sought from then on by ours.
        let lead = greeting.time.since(Time::now());
        self.state.claims.note_heard_since(since.minus(lead));
        for (mut claim, is_withdrawn) in claims {
            if claim.channel == Channel::Admission {
                let Claim { received, completed, .. } = Arc::make_mut(&mut claim);
                (*received, *completed) = (received.minus(lead), completed.minus(lead));
            }
            while self.state.claims.note_passed(&claim, is_withdrawn, Time::now()).is_err() {
                sleep(LOOK_FOR_ROOM_EVERY).await;
            }
        }
        self.cursor = Some(cursor);
        Ok(())
    }
}
