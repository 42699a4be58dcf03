//! Metrics, the OpenAPI document and the page, as HTTP shows them.
