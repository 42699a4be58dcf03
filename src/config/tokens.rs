//! A file of tokens, one a line. Only their digests are kept.

use anyhow::Context;
use http::HeaderValue;
use ring::digest::{SHA256, digest};
use subtle::{Choice, ConstantTimeEq};

use crate::source::files::decode;

pub type Digest = [u8; 32];

pub fn digest_of(token: &str) -> Digest {
    digest(&SHA256, token.as_bytes()).as_ref().try_into().unwrap_or_default()
}

fn lines(file: &[u8]) -> Vec<String> {
    let text = decode(file);
    text.split(['\n', '\r'])
        .map(|line| line.trim_matches(|c: char| c.is_whitespace() || ['\u{feff}', '\u{1a}'].contains(&c)))
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

/// What a client sends: the first line that counts in a file of tokens or of credentials.
pub fn first_token(file: &[u8]) -> Option<String> {
    lines(file).into_iter().next()
}

/// An `Authorization` header with the first token of a file.
pub fn bearer(file: &[u8]) -> anyhow::Result<HeaderValue> {
    let header = first_token(file).and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = header.context("it holds no usable token")?;
    header.set_sensitive(true);
    Ok(header)
}

#[derive(Default)]
pub struct Tokens(Vec<Digest>);

impl Tokens {
    /// An empty file is valid, and lets nobody in: that is how the last token is revoked.
    pub fn parse(files: &[Vec<u8>]) -> anyhow::Result<Self> {
        let tokens: Vec<String> = files.iter().flat_map(|file| lines(file)).collect();
        if let Some(position) = tokens.iter().position(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            anyhow::bail!("token number {} has a space or a character that no header can carry", position + 1);
        }
        if tokens.is_empty() {
            tracing::warn!("a token file holds no token, so nobody gets in by it");
        }
        Ok(Self(tokens.iter().map(|token| digest_of(token)).collect()))
    }

    /// Takes as long whichever token it is, and however close a guess comes.
    pub fn contain(&self, token: &str) -> bool {
        let offered = digest_of(token);
        self.0.iter().fold(Choice::from(0), |found, known| found | known.ct_eq(&offered)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded(1_000))]

        #[test]
        fn any_file_is_refused_or_lets_in_its_first_token(noise: Vec<u8>, text in "[ab#é \t\r\n\0\u{feff}]{0,9}") {
            for file in [noise, text.into_bytes()] {
                if let Ok(tokens) = Tokens::parse(std::slice::from_ref(&file)) {
                    assert!(first_token(&file).is_none_or(|token| tokens.contain(&token)));
                    assert!(!tokens.contain("") && !tokens.contain("#"));
                }
            }
        }
    }
}
