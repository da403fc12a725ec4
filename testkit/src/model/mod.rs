//! A scripted model on loopback, for real agent CLIs to talk to.
//!
//! It speaks Anthropic's Messages, OpenAI's Responses and chat completions, and Gemini's API; the
//! path picks the dialect. Its errors imitate the providers', and were not recorded from them.

mod dialect;
mod fault;
mod request;
mod step;

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use self::dialect::Dialect;
pub use self::fault::{Fault, RESET_SECONDS};
pub use self::request::Request;
pub use self::step::Step;

/// Every reply reports 1000 tokens of input, 200 of them cached, and 50 of output.
pub const TOKENS_PER_REPLY: u64 = 1050;

pub struct ModelServer {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct State {
    scripts: Vec<Script>,
    requests: Vec<Request>,
}

struct Script {
    markers: Vec<String>,
    steps: Vec<Step>,
    played: usize,
}

impl ModelServer {
    pub fn start() -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State::default()));
        let thread = thread::spawn({
            let (server, state) = (server.clone(), state.clone());
            move || server.incoming_requests().for_each(|request| serve(request, &state))
        });
        Self { server, state, thread: Some(thread) }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Scripts the conversations whose prompts contain all the markers. Each turn plays one step,
    /// and the last step repeats. Where several scripts fit, the one added last is played.
    pub fn when(&self, markers: &[&str], steps: impl IntoIterator<Item = Step>) -> &Self {
        let markers = markers.iter().map(|&marker| marker.to_owned()).collect();
        let script = Script { markers, steps: steps.into_iter().collect(), played: 0 };
        self.state.lock().unwrap().scripts.push(script);
        self
    }

    /// Scripts every conversation from now on.
    pub fn play(&self, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.when(&[], steps)
    }

    /// Every request for a reply so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.server.unblock();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    fn next_step(&mut self, request: &Request) -> Step {
        // A request without tools is no turn: the CLI wants a title or a summary.
        if request.tools().is_empty() {
            return Step::say("A side reply");
        }
        let prompts = request.prompts();
        let fits =
            |script: &&mut Script| script.markers.iter().all(|marker| prompts.contains(marker));
        let Some(script) = self.scripts.iter_mut().rfind(fits) else {
            return Step::Fail(Fault::Unscripted);
        };
        script.played += 1;
        script.steps[script.played.min(script.steps.len()) - 1].clone()
    }
}

/// An HTTP response.
struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Reply {
    fn json(status: u16, body: &Value) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
            .with("content-type", "application/json")
    }

    /// Server-sent events. A string is sent bare.
    fn stream(events: &[Value]) -> Self {
        let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
            (Some(text), _) => format!("data: {text}\n\n"),
            (None, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
            (None, None) => format!("data: {event}\n\n"),
        };
        let body = events.iter().map(frame).collect();
        Self { status: 200, headers: Vec::new(), body }.with("content-type", "text/event-stream")
    }

    fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

fn serve(mut http: tiny_http::Request, state: &Mutex<State>) {
    let body =
        serde_json::from_reader(std::io::BufReader::new(http.as_reader())).unwrap_or_default();
    let path = http.url().split('?').next().unwrap_or_default().to_owned();
    let reply = match Dialect::of(&path) {
        Some(dialect) => answer(dialect, Request { path, body }, &mut state.lock().unwrap()),
        None if path.ends_with("count_tokens") || path.ends_with(":countTokens") => {
            Reply::json(200, &json!({"input_tokens": 1000, "totalTokens": 1000}))
        }
        None => Reply::json(404, &json!({})),
    };
    let mut response = Response::from_data(reply.body).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    // A CLI that was stopped has hung up.
    let _ = http.respond(response);
}

fn answer(dialect: Dialect, request: Request, state: &mut State) -> Reply {
    let reply = match state.next_step(&request) {
        Step::Fail(fault) => fault.reply(dialect, &request),
        step => {
            let (whole, events) =
                dialect.render(state.requests.len(), request.model(), &step.turn(&request.tools()));
            if request.wants_stream() { Reply::stream(&events) } else { Reply::json(200, &whole) }
        }
    };
    state.requests.push(request);
    reply
}
