//! The API's description. The routes give their own part; what they all share is added here.

use std::collections::HashMap;
use std::sync::Arc;

use axum::{Extension, Json};
use serde_json::{Value, json};
use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};

use super::guard::OPEN;
use super::problem::MEDIA_TYPE;
use crate::query::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Base;

pub fn base() -> OpenApi {
    let mut document = Base::openapi();
    document.info.contact = None;
    document
}

pub fn complete(document: &mut OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("An error, whose `code` and `detail` name the cause")
        .content(MEDIA_TYPE, content)
        .build();
    for (path, item) in &mut document.paths.paths {
        for operation in item.get.iter_mut().chain(&mut item.post) {
            operation.tags = None;
            operation.responses.responses.insert("default".into(), problem.clone().into());
            if !OPEN.contains(&path.as_str()) {
                // Whether a token is needed depends on `--auth`.
                operation.security =
                    Some(vec![SecurityRequirement::default(), SecurityRequirement::new("bearer", [""; 0])]);
            }
        }
    }
}

/// The names of each path's query parameters.
pub fn parameters(document: &OpenApi) -> HashMap<String, Vec<String>> {
    let of_path = |item: &utoipa::openapi::PathItem| {
        let parameters = item.get.iter().chain(&item.post).flat_map(|operation| operation.parameters.iter().flatten());
        let described = parameters.filter_map(|parameter| serde_json::to_value(parameter).ok());
        let in_query = described.filter(|parameter| parameter.get("in").is_some_and(|place| place == "query"));
        in_query.filter_map(|parameter| Some(parameter.get("name")?.as_str()?.to_owned())).collect()
    };
    document.paths.paths.iter().map(|(path, item)| (path.clone(), of_path(item))).collect()
}

/// utoipa copies a generic type's argument into each use, and lists the alias `Seq` as a schema
/// named `u64`. This refers to each schema by its name, so that a generated client has one type for it.
fn with_plain_names(mut document: Value) -> Value {
    let Some(schemas) = document.pointer_mut("/components/schemas").and_then(Value::as_object_mut) else {
        return document;
    };
    let (integer, named) = (schemas.remove("u64").unwrap_or_default(), schemas.clone());
    for (_, answer) in schemas.iter_mut().filter(|(name, _)| name.starts_with("Answer_")) {
        replace_within(answer, &|part| {
            let (name, _) = named.iter().find(|(_, schema)| *schema == part)?;
            Some(json!(Ref::from_schema_name(name)))
        });
    }
    replace_within(&mut document, &|part| {
        part.get("$ref").filter(|target| *target == "#/components/schemas/u64")?;
        let described = integer.as_object()?.iter().chain(part.as_object()?).filter(|(name, _)| *name != "$ref");
        Some(Value::Object(described.map(|(name, value)| (name.clone(), value.clone())).collect()))
    });
    document
}

fn replace_within(value: &mut Value, replacement: &impl Fn(&Value) -> Option<Value>) {
    let parts: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => return,
    };
    for part in parts {
        match replacement(part) {
            Some(new) => *part = new,
            None => replace_within(part, replacement),
        }
    }
}

/// This document
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn document(Extension(document): Extension<Arc<OpenApi>>) -> Json<Value> {
    Json(with_plain_names(json!(document)))
}
