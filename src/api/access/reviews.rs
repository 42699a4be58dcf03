//! TokenReview and SubjectAccessReview, briefly remembered.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::tokens::{Digest, digest_of};
use crate::api::capacity::Turns;
use crate::api::problem::{Code, Problem};
use crate::source::cluster::Client;

/// So a revoked right or token works for at most this long.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 20_000;
/// For one user. Those whose tokens have yet to be reviewed count as one.
const REVIEWS_AT_ONCE: usize = 16;
/// Including the wait for a turn.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);
const WARN_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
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

/// When a question was first asked, and its answer once there is one.
type Remembered<V> = (Instant, Arc<OnceCell<V>>);

/// One kind of review. Callers with the same question share one request.
struct ReviewCache<V> {
    group: &'static str,
    kind: &'static str,
    /// Each cache has its own, so that a flood of bad tokens does not hold up those who are known.
    turns: Turns,
    known: Mutex<HashMap<Digest, Remembered<V>>>,
    warned: Mutex<Option<Instant>>,
}

impl<V: Clone> ReviewCache<V> {
    fn new(group: &'static str, kind: &'static str) -> Self {
        Self { group, kind, turns: Turns::new(REVIEWS_AT_ONCE), known: Mutex::default(), warned: Mutex::default() }
    }

    fn answer_to(&self, question: Digest) -> Arc<OnceCell<V>> {
        let mut known = self.known.lock();
        if let Some((_, answer)) = known.get(&question).filter(|(asked, _)| asked.elapsed() < REMEMBERED_FOR) {
            return Arc::clone(answer);
        }
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        let answer = Arc::default();
        known.insert(question, (Instant::now(), Arc::clone(&answer)));
        answer
    }

    async fn ask(&self, client: &Client, user: &str, spec: Value, read: fn(Status) -> V) -> Result<V, Problem> {
        let (Self { group, kind, .. }, answer) = (self, self.answer_to(digest_of(&spec.to_string())));
        let asked = answer.get_or_try_init(|| async {
            let _turn = self.turns.wait(user).await;
            let path = format!("/apis/{group}/v1/{}s", kind.to_ascii_lowercase());
            let review = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec});
            client.review::<Review>(&path, &review).await.map(|review| read(review.status))
        });
        let cause = match tokio::time::timeout(REVIEW_TIMEOUT, asked).await {
            Ok(Ok(value)) => return Ok(value.clone()),
            Ok(Err(fault)) => fault.to_string(),
            Err(_) => "it took too long".to_owned(),
        };
        // Anyone can cause a review, and must not be able to fill the log by it.
        let mut warned = self.warned.lock();
        if warned.is_none_or(|last| last.elapsed() >= WARN_EVERY) {
            *warned = Some(Instant::now());
            tracing::warn!(kind, cause, "a review failed");
        }
        Err(Problem::new(
            Code::ReviewFailed,
            format!("access cannot be checked: the {kind} failed; the service's log has the cause"),
        ))
    }
}

pub struct Reviews {
    client: Client,
    users: ReviewCache<Option<Arc<User>>>,
    decisions: ReviewCache<bool>,
}

impl Reviews {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            users: ReviewCache::new("authentication.k8s.io", "TokenReview"),
            decisions: ReviewCache::new("authorization.k8s.io", "SubjectAccessReview"),
        }
    }

    pub async fn user(&self, token: &str) -> Result<Option<Arc<User>>, Problem> {
        let read = |status: Status| status.authenticated.then(|| Arc::new(status.user));
        self.users.ask(&self.client, "", json!({"token": token}), read).await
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
        self.decisions.ask(&self.client, &user.username, spec, |status| status.allowed).await
    }
}
