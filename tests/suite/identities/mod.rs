//! Who made a change: the two ways in, the join, and what an auditor takes away.

mod commands;
mod coverage;
pub mod deliveries;
mod filters;
pub mod gaps;
pub mod intake;
mod join;
mod keeping;
mod losses;
mod race;
mod recordings;
mod rights;

use std::time::Duration;

use serde_json::{Value, json};

use crate::history::simulation::{MINUTE, Simulation};
use crate::support::each;
use crate::support::objects::{Edit, audit_entry, deployment, vpa};

const SECOND: Duration = Duration::from_secs(1);
const HISTORY: &str = "/v1/namespaces/shop/vpas/web/history";

pub fn web(mode: &str) -> Value {
    vpa("web", &deployment("shop", "web"), mode)
}

/// The VPA `web`, a minute after its creation, whose author is unknown.
pub fn shop(flags: &[&'static str]) -> Simulation {
    let mut shop = Simulation::new(flags);
    shop.put(&[web("Off")]);
    shop.wait(MINUTE).unwrap();
    shop
}

/// Level RequestResponse has the object as it was stored.
pub fn with_response(entry: Value, stored: &Value) -> Value {
    entry.with(json!({"level": "RequestResponse", "responseObject": stored}))
}

impl Simulation {
    /// Level Metadata's entry for a write at this moment.
    fn entry(&self, verb: &str, object: &Value, user: &str) -> Value {
        audit_entry(verb, object, user, &self.now())
    }

    /// Commits an object, and returns it as it is stored.
    fn store(&mut self, object: &Value) -> Value {
        let stored = self.stamp(object);
        self.watch(stored["kind"].as_str().unwrap(), [stored.to_string()]).unwrap();
        stored
    }

    /// Commits an edit, and returns level RequestResponse's entry for it.
    pub fn edit(&mut self, object: &Value, user: &str) -> Value {
        let stored = self.store(object);
        with_response(self.entry("patch", object, user), &stored)
    }

    /// Delivers lines of an audit log, and lets the time pass in which they are joined and forgotten.
    pub fn report(&mut self, entries: &[Value]) {
        self.audit(&itertools::join(entries, "\n")).unwrap();
        self.settle();
    }

    fn settle(&mut self) {
        for time in [Duration::ZERO, 5 * SECOND, 3 * MINUTE] {
            self.wait(time).unwrap();
            self.log_identities().unwrap();
        }
    }

    /// Each event's user, with `?` where that is not certain, and `-` for nobody.
    fn users(&self, path: &str) -> Vec<String> {
        users(&self.items(path))
    }
}

pub fn users(events: &Value) -> Vec<String> {
    let names = each(events, "/user/name").into_iter().zip(each(events, "/user/certain"));
    Vec::from_iter(names.map(|(name, certain)| match certain.as_str() {
        "true" => name,
        "false" => format!("{name}?"),
        _ => "-".to_owned(),
    }))
}
