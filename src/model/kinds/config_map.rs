//! The ConfigMap that the live settings come from.

use serde::Deserialize;

use crate::model::decode::{Decoded, Encoded, Parsed};

/// Gives the ConfigMap's `settings`, valid or not.
pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Option<String>>> {
    #[derive(Deserialize)]
    struct ConfigMap {
        data: Option<Data>,
    }
    #[derive(Deserialize)]
    struct Data {
        settings: Option<String>,
    }
    let settings = encoded.parse::<ConfigMap>()?.data.and_then(|data| data.settings);
    Ok(encoded.metadata()?.with(settings, |_| false))
}
