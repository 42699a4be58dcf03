//! From the API server's reports of writes to [`Claim`](crate::model::Claim)s.
//!
//! Only the fields named here are decoded, so bodies, tokens and `extra` never leave the bytes they came in.

mod audit;
pub mod review;
mod splitter;
pub mod stream;

use std::sync::Arc;

use serde::Deserialize;
use utoipa::ToSchema;

use crate::model::{Account, clipped};

/// A directory can put a user into thousands of groups.
const MAX_GROUPS: usize = 100;

#[derive(Default, Deserialize, ToSchema)]
pub struct UserInfo {
    username: Option<String>,
    groups: Option<Vec<String>>,
}

impl UserInfo {
    /// `None` without a name.
    fn account(&self, impersonator: Option<&Self>) -> Option<Arc<Account>> {
        let name = |user: &Self| user.username.as_deref().filter(|it| !it.is_empty()).map(|it| clipped(it).to_owned());
        let groups = self.groups.iter().flatten().take(MAX_GROUPS).map(|group| clipped(group).to_owned()).collect();
        Some(Arc::new(Account { name: name(self)?, groups, impersonated_by: impersonator.and_then(name) }))
    }
}
