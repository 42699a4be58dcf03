//! The queue from the sources to the store's writer.

use tokio::sync::{mpsc, oneshot};

use crate::model::{Change, ListedVersion, Position, SourceId};

/// One `Change::Listed` ends with this many objects, or once they have taken this many bytes in the list.
pub const CHUNK: usize = 12;
pub(super) const CHUNK_BYTES: usize = 64 << 10;
/// With [`CHUNK`], this bounds what waits for a slow disk. Beyond it the watches wait.
pub const QUEUE: usize = 384;

pub enum Message {
    Change(Change),
    Question(Question),
}

/// A question is answered once all that was sent before it is committed.
pub enum Question {
    Barrier(oneshot::Sender<()>),
    /// The source's stored position.
    Position(SourceId, oneshot::Sender<Option<Position>>),
    /// Whether each of these versions is the stored one.
    AreStored(Vec<ListedVersion>, oneshot::Sender<Vec<bool>>),
}

#[derive(Clone)]
pub struct Sink(mpsc::Sender<Message>);

/// A sink that does not keep the writer running.
pub struct WeakSink(mpsc::WeakSender<Message>);

impl WeakSink {
    pub fn upgrade(&self) -> Option<Sink> {
        self.0.upgrade().map(Sink)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the store has stopped taking changes")]
pub struct Stopped;

impl Sink {
    pub fn channel() -> (Self, mpsc::Receiver<Message>) {
        let (sender, receiver) = mpsc::channel(QUEUE);
        (Self(sender), receiver)
    }

    pub fn downgrade(&self) -> WeakSink {
        WeakSink(self.0.downgrade())
    }

    pub async fn send(&self, change: Change) -> Result<(), Stopped> {
        self.0.send(Message::Change(change)).await.map_err(|_| Stopped)
    }

    pub async fn closed(&self) {
        self.0.closed().await;
    }

    pub async fn committed(&self) -> Result<(), Stopped> {
        self.ask(Question::Barrier).await
    }

    pub async fn position(&self, source: &SourceId) -> Result<Option<Position>, Stopped> {
        self.ask(|answer| Question::Position(source.clone(), answer)).await
    }

    pub async fn are_stored(&self, listed_versions: Vec<ListedVersion>) -> Result<Vec<bool>, Stopped> {
        self.ask(|answer| Question::AreStored(listed_versions, answer)).await
    }

    async fn ask<T>(&self, question: impl FnOnce(oneshot::Sender<T>) -> Question) -> Result<T, Stopped> {
        let (answer, wait) = oneshot::channel();
        self.0.send(Message::Question(question(answer))).await.map_err(|_| Stopped)?;
        wait.await.map_err(|_| Stopped)
    }
}
