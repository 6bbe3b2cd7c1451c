//! The engines that Latimer is compared with: how each is installed, started and given a model.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::python::{Packages, Python};
use crate::{process, workspace};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub(crate) enum Peer {
    /// CTranslate2, and faster-whisper on it
    CTranslate2,
    /// OpenVINO and OpenVINO GenAI
    OpenVino,
    /// ONNX Runtime
    OnnxRuntime,
    /// llama.cpp, which is built from source
    LlamaCpp,
}

impl Peer {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::CTranslate2 => "CTranslate2",
            Self::OpenVino => "OpenVINO",
            Self::OnnxRuntime => "ONNX Runtime",
            Self::LlamaCpp => "llama.cpp",
        }
    }

    /// Its worker. `avx2` chooses among the builds of llama.cpp.
    pub(crate) fn worker(self, avx2: bool) -> Result<Command> {
        let (packages, script) = match self {
            Self::CTranslate2 => (Packages::Peer, "ctranslate2_worker.py"),
            Self::OpenVino => (Packages::Runtimes, "openvino_worker.py"),
            Self::OnnxRuntime => (Packages::Runtimes, "onnx_runtime_worker.py"),
            Self::LlamaCpp => (Packages::Runtimes, "llama_cpp_worker.py"),
        };
        self.script(packages, script, avx2)
    }

    /// The folder with the hub's model `id`, exported for this peer with such `weights`.
    pub(crate) fn export(self, id: &str, weights: &str) -> Result<PathBuf> {
        let name = format!("{id}--{}--{weights}", self.name()).replace(['/', ' '], "--");
        let folder = workspace::kept("models").join(name);
        if !folder.exists() {
            let draft = folder.with_added_extension("incomplete");
            let mut script = self.script(Packages::Exporters, "export_model.py", false)?;
            process::run(script.args([self.name(), id, weights]).arg(&draft))?;
            fs::rename(draft, &folder)?;
        }
        Ok(folder)
    }

    fn script(self, packages: Packages, name: &str, avx2: bool) -> Result<Command> {
        let mut script = Python::with(packages)?.script(name);
        if self == Self::LlamaCpp {
            let folder = llama_cpp()?;
            script.env("PYTHONPATH", folder.join("source"));
            script.env("LLAMA_CPP_LIB_PATH", folder.join(if avx2 { "avx2" } else { "native" }));
        }
        Ok(script)
    }
}

/// The folder with llama.cpp's source and builds.
fn llama_cpp() -> Result<PathBuf> {
    let folder = workspace::kept("llama.cpp");
    // This one is built last.
    if !folder.join("avx2").exists() {
        process::run(Python::with(Packages::Exporters)?.script("build_llama_cpp.py").arg(&folder))?;
    }
    Ok(folder)
}
