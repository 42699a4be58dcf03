//! Which servers a CA file vouches for.
//!
//! `openssl req -x509` marks a self-signed certificate as a CA, and rustls lets no CA be a server.
//! curl and kubectl accept one that they were handed, and so does this.

use std::sync::Arc;

use anyhow::ensure;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses too")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Without `pem`, no server is trusted.
pub fn trusting(pem: Option<&[u8]>) -> anyhow::Result<ClientConfig> {
    let config = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    let Some(pem) = pem else { return Ok(config.with_root_certificates(roots).with_no_client_auth()) };
    let given: Vec<CertificateDer<'static>> = CertificateDer::pem_slice_iter(pem).flatten().collect();
    ensure!(roots.add_parsable_certificates(given.clone()).0 > 0, "it holds no PEM certificate");
    let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto()).build()?;
    Ok(config.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { usual, given })).with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(certificate, chain, name, ocsp, now) {
            // The dates are checked before the mark, and fail with errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_))) if self.given.contains(certificate) => {
                verify_server_name(&certificate.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
