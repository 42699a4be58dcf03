//! Pages of a list. A token holds the last item's place, so it stays good however the list changes.

use std::cell::OnceCell;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::parameters::Paging;
use super::problem::Problem;
use crate::budget;
use crate::rules::findings::Tally;
use crate::rules::history::coverage::LogCoverage;

const DEFAULT_PAGE: usize = 1_000;
pub const MAX_PAGE: usize = 5_000;
/// A page ends early once it holds this much.
const MAX_PAGE_BYTES: i64 = 16 << 20;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Absent on the last page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
    /// What could not be seen, and so may be missing from the list.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    /// Of findings: the namespaces that were too much to examine. `unknown` says why.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub unexamined: Vec<String>,
    /// How many VPAs the findings cover. Each namespace counts on one page, so that the pages add up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vpas: Option<Tally>,
    /// How much of the period the log covers, for events, a history and a timeline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<LogCoverage>,
}

/// An answer that comes in pages.
pub trait Paged {
    /// The token of the next page.
    fn take_token(&mut self) -> Option<String>;

    fn append(&mut self, later: Self);
}

impl<T> Paged for Page<T> {
    fn take_token(&mut self) -> Option<String> {
        self.r#continue.take()
    }

    fn append(&mut self, later: Self) {
        let join = |own: &mut Vec<String>, more: Vec<String>| *own = own.drain(..).chain(more).unique().collect();
        join(&mut self.unknown, later.unknown);
        join(&mut self.unexamined, later.unexamined);
        self.items.extend(later.items);
        self.count(later.vpas);
        (self.r#continue, self.coverage) = (later.r#continue, later.coverage);
    }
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
    /// `None` for the whole list.
    limit: Option<usize>,
    store_id: &'a str,
    list: &'static str,
    next_page: &'a OnceCell<String>,
}

impl<'a, P: DeserializeOwned> Pager<'a, P> {
    pub(super) fn new(
        paging: Option<&Paging>,
        store_id: &'a str,
        list: &'static str,
        next_page: &'a OnceCell<String>,
    ) -> Result<Self, Problem> {
        let limit = paging.map(|paging| paging.limit.unwrap_or(DEFAULT_PAGE));
        if limit.is_some_and(|limit| !(1..=MAX_PAGE).contains(&limit)) {
            return Err(Problem::parameter(format!("limit must be between 1 and {MAX_PAGE}")));
        }
        let token = paging.and_then(|paging| paging.token.as_deref());
        Ok(Self {
            after: token.map(|token| decode(token, store_id, list)).transpose()?,
            limit,
            store_id,
            list,
            next_page,
        })
    }
}

impl<P: Serialize + Ord> Pager<'_, P> {
    /// For items that each cost much. A list that comes whole stays so.
    pub fn at_most(self, items: usize) -> Self {
        Self { limit: self.limit.map(|limit| limit.min(items)), ..self }
    }

    /// How many items a page may look at: one more than it holds, which shows that another page follows.
    pub fn room(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| limit + 1)
    }

    pub fn token(&self, after: &P) -> String {
        let token = encode(self.store_id, self.list, after);
        self.next_page.set(token.clone()).ok();
        token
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
            if self.limit.is_some_and(|limit| page.items.len() == limit || grown > MAX_PAGE_BYTES) {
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
        Self {
            items: Vec::new(),
            r#continue: None,
            unknown: Vec::new(),
            unexamined: Vec::new(),
            vpas: None,
            coverage: None,
        }
    }
}

impl<T> Page<T> {
    pub fn count(&mut self, more: Option<Tally>) {
        more.into_iter().for_each(|more| *self.vpas.get_or_insert_default() += more);
    }

    pub fn missing(self, unknown: Vec<String>) -> Self {
        Self { unknown, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_earlier_page_could_not_see_is_kept() {
        let page = |item, unknown: &str| {
            Page { items: vec![item], ..Page::default() }.missing(unknown.chars().map(String::from).collect())
        };
        let mut list = page(1, "ab");
        list.append(page(2, "b"));
        list.append(page(3, ""));
        assert_eq!((list.items, list.unknown.concat()), (vec![1, 2, 3], "ab".to_owned()));
    }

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
