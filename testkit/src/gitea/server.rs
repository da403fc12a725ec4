//! Starts and stops the Gitea process, and speaks just enough HTTP to it.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::{MAINTAINER, OWNER, STRANGER};
use crate::real;

/// Gitea refuses to run as root, so under root it runs as this user.
const NOBODY: u32 = 65534;

pub(super) struct Server {
    pub address: SocketAddr,
    pub tokens: HashMap<&'static str, String>,
    process: Child,
    home: TempDir,
}

impl Server {
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Server>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let server = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&server);
        server
    }

    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let settings = home.path().join("app.ini");
        fs::write(&settings, configuration(home.path(), address)).unwrap();
        if is_root() {
            [home.path(), &settings]
                .iter()
                .for_each(|path| chown(path, Some(NOBODY), None).unwrap());
        }

        let run = |args: &str| {
            let output = gitea(home.path()).args(args.split(' ')).output().unwrap();
            let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
            assert!(output.status.success(), "{said}{}", String::from_utf8_lossy(&output.stderr));
            said
        };
        run("migrate");
        let tokens = [OWNER, MAINTAINER, STRANGER].map(|user| {
            let said = run(&format!(
                "admin user create --username {user} --email {user}@example.invalid --admin={} \
                 --password invented-Passw0rd --must-change-password=false --access-token \
                 --access-token-name test --access-token-scopes all",
                user == OWNER
            ));
            let is_token =
                |word: &&str| word.len() == 40 && word.bytes().all(|b| b.is_ascii_hexdigit());
            (user, said.split_whitespace().find(is_token).expect(&said).to_owned())
        });

        let log = fs::File::create(home.path().join("web.log")).unwrap();
        let mut web = gitea(home.path());
        let process = web.arg("web").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut server = Self { address, tokens: tokens.into(), process, home };
        server.await_listening();
        server
    }

    fn await_listening(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while TcpStream::connect(self.address).is_err() {
            let hopeful = Instant::now() < deadline && self.process.try_wait().unwrap().is_none();
            let log = || fs::read_to_string(self.home.path().join("web.log")).unwrap();
            assert!(hopeful, "Gitea did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    pub fn login(&self, user: &str) -> String {
        format!("authorization: token {}\r\n", self.tokens[user])
    }

    pub fn api(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.json(method, &format!("/api/v1/{path}"), &self.login(user), body)
    }

    pub fn json(&self, method: &str, path: &str, headers: &str, body: &Value) -> Value {
        let (status, answer) = self.call(method, path, headers, body);
        assert!(status < 300, "{method} {path} got {status}: {answer}");
        serde_json::from_str(&answer).unwrap_or_default()
    }

    /// HTTP/1.0, in which the answer is simply everything until the connection closes.
    pub fn call(&self, method: &str, path: &str, headers: &str, body: &Value) -> (u16, String) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = format!(
            "{method} {path} HTTP/1.0\r\nhost: {}\r\n{headers}content-type: application/json\r\n\
             content-length: {}\r\n\r\n{body}",
            self.address,
            body.len()
        );
        let (mut stream, mut answer) = (TcpStream::connect(self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Gitea insists on being told whom it runs as.
fn user() -> String {
    let name = Command::new("id").arg("-un").args(is_root().then(|| NOBODY.to_string())).output();
    String::from_utf8_lossy(&name.unwrap().stdout).trim().to_owned()
}

fn gitea(home: &Path) -> Command {
    let mut gitea = Command::new(real::program("gitea"));
    gitea.env_clear().env("PATH", real::path()).env("HOME", home).env("USER", user());
    gitea.arg("--work-path").arg(home).arg("--config").arg(home.join("app.ini"));
    gitea.current_dir(home).stdin(Stdio::null());
    if is_root() {
        gitea.uid(NOBODY).gid(NOBODY);
    }
    gitea
}

fn configuration(home: &Path, address: SocketAddr) -> String {
    format!(
        "RUN_USER = {user}\nRUN_MODE = prod\n\
         [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://{address}/\n\
         DISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nPATH = {home}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\n\
         SQLITE_TIMEOUT = 30000\n\
         [security]\nINSTALL_LOCK = true\n\
         [cron.update_checker]\nENABLED = false\n\
         [log]\nMODE = console\nLEVEL = Warn\n",
        user = user(),
        port = address.port(),
        home = home.display(),
    )
}
