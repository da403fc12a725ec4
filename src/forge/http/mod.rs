//! The one HTTP layer: tokens, deadlines, redirects, conditional requests and rate limits.

mod cache;
mod call;
mod limits;
mod pages;
mod reply;
mod transport;

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use reqwest::header::{ETAG, IF_NONE_MATCH};
use reqwest::{Method, Response, StatusCode, Url};
use serde::de::DeserializeOwned;

use self::cache::Cache;
pub use self::call::Call;
use self::limits::Limits;
pub use self::pages::Paging;
pub use self::reply::Reply;
pub use self::transport::Transport;
use super::excerpt::Excerpt;
use super::token::Token;
use super::{ForgeError, Result};

const DEADLINE: Duration = Duration::from_secs(60);
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(600);
const MAX_REDIRECTS: usize = 5;

/// One repository's REST API.
pub struct Api {
    /// `…/repos/OWNER/NAME`. The token goes to this origin and no other.
    repository: Url,
    paging: Paging,
    token: Token,
    transport: Transport,
    cache: RefCell<Cache>,
    limits: RefCell<Limits>,
    /// The kinds of list that this server has shown that it has.
    offered: RefCell<HashSet<&'static str>>,
}

impl Api {
    pub fn new(repository: Url, paging: Paging, token: Token, pace_writes: bool) -> Self {
        Self {
            repository,
            paging,
            token,
            transport: Transport::default(),
            cache: RefCell::default(),
            offered: RefCell::default(),
            limits: RefCell::new(Limits::new(pace_writes)),
        }
    }

    /// Makes a call that has to succeed, and reads its answer.
    pub async fn json<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        self.send(call).await?.json()
    }

    /// Makes a call. Outages, rate limits and a rejected token are errors; any other answer is
    /// the caller's to judge.
    pub async fn send(&self, call: Call) -> Result<Reply> {
        let url = call.url(&self.repository);
        let is_read = call.method == Method::GET;
        let known = if is_read { self.cache.borrow_mut().get(&url) } else { None };

        let response = self.exchange(&call, known.as_ref(), DEADLINE).await?;
        if let (StatusCode::NOT_MODIFIED, Some(known)) = (response.status(), known) {
            return Ok(known);
        }
        let reply = self.receive(&call, response).await?;
        if is_read {
            self.cache.borrow_mut().put(url, &reply);
        }
        Ok(reply)
    }

    /// The failing part of a log, or `None` if the forge has none to give.
    pub async fn log(&self, call: Call) -> Result<Option<String>> {
        let mut response = self.exchange(&call, None, DOWNLOAD_DEADLINE).await?;
        if !response.status().is_success() {
            return self.receive(&call, response).await.map(|_| None);
        }
        let mut excerpt = Excerpt::new();
        while let Some(chunk) = transport::next_chunk(&mut response).await? {
            excerpt.push_bytes(chunk.as_ref());
        }
        Ok(Some(excerpt.finish()).filter(|log| !log.is_empty()))
    }

    pub fn poll_gap(&self, wanted: Duration) -> Duration {
        wanted.max(self.limits.borrow().owed())
    }

    /// Sends a call, and once more if the token was rejected and a new one is to be had.
    async fn exchange(
        &self,
        call: &Call,
        known: Option<&Reply>,
        deadline: Duration,
    ) -> Result<Response> {
        if call.writes {
            let turn = self.limits.borrow_mut().turn_to_write();
            if let Some(turn) = turn {
                tokio::time::sleep_until(turn).await;
            }
        }
        let response = self.follow(call, known, deadline).await?;
        if self.rejects_token(&response) && self.token.renew().await {
            return self.follow(call, known, deadline).await;
        }
        Ok(response)
    }

    /// Follows redirects, which the forge uses for logs and for a renamed repository.
    async fn follow(
        &self,
        call: &Call,
        known: Option<&Reply>,
        deadline: Duration,
    ) -> Result<Response> {
        let mut url = call.url(&self.repository);
        let mut at_home = true;
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.transport.request(call.method.clone(), &url)?.timeout(deadline);
            if at_home {
                request = request.bearer_auth(self.token.value());
            }
            if let Some(etag) = known.and_then(|reply| reply.header(ETAG.as_str())) {
                request = request.header(IF_NONE_MATCH, etag);
            }
            if let Some(body) = &call.body {
                request = request.json(body);
            }
            let response = transport::send(request, &url).await?;
            self.limits.borrow_mut().count(response.status(), response.headers());

            let Some(next) = transport::redirect(&response) else { return Ok(response) };
            at_home &= next.origin() == self.repository.origin();
            if !at_home && call.method != Method::GET {
                let origin = next.origin().ascii_serialization();
                return Err(ForgeError::refused(
                    format!("{call} was redirected to another server, {origin}"),
                    "if the forge has moved, update the remote or `forge.api_url`",
                ));
            }
            url = next;
        }
        Err(ForgeError::transient(format!("{call} was redirected too many times")))
    }

    /// Reads an answer, and turns those that mean the same for every call into errors.
    async fn receive(&self, call: &Call, response: Response) -> Result<Reply> {
        let rejected = self.rejects_token(&response);
        let reply = Reply::read(call.to_string(), response).await?.without(&self.token.value());
        if rejected {
            return Err(self.token.rejected(&reply.message()));
        }
        if let Some(wait) = limits::wait_demanded(&reply) {
            self.limits.borrow_mut().slow_down();
            let cause = format!("the forge's rate limit was reached: {}", reply.summary());
            return Err(ForgeError::Transient { cause, retry_after: Some(wait) });
        }
        if reply.is_outage() {
            let retry_after = limits::retry_after(&reply);
            return Err(ForgeError::Transient { cause: reply.summary(), retry_after });
        }
        Ok(reply)
    }

    fn rejects_token(&self, response: &Response) -> bool {
        response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.repository.origin()
    }
}
