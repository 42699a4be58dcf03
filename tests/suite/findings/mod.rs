//! Findings, dry runs and the webhook.
