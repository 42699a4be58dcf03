//! An AdmissionReview, as the API server sends it and as it is answered.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::model::{Claim, Kind, Time};
use crate::source::claims::UserInfo;
use crate::source::claims::review::Review;

#[derive(Deserialize, ToSchema)]
pub struct AdmissionReview {
    pub request: AdmissionRequest,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest {
    pub uid: String,
    pub kind: Kind,
    pub operation: String,
    pub namespace: Option<String>,
    pub sub_resource: Option<String>,
    pub dry_run: Option<bool>,
    pub user_info: Option<UserInfo>,
    #[schema(value_type = Option<Object>)]
    pub object: Option<Box<RawValue>>,
    #[schema(value_type = Option<Object>)]
    pub old_object: Option<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionVerdict {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub response: AdmissionResponse,
}

#[derive(Default, Serialize, ToSchema)]
pub struct AdmissionResponse {
    pub uid: String,
    pub allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Denial {
    pub code: u16,
    pub message: String,
}

impl AdmissionRequest {
    pub fn claim(&self) -> Option<Claim> {
        let [old, new] = [&self.old_object, &self.object].map(|json| json.as_deref().map(RawValue::get));
        let review = Review { kind: &self.kind, operation: &self.operation, user: self.user_info.as_ref()?, old, new };
        (self.kind.is_vpa() && self.dry_run != Some(true)).then(|| review.claim(Time::now()))?
    }
}
