//! The losses of evidence that can still bear on a join. Past a bound they grow coarser, and none is forgotten.

use std::collections::HashMap;
use std::time::Duration;

use super::unstored::Unstored;
use crate::model::{Key, Loss, Text, Time};

/// The audit webhook delivers a rival's entry within this time.
const KEPT_FOR: Duration = Duration::from_secs(180);
/// Past this many, a new loss stands for its whole namespace, and past twice as many for all.
const MAX_EXACT: usize = 8_192;

#[derive(Default)]
pub struct Losses {
    /// By namespace and name, and then by id, each with the time at which it last grew.
    by_scope: HashMap<(Text, Text), HashMap<u64, (Loss, Time)>>,
    count: usize,
}

impl Losses {
    /// Returns the loss as it is kept, which may take in earlier ones.
    pub fn add(&mut self, mut loss: Loss, now: Time) -> &Loss {
        let scope = |loss: &Loss| (loss.namespace.clone(), loss.name.clone());
        let is_known = self.by_scope.get(&scope(&loss)).is_some_and(|losses| losses.contains_key(&loss.id()));
        if !is_known && self.count >= MAX_EXACT {
            let namespace = if self.count < 2 * MAX_EXACT { loss.namespace } else { Text::new() };
            loss = Loss { namespace, ..Loss::everywhere(loss.channel, loss.since, loss.until) };
        }
        let (since, until) = (loss.since, loss.until);
        let (kept, noted) = self.by_scope.entry(scope(&loss)).or_default().entry(loss.id()).or_insert_with(|| {
            self.count += 1;
            (loss, now)
        });
        (kept.since, kept.until, *noted) = (kept.since.min(since), kept.until.max(until), now);
        kept
    }

    pub fn about(&self, key: &Key) -> Vec<Loss> {
        let scopes = [("", ""), (&*key.namespace, ""), (&*key.namespace, &*key.name)];
        let losses =
            scopes.iter().filter_map(|(namespace, name)| self.by_scope.get(&((*namespace).into(), (*name).into())));
        losses.flat_map(HashMap::values).map(|(loss, _)| loss.clone()).collect()
    }

    /// Forgets the losses that concern no claim which has arrived since this time.
    pub fn expire(&mut self, oldest_arrival: Time, unstored: &mut Unstored) {
        self.by_scope.retain(|_, losses| {
            for (id, _) in losses.extract_if(|_, (_, noted)| noted.plus(KEPT_FOR) < oldest_arrival) {
                self.count -= 1;
                unstored.remove(id);
            }
            !losses.is_empty()
        });
    }
}
