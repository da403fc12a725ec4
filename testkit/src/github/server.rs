//! HTTP/1.1 on loopback, with faults, ETags, the hook and the record of requests.
//!
//! It is written by hand so that it can drop a connection, and answer without Nagle's delay.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;

use serde_json::{Value, json};

use super::state::State;
use super::{Fault, Route, api, route};

const FILLER: &str =
    "2027-01-02T03:04:05.0000000Z    Compiling one more crate of a large project\n";

/// One request, and once it has been dealt with, its answer.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub route: Route,
    /// The path as GitHub's OpenAPI description spells it, if it is in there.
    pub template: Option<String>,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    /// The token that came with it.
    pub token: Option<String>,
    /// 304 for an unchanged answer; 0 if none was sent.
    pub status: u16,
    pub reply: Value,
    pub fault: Option<Fault>,
    pub(super) values: Vec<String>,
    etag: Option<String>,
}

impl Request {
    /// Whether it is meant to change something.
    pub fn writes(&self) -> bool {
        let query = self.body["query"].as_str().unwrap_or_default();
        self.method != "GET" && !query.starts_with("query")
    }
}

/// When the hook is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

/// What the hook wants done with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Then {
    Proceed,
    /// Closes the connection. Before the request has taken effect, it never will.
    HangUp,
}

type Hook = Box<dyn FnMut(Moment, &Request) -> Then + Send>;

pub(super) struct Shared {
    pub state: Mutex<State>,
    pub hook: Mutex<Option<Hook>>,
    pub faults: Mutex<Vec<(Option<Route>, Fault, usize)>>,
    pub requests: Mutex<Vec<Request>>,
}

#[derive(Default)]
pub(super) struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub json: Value,
    /// Sent when there is no JSON, after this many bytes of filler.
    pub text: (u64, String),
}

impl Response {
    pub fn json(status: u16, json: Value) -> Self {
        Self { status, json, ..Self::default() }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({ "message": message, "documentation_url": "/docs" }))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// The API's listener, and another for logs, which GitHub serves from elsewhere.
pub(super) struct Server {
    addresses: [SocketAddr; 2],
    running: Option<Arc<()>>,
    shared: Arc<Shared>,
}

impl Server {
    pub fn start(shared: &Arc<Shared>) -> Self {
        let running = Arc::new(());
        let addresses = [(); 2].map(|()| listen(Arc::downgrade(shared), Arc::downgrade(&running)));
        shared.state.lock().unwrap().addresses = addresses.map(|at| format!("http://{at}"));
        Self { addresses, running: Some(running), shared: shared.clone() }
    }

    pub fn address(&self) -> SocketAddr {
        self.addresses[0]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.running = None;
        // A hook that holds a person would keep everything alive.
        if let Ok(mut hook) = self.shared.hook.try_lock() {
            *hook = None;
        }
        for address in self.addresses {
            // Wakes the listener, which then sees that it is no longer wanted.
            let _ = TcpStream::connect(address);
        }
    }
}

fn listen(shared: Weak<Shared>, running: Weak<()>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().flatten().take_while(|_| running.strong_count() > 0) {
            let shared = shared.clone();
            thread::spawn(move || serve(&stream, &shared));
        }
    });
    address
}

fn serve(stream: &TcpStream, shared: &Weak<Shared>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = read_request(&mut reader)?;
        let response = shared.upgrade()?.handle(request)?;
        write_response(stream, &response).ok()?;
    }
}

impl Shared {
    /// The state, brought up to the present.
    pub fn current(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        state.catch_up();
        state
    }

    /// `None` closes the connection.
    fn handle(&self, mut request: Request) -> Option<Response> {
        let mut response = None;
        if self.call_hook(Moment::Before, &request) == Then::Proceed {
            request.fault = self.take_fault(request.route);
            response = self.respond(&request);
            if let Some(response) = &response {
                (request.status, request.reply) = (response.status, response.json.clone());
            }
            if self.call_hook(Moment::After, &request) == Then::HangUp {
                (response, request.status) = (None, 0);
            }
        }
        self.requests.lock().unwrap().push(request);
        response
    }

    fn call_hook(&self, moment: Moment, request: &Request) -> Then {
        self.hook.lock().unwrap().as_mut().map_or(Then::Proceed, |hook| hook(moment, request))
    }

    fn take_fault(&self, route: Route) -> Option<Fault> {
        let mut faults = self.faults.lock().unwrap();
        let (_, fault, left) =
            faults.iter_mut().find(|(on, _, left)| *left > 0 && on.is_none_or(|on| on == route))?;
        *left -= 1;
        Some(fault.clone())
    }

    fn respond(&self, request: &Request) -> Option<Response> {
        if matches!(request.fault, Some(Fault::LostReply | Fault::StatusAfterEffect(_))) {
            self.answer(request);
        }
        let plain =
            |status, text: &str| Response { status, text: (0, text.into()), ..Response::default() };
        Some(match &request.fault {
            None => self.answer(request),
            Some(Fault::HangUp | Fault::LostReply) => return None,
            Some(Fault::Status(status) | Fault::StatusAfterEffect(status)) => {
                plain(*status, "<html>")
            }
            Some(Fault::Garbage) => {
                plain(200, "{\"total_count\": 1, \"che").header("etag", "\"0\"")
            }
            Some(Fault::Answer(status, body)) => Response::json(*status, body.clone()),
            Some(Fault::Redirect(url)) => plain(307, "").header("location", url),
            Some(Fault::RateLimit(seconds)) => {
                Response::error(403, "You have exceeded a secondary rate limit.")
                    .header("retry-after", seconds)
            }
        })
    }

    fn answer(&self, request: &Request) -> Response {
        let mut state = self.current();
        let mut response = api::answer(&mut state, request);
        if request.method == "GET" && response.status == 200 && !response.json.is_null() {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&response.json);
            let etag = format!("W/\"{hash:x}\"");
            if request.etag.as_ref() == Some(&etag) {
                response = Response::json(304, Value::Null);
            }
            response = response.header("etag", etag);
        }
        state.charged += u64::from(response.status != 304);
        if let Some(quota) = state.config.quota {
            let left = quota.saturating_sub(state.charged);
            response =
                response.header("x-ratelimit-limit", quota).header("x-ratelimit-remaining", left);
        }
        response.header("x-github-request-id", "0000:0000")
    }
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> Option<Request> {
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next()?;
    let header =
        |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.to_owned()));
    let mut headers: BTreeMap<String, String> = lines.map_while(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |n| n.parse().ok())?];
    reader.read_exact(&mut body).ok()?;

    let (method, rest) = first.split_once(' ')?;
    let target = rest.split(' ').next()?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned();
    let (route, template, values) = route::find(method, &path);
    Some(Request {
        method: method.to_owned(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        token: headers
            .get("authorization")
            .and_then(|value| value.rsplit(' ').next())
            .map(Into::into),
        etag: headers.remove("if-none-match"),
        status: 0,
        reply: Value::Null,
        fault: None,
        path,
        route,
        template,
        values,
    })
}

fn write_response(stream: &TcpStream, response: &Response) -> io::Result<()> {
    let Response { status, headers, json, text: (filler_bytes, text) } = response;
    let body = if json.is_null() { text.clone() } else { json.to_string() };
    let filler_lines = filler_bytes / FILLER.len() as u64;
    let length = filler_lines * FILLER.len() as u64 + body.len() as u64;

    let mut out = io::BufWriter::with_capacity(1 << 16, stream);
    write!(out, "HTTP/1.1 {status} Stand-in\r\ncontent-length: {length}\r\n")?;
    headers.iter().try_for_each(|(name, value)| write!(out, "{name}: {value}\r\n"))?;
    out.write_all(b"\r\n")?;
    (0..filler_lines).try_for_each(|_| out.write_all(FILLER.as_bytes()))?;
    out.write_all(body.as_bytes())?;
    out.flush()
}
