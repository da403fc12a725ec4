//! Finds the real programs that `scripts/install-real-parts` installed.
//!
//! Asking for one panics if it is missing, or if the test could reach any network but loopback.

mod cli;

use std::path::PathBuf;

pub use self::cli::Cli;

const HOW_TO_RUN: &str = "run this suite with scripts/real-parts";

/// One of `gitea`, `gh`, `git-lfs`, `node`, `actionlint`, `shellcheck`, `bwrap` and `socat`.
pub fn program(name: &str) -> PathBuf {
    part(&format!("bin/{name}"))
}

/// BMAD's installer at `6.0`, `6.10` or `6.12`. It needs [`path`].
pub fn bmad_installer(version: &str) -> PathBuf {
    part(&format!("npm/bmad-{version}/node_modules/.bin/bmad-method"))
}

/// The folder of GitHub's published OpenAPI descriptions.
pub fn openapi() -> PathBuf {
    part("npm/openapi/node_modules/@octokit/openapi/generated")
}

/// A `PATH` with the installed tools and the system's, but without the installed agent CLIs.
pub fn path() -> String {
    format!("{}:/usr/local/bin:/usr/bin:/bin", part("bin").display())
}

fn part(relative: &str) -> PathBuf {
    assert_only_loopback();
    let root = std::env::var_os("DEV_LOOP_REAL_PARTS").expect(HOW_TO_RUN);
    let path = PathBuf::from(root).join(relative);
    assert!(path.exists(), "{} is missing; {HOW_TO_RUN}", path.display());
    path
}

/// Some kernels put idle tunnel devices in every namespace, so this goes by routes.
fn assert_only_loopback() {
    let ipv4 = std::fs::read_to_string("/proc/self/net/route").expect(HOW_TO_RUN);
    let ipv6 = std::fs::read_to_string("/proc/self/net/ipv6_route").unwrap_or_default();
    let devices = (ipv4.lines().skip(1).filter_map(|route| route.split_whitespace().next()))
        .chain(ipv6.lines().filter_map(|route| route.split_whitespace().last()));
    for device in devices {
        assert!(device == "lo", "the network can be reached through {device}; {HOW_TO_RUN}");
    }
}
