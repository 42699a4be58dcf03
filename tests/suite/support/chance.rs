//! Choices that are the same in every run, so that a failure can be repeated.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

/// The random choices of one round of a test. A failure during the round names the seed.
pub struct Seeded {
    seed: u64,
    random: Rng,
}

impl Seeded {
    pub fn for_round(round: usize) -> Self {
        Self { seed: round as u64, random: Rng::with_seed(round as u64) }
    }
}

impl Deref for Seeded {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.random
    }
}

impl DerefMut for Seeded {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.random
    }
}

impl Drop for Seeded {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the test failed in the round with seed {}", self.seed);
        }
    }
}

/// Letters and digits that do not compress much.
pub fn noise(random: &mut Rng, length: usize) -> String {
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}

/// A number that no earlier call has returned, for a name or an edit that only has to be new.
pub fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
