//! What VPA has learned of each container, and the copies that are kept of it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::parameters::CheckpointQuery;
use super::{Context, Page, Problem, Question};
use crate::model::{Body, Checkpoint, Class, History, Key, Kind, Object, Range, Read, Time, View, worded};
use crate::rules::learning::Learning;
use crate::rules::learning::copies::{self, KeptCopy};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointSummary {
    pub checkpoint: Key,
    pub vpa: Key,
    pub container: String,
    #[serde(flatten)]
    pub learning: Learning,
    /// Its `lastUpdateTime`.
    pub written: Option<Time>,
    /// It no longer exists, and the other fields are those of its last copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    /// Oldest first. Absent with `manifests`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copies: Option<Vec<KeptCopy>>,
    /// With `manifests`: what `kubectl apply` takes, with the whole status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
}

#[derive(Clone, Default)]
pub struct ListCheckpoints {
    pub namespace: Option<String>,
    pub query: CheckpointQuery,
}

impl Question for ListCheckpoints {
    type Answer = Page<CheckpointSummary>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (namespace, pager) = (self.namespace(), context.pager::<(String, String)>("checkpoints")?);
        let kinds = [Kind::CHECKPOINT];
        if !context.may_read(&Kind::CHECKPOINT, namespace.unwrap_or("")) {
            return Err(Problem::forbidden(format!("you may not list {}", Kind::CHECKPOINT)));
        }
        // What was kept is served even where the cluster no longer shows any.
        if !context.snapshot.logged_kinds()?.contains(&Kind::CHECKPOINT) {
            context.require_kind(&Kind::CHECKPOINT, namespace)?;
        }
        let after = pager.after.as_ref().map(|(namespace, name)| (namespace.as_str(), Some(name.as_str())));
        let keys = context.snapshot.logged_objects(Range { kind: &Kind::CHECKPOINT, namespace, after });
        let mut undecodable = Vec::new();
        let items = keys.map(|key| Ok(context.unless_cut(self.item(context, &key?, &mut undecodable))?.flatten()));
        let place =
            |item: &CheckpointSummary| (item.checkpoint.namespace.to_string(), item.checkpoint.name.to_string());
        let page = pager.page::<_, Problem>(items.flatten_ok(), place)?;
        let history: &dyn History = context.snapshot;
        let cuts = worded(history.cuts(Class::Checkpoints, Some(&kinds), namespace));
        let lost = worded(history.losses(Class::Checkpoints).into_iter().map(|(_, whole)| whole));
        let unknown = [worded(context.view.blind_spots(&kinds, namespace)), cuts, lost, undecodable].concat();
        Ok(page.missing(context.unknown(&Kind::CHECKPOINT, unknown)))
    }
}

impl ListCheckpoints {
    fn item(&self, context: &Context<'_>, key: &Key, undecodable: &mut Vec<String>) -> Read<Option<CheckpointSummary>> {
        let CheckpointQuery { name, container, manifests } = &self.query;
        let is_asked = |checkpoint: &Checkpoint| {
            name.as_ref().is_none_or(|name| checkpoint.vpa == *name)
                && container.as_ref().is_none_or(|container| checkpoint.container == *container)
        };
        let present = context.snapshot.get(key)?;
        let is_named = name.as_ref().is_none_or(|name| key.name.starts_with(name));
        if !is_named && !present.as_deref().and_then(Object::checkpoint).is_some_and(is_asked) {
            return Ok(None);
        }
        let until = context.past.map_or(Ok(Time(i64::MAX)), |past| past.end())?;
        let held = match context.past {
            Some(past) => copies::belated(context.snapshot, key, (past.seq, until), present)?.or(past.get(key)?),
            None => present,
        };
        if let Some(Body::Unreadable { cause, .. }) = held.as_ref().map(|held| &held.body) {
            undecodable.push(format!("{key} could not be decoded: {cause}"));
        }
        let wants_manifest = *manifests == Some(true);
        let (copies, last) = (!wants_manifest).then(|| copies::kept(context.snapshot, key, until)).transpose()?.unzip();
        let last = last.flatten().filter(|_| held.is_none());
        let Some(checkpoint) = held.as_deref().or(last.as_ref()).and_then(Object::checkpoint).filter(|it| is_asked(it))
        else {
            return Ok(None);
        };
        Ok(Some(CheckpointSummary {
            checkpoint: key.clone(),
            vpa: Kind::VPA.key(&key.namespace, &checkpoint.vpa),
            container: checkpoint.container.to_string(),
            learning: checkpoint.into(),
            written: checkpoint.status.written,
            deleted: held.is_none(),
            copies,
            manifest: wants_manifest.then(|| checkpoint.manifest(key)),
        }))
    }
}
