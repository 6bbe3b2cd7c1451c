//! What a caller can choose about loading a model.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use latimer_engine_core::setters;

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
    pub(crate) is_reload: bool,
    pub(crate) speaker_model: Option<PathBuf>,
    pub(crate) on_download: Option<DownloadListener>,
}

#[derive(Clone)]
pub(crate) struct DownloadListener(pub Arc<dyn Fn(Download<'_>) + Send + Sync>);

/// How far the download of one of a model's files has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Download<'a> {
    /// The model's hub id.
    pub model: &'a str,
    /// The cache that it goes to.
    pub cache: &'a Path,
    /// The file's name.
    pub file: &'a str,
    /// The bytes that have arrived.
    pub done: u64,
    /// The file's size in bytes.
    pub total: u64,
}

impl LoadOptions {
    setters! {
        /// Where the model runs. A named device that is unavailable is an error.
        device(choice: Device) => device: choice;
        /// Which of several GPUs, counting from zero. By default it is the first discrete GPU.
        device_index(index: usize) => device_indices: vec![index];
        /// Loads a replica of the model on each of these GPUs. Each window of speech or text then goes to the
        /// one with the least work.
        device_indices(indices: impl IntoIterator<Item = usize>)
            => device_indices: indices.into_iter().collect();
        /// The precision that it runs in.
        compute_type(choice: ComputeType) => compute_type: choice;
        /// The precision on the CPU, in place of [`compute_type`](Self::compute_type). With it,
        /// [`Device::Auto`] can go on with the CPU even if only a GPU has the other.
        cpu_compute_type(compute_type: ComputeType) => cpu_compute_type: Some(compute_type);
        /// Whether a GPU captures its decoding steps as graphs, and replays them.
        graphs(choice: Graphs) => graphs: choice;
        /// What runs large matmuls on a GPU.
        blas(choice: Blas) => blas: choice;
        /// What runs convolutions on a GPU.
        convolution(choice: Convolution) => convolution: choice;
        /// The most bytes that weights, caches and batches may take. Requests wait or run in smaller
        /// batches to fit, and only one that does not fit alone fails.
        ///
        /// On a GPU this is for each GPU and model, and the default is all that is free. On the CPU
        /// all the models of the process share one budget, which is the lowest that any was loaded
        /// with. By default that follows from the machine's memory and the process's limits.
        max_memory(bytes: usize) => max_memory: Some(bytes);
        /// The threads that it uses on a CPU, at most 1,024. Zero, the default, means one for each
        /// processor that the process may use.
        threads(count: usize) => threads: count;
        /// What runs large matmuls on a CPU. Naming a library also chooses the CPU.
        cpu_gemm(choice: CpuGemm) => cpu_gemm: choice;
        /// Keeps downloads here, instead of in the Hugging Face cache. The layout is the same.
        cache_dir(directory: impl Into<PathBuf>) => cache_dir: Some(directory.into());
        /// Also looks for a downloaded model in these caches, in order, before downloading it.
        search_dirs(directories: impl IntoIterator<Item: Into<PathBuf>>)
            => search_dirs: directories.into_iter().map(Into::into).collect();
        /// Lets a short name such as `base` open the conversion that faster-whisper or its Wyoming
        /// server has downloaded, if the original is not cached. Their names such as `tiny-int8` work too.
        faster_whisper_models(on: bool) => faster_whisper_models: on;
        /// Makes a model that has not been downloaded an error.
        local_files_only(on: bool) => local_files_only: on;
        /// Whether the model was loaded before. It is then not downloaded, but its speaker model may be.
        reload(on: bool) => is_reload: on;
        /// The CAM++ that a speech model labels speakers with: a hub id, a directory or a checkpoint.
        /// It is loaded at once. Without it, `funasr/campplus` is loaded when speakers are first asked for.
        speaker_model(model: impl Into<PathBuf>) => speaker_model: Some(model.into());
        /// Calls `listener` while files are being downloaded.
        on_download(listener: impl Fn(Download<'_>) + Send + Sync + 'static)
            => on_download: Some(DownloadListener(Arc::new(listener)));
    }

    #[cfg(feature = "hub")]
    pub(crate) fn is_offline(&self) -> bool {
        self.local_files_only || self.is_reload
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

/// Defines `load` and `load_with` for a type that has `open`. That is not generic, so a model's code
/// is compiled in this crate, and not again in each that uses it.
macro_rules! loaders {
    () => {
        /// Loads a model on the best device there is. Another kind of model is an error.
        ///
        /// `model` is a Hugging Face or CTranslate2 directory, a hub id, or for speech a short name
        /// such as `tiny`, `base.en`, `large-v3`, `turbo` or `parakeet`.
        pub fn load(model: impl AsRef<Path>) -> Result<Self> {
            Self::open(model.as_ref(), &LoadOptions::default())
        }

        /// Loads a model, named as for [`load`](Self::load), as `options` say.
        pub fn load_with(model: impl AsRef<Path>, options: &LoadOptions) -> Result<Self> {
            Self::open(model.as_ref(), options)
        }
    };
}
pub(crate) use loaders;

impl fmt::Debug for DownloadListener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("DownloadListener")
    }
}
