//! Lists and names in a message, kept short whatever a tenant has written.

use std::fmt::Display;

use itertools::Itertools;

const MAX_ITEMS: usize = 10;
/// The longest name that Kubernetes gives an object.
const MAX_CHARS: usize = 253;

/// `a, b and 7 more`.
pub fn abridged(items: impl IntoIterator<Item = impl Display, IntoIter: ExactSizeIterator>, separator: &str) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(MAX_ITEMS).map(|item| clipped(&item.to_string()).to_owned()).join(separator);
    if items.len() == 0 { shown } else { format!("{shown} and {} more", items.len()) }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn clipped(text: &str) -> &str {
    text.char_indices().nth(2 * MAX_CHARS).and_then(|(end, _)| text.get(..end)).unwrap_or(text)
}
