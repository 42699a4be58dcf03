//! Live overrides: build first, swap on success.
//!
//! The ConfigMap is watched and stored like any object. The overrides in force are a record of
//! their own, which is both the audit trail and the last good settings after a restart.
//!
//! An edit restarts only the watches whose scope changed. The objects of a namespace that leaves the scope become
//! unknown, and are not logged as deleted. An empty or missing `settings` key counts as an invalid edit, whereas
//! deleting the ConfigMap brings back the flags. If the first start cannot read the ConfigMap, it goes by the flags
//! until it can.

use std::sync::Arc;

use super::state::{ConfigStatus, State};
use crate::config::Overrides;
use crate::model::{Body, Change, Key, Kind, Object, Presence, Read, Settings, SourceState, View};
use crate::source::{Sink, Stopped, files};

fn record_key() -> Key {
    Kind::SETTINGS.key("", "overrides")
}

pub fn last_good(view: &dyn View, flags: &Settings) -> Read<Settings> {
    Ok(match view.get(&record_key())?.as_deref() {
        Some(Object { body: Body::Settings(json), .. }) => {
            Overrides::from_json(json).and_then(|it| it.over(flags)).ok()
        }
        _ => None,
    }
    .unwrap_or_else(|| flags.clone()))
}

/// What the ConfigMap holds.
#[derive(Clone, PartialEq, Eq)]
pub enum DesiredConfig {
    NoOverrides,
    Text(String),
    Unusable(String),
    /// The ConfigMap's first list is still running.
    Pending,
    /// The ConfigMap is not in the store, which may be from a run that was given another name.
    Unconfirmed,
}

/// `is_current` says whether the ConfigMap's watch has caught up with the cluster.
pub fn desired(view: &dyn View, config_map: Option<&(String, String)>, is_current: bool) -> Read<DesiredConfig> {
    let Some((namespace, name)) = config_map else { return Ok(DesiredConfig::NoOverrides) };
    let state = view.sources().state(&Kind::CONFIG_MAP, namespace);
    Ok(match view.find(&Kind::CONFIG_MAP.key(namespace, name))? {
        Presence::Missing if is_current => DesiredConfig::NoOverrides,
        Presence::Missing => DesiredConfig::Unconfirmed,
        Presence::Unknown(_) if matches!(state, SourceState::Pending | SourceState::Unwatched) => {
            DesiredConfig::Pending
        }
        Presence::Unknown(cause) => DesiredConfig::Unusable(cause.to_string()),
        Presence::Found(object) => match &object.body {
            Body::ConfigMap { settings: Some(text) } => DesiredConfig::Text(text.clone()),
            _ => DesiredConfig::Unusable(format!("ConfigMap {namespace}/{name} has no key `settings`")),
        },
    })
}

fn parse(text: &str) -> anyhow::Result<Overrides> {
    match files::documents(text)?.as_slice() {
        [] => anyhow::bail!("it is empty"),
        [document] => Overrides::from_json(&document.json),
        _ => anyhow::bail!("it holds more than one document"),
    }
}

pub async fn apply(desired: &DesiredConfig, state: &State, flags: &Settings, sink: &Sink) -> Result<(), Stopped> {
    let built = match desired {
        DesiredConfig::Pending | DesiredConfig::Unconfirmed => return Ok(()),
        DesiredConfig::NoOverrides => Ok((flags.clone(), None)),
        DesiredConfig::Unusable(cause) => Err(cause.clone()),
        DesiredConfig::Text(text) => {
            let built = parse(text).and_then(|overrides| Ok((overrides.over(flags)?, Some(overrides))));
            built.map_err(|cause| format!("settings: {cause:#}"))
        }
    };
    let status = match built {
        Err(error) => {
            tracing::error!(error, "keeping the last good settings");
            ConfigStatus { error: Some(error), warnings: Vec::new() }
        }
        Ok((settings, overrides)) => {
            let record = overrides.as_ref().map(|it| Object::own(record_key(), Body::Settings(it.to_json())));
            sink.send(Change::Recorded { key: record_key(), seen: record.map(|it| Box::new(it.into())) }).await?;
            sink.committed().await?;
            if *state.settings() != settings {
                tracing::info!("applying new settings");
                state.settings.send_replace(Arc::new(settings));
            }
            let warnings = overrides.map(|overrides| overrides.ignored).unwrap_or_default();
            warnings.iter().for_each(|warning| tracing::warn!(warning, "in the settings"));
            ConfigStatus { error: None, warnings }
        }
    };
    *state.config_status.lock() = status;
    Ok(())
}
