//! The binary on a company network: the real `gh`'s login, a proxy, and a private certificate.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use testkit::github::{self, GitHub};
use testkit::{Sandbox, real, wait_until};

const HOST: &str = "forge.test";

/// TLS in front of the stand-in, with a certificate for `HOST` in the sandbox's `cert.pem`.
struct Front {
    socat: Child,
    address: SocketAddr,
}

impl Front {
    fn start(sandbox: &Sandbox, github: &GitHub) -> Self {
        let dir = sandbox.path("");
        let mut gitea = sandbox.program(real::program("gitea"), &dir);
        let made = gitea.args(["cert", "--host", HOST, "--ecdsa-curve", "P256"]).output().unwrap();
        assert!(made.status.success(), "{made:?}");

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let options = "bind=127.0.0.1,fork,verify=0,cert=cert.pem,key=key.pem";
        let ends = [
            format!("OPENSSL-LISTEN:{},{options}", address.port()),
            format!("TCP:{}", github.host()),
        ];
        let mut socat = sandbox.program(real::program("socat"), &dir);
        let socat = socat.args(["-lf", "socat.log"]).args(ends).spawn().unwrap();
        wait_until("socat to listen", || TcpStream::connect(address).is_ok());
        Self { socat, address }
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        let _ = self.socat.kill();
        let _ = self.socat.wait();
    }
}

/// A proxy that tunnels everything to `to`. Gives its URL, and the requests made of it.
fn proxy(to: SocketAddr) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (heard, requests)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    let pipe = |mut from: TcpStream, mut into: TcpStream| {
        thread::spawn(move || io::copy(&mut from, &mut into).and(into.shutdown(Shutdown::Write)));
    };
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            heard.send(request.join("\n")).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(to).unwrap();
            pipe(client.try_clone().unwrap(), server.try_clone().unwrap());
            pipe(server, client);
        }
    });
    (url, requests)
}

#[test]
fn a_story_is_delivered_through_a_proxy_once_the_certificate_is_trusted() {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_bmad-dev-loop"), 1);
    let github = sandbox.github();
    let front = Front::start(&sandbox, &github);
    let (proxy, requests) = proxy(front.address);
    sandbox.set("forge.api_url", format!("https://{HOST}/api/v3")).set_env("HTTPS_PROXY", proxy);

    std::os::unix::fs::symlink(real::program("gh"), sandbox.path("bin/gh")).unwrap();
    sandbox.set_env(github.env().0, "").set_env("GH_TOKEN", "meant-for-github.com");
    sandbox.run_epic().halts("preflight failed").says("gh auth login --hostname forge.test");

    let login = format!("{HOST}:\n  user: {}\n  oauth_token: {}\n", github::LOGIN, github::TOKEN);
    sandbox.write(sandbox.path("home/.config/gh/hosts.yml"), login);
    sandbox.run_epic().halts("preflight failed").says("SSL_CERT_FILE");
    assert!(github.requests().is_empty());

    sandbox.set_env("SSL_CERT_FILE", sandbox.path("cert.pem").display().to_string());
    sandbox.run_epic().exits(0);
    assert_eq!(github.merges().len(), 1);
    let requests: Vec<String> = requests.try_iter().collect();
    let is_tunnel = |request: &String| {
        request.starts_with("CONNECT forge.test:443 ") && !request.contains(github::TOKEN)
    };
    assert!(!requests.is_empty() && requests.iter().all(is_tunnel), "{requests:?}");
}
