//! Keeps apart what belongs to different credentials.

use http::request::Parts;
use sha2::{Digest, Sha256};

/// Gateways have headers of their own for keys, so any name with one of these in it counts.
const CREDENTIALS: [&str; 8] =
    ["auth", "key", "token", "secret", "cookie", "organization", "project", "account"];

/// Requests share state only within one scope. It is a hash from which no key can be had back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Scope([u8; 32]);

impl Scope {
    /// The scope of the credentials in a request's headers and query, at its host and this `path`.
    pub fn of(head: &Parts, path: &str) -> Self {
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let query = head.uri.query().unwrap_or_default().split('&');
        let query = query.filter_map(|pair| pair.split_once('='));
        let all = headers.chain(query.map(|(name, value)| (name, value.as_bytes())));
        let mut credentials = Vec::from_iter(all.filter(|(name, _)| is_credential(name)));
        credentials.sort_unstable();

        // What follows a colon only tells a streamed reply from a whole one.
        let path = path.split(':').next().unwrap_or_default();
        let authority = head.uri.authority().map_or("", |authority| authority.as_str());
        let place = Self([0; 32]).with(authority).with(path);
        credentials.into_iter().fold(place, |scope, (name, value)| scope.with(name).with(value))
    }

    /// The scope of a request's credentials, whatever its path. Each key's limits use this scope.
    pub fn of_key(head: &Parts) -> Self {
        Self::of(head, "")
    }

    /// A scope within this one.
    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(part).finalize().into())
    }

    pub fn to_hex(self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    // An idempotency key is new with every request.
    CREDENTIALS.iter().any(|word| name.contains(word)) && !name.contains("idempotency")
}
