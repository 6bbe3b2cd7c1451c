//! The commands, run as a user runs them.

#![cfg(all(feature = "cpu", feature = "hub"))]

mod align;
mod bench;
mod convert;
mod ct2_translator;
mod doctor;
mod embed;
mod generate;
mod hub;
mod outputs;
mod render;
mod serve;
mod transcribe;
mod translate;
mod windows;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

const LATIMER: &str = env!("CARGO_BIN_EXE_latimer");

struct Run {
    status: i32,
    out: String,
    err: String,
}

fn command(program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    // No card is visible, so that the tests mean the same on every machine.
    command.args(arguments).env("CUDA_VISIBLE_DEVICES", "-1").env("HIP_VISIBLE_DEVICES", "-1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(program: &str, arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    let mut child = command(program, arguments).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    // A command that fails early reads none of it.
    thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

/// Sends each line only once the one before has been answered, and returns the answers.
fn converse(program: &str, arguments: &[&str], lines: &[&str]) -> Vec<String> {
    let mut child = command(program, arguments).spawn().unwrap();
    let (mut stdin, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let ask = |line| {
        writeln!(stdin, "{line}").unwrap();
        answers.next().unwrap().unwrap()
    };
    let answers = lines.iter().map(ask).collect();
    drop(stdin);
    assert!(child.wait().unwrap().success());
    answers
}

/// Waits until a running `child` has brought about `condition`.
fn wait_for(child: &mut Child, condition: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "the command hangs");
        assert!(child.try_wait().unwrap().is_none(), "the command ended early");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Run {
    #[track_caller]
    fn assert_refused(&self, status: i32, cause: &str) {
        let Self { out, err, .. } = self;
        assert_eq!(
            (self.status, out.as_str(), err.lines().count()),
            (status, "", 1),
            "{cause}: {err}"
        );
        assert!(err.starts_with("error: ") && err.contains(cause), "{cause}: {err}");
    }
}
