//! What the store has yet to be told of the claims. However long the store stalls, that is no more than the pool holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::Claim;

/// By id, the claim to store, or `None` to remove the stored one.
#[derive(Default)]
pub struct Unstored(BTreeMap<u64, Option<Arc<Claim>>>);

impl Unstored {
    pub fn put(&mut self, claim: Arc<Claim>) {
        self.0.insert(claim.id, Some(claim));
    }

    /// A claim that has not been sent needs no removal. If an earlier delivery of it is stored, the next run
    /// releases that.
    pub fn remove(&mut self, id: u64) {
        if self.0.remove(&id).flatten().is_none() {
            self.0.insert(id, None);
        }
    }

    pub fn next(&self) -> Option<(u64, Option<Arc<Claim>>)> {
        self.0.first_key_value().map(|(id, claim)| (*id, claim.clone()))
    }

    /// The claim may have been replaced or released while it was being sent.
    pub fn note_sent(&mut self, id: u64, sent: Option<&Arc<Claim>>) {
        if self.0.entry(id).or_default().as_ref() == sent {
            self.0.remove(&id);
        }
    }
}
