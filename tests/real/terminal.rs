//! A run on a real pseudo-terminal, which socat provides.

use std::io::{Read, Write};
use std::process::Stdio;

use testkit::{STATE, Sandbox, real};

const BINARY: &str = env!("CARGO_BIN_EXE_bmad-dev-loop");

/// Everything that reaches the terminal when `answer` is typed at the question.
fn converse(sandbox: &Sandbox, answer: &str) -> String {
    std::os::unix::fs::symlink(BINARY, sandbox.path("bin/bmad-dev-loop")).unwrap();
    sandbox.set_env("TERM", "xterm");
    let mut socat = sandbox.program(real::program("socat"), &sandbox.project);
    socat.args(["-", "EXEC:bmad-dev-loop epic-4,pty,setsid,ctty,stderr"]);
    let mut socat = socat.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keyboard, mut screen) = (socat.stdin.take().unwrap(), socat.stdout.take().unwrap());

    let (mut shown, mut byte) = (Vec::new(), [0]);
    while !shown.ends_with(b"[y/N]") {
        screen.read_exact(&mut byte).expect("the question");
        shown.extend(byte);
    }
    keyboard.write_all(answer.as_bytes()).unwrap();
    screen.read_to_end(&mut shown).unwrap();
    socat.wait().unwrap();
    String::from_utf8(shown).unwrap()
}

#[test]
fn yes_starts_the_run_and_its_live_board() {
    let shown = converse(&Sandbox::new(BINARY, 2), "y\n");
    for expected in ["\x1b[36m", "\x1b[J", "0 of 2 merged", "2 of 2 merged", "2 stories merged"] {
        assert!(shown.contains(expected), "no {expected:?} in {shown}");
    }
}

#[test]
fn no_color_keeps_the_board_and_drops_the_colour() {
    let sandbox = Sandbox::new(BINARY, 1);
    sandbox.set_env("NO_COLOR", "1");
    let shown = converse(&sandbox, "yes\n");
    assert!(shown.contains("\x1b[J") && !shown.contains("\x1b[0m"), "{shown}");
}

#[test]
fn enter_or_ctrl_c_at_the_question_starts_nothing() {
    for (answer, ending) in [("\n", "was not confirmed"), ("\x03", "interrupted")] {
        let sandbox = Sandbox::new(BINARY, 1);
        assert!(converse(&sandbox, answer).contains(ending));
        assert!(sandbox.calls().is_empty());
        assert!(answer != "\n" || !sandbox.project.join(STATE).exists());
    }
}
