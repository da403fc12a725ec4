//! Plays a Gitea Actions runner over the real runner protocol, with a closure for the job's steps.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::{Value, json};

use super::Gitea;

/// The log with which a closure has its job cancelled instead of failed.
const CANCEL: &str = "cancelled";

/// A job that Gitea has handed out.
pub struct Task {
    pub commit: String,
    /// The job's key in its workflow.
    pub job: String,
    gitea: Gitea,
}

impl Task {
    /// A file as it is in the commit.
    pub fn read(&self, path: &str) -> Option<String> {
        self.gitea.read(&self.commit, path)
    }

    /// Ends the job as cancelled.
    pub fn cancel(&self) -> Result<(), String> {
        Err(CANCEL.to_owned())
    }
}

/// Takes jobs labelled `scripted` until it is dropped.
pub struct Runner {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Runner {
    pub(super) fn start(
        gitea: Gitea,
        mut run: impl FnMut(&Task) -> Result<(), String> + Send + 'static,
    ) -> Self {
        let token = &gitea.api("POST", "actions/runners/registration-token", &Value::Null)["token"];
        let registration = json!({ "name": "scripted", "token": token, "labels": ["scripted"] });
        let runner = &rpc(&gitea, "", "Register", &registration)["runner"];
        let login = format!(
            "x-runner-uuid: {}\r\nx-runner-token: {}\r\n",
            text(&runner["uuid"]),
            text(&runner["token"])
        );

        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout)
            {
                let task = &rpc(&gitea, &login, "FetchTask", &json!({}))["task"];
                if !task.is_null() {
                    let (commit, job) =
                        (text(&task["context"]["sha"]), text(&task["context"]["job"]));
                    let ended = run(&Task { commit, job, gitea: gitea.clone() });
                    report(&gitea, &login, &task["id"], ended);
                }
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let survived = self.thread.take().is_some_and(|thread| thread.join().is_ok());
        assert!(survived || thread::panicking(), "the runner failed");
    }
}

fn report(gitea: &Gitea, login: &str, task: &Value, ended: Result<(), String>) {
    let (result, log) = match ended {
        Ok(()) => ("RESULT_SUCCESS", "ok".to_owned()),
        Err(log) if log == CANCEL => ("RESULT_CANCELLED", log),
        Err(log) => ("RESULT_FAILURE", log),
    };
    let now = jiff::Timestamp::now().to_string();
    let rows: Vec<Value> =
        log.lines().map(|line| json!({ "time": now, "content": line })).collect();
    rpc(gitea, login, "UpdateLog", &json!({ "taskId": task, "rows": rows, "noMore": true }));
    let state = json!({ "id": task, "result": result, "stoppedAt": now });
    rpc(gitea, login, "UpdateTask", &json!({ "state": state }));
}

fn rpc(gitea: &Gitea, login: &str, method: &str, body: &Value) -> Value {
    gitea.server.json(
        "POST",
        &format!("/api/actions/runner.v1.RunnerService/{method}"),
        login,
        body,
    )
}

fn text(value: &Value) -> String {
    value.as_str().expect("Gitea should send text").to_owned()
}
