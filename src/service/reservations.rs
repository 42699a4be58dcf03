//! The writes that the webhook has lately allowed, by namespace.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::rules::proposals::admission::Reservation;

/// Longer than a write and its watch event take. A write that fails holds its target this long.
const RESERVED_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Reservations(Mutex<HashMap<String, Arc<Mutex<Reserved>>>>);

/// One namespace's reservations, oldest first.
#[derive(Default)]
pub struct Reserved(VecDeque<(Instant, Reservation)>);

impl Reservations {
    /// Runs one decision at a time in each namespace.
    pub fn in_namespace<T>(&self, namespace: &str, decide: impl FnOnce(&mut Reserved) -> T) -> T {
        let shared = {
            let mut all = self.0.lock();
            if !all.contains_key(namespace) {
                all.retain(|_, reserved| Arc::strong_count(reserved) > 1 || reserved.lock().expire() > 0);
            }
            Arc::clone(all.entry(namespace.to_owned()).or_default())
        };
        let mut reserved = shared.lock();
        reserved.expire();
        decide(&mut reserved)
    }
}

impl Reserved {
    /// Returns how many are left.
    fn expire(&mut self) -> usize {
        while self.0.pop_front_if(|(made, _)| made.elapsed() >= RESERVED_FOR).is_some() {}
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Reservation> {
        self.0.iter().map(|(_, reservation)| reservation)
    }

    pub fn add(&mut self, reservation: Reservation) {
        self.0.push_back((Instant::now(), reservation));
    }
}
