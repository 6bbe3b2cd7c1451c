//! The flags that say how a model is loaded.

use std::sync::{Mutex, PoisonError};

use indicatif::{DecimalBytes, ProgressBar};
use latimer::{Blas, ComputeType, Convolution, CpuGemm, Device, Download, Graphs, LoadOptions};

use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct LoadArguments {
    /// Where to run: auto, cpu, hip or cuda, perhaps with a card's index, as in hip:1
    #[arg(long, default_value = "auto", value_parser = device)]
    device: (Device, Option<usize>),

    /// The GPUs to spread the work over, counting from 0 [default: the first discrete card]
    #[arg(long, value_name = "N,...", value_delimiter = ',', allow_negative_numbers = true)]
    device_index: Vec<usize>,

    /// The precision: auto (mostly int8 on a CPU and float16 on a GPU), stored, float32 or int4; on
    /// a CPU int16 or int8; and on a GPU float16 or bfloat16, or either after int8_ or int4_, as in
    /// int8_float16
    #[arg(long, value_name = "TYPE", default_value_t, value_parser = compute_type)]
    compute_type: ComputeType,

    /// What runs a GPU's large matmuls: auto, vendor (hipBLAS or cuBLAS) or builtin
    #[arg(long, value_name = "WHICH", default_value_t)]
    blas: Blas,

    /// What runs a GPU's convolutions: builtin, or miopen on an AMD card
    #[arg(long, value_name = "WHICH", default_value_t)]
    conv: Convolution,

    /// Whether a GPU replays decoding steps as graphs: auto (where that is known to be right), on or off
    #[arg(long, value_name = "WHEN", default_value_t)]
    graphs: Graphs,

    /// The most memory for models and their work, in MiB: of each GPU, or of the CPU for all models
    /// together [default: what the card, the machine or the container has room for]
    #[arg(long, value_name = "MIB", allow_negative_numbers = true)]
    max_memory: Option<usize>,

    /// Threads to use on a CPU [default: one for each processor]
    #[arg(long, alias = "cpu-threads", value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,

    /// What runs a CPU's large matmuls: auto, builtin, or in a build that has them, mkl or onednn
    #[arg(long, value_name = "WHICH", default_value_t)]
    cpu_gemm: CpuGemm,
}

impl LoadArguments {
    pub(crate) fn device(&self) -> Device {
        self.device.0
    }

    pub(crate) fn compute_type(&self) -> ComputeType {
        self.compute_type
    }

    /// Whether nothing is chosen that only the CPU has.
    pub(crate) fn suits_gpu(&self) -> bool {
        !self.compute_type.needs_cpu() && !matches!(self.cpu_gemm, CpuGemm::Mkl | CpuGemm::OneDnn)
    }

    /// How many devices will work at once.
    pub(crate) fn devices(&self) -> usize {
        self.device_index.len().max(1)
    }

    pub(crate) fn options(&self) -> LoadOptions {
        let threads = self.threads.map_or(0, usize::from);
        let options = LoadOptions::default()
            .device(self.device())
            .device_indices(
                self.device_index
                    .iter()
                    .copied()
                    .chain(self.device.1.filter(|_| self.device_index.is_empty())),
            )
            .compute_type(self.compute_type)
            .blas(self.blas)
            .convolution(self.conv)
            .graphs(self.graphs)
            .threads(threads)
            .cpu_gemm(self.cpu_gemm)
            .on_download(download_bar());
        match self.max_memory {
            Some(mebibytes) => options.max_memory(mebibytes.saturating_mul(1 << 20)),
            None => options,
        }
    }
}

fn device(text: &str) -> anyhow::Result<(Device, Option<usize>)> {
    let (name, index) = text.split_once(':').map_or((text, None), |(name, at)| (name, Some(at)));
    Ok((name.parse()?, index.map(str::parse).transpose()?))
}

/// Also takes two of CTranslate2's names.
fn compute_type(name: &str) -> latimer::Result<ComputeType> {
    match name {
        "default" => Ok(ComputeType::Auto),
        "int8_float32" => Ok(ComputeType::Int8),
        _ => name.parse(),
    }
}

/// Announces each download, and shows its progress.
pub(crate) fn download_bar() -> impl Fn(Download<'_>) {
    let current: Mutex<Option<(String, ProgressBar)>> = Mutex::default();
    let announced: Mutex<String> = Mutex::default();
    move |Download { model, cache, file, done, total, .. }| {
        if std::mem::replace(
            &mut *announced.lock().unwrap_or_else(PoisonError::into_inner),
            model.into(),
        ) != model
        {
            terminal::note(format_args!("Fetching {model} into {}", cache.display()));
        }
        let mut current = current.lock().unwrap_or_else(PoisonError::into_inner);
        current.take_if(|(name, _)| name != file);
        let (_, bar) = current.get_or_insert_with(|| {
            terminal::note(format_args!("Downloading {file} ({})", DecimalBytes(total)));
            (
                file.to_owned(),
                terminal::bar(
                    total,
                    "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
                ),
            )
        });
        bar.set_position(done);
        if done >= total {
            bar.finish_and_clear();
        }
    }
}
