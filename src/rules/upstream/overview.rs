//! The installation as the status shows it: each component's state, and each setting with where it comes from.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use super::installation::{Basis, Installation, Installed, LeaseState};
use crate::model::{Flag, Key, Role, Time, Webhook};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Installation)]
pub struct Overview {
    /// A role for which none was found has one entry, with what is assumed of it.
    pub components: Vec<ComponentOverview>,
    /// VPA's entries in the MutatingWebhookConfigurations that can be seen.
    pub webhooks: Vec<WebhookScope>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Component)]
pub struct ComponentOverview {
    pub role: Role,
    pub state: ComponentState,
    pub deployment: Option<Key>,
    /// The tag of its image.
    pub version: Option<String>,
    /// Of an updater: the last renewal of the admission controller's Lease, if that has lapsed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease_lapsed: Option<Time>,
    pub settings: Vec<Setting>,
}

/// Whether a component of VPA runs.
///
/// - `Up`: A replica is ready.
/// - `Down`: No replica is ready.
/// - `Unknown`: The component is only a manifest.
/// - `NotFound`: The component is not installed, or is out of sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
pub enum ComponentState {
    Up,
    Down,
    Unknown,
    NotFound,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Setting {
    pub name: String,
    pub value: String,
    pub basis: Basis,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookScope {
    pub namespace_selector: String,
    pub object_selector: String,
}

impl Overview {
    pub fn of(installation: &Installation) -> Self {
        let of_one = |role: Role, found: Option<&Installed>| {
            let settings = Flag::VARIANTS.iter().filter(|flag| flag.is_of(role)).map(|flag| {
                let (value, basis) = installation.setting(found, *flag);
                Setting { name: flag.name().to_owned(), value: value.to_owned(), basis }
            });
            ComponentOverview {
                role,
                state: match found.map(|it| it.is_up) {
                    Some(Some(true)) => ComponentState::Up,
                    Some(Some(false)) => ComponentState::Down,
                    Some(None) => ComponentState::Unknown,
                    None => ComponentState::NotFound,
                },
                deployment: found.map(|it| it.key.clone()),
                version: found.and_then(|it| it.component.version.as_deref()).map(String::from),
                lease_lapsed: found
                    .and_then(|it| if let LeaseState::Lapsed(time) = it.lease { Some(time) } else { None }),
                settings: settings.collect(),
            }
        };
        let components = Role::ALL.into_iter().flat_map(|role| {
            installation.in_role(role).map(Some).pad_using(1, |_| None).map(move |found| of_one(role, found))
        });
        let scope = |webhook: &Webhook| WebhookScope {
            namespace_selector: webhook.namespace_selector.to_string(),
            object_selector: webhook.object_selector.to_string(),
        };
        Self { components: components.collect(), webhooks: installation.webhooks.iter().map(scope).collect() }
    }
}
