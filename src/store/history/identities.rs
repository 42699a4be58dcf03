//! The identity records about one event, which lie anywhere after it in its class.

use bytes::Bytes;

use super::EventLog;
use crate::budget;
use crate::model::{Action, Class, Identity, Kind, Read, Seq};
use crate::store::format::keys;

impl EventLog {
    pub(in crate::store) fn visit_identities(
        &self,
        (class, namespace, event): (Class, Option<&str>, Seq),
        limit: usize,
        visit: &mut dyn FnMut(Identity),
    ) -> Read<usize> {
        let (kind, mut count) = (keys::kind(&Kind::IDENTITY), 0);
        if !self.catalogue.kinds.contains(&kind) {
            return Ok(0);
        }
        let name = Identity::key_of("", event).name;
        for (part, after) in self.logs[class].parts_identifying(event) {
            let groups = match namespace {
                Some(namespace) => vec![Bytes::from(keys::Builder::new(&kind).text(namespace).0)],
                None => part.groups(&kind)?,
            };
            for row in groups.iter().flat_map(|group| part.rows_of(&keys::Builder::new(group).text(&name).0, after)) {
                budget::check()?;
                let row = row?;
                count += 1;
                if count <= limit
                    && let Action::Identity(identity) = row.entry()?.action
                {
                    visit(identity);
                }
            }
        }
        Ok(count.saturating_sub(limit))
    }
}
