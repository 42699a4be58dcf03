//! Which kinds a cluster serves in the groups that its objects name.
//!
//! Anyone can make up a kind, so the requests follow the groups that exist, not the names: one lists
//! the groups, and only a real one is asked about further.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::client::Client;
use super::discovery;
use crate::model::Kind;

/// Each request of a round puts off the next round by another second.
const REFRESH_AFTER: Duration = Duration::from_secs(10);
/// The first sync waits for the first round.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// The served kinds, by group. `None` where discovery failed; a group that has yet to be asked about is absent.
pub type Served = BTreeMap<String, Option<Vec<Kind>>>;

pub struct ServedKinds {
    named: watch::Sender<BTreeSet<String>>,
    served: watch::Receiver<Served>,
    _task: AbortOnDropHandle<Option<()>>,
}

impl ServedKinds {
    pub fn follow(client: Client) -> Self {
        let ((named, asked), (answers, served)) = (watch::channel(BTreeSet::new()), watch::channel(Served::new()));
        Self { named, served, _task: AbortOnDropHandle::new(tokio::spawn(answer(client, asked, answers))) }
    }

    pub fn ask_about(&self, groups: BTreeSet<String>) {
        self.named.send_if_modified(|named| std::mem::replace(named, groups) != *named);
    }

    pub fn get(&mut self) -> Served {
        self.served.borrow_and_update().clone()
    }

    pub async fn changed(&mut self) {
        self.served.changed().await.ok();
    }
}

async fn answer(
    client: Client,
    mut named: watch::Receiver<BTreeSet<String>>,
    answers: watch::Sender<Served>,
) -> Option<()> {
    loop {
        named.wait_for(|groups| !groups.is_empty()).await.ok()?;
        let groups = timeout(REQUEST_TIMEOUT, discovery::groups(&client)).await.ok().and_then(Result::ok);
        let (mut round, mut round_ends) = (Served::new(), Instant::now() + REFRESH_AFTER);
        loop {
            let (asked, mut served) = (named.borrow_and_update().clone(), Served::new());
            for group in asked {
                let kinds = match groups.as_ref().map(|groups| groups.get(&group)) {
                    None => None,
                    Some(None) => Some(Vec::new()),
                    Some(Some(_)) if let Some(known) = round.get(&group) => known.clone(),
                    Some(Some(versions)) => {
                        round_ends += Duration::from_secs(versions.len() as u64);
                        let kinds = timeout(REQUEST_TIMEOUT, discovery::kinds(&client, &group, versions)).await;
                        round.entry(group.clone()).or_insert(kinds.ok().and_then(Result::ok)).clone()
                    }
                };
                // A failure takes back nothing that was known.
                let kinds = kinds.or_else(|| answers.borrow().get(&group)?.clone());
                served.insert(group, kinds);
            }
            answers.send_if_modified(|known| std::mem::replace(known, served) != *known);
            match timeout_at(round_ends, named.changed()).await {
                Ok(changed) if Instant::now() < round_ends => changed.ok()?,
                _ => break,
            }
        }
    }
}
