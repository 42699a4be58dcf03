//! A MutatingWebhookConfiguration, as far as it registers VPA's admission controller. Of others, only the name is kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use x509_parser::pem::Pem;

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, RawSelector};
use crate::model::{Kind, Selector, Text, Time, fingerprint};

/// How upstream's entry is named, whatever its configuration is called.
const ENTRY: &str = "vpa.k8s.io";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    /// The namespace of the webhook's Service. A webhook that is called by a URL has none.
    pub namespace: Option<Text>,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    /// `None` where the webhook has no `caBundle`, or none that can be read.
    pub ca_bundle: Option<CaBundle>,
}

/// The certificates by which the API server trusts the webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CaBundle {
    pub fingerprint: u64,
    /// When the last of the certificates expires.
    pub expires: Time,
}

impl CaBundle {
    fn of(base64: &str) -> Option<Self> {
        let pem = BASE64_STANDARD.decode(base64).ok()?;
        let end = |block: Pem| Some(block.parse_x509().ok()?.validity().not_after.timestamp());
        let seconds = Pem::iter_from_buffer(&pem).map_while(Result::ok).filter_map(end).max()?;
        Some(Self { fingerprint: fingerprint(&pem), expires: Time(seconds.saturating_mul(1_000)) })
    }
}

impl Kept for Vec<Webhook> {
    fn document(&self, _: &Kind) -> Value {
        let entry = |Webhook { namespace, namespace_selector, object_selector, ca_bundle }: &Webhook| {
            let ca_bundle = ca_bundle.map(
                |it| json!({"fingerprint": format!("{:016x}", it.fingerprint), "expires": it.expires.in_seconds()}),
            );
            json!({
                "name": ENTRY,
                "clientConfig": {"service": {"namespace": namespace}, "caBundle": ca_bundle},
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
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    ca_bundle: Option<String>,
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
        ca_bundle: entry.client_config.as_ref().and_then(|config| CaBundle::of(config.ca_bundle.as_ref()?)),
        namespace: entry.client_config.and_then(|config| config.service?.namespace),
        namespace_selector: compiled(entry.namespace_selector),
        object_selector: compiled(entry.object_selector),
    });
    Ok(encoded.metadata()?.with(webhooks.collect(), |_| false).unrelated())
}
