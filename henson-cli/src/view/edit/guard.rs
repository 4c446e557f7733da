//! Admits only requests from the editor's own page, since other users share a login node, and other
//! pages share the browser.

use henson_build::{Error, Result};
use tiny_http::{Method, Request};

pub struct RequestGuard {
    pub token: String,
}

impl RequestGuard {
    pub fn new() -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::new(format!("cannot make a token: {error}")))?;
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(bytes)) })
    }

    /// The part of the request's path after the token, or why it is refused.
    pub fn admit<'a>(&self, request: &'a Request) -> Result<&'a str, &'static str> {
        let header = |name| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.as_str())
        };
        // Any port will do, since ssh may forward another. Any other name may be DNS rebinding.
        let host = header("Host").unwrap_or_default();
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        if !["127.0.0.1", "localhost", "[::1]"].contains(&name) {
            return Err("the editor answers only as 127.0.0.1 or localhost");
        }
        let is_own = |origin: &str| origin.strip_prefix("http://") == Some(host);
        if !header("Origin").map_or(*request.method() == Method::Get, is_own) {
            return Err("the request is not from the editor's own page");
        }
        let (token, rest) =
            request.url().trim_start_matches('/').split_once('/').unwrap_or_default();
        // All bytes are compared, so that the time taken does not reveal how many are right.
        let difference = token.bytes().zip(self.token.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
        if token.len() != self.token.len() || difference != 0 {
            return Err(
                "the address lacks the editor's token: open the one that `henson edit` printed",
            );
        }
        Ok(rest)
    }
}
