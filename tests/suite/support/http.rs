//! A blocking client for servers that a test has started on loopback.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::tls::TlsConfig;

#[derive(Clone)]
pub struct Http {
    pub url: String,
    pub token: Option<String>,
    pub agent: ureq::Agent,
}

pub struct Reply {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub bytes: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_else(|_| panic!("{} is not JSON: {}", self.status, self.text()))
    }

    /// The JSON of a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        self.json()
    }
}

impl Http {
    /// Certificates are not checked: the servers make their own.
    pub fn new(url: &str) -> Self {
        #[expect(deprecated, reason = "the product uses ring too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).disable_verification(true).build();
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).tls_config(tls);
        Self {
            url: url.to_owned(),
            token: None,
            agent: config.timeout_global(Some(Duration::from_secs(120))).build().into(),
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: Some(token.to_owned()), ..self.clone() }
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let mut request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        for (name, value) in headers.iter().copied().chain(bearer.as_deref().map(|it| ("authorization", it))) {
            request = request.header(name, value);
        }
        let response =
            if body.is_empty() { self.agent.run(request.body(())?) } else { self.agent.run(request.body(body)?) };
        let (head, body) = response?.into_parts();
        Ok(Reply { status: head.status.as_u16(), headers: head.headers, bytes: body.into_with_config().read_to_vec()? })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        self.try_send(method, path, headers, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    /// A GET, whatever its status.
    #[track_caller]
    pub fn fetch(&self, path: &str) -> Reply {
        self.send("GET", path, &[], &[])
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.fetch(path).ok()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[("content-type", "application/json")], body.to_string().as_bytes())
    }

    /// The items of all a vpa-index list's pages.
    #[track_caller]
    pub fn items(&self, path: &str) -> Value {
        let (mut page, mut items) = (self.get(path), Vec::new());
        loop {
            items.append(page["items"].as_array_mut().unwrap());
            let Some(token) = page["continue"].as_str() else { return items.into() };
            page = self.get(&format!("{path}{}continue={token}", if path.contains('?') { '&' } else { '?' }));
        }
    }
}
