//! A child process that holds one engine's model, and answers requests one at a time.

use std::env::consts::EXE_SUFFIX;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::peers::Peer;
use crate::protocol::{Reply, Setup, Task};
use crate::{libraries, machine, process, workspace};

/// What keeps Latimer, CTranslate2, MKL and oneDNN, and so OpenVINO, to AVX2.
pub(crate) const ONLY_AVX2: [(&str, &str); 4] = [
    ("LATIMER_CPU_ISA", "avx2"),
    ("CT2_FORCE_CPU_ISA", "AVX2"),
    ("MKL_ENABLE_INSTRUCTIONS", "AVX2"),
    ("ONEDNN_MAX_CPU_ISA", "AVX2"),
];

/// Cargo's arguments for Latimer's worker.
pub(crate) const BUILD: &str =
    "build --quiet --release --package latimer-xtask --bin latimer-worker --features worker";

/// An engine that is ready to be started.
pub(crate) struct Program {
    /// The engine and its configuration.
    pub(crate) name: String,
    command: Command,
}

pub(crate) struct Worker {
    pub(crate) name: String,
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Program {
    /// Builds Latimer in release mode.
    pub(crate) fn latimer(setup: &Setup) -> Result<Self> {
        let mut build = workspace::cargo(BUILD);
        let program = format!("latimer-worker{EXE_SUFFIX}");
        let mut command = Command::new(workspace::target().join("release").join(program));
        if setup.gemm.is_some() {
            libraries::provide(&mut build)?.args(["--features", "libraries"]);
            libraries::provide(&mut command)?;
        }
        process::run(&mut build)?;
        Self::new("Latimer", command, setup)
    }

    /// CTranslate2, or faster-whisper.
    pub(crate) fn peer(setup: &Setup) -> Result<Self> {
        let engine = match setup.task {
            Task::Transcribe { batched: true, .. } => "faster-whisper batched",
            Task::Transcribe { batched: false, .. } => "faster-whisper",
            _ => Peer::CTranslate2.name(),
        };
        Self::new(engine, Peer::CTranslate2.worker(setup.avx2)?, setup)
    }

    /// Another peer, with its export of the hub's model. The compute type's first word names the
    /// weights.
    pub(crate) fn exported(peer: Peer, setup: &Setup) -> Result<Self> {
        let weights = setup.compute_type.split(' ').next().unwrap_or_default();
        let model = peer.export(&setup.model.to_string_lossy(), weights)?;
        Self::new(peer.name(), peer.worker(setup.avx2)?, &Setup { model, ..setup.clone() })
    }

    fn new(engine: &str, mut command: Command, setup: &Setup) -> Result<Self> {
        command.arg(serde_json::to_string(setup)?);
        command.envs(ONLY_AVX2.into_iter().filter(|_| setup.avx2));
        let mut name = format!("{engine} {}", setup.compute_type);
        match setup.task {
            Task::Generate { speculates: true, .. } => name += ", speculating",
            Task::Translate { parallel: true, .. } | Task::Embed { parallel: true, .. } => {
                name += ", a batch on each thread";
            }
            Task::Embed { batch_size, .. } if engine != "Latimer" => {
                name += &format!(", batch {batch_size}");
            }
            _ => {}
        }
        Ok(Self { name, command })
    }

    pub(crate) fn start(&mut self) -> Result<Worker> {
        let mut child = process::spawn_piped(&mut self.command)?;
        Ok(Worker {
            name: self.name.clone(),
            requests: child.stdin.take().expect("it is piped"),
            replies: BufReader::new(child.stdout.take().expect("it is piped")),
            child,
        })
    }
}

impl Worker {
    /// The text has no space at either end.
    pub(crate) fn transcribe(&mut self, file: &Path) -> Result<Reply> {
        let reply =
            self.ask(file).with_context(|| format!("cannot transcribe {}", file.display()))?;
        Ok(Reply { text: reply.text.trim().to_owned(), ..reply })
    }

    pub(crate) fn ask(&mut self, request: impl Serialize) -> Result<Reply> {
        writeln!(self.requests, "{}", serde_json::to_string(&request)?)?;
        let mut line = String::new();
        ensure!(
            self.replies.read_line(&mut line)? > 0,
            "{} stopped, for the reason above",
            self.name
        );
        Ok(Reply {
            peak_memory: machine::peak_memory(self.child.id()),
            ..serde_json::from_str(&line)?
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            self.child.wait().ok();
        }
    }
}
