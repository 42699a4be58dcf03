//! How a command ends.

use tokio::signal::unix::{SignalKind, signal};

use crate::model::Severity;

/// How a command ended that could answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Fine,
    FoundError,
}

impl Outcome {
    pub fn of(mut severities: impl Iterator<Item = Severity>) -> Self {
        Self::error_if(severities.any(|severity| severity == Severity::Error))
    }

    pub fn error_if(found: bool) -> Self {
        if found { Self::FoundError } else { Self::Fine }
    }
}

/// From this call on, SIGTERM and SIGINT end the returned future instead of the process.
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
