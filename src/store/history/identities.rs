//! The identity records about one event, which lie anywhere after it in its class.

use bytes::Bytes;

use super::EventLog;
use crate::budget;
use crate::model::{Action, Class, Identity, Kind, Seq};
use crate::rules::Read;
use crate::store::format::keys;

impl EventLog {
    pub(in crate::store) fn identities(
        &self,
        class: Class,
        namespace: Option<&str>,
        event: Seq,
    ) -> Read<Vec<Identity>> {
        let (kind, mut found) = (keys::kind(&Kind::IDENTITY), Vec::new());
        if !self.catalogue.kinds.contains(&kind) {
            return Ok(found);
        }
        let name = Identity::key_of("", event).name;
        for (part, after) in self.logs[class].parts_identifying(event) {
            let groups = match namespace {
                Some(namespace) => vec![Bytes::from(keys::Builder::new(&kind).text(namespace).0)],
                None => part.groups(&kind)?,
            };
            for row in groups.iter().flat_map(|group| part.rows_of(&keys::Builder::new(group).text(&name).0, after)) {
                budget::check()?;
                if let Action::Identity(identity) = row?.entry()?.action {
                    found.push(identity);
                }
            }
        }
        Ok(found)
    }
}
