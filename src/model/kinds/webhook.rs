//! A MutatingWebhookConfiguration, as far as it registers VPA's admission controller. Of others, only the name is kept.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, RawSelector};
use crate::model::{Kind, Selector, Text};

/// How upstream's entry is named, whatever its configuration is called.
const ENTRY: &str = "vpa.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    /// Of its Service. One that is called by a URL has none.
    pub namespace: Option<Text>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
}

impl Kept for Vec<Webhook> {
    fn document(&self, _: &Kind) -> Value {
        let entry = |Webhook { namespace, namespace_selector, object_selector }: &Webhook| {
            json!({
                "name": ENTRY,
                "clientConfig": {"service": {"namespace": namespace}},
                "namespaceSelector": namespace_selector.to_string(),
                "objectSelector": object_selector.to_string(),
            })
        };
        json!({"webhooks": Value::from_iter(self.iter().map(entry))})
    }
}

#[derive(Deserialize)]
struct Configuration {
    webhooks: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: Option<Text>,
    client_config: Option<ClientConfig>,
    namespace_selector: Option<RawSelector>,
    object_selector: Option<RawSelector>,
}

#[derive(Deserialize)]
struct ClientConfig {
    service: Option<Service>,
}

#[derive(Deserialize)]
struct Service {
    namespace: Option<Text>,
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Vec<Webhook>>> {
    let entries = encoded.parse::<Configuration>()?.webhooks.into_iter().flatten();
    let compiled = |selector: Option<RawSelector>| selector.and_then(|raw| raw.compile().ok()).unwrap_or_default();
    let of_vpa = entries.filter(|entry| entry.name.as_ref().is_some_and(|name| name.ends_with(ENTRY)));
    let webhooks = of_vpa.map(|entry| Webhook {
        namespace: entry.client_config.and_then(|config| config.service?.namespace),
        namespace_selector: compiled(entry.namespace_selector),
        object_selector: compiled(entry.object_selector),
    });
    Ok(encoded.parse::<Raw<'_, IgnoredAny, IgnoredAny>>()?.metadata.with(webhooks.collect(), |_| false).unrelated())
}
