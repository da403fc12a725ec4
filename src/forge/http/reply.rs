//! A forge's answer, read in full.

use std::rc::Rc;

use reqwest::Response;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::transport;
use crate::forge::{ForgeError, Result};
use crate::text;

const MAX_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    /// The request that it answers, for messages.
    pub(super) asked: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Rc<str>,
}

impl Reply {
    pub async fn read(asked: String, mut response: Response) -> Result<Self> {
        let mut body = Vec::new();
        while let Some(chunk) = transport::next_chunk(&mut response).await? {
            body.extend_from_slice(chunk.as_ref());
            if body.len() > MAX_BYTES {
                let cause = format!("the answer to {asked} is over {} MB", MAX_BYTES >> 20);
                return Err(ForgeError::transient(cause));
            }
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Self { status, asked, headers, body: String::from_utf8_lossy(&body).into() })
    }

    /// Blanks the token in a complaint that quotes it.
    pub(super) fn without(mut self, token: &str) -> Self {
        if !self.is_success() && token.len() >= 8 {
            self.body = self.body.replace(token, "[token]").into();
        }
        self
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether this server lacks the endpoint, or the thing asked for.
    pub fn is_missing(&self) -> bool {
        matches!(self.status, 404 | 410 | 501)
    }

    /// Whether the endpoint is missing, or closed to this token or this plan.
    pub fn is_unavailable(&self) -> bool {
        self.is_missing() || self.status == 403
    }

    pub fn is_outage(&self) -> bool {
        self.status == 408 || (self.status >= 500 && !self.is_missing())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn success(&self) -> Result<()> {
        if self.is_success() { Ok(()) } else { Err(self.refusal()) }
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.success()?;
        self.parse()
    }

    /// The body of a success, or `None` from an endpoint that is unavailable.
    pub fn optional<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.is_unavailable() { Ok(None) } else { self.json().map(Some) }
    }

    /// The body, whatever the status.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| self.unreadable(&error))
    }

    pub(super) fn unreadable(&self, why: &dyn std::fmt::Display) -> ForgeError {
        let why = text::line(&why.to_string(), 200);
        ForgeError::transient(format!("the answer to {} is unreadable: {why}", self.asked))
    }

    /// What the forge says went wrong, on one line.
    pub fn message(&self) -> String {
        let body: Value = self.parse().unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let parts = details.filter_map(|detail| detail["message"].as_str().or(detail.as_str()));
        let parts: Vec<&str> = body["message"].as_str().into_iter().chain(parts).collect();
        text::line(&parts.join(": "), 300)
    }

    pub fn summary(&self) -> String {
        let summary = format!("{} got HTTP {}", self.asked, self.status);
        match self.message().as_str() {
            "" => summary,
            message => format!("{summary}: {message}"),
        }
    }

    pub fn refusal(&self) -> ForgeError {
        let hint = match self.status {
            403 | 404 => "check that the token may write to the repository and read its checks",
            407 => "check the credentials in HTTPS_PROXY or HTTP_PROXY",
            _ => "put that right on the forge, then run again",
        };
        ForgeError::refused(self.summary(), hint)
    }
}

#[cfg(test)]
impl Reply {
    pub(super) fn sample(status: u16, headers: &[(&'static str, &str)], body: &str) -> Self {
        let headers = headers.iter().map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
        Self { status, asked: "GET x".into(), headers: headers.collect(), body: body.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_becomes_one_plain_line_without_the_token() {
        let body =
            r#"{"message": "No\n\u001b[1m", "errors": [{"message": "bad s3cret-token"}, "x"]}"#;
        let reply = Reply::sample(422, &[], body).without("s3cret-token");
        assert_eq!(reply.summary(), "GET x got HTTP 422: No : bad [token]: x");
        assert_eq!(Reply::sample(502, &[], "<html>").summary(), "GET x got HTTP 502");
    }
}
