//! Why a question has no answer, as RFC 9457 problem details with a stable code.

use std::borrow::Cow;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget::Exhausted;
use crate::model::{Class, ReadError, Seq, Time};
use crate::source::files::FileError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = ProblemCode)]
pub enum Code {
    InvalidParameter,
    InvalidBody,
    Unauthenticated,
    Forbidden,
    NotFound,
    NoSuchRoute,
    MethodNotAllowed,
    BodyTooSlow,
    Pruned,
    CannotResume,
    BodyTooLarge,
    OverBudget,
    Internal,
    NotSynced,
    KindForbidden,
    KindUnseen,
    Overloaded,
    ReviewFailed,
    StoreUnavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidParameter | Self::InvalidBody => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound | Self::NoSuchRoute => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::BodyTooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Pruned | Self::CannotResume => StatusCode::GONE,
            Self::BodyTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::OverBudget => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Self::NotSynced
            | Self::KindForbidden
            | Self::KindUnseen
            | Self::Overloaded
            | Self::ReviewFailed
            | Self::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    title: Cow<'static, str>,
    status: u16,
    /// The cause, for people. Its wording may change.
    pub detail: String,
    /// The cause, for programs.
    pub code: Code,
    /// With `Pruned`, the retention class that does not reach back far enough.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    /// With `NotFound`, the event that deleted the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Deletion>,
    #[serde(skip)]
    pub damage: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    pub seq: Seq,
    pub time: Time,
    /// The last event before it, its target and its pods began to go. A list leaves it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub with_pods_at: Option<Seq>,
}

impl Deletion {
    /// The moment at which to ask instead.
    pub fn last_seen(&self) -> Seq {
        self.with_pods_at.unwrap_or(self.seq.saturating_sub(1))
    }

    /// How a problem's detail ends.
    pub fn advice(&self) -> String {
        format!("; at={} shows it as it was", self.last_seen())
    }
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let (title, status) = (code.status().canonical_reason().unwrap_or("Error"), code.status().as_u16());
        Self { title: title.into(), status, detail: detail.into(), code, class: None, deleted: None, damage: None }
    }

    pub fn parameter(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidParameter, detail)
    }

    pub fn body(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidBody, detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(Code::Forbidden, detail)
    }

    pub fn deleted(deletion: Deletion, what_happened: &str) -> Self {
        let detail = format!("{what_happened}{}", deletion.advice());
        Self { deleted: Some(deletion), ..Self::new(Code::NotFound, detail) }
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::new(Code::Internal, cause.to_string())
    }

    /// Says how to ask without a class that has been pruned.
    pub fn or_without(mut self, class: Class, advice: &str) -> Self {
        if self.class == Some(class) {
            self.detail = format!("{}; {advice}", self.detail);
        }
        self
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        let detail = error.to_string();
        match error {
            ReadError::Pruned(horizon) => Self { class: Some(horizon.class), ..Self::new(Code::Pruned, detail) },
            ReadError::Damaged(cause) => Self { damage: Some(cause), ..Self::new(Code::StoreUnavailable, detail) },
            ReadError::Unavailable(_) => Self::new(Code::StoreUnavailable, detail),
            ReadError::Exhausted(cause) => cause.into(),
        }
    }
}

impl From<Exhausted> for Problem {
    fn from(cause: Exhausted) -> Self {
        Self::new(Code::OverBudget, format!("the request is too much: {cause}; ask about less at a time"))
    }
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        Self::body(error.to_string())
    }
}
