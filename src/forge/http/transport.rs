//! Connections: proxies, certificate roots, and what a network failure means.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect::Policy};

use super::Reply;
use crate::forge::{ForgeError, Result};
use crate::text;

const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
const CONNECT_DEADLINE: Duration = Duration::from_secs(15);
const PROBE_DEADLINE: Duration = Duration::from_secs(20);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// HTTP clients, each made when it is first needed.
#[derive(Default)]
pub struct Transport {
    clients: RefCell<HashMap<Route, Client>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route {
    secure: bool,
    loopback: bool,
}

impl Transport {
    /// Reads a URL as a stranger.
    pub async fn probe(&self, url: &Url) -> Result<Reply> {
        let request = self.request(Method::GET, url)?.timeout(PROBE_DEADLINE);
        Reply::read(format!("GET {url}"), send(request, url).await?).await
    }

    /// Starts a request that carries no token and follows no redirect.
    pub(super) fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let route = Route { secure: url.scheme() == "https", loopback: is_loopback(url) };
        let mut clients = self.clients.borrow_mut();
        let client = match clients.get(&route) {
            Some(client) => client.clone(),
            None => route.client()?,
        };
        let request = client.request(method, url.clone());
        clients.insert(route, client);
        Ok(request.header(ACCEPT, "application/vnd.github+json, application/json, */*"))
    }
}

impl Route {
    fn client(self) -> Result<Client> {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds far faster")]
        let provider = rustls::crypto::ring::default_provider();
        // This fails only when a provider is already installed, which is as good.
        let _ = provider.install_default();
        let mut client = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_DEADLINE)
            .read_timeout(LONGEST_SILENCE);
        if self.loopback {
            client = client.no_proxy();
        }
        if !self.secure {
            // Reading the system's roots takes longer than a whole story's calls.
            client = client.tls_certs_only([]);
        }
        client.build().map_err(|error| {
            let cause = format!("cannot set up HTTPS: {}", innermost(&error));
            ForgeError::refused(cause, "install the system's CA certificates, or set SSL_CERT_FILE")
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub async fn send(request: RequestBuilder, url: &Url) -> Result<Response> {
    request.send().await.map_err(|error| failure(error, url))
}

pub async fn next_chunk(response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>> {
    response.chunk().await.map_err(|error| failure(error, response.url()))
}

/// Where a redirect points.
pub fn redirect(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    response.url().join(location).ok().filter(|_| response.status().is_redirection())
}

/// Names only the origin: the rest of a log's URL is a signature.
fn failure(error: reqwest::Error, url: &Url) -> ForgeError {
    let origin = url.origin().ascii_serialization();
    let why = innermost(&error.without_url());
    if why.contains("certificate") {
        ForgeError::refused(
            format!("cannot trust {origin}: {why}"),
            "add its certificate authority to the system's roots, or name it in SSL_CERT_FILE",
        )
    } else {
        ForgeError::transient(format!("no answer from {origin}: {why}"))
    }
}

fn innermost(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    text::line(&error.to_string(), 200)
}
