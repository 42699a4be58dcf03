//! TokenReview and SubjectAccessReview, briefly remembered.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::tokens::{Digest, digest_of};
use crate::api::problem::Problem;
use crate::source::cluster::Client;

/// So a revoked right or token works for at most this long.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 20_000;
const REVIEWS_AT_ONCE: usize = 16;
/// Including the wait for a turn.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    username: String,
    uid: String,
    groups: Vec<String>,
    extra: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Review {
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    authenticated: bool,
    user: User,
    allowed: bool,
}

struct Memory<K, V>(Mutex<HashMap<K, (Instant, V)>>);

impl<K: Hash + Eq, V: Clone> Memory<K, V> {
    async fn recall(&self, key: K, find_out: impl Future<Output = Result<V, Problem>>) -> Result<V, Problem> {
        let is_fresh = |asked: &Instant| asked.elapsed() < REMEMBERED_FOR;
        if let Some((_, value)) = self.0.lock().get(&key).filter(|(asked, _)| is_fresh(asked)) {
            return Ok(value.clone());
        }
        let (asked, value) = (Instant::now(), find_out.await?);
        let mut known = self.0.lock();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(key, (asked, value.clone()));
        Ok(value)
    }
}

pub struct Reviews {
    client: Client,
    /// Apart, so that a flood of bad tokens does not hold up those who are already known.
    token_turns: Semaphore,
    access_turns: Semaphore,
    users: Memory<Digest, Option<Arc<User>>>,
    decisions: Memory<Digest, bool>,
}

impl Reviews {
    pub fn new(client: Client) -> Self {
        let [token_turns, access_turns] = [REVIEWS_AT_ONCE; 2].map(Semaphore::new);
        Self { client, token_turns, access_turns, users: Memory(Mutex::default()), decisions: Memory(Mutex::default()) }
    }

    async fn ask(&self, turns: &Semaphore, group: &str, kind: &str, spec: Value) -> Result<Status, Problem> {
        let path = format!("/apis/{group}/v1/{}s", kind.to_ascii_lowercase());
        let review = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec});
        let asked = tokio::time::timeout(REVIEW_TIMEOUT, async {
            let _turn = turns.acquire().await;
            self.client.review::<Review>(&path, &review).await
        });
        let cause = match asked.await {
            Ok(Ok(review)) => return Ok(review.status),
            Ok(Err(fault)) => fault.to_string(),
            Err(_) => "it took too long".to_owned(),
        };
        tracing::warn!(kind, cause, "a review failed");
        Err(Problem::unavailable(format!(
            "access cannot be checked: the {kind} failed; the service's log has the cause"
        )))
    }

    pub async fn user(&self, token: &str) -> Result<Option<Arc<User>>, Problem> {
        let review = async {
            let status =
                self.ask(&self.token_turns, "authentication.k8s.io", "TokenReview", json!({"token": token})).await?;
            Ok(status.authenticated.then(|| Arc::new(status.user)))
        };
        self.users.recall(digest_of(token), review).await
    }

    pub async fn may_list(&self, user: &User, group: &str, resource: &str, namespace: &str) -> Result<bool, Problem> {
        self.decide(
            user,
            "resourceAttributes",
            json!({"verb": "list", "group": group, "resource": resource, "namespace": namespace}),
        )
        .await
    }

    pub async fn may_reach(&self, user: &User, verb: &str, path: &str) -> Result<bool, Problem> {
        self.decide(user, "nonResourceAttributes", json!({"verb": verb, "path": path})).await
    }

    async fn decide(&self, user: &User, field: &str, attributes: Value) -> Result<bool, Problem> {
        let spec = json!({"user": user.username, "uid": user.uid, "groups": user.groups, "extra": user.extra, field: attributes});
        let key = digest_of(&spec.to_string());
        let review = async {
            Ok(self.ask(&self.access_turns, "authorization.k8s.io", "SubjectAccessReview", spec).await?.allowed)
        };
        self.decisions.recall(key, review).await
    }
}
