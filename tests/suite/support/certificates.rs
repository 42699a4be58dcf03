//! A service's certificate, and client certificates that a control plane accepts.

use std::path::Path;

use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// Writes a new `tls.crt` and `tls.key` for a service on loopback, and returns the certificate as a `caBundle`.
pub fn issue_certificate(folder: &Path) -> String {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(folder.join("tls.crt"), issued.cert.pem()).unwrap();
    std::fs::write(folder.join("tls.key"), issued.signing_key.serialize_pem()).unwrap();
    base64::engine::general_purpose::STANDARD.encode(issued.cert.pem())
}

pub struct ClientCa {
    issuer: CertifiedIssuer<'static, KeyPair>,
    pub file: NamedTempFile,
}

impl ClientCa {
    pub fn new() -> Self {
        let (mut params, file) = (CertificateParams::default(), NamedTempFile::new().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        std::fs::write(&file, issuer.pem()).unwrap();
        Self { issuer, file }
    }

    /// The flag that makes an API server trust this CA's client certificates.
    pub fn flag(&self) -> String {
        format!("--client-ca-file={}", self.file.path().display())
    }

    /// An administrator's certificate and key, in PEM.
    pub fn issue(&self, user: &str, until_year: i32) -> [String; 2] {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, user);
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        [params.signed_by(&key, &self.issuer).unwrap().pem(), key.serialize_pem()]
    }

    /// An administrator's certificate and key, as a kubeconfig's user.
    pub fn user(&self, user: &str, until_year: i32) -> Value {
        let [certificate, key] = self.issue(user, until_year).map(|pem| base64::prelude::BASE64_STANDARD.encode(pem));
        json!({"client-certificate-data": certificate, "client-key-data": key})
    }
}
