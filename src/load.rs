//! What a caller can choose about loading a model.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Blas, ComputeType, Convolution, CpuGemm, Device, Graphs};

/// How to load a model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadOptions {
    pub(crate) device: Device,
    pub(crate) device_indices: Vec<usize>,
    pub(crate) compute_type: ComputeType,
    pub(crate) cpu_compute_type: Option<ComputeType>,
    pub(crate) blas: Blas,
    pub(crate) graphs: Graphs,
    pub(crate) convolution: Convolution,
    pub(crate) max_memory: Option<usize>,
    pub(crate) threads: usize,
    pub(crate) cpu_gemm: CpuGemm,
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) search_dirs: Vec<PathBuf>,
    pub(crate) faster_whisper_models: bool,
    pub(crate) local_files_only: bool,
    pub(crate) on_download: Option<DownloadListener>,
}

#[derive(Clone)]
pub(crate) struct DownloadListener(pub Arc<dyn Fn(Download<'_>) + Send + Sync>);

/// How far the download of one of a model's files has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// The file's name.
    pub file: &'a str,
    /// The bytes that have arrived.
    pub done: u64,
    /// The file's size in bytes.
    pub total: u64,
}

impl LoadOptions {
    /// Where the model runs. A named device that is unavailable is an error.
    #[must_use]
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// Which of several GPUs, counting from zero. By default it is the first discrete GPU.
    #[must_use]
    pub fn device_index(self, index: usize) -> Self {
        self.device_indices([index])
    }

    /// Loads a replica of the model on each of these GPUs. Each window of speech or text then goes to the
    /// one with the least work.
    #[must_use]
    pub fn device_indices(self, indices: impl IntoIterator<Item = usize>) -> Self {
        Self { device_indices: indices.into_iter().collect(), ..self }
    }

    /// The precision that it runs in.
    #[must_use]
    pub fn compute_type(self, compute_type: ComputeType) -> Self {
        Self { compute_type, ..self }
    }

    /// The precision on the CPU, in place of [`compute_type`](Self::compute_type). With it,
    /// [`Device::Auto`] can go on with the CPU even if only a GPU has the other.
    #[must_use]
    pub fn cpu_compute_type(self, compute_type: ComputeType) -> Self {
        Self { cpu_compute_type: Some(compute_type), ..self }
    }

    /// Whether a GPU captures its decoding steps as graphs, and replays them.
    #[must_use]
    pub fn graphs(self, graphs: Graphs) -> Self {
        Self { graphs, ..self }
    }

    /// What runs large matmuls on a GPU.
    #[must_use]
    pub fn blas(self, blas: Blas) -> Self {
        Self { blas, ..self }
    }

    /// What runs convolutions on a GPU.
    #[must_use]
    pub fn convolution(self, convolution: Convolution) -> Self {
        Self { convolution, ..self }
    }

    /// The most bytes that weights, caches and batches may take. Requests wait or run in smaller
    /// batches to fit, and only one that does not fit alone fails.
    ///
    /// On a GPU this is for each GPU and model, and the default is all that is free. On the CPU
    /// all the models of the process share one budget, which is the lowest that any was loaded
    /// with. By default that follows from the machine's memory and the process's limits.
    #[must_use]
    pub fn max_memory(self, bytes: usize) -> Self {
        Self { max_memory: Some(bytes), ..self }
    }

    /// The threads that it uses on a CPU, at most 1,024. Zero, the default, means one for each
    /// processor that the process may use.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// What runs large matmuls on a CPU. Naming a library also chooses the CPU.
    #[must_use]
    pub fn cpu_gemm(self, cpu_gemm: CpuGemm) -> Self {
        Self { cpu_gemm, ..self }
    }

    /// Keeps downloads here, instead of in the Hugging Face cache. The layout is the same.
    #[must_use]
    pub fn cache_dir(self, directory: impl Into<PathBuf>) -> Self {
        Self { cache_dir: Some(directory.into()), ..self }
    }

    /// Also looks for a downloaded model in these caches, in order, before downloading it.
    #[must_use]
    pub fn search_dirs(self, directories: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self { search_dirs: directories.into_iter().map(Into::into).collect(), ..self }
    }

    /// Lets a short name such as `base` open the conversion that faster-whisper or its Wyoming
    /// server has downloaded, if the original is not cached. Their names such as `tiny-int8` work too.
    #[must_use]
    pub fn faster_whisper_models(self, faster_whisper_models: bool) -> Self {
        Self { faster_whisper_models, ..self }
    }

    /// Makes a model that has not been downloaded an error.
    #[must_use]
    pub fn local_files_only(self, local_files_only: bool) -> Self {
        Self { local_files_only, ..self }
    }

    /// Calls `listener` while files are being downloaded.
    #[must_use]
    pub fn on_download(self, listener: impl Fn(Download<'_>) + Send + Sync + 'static) -> Self {
        Self { on_download: Some(DownloadListener(Arc::new(listener))), ..self }
    }

    /// Whether the CPU is used if no GPU can be.
    pub(crate) fn may_fall_back(&self) -> bool {
        cfg!(feature = "cpu") && self.device == Device::Auto && !self.needs_gpu()
    }

    /// Whether a choice has been made that the CPU cannot honour.
    fn needs_gpu(&self) -> bool {
        let on_cpu = self.cpu_compute_type.unwrap_or(self.compute_type);
        self.device_indices.iter().any(|&index| index > 0)
            || ComputeType::OF_GPU_ALONE.contains(&on_cpu)
            || self.blas == Blas::Vendor
            || self.convolution == Convolution::Miopen
    }

    /// Whether a choice has been made that a GPU cannot honour.
    pub(crate) fn needs_cpu(&self) -> bool {
        matches!(self.cpu_gemm, CpuGemm::Mkl | CpuGemm::OneDnn)
    }
}

impl fmt::Debug for DownloadListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DownloadListener")
    }
}
