//! The next batch of the log. An identity record is no row of its own: it sends its event again, with the user.

use super::cursor::Cursor;
use super::repeats;
use crate::export::batch::Batch;
use crate::export::records::{LogRow, Sender, Sent};
use crate::model::{Action, Attribution, Class, History, Identity, Logged, Read, Seq, Span};
use crate::rules::history::attribution::Users;
use crate::store::Snapshot;

/// Entries that give no row take time too.
const MAX_ENTRIES: usize = 50_000;

pub struct Outgoing {
    pub batch: Batch,
    /// What holds once the batch is acknowledged.
    pub cursor: Cursor,
    pub gaps: u64,
    /// Whether the batch reaches the end of the log.
    pub is_all: bool,
}

pub struct LogReader<'a> {
    pub snapshot: &'a Snapshot<'a>,
    pub sender: &'a Sender,
    pub users: Users<'a>,
    /// The last gap that may be of an etcd restore, as in [`Cursor::restored`].
    pub restored: Seq,
}

impl LogReader<'_> {
    /// Earlier classes go first, so a backlog of recommendations holds up no change.
    pub fn read(&mut self, mut cursor: Cursor, classes: &[Class]) -> anyhow::Result<Outgoing> {
        let (mut batch, mut gaps, mut entries, head) = (Batch::default(), 0, 0, self.snapshot.head());
        for (&class, position) in cursor.classes.iter_mut().filter(|(class, _)| classes.contains(class)) {
            for gap in position.take_gaps(self.snapshot, class) {
                batch.push(&Sent { by: self.sender, row: LogRow::of(self.snapshot, class, gap)? })?;
                gaps += 1;
            }
            for logged in self.snapshot.log().retained(class, position.seq) {
                if batch.is_full() || entries == MAX_ENTRIES {
                    return Ok(Outgoing { batch, cursor, gaps, is_all: false });
                }
                let logged = logged?;
                (position.seq, position.time, entries) = (logged.seq, logged.entry.time, entries + 1);
                if repeats::may_be_restore(&logged.entry) {
                    (cursor.restored, self.restored) = (logged.seq, logged.seq);
                }
                self.rows(class, logged)?.into_iter().try_for_each(|row| batch.push(&Sent { by: self.sender, row }))?;
            }
            if position.seq < head.seq {
                (position.seq, position.time) = (head.seq, head.time);
            }
        }
        Ok(Outgoing { batch, cursor, gaps, is_all: true })
    }

    fn rows(&self, class: Class, logged: Logged) -> Read<Vec<LogRow>> {
        match logged.entry.action {
            Action::Identity(_) if !self.users.are_known() => Ok(Vec::new()),
            Action::Identity(Identity { event, about: Attribution::Missed(write), .. }) => {
                Ok(vec![LogRow::of_write((event, self.snapshot.time_at(event)?), write)])
            }
            Action::Identity(identity) => self.identified(class, &identity, logged.seq),
            // A deferred deletion is the doing of whoever began it, which may be on record already.
            Action::Deleted { .. } => Ok(vec![self.with_user(class, logged, false)?]),
            _ => Ok(vec![self.row(class, logged)?]),
        }
    }

    fn row(&self, class: Class, logged: Logged) -> Read<LogRow> {
        let earlier = repeats::count(self.snapshot, class, &logged, self.restored)?;
        Ok(LogRow::of(self.snapshot, class, logged)?.repeating(earlier))
    }

    /// With `retracts`, a row without a user takes the place of one that named somebody.
    fn with_user(&self, class: Class, logged: Logged, retracts: bool) -> Read<LogRow> {
        let (user, row) = (self.users.of(&logged.key, logged.seq)?, self.row(class, logged)?);
        Ok(if user.is_some() || retracts { row.by(user) } else { row })
    }

    fn identified(&self, class: Class, identity: &Identity, record: Seq) -> Read<Vec<LogRow>> {
        let Identity { event, subject, .. } = identity;
        // A record that has never named anyone must not undo what another replica knows.
        let records = || self.snapshot.identities(class, Some(&subject.namespace), *event);
        if identity.user().is_none() && records()?.iter().all(|it| it.user().is_none()) {
            return Ok(Vec::new());
        }
        let mut entries =
            self.snapshot.entries_during(subject, &[class], Span { after: event.saturating_sub(1), until: record });
        let Some(first) = entries.next().transpose()?.filter(|it| it.seq == *event) else { return Ok(Vec::new()) };
        let is_deleting = first.entry.action.object().is_some_and(|it| it.meta.deleting.is_some());
        let is_deletion =
            |it: &Read<Logged>| it.as_ref().map_or(true, |it| matches!(it.entry.action, Action::Deleted { .. }));
        let deletion = is_deleting.then(|| entries.find(is_deletion)).flatten().transpose()?;
        [first].into_iter().chain(deletion).map(|logged| self.with_user(class, logged, true)).collect()
    }
}
