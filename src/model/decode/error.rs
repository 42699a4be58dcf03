//! Why an object cannot be decoded.

use super::protobuf::Malformed;
use crate::model::Kind;

pub type Decoded<T> = Result<T, DecodeError>;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("{path}: {cause}")]
    Field { path: String, cause: String },
    #[error("it has more than the limit of {0} values")]
    TooLarge(usize),
    #[error("{0} is not read here")]
    OtherKind(Kind),
    #[error("{}", without_position(.0))]
    Json(serde_json::Error),
    #[error(transparent)]
    Protobuf(#[from] Malformed),
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

/// The position means nothing in JSON that was made from YAML or cut out of a list.
pub fn without_position(error: &serde_json::Error) -> String {
    let (text, position) = (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
    text.strip_suffix(&position).unwrap_or(&text).to_owned()
}
