//! Fast inference for Whisper and Transformer models, on CPUs and GPUs.
//!
//! ```no_run
//! use latimer::{TranscribeOptions, Whisper};
//!
//! let whisper = Whisper::load("base")?;
//! let transcript = whisper.transcribe("interview.mp3", &TranscribeOptions::default())?;
//! println!("{}", transcript.text());
//! # Ok::<(), latimer::Error>(())
//! ```
//!
//! [`Translator`] translates text, [`Generator`] continues it and [`Encoder`] embeds it. [`Wav2Vec2`]
//! is the other kind of model for speech.
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `cpu` | [`Device::Cpu`] |
//! | `cuda` | [`Device::Cuda`]. NVIDIA's libraries are looked for at run time, and only if needed |
//! | `hip` | [`Device::Hip`], likewise with AMD's libraries |
//! | `hub` | Loading models by name, from the Hugging Face Hub or its cache |
//!
//! Those are on by default. `mkl` and `onednn` add the libraries of [`CpuGemm`], which must be
//! installed. The library prints nothing. A result holds its own warnings, and the log goes
//! through [`tracing`].

#![forbid(unsafe_code)]

mod audio;
mod bench;
mod convert;
mod device;
pub mod doctor;
mod encoder;
mod error;
mod format;
mod generator;
mod load;
mod locate;
mod names;
mod pending;
mod preflight;
mod profile;
mod translator;
mod wav2vec2;
mod whisper;

pub use audio::{Audio, AudioTrack, Channels, SampleFormat};
pub use bench::{BenchOptions, Benchmark, bench};
pub use convert::{ConvertOptions, convert};
pub use device::{
    Blas, ComputeType, Convolution, CpuGemm, Device, Graphs, prepare_process, trim_heap,
};
pub use encoder::Encoder;
pub use error::{Error, ErrorKind};
pub use format::{Format, FormatOptions, Formatter};
pub use generator::{Generation, Generator};
pub use latimer_audio::{NOTES, find_language};
pub use latimer_models_transformer::ctc::CtcOptions;
pub use latimer_models_transformer::embed::{EmbedOptions, Embedding, HiddenStates};
pub use latimer_models_transformer::generate::{
    Completion, Finish, GenerateOptions, Message, Step,
};
pub use latimer_models_transformer::text::SupportedLanguages;
pub use latimer_models_transformer::translate::{
    Hypothesis, Score, Token, TokenTranslation, TranslateOptions, Translation,
};
pub use latimer_models_transformer::{Quantization, ndarray};
pub use latimer_models_whisper::{Segment, Task, TranscribeOptions, Word};
pub use load::{Download, LoadOptions};
pub use locate::{ModelKind, find_model, is_local};
pub use pending::Pending;
pub use preflight::{
    check_audio, check_generate_options, check_transcribe_options, check_translate_options,
};
pub use profile::{OpProfile, Profile, Stage};
pub use translator::Translator;
pub use wav2vec2::{CtcTranscription, Wav2Vec2};
pub use whisper::*;

/// A result whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
