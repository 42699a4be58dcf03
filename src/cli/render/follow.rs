//! Events one by one, as a stream brings them.

use std::collections::BTreeMap;

use super::events::describe;
use super::terminal;
use crate::cli::flags::Format;
use crate::csv;
use crate::model::{Seq, User};
use crate::rules::history::event::{Event, EventType};

const USERS_REMEMBERED: usize = 10_000;

pub struct Printer {
    format: Format,
    /// Whom the latest events were shown with, so that a record which adds nothing is passed over.
    shown: BTreeMap<Seq, Option<User>>,
}

impl Printer {
    pub fn start(format: Format) -> anyhow::Result<Self> {
        if format == Format::Csv {
            terminal::print(&csv::events(&[], false)?)?;
        }
        Ok(Self { format, shown: BTreeMap::new() })
    }

    /// Returns whether anyone is still reading.
    pub fn print(&mut self, event: Event) -> anyhow::Result<bool> {
        let format = self.format;
        terminal::try_print(&match format {
            Format::Json => terminal::json_line(&event)?,
            Format::Yaml => format!("---\n{}", terminal::yaml(&event)?),
            _ if !self.is_news(&event) => String::new(),
            Format::Csv => csv::further_event(&event)?,
            _ => describe(&terminal::defuse(event)?, true) + "\n",
        })
    }

    fn is_news(&mut self, record: &Event) -> bool {
        let event = record.about.as_deref().unwrap_or(record);
        let before = self.shown.insert(event.seq, event.user.clone()).flatten();
        if self.shown.len() > USERS_REMEMBERED {
            self.shown.pop_first();
        }
        record.r#type != EventType::Identified || !event.writes.is_empty() || before != event.user
    }
}
