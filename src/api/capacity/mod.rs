//! How much goes on at once, shared out so that no caller can take it all.
//!
//! A request first takes a place in a [`Quota`], or is refused. It then waits for one of the few
//! [`Turns`] to run. One caller gets at most half of either. When all is taken, the caller who holds
//! the most gives way to one who holds less.

mod quota;
mod turns;

pub use quota::{Held, Lost, Quota, lost};
pub use turns::Turns;

/// Each lane has its own places and turns, so that long questions never keep a short one waiting.
#[derive(Clone, Copy)]
pub enum Lane {
    Queries,
    Lookups,
    /// Here the namespace stands for the caller, which is always the API server.
    Webhook,
    Audit,
    Followers,
    Peers,
}

pub struct Capacity {
    queries: (Quota, Turns),
    lookups: (Quota, Turns),
    webhook: (Quota, Turns),
    audit: (Quota, Turns),
    followers: (Quota, Turns),
    peers: (Quota, Turns),
    pub backups: Quota,
    /// In KiB.
    pub uploads: Quota,
}

impl Default for Capacity {
    fn default() -> Self {
        let lane = |places: usize, what: &str| (Quota::new(places, format!("{places} {what}")), Turns::new(2));
        Self {
            queries: lane(128, "queries at once"),
            lookups: lane(128, "lookups at once"),
            webhook: lane(128, "reviews at once"),
            audit: lane(128, "bodies of audit entries at once"),
            followers: lane(256, "followers"),
            peers: lane(1_024, "pages for peers at once"),
            backups: Quota::new(2, "2 backups at once".into()),
            uploads: Quota::new(64 << 10, "64 MiB of request bodies at once".into()),
        }
    }
}

impl Capacity {
    pub fn lane(&self, lane: Lane) -> &(Quota, Turns) {
        match lane {
            Lane::Queries => &self.queries,
            Lane::Lookups => &self.lookups,
            Lane::Webhook => &self.webhook,
            Lane::Audit => &self.audit,
            Lane::Followers => &self.followers,
            Lane::Peers => &self.peers,
        }
    }
}
