//! A body of audit entries, read a piece at a time, so that its size does not matter.

use std::time::Duration;

use super::audit::{self, Locate};
use super::splitter::{Found, Splitter};
use crate::budget::{self, Exhausted};
use crate::model::{Channel, Claim, Loss, Time, clipped};

/// Past this many unreadable entries, the text is taken to be no audit log.
pub const MAX_UNREADABLE: usize = 100;
/// The audit webhook's oldest entry has waited for its batch to fill, and then for every retry.
const BODY_SPAN: Duration = Duration::from_secs(150);

/// What one piece of a body has brought.
#[derive(Default)]
pub struct Entries {
    pub claims: Vec<Claim>,
    pub losses: Vec<Loss>,
}

/// The last entry that was read. Entries are in the order of their times, so it dates those that follow.
#[derive(Clone, Copy, Default)]
pub struct Bookmark(Option<(Channel, Time)>);

pub struct AuditStream {
    decoder: encoding_rs::Decoder,
    splitter: Splitter,
    pub bookmark: Bookmark,
    /// The channels of the entries since the bookmark that could not be read.
    undated: Vec<Channel>,
    pub count: usize,
    /// The entries that could not be read, each with its line and cause.
    pub unreadable: Vec<String>,
}

impl Bookmark {
    /// What is lost if the body is read no further.
    pub fn rest(self, now: Time) -> Vec<Loss> {
        let channels = self.0.map_or(vec![Channel::AuditWebhook, Channel::AuditLog], |(channel, _)| vec![channel]);
        channels.into_iter().map(|channel| self.loss(channel, None, now)).collect()
    }

    /// The loss of the entries from here up to the `next` that was read.
    fn loss(self, channel: Channel, next: Option<Time>, now: Time) -> Loss {
        let (since, until) = match (self.0, next) {
            (Some((_, last)), Some(next)) => (last, next),
            (Some((_, last)), None) => (last, last.plus(BODY_SPAN).min(now)),
            (None, next) => (next.unwrap_or(now).minus(BODY_SPAN), next.unwrap_or(now)),
        };
        Loss::everywhere(channel, since.min(until), since.max(until))
    }
}

impl Default for AuditStream {
    fn default() -> Self {
        Self {
            // A byte order mark makes it read UTF-16.
            decoder: encoding_rs::UTF_8.new_decoder(),
            splitter: Splitter::default(),
            bookmark: Bookmark::default(),
            undated: Vec::new(),
            count: 0,
            unreadable: Vec::new(),
        }
    }
}

impl AuditStream {
    /// A piece may end anywhere.
    pub fn read(&mut self, piece: &[u8], is_last: bool, locate: Locate<'_>, now: Time) -> Result<Entries, Exhausted> {
        let mut text =
            String::with_capacity(self.decoder.max_utf8_buffer_length(piece.len()).ok_or(Exhausted::Memory)?);
        // With that capacity, the decoder takes the whole piece.
        let _ = self.decoder.decode_to_string(piece, &mut text, is_last);
        let (mut rest, mut entries) = (text.as_bytes(), Entries::default());
        while !self.has_given_up()
            && let Some(found) = self.splitter.next(&mut rest).or_else(|| is_last.then(|| self.splitter.finish())?)
        {
            budget::check()?;
            self.take(found, locate, now, &mut entries);
        }
        if is_last {
            self.date_losses(None, now, &mut entries);
        }
        Ok(entries)
    }

    pub fn has_given_up(&self) -> bool {
        self.unreadable.len() > MAX_UNREADABLE
    }

    /// How much the stream holds of an entry that has not ended.
    pub fn held_bytes(&self) -> usize {
        self.splitter.held_bytes()
    }

    fn take(
        &mut self,
        Found { line, channel, json, is_truncated }: Found,
        locate: Locate<'_>,
        now: Time,
        entries: &mut Entries,
    ) {
        match json.map_err(str::to_owned).and_then(|json| audit::read(&json, channel, is_truncated, locate)) {
            Ok(None) => {}
            Ok(Some((time, claims))) => {
                self.date_losses(Some(time), now, entries);
                (self.count, self.bookmark) = (self.count + 1, Bookmark(Some((channel, time))));
                entries.claims.extend(claims);
            }
            Err(cause) => {
                self.unreadable.push(format!("line {line}: {}", clipped(&cause)));
                self.undated.push(channel);
            }
        }
    }

    fn date_losses(&mut self, next: Option<Time>, now: Time, entries: &mut Entries) {
        entries.losses.extend(self.undated.drain(..).map(|channel| self.bookmark.loss(channel, next, now)));
    }
}
