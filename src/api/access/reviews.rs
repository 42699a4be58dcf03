//! What the API server says about callers and their rights, briefly remembered.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::api::capacity::Turns;
use crate::api::throttle::Throttle;
use crate::config::tokens::{Digest, digest_of};
use crate::model::Time;
use crate::query::{Code, Problem};
use crate::source::cluster::{Client, Fault, segment};

/// A revoked right or token works for at most this long.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const MAX_REMEMBERED: usize = 20_000;
/// For one user, or for one address while its tokens have yet to be reviewed.
const REVIEWS_AT_ONCE: usize = 16;
/// Including the wait for a turn.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);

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

#[derive(Deserialize)]
struct Namespace {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    creation_timestamp: Time,
}

/// When a namespace was created.
#[derive(Clone, Copy)]
pub enum Creation {
    At(Time),
    Never,
    /// The service may not read namespaces.
    Unknown,
}

/// When a question was first asked, and its answer once there is one.
type Remembered<V> = (Instant, Arc<OnceCell<V>>);

/// One kind of request. Callers with the same question share one.
struct ReviewCache<V> {
    kind: &'static str,
    /// Each cache has its own, so that a flood of bad tokens does not hold up those who are known.
    turns: Turns,
    known: Mutex<HashMap<Digest, Remembered<V>>>,
    warnings: Throttle,
}

impl<V: Clone> ReviewCache<V> {
    fn new(kind: &'static str) -> Self {
        Self { kind, turns: Turns::new(REVIEWS_AT_ONCE), known: Mutex::default(), warnings: Throttle::default() }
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

    async fn ask(
        &self,
        caller: &str,
        question: &Value,
        request: impl Future<Output = Result<V, Fault>>,
    ) -> Result<V, Problem> {
        let (kind, answer) = (self.kind, self.answer_to(digest_of(&question.to_string())));
        let asked = answer.get_or_try_init(|| async {
            let _turn = self.turns.wait(caller).await;
            request.await
        });
        let cause = match tokio::time::timeout(REVIEW_TIMEOUT, asked).await {
            Ok(Ok(value)) => return Ok(value.clone()),
            Ok(Err(fault)) => fault.to_string(),
            Err(_) => "it took too long".to_owned(),
        };
        if self.warnings.is_due() {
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
    namespaces: ReviewCache<Creation>,
}

impl Reviews {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            users: ReviewCache::new("TokenReview"),
            decisions: ReviewCache::new("SubjectAccessReview"),
            namespaces: ReviewCache::new("reading of the namespace"),
        }
    }

    async fn review(&self, group: &str, kind: &str, spec: &Value) -> Result<Status, Fault> {
        let path = format!("/apis/{group}/v1/{}s", kind.to_ascii_lowercase());
        let review = json!({"apiVersion": format!("{group}/v1"), "kind": kind, "spec": spec});
        Ok(self.client.review::<Review>(&path, &review).await?.status)
    }

    pub async fn user(&self, token: &str, address: &str) -> Result<Option<Arc<User>>, Problem> {
        let spec = json!({"token": token});
        let request = async {
            let status = self.review("authentication.k8s.io", self.users.kind, &spec).await?;
            Ok(status.authenticated.then(|| Arc::new(status.user)))
        };
        self.users.ask(address, &spec, request).await
    }

    /// Each user asks anew, so that a namespace's new tenant never gets the answer that its last one got.
    pub async fn creation(&self, user: &User, namespace: &str) -> Result<Creation, Problem> {
        let request = async {
            match self.client.get::<Namespace>(&format!("/api/v1/namespaces/{}", segment(namespace))).await {
                Ok(found) => Ok(Creation::At(found.metadata.creation_timestamp)),
                Err(Fault::NotFound) => Ok(Creation::Never),
                Err(Fault::Forbidden(_)) => Ok(Creation::Unknown),
                Err(fault) => Err(fault),
            }
        };
        self.namespaces.ask(&user.username, &json!([user.username, user.uid, namespace]), request).await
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
        let request = async { Ok(self.review("authorization.k8s.io", self.decisions.kind, &spec).await?.allowed) };
        self.decisions.ask(&user.username, &spec, request).await
    }
}
