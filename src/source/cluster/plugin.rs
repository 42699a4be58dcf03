//! Runs a kubeconfig's exec plugin.
//!
//! kube would run it three times for a client, then for every request in a token's last minute, and
//! quote its output in errors. That output is a credential, so no message here has any of it.

use std::io::IsTerminal;
use std::process::Stdio;

use anyhow::{Context, ensure};
use base64::Engine;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

#[derive(Deserialize)]
struct Credential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// Gives the user what the plugin prints, and returns when that expires.
pub async fn run(plugin: &ExecConfig, user: &mut AuthInfo) -> anyhow::Result<Option<Timestamp>> {
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let spec = json!({"interactive": is_interactive, "cluster": plugin.cluster});
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let mut command = Command::new(plugin.command.as_ref().context("it names no command")?);
    command.args(plugin.args.iter().flatten()).env("KUBERNETES_EXEC_INFO", request.to_string());
    command.envs(plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value"))));
    for name in plugin.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
    let output = command.kill_on_drop(true).spawn()?.wait_with_output().await?;
    ensure!(output.status.success(), "it ended with {}", output.status);

    let printed: Option<Credential> = serde_saphyr::from_slice(&output.stdout).ok();
    let Credential { status } = printed.context("it printed no ExecCredential")?;
    let given = |text: Option<String>| text.filter(|it| !it.is_empty());
    let (token, pair) = (given(status.token), given(status.client_certificate_data).zip(given(status.client_key_data)));
    ensure!(token.is_some() || pair.is_some(), "it gave neither a token nor a certificate with its key");
    user.token = token.map(Into::into);
    if let Some((certificate, key)) = pair {
        let [certificate, key] = [certificate, key].map(|pem| base64::prelude::BASE64_STANDARD.encode(pem));
        (user.client_certificate_data, user.client_key_data) = (Some(certificate), Some(key.into()));
    }
    status.expiration_timestamp.map(|it| it.parse().ok().context("its expirationTimestamp is no time")).transpose()
}
