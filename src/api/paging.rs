//! Pages of a list. A token holds the last item's place, so it stays good however the list changes.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::context::Context;
use super::limits::{DEFAULT_PAGE, MAX_PAGE, MAX_PAGE_BYTES};
use super::parameters::Paging;
use super::problem::Problem;
use crate::budget;
use crate::rules::coverage::LogCoverage;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Absent on the last page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
    /// What could not be seen, and so may be missing from the list.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    /// Of events, a history and a timeline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<LogCoverage>,
}

fn encode(store_id: &str, list: &str, place: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(store_id, list, place)).unwrap_or_default())
}

fn decode<P: DeserializeOwned>(token: &str, store_id: &str, list: &str) -> Result<P, Problem> {
    let malformed = || Problem::parameter("continue is not a token of this list");
    let bytes = URL_SAFE_NO_PAD.decode(token).map_err(|_| malformed())?;
    let (store, of, place): (String, String, Value) = serde_json::from_slice(&bytes).map_err(|_| malformed())?;
    if store != store_id {
        return Err(Problem::parameter("continue is a token of another store; start the list again"));
    }
    serde_json::from_value(place).ok().filter(|_| of == list).ok_or_else(malformed)
}

/// One page of one list, whose items have places of type `P`.
pub struct Pager<'a, P> {
    pub after: Option<P>,
    limit: usize,
    store_id: &'a str,
    list: &'static str,
}

impl Paging {
    pub(super) fn of<'a, P: DeserializeOwned>(
        &self,
        context: &'a Context<'_>,
        list: &'static str,
    ) -> Result<Pager<'a, P>, Problem> {
        let (limit, store_id) = (self.limit.unwrap_or(DEFAULT_PAGE), context.snapshot.head().store_id.as_str());
        if !(1..=MAX_PAGE).contains(&limit) {
            return Err(Problem::parameter(format!("limit must be between 1 and {MAX_PAGE}")));
        }
        let after = self.token.as_deref().map(|token| decode(token, store_id, list)).transpose()?;
        Ok(Pager { after, limit, store_id, list })
    }
}

impl<P: Serialize + Ord> Pager<'_, P> {
    pub fn token(&self, after: &P) -> String {
        encode(self.store_id, self.list, after)
    }

    /// Takes a page from items that come in order of place, passing over those already sent.
    pub fn page<T, E: Into<Problem>>(
        &self,
        items: impl IntoIterator<Item = Result<T, E>>,
        place: impl Fn(&T) -> P,
    ) -> Result<Page<T>, Problem> {
        let mut page = Page::default();
        let mut held_at_first = None;
        for item in items {
            let item = item.map_err(Into::into)?;
            if self.after.as_ref().is_some_and(|after| place(&item) <= *after) {
                continue;
            }
            let grown = budget::held_bytes() - *held_at_first.get_or_insert_with(budget::held_bytes);
            if page.items.len() == self.limit || grown > MAX_PAGE_BYTES {
                page.r#continue = page.items.last().map(|last| self.token(&place(last)));
                break;
            }
            page.items.push(item);
        }
        Ok(page)
    }
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), r#continue: None, unknown: Vec::new(), coverage: None }
    }
}

impl<T> Page<T> {
    pub fn missing(self, unknown: Vec<String>) -> Self {
        Self { unknown, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(1_000))]

        #[test]
        fn a_token_is_url_safe_and_only_good_where_it_came_from(place: (String, u64), noise: String) {
            let token = encode("store", "vpas", &place);
            assert!(token.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)));
            assert_eq!(decode::<(String, u64)>(&token, "store", "vpas").unwrap(), place);
            for (token, store, list) in [(&token, "other", "vpas"), (&token, "store", "pods"), (&noise, "store", "vpas")] {
                assert_eq!(decode::<(String, u64)>(token, store, list).unwrap_err().code.status(), 400);
            }
        }
    }
}
