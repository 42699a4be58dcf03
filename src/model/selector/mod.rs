//! Label selectors. The structured and the string form both become a list of ANDed requirements.

mod label;
mod matcher;
mod requirement;
mod syntax;

pub use label::{check_label_key, check_label_value, is_dns_label};
pub use matcher::Matcher;
pub use requirement::*;
