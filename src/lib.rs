//! Fast inference for speech and Transformer models, on CPUs and GPUs.
//!
//! ```no_run
//! use latimer::{TranscribeOptions, Transcriber};
//!
//! let model = Transcriber::load("base")?;
//! let transcript = model.transcribe("interview.mp3", &TranscribeOptions::default())?;
//! println!("{}", transcript.text());
//! # Ok::<(), latimer::Error>(())
//! ```
//!
//! [`Translator`] translates text, [`Generator`] continues it, [`Encoder`] embeds it and [`Reranker`] ranks it. What they
//! `submit` is a future, which any async runtime can await.
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `cpu` | [`Device::Cpu`] |
//! | `cuda` | [`Device::Cuda`]. NVIDIA's libraries are looked for at run time, and only if needed |
//! | `hip` | [`Device::Hip`], likewise with AMD's libraries |
//! | `hub` | Loading models by name, from the Hugging Face Hub or its cache |
//! | `microphone` | [`Microphone`]. On Linux, ALSA is looked for at run time |
//!
//! Those are on by default. `mkl` and `onednn` add the libraries of [`CpuGemm`], which must be
//! installed. The library prints nothing. A result holds its own warnings, and the log goes
//! through [`tracing`].

#![forbid(unsafe_code)]

mod bench;
mod convert;
mod detection;
mod device;
mod directions;
pub mod doctor;
mod encoder;
mod error;
mod generator;
mod live;
mod load;
mod locate;
#[cfg(all(doctest, feature = "cpu", feature = "hub"))]
mod manual;
#[cfg(feature = "microphone")]
mod microphone;
mod names;
mod pending;
mod preflight;
mod profile;
mod reranker;
mod speakers;
mod transcriber;
mod transcription;
mod translator;
pub mod window;

pub use bench::{BenchOptions, Benchmark, bench};
pub use convert::{ConvertOptions, convert};
pub use detection::{Detection, language_name};
pub use device::{
    Blas, ComputeType, Convolution, CpuGemm, Device, Graphs, prepare_process, trim_heap,
};
pub use directions::{Directions, Route};
pub use encoder::Encoder;
pub use error::{Error, ErrorKind};
pub use generator::{Generation, Generator};
pub use latimer_models_transformer::embed::{EmbedOptions, Embedding, HiddenStates};
pub use latimer_models_transformer::generate::{
    Completion, Finish, GenerateOptions, Message, Step,
};
pub use latimer_models_transformer::rerank::Relevance;
pub use latimer_models_transformer::text::SupportedLanguages;
pub use latimer_models_transformer::translate::{
    Hypothesis, Score, TokenTranslation, TranslateOptions, Translation,
};
pub use latimer_models_transformer::{Quantization, ndarray};
pub use latimer_speech::{
    Audio, AudioTrack, Channels, Format, FormatOptions, Formatter, Glossary, LiveEvent, LiveInput,
    LiveStopper, NOTES, OptionInfo, Origin, SampleFormat, Segment, Setter, Speakers, Subtitles,
    Task, TranscribeOptions, Transcript, Utterance, Word, find_language,
};
pub use live::LiveSession;
pub use load::{Download, LoadOptions};
pub use locate::{ModelKind, find_model, full_name, is_local};
pub use pending::{Pending, Token};
pub use preflight::{
    check_audio, check_generate_options, check_transcribe_options, check_translate_options,
};
pub use profile::{OpProfile, Profile, Stage};
pub use reranker::Reranker;
pub use transcriber::{Transcriber, Wav2Vec2, Whisper};
pub use transcription::{Transcription, Transcriptions};
pub use translator::Translator;
#[cfg(feature = "hub")]
pub use {latimer_hub::StoredModel, locate::stored::ModelCache};
#[cfg(feature = "microphone")]
pub use {latimer_microphone::MicrophoneInfo, microphone::Microphone};

/// What a speech model of your own implements, to become a [`Transcriber`].
pub mod speech {
    pub use latimer_engine_core::{Error, Result};
    pub use latimer_speech::{
        Capabilities, Clips, Language, Output, Pass, Recognizer, Request, TimedWord, Timeline,
        Window,
    };
}

/// A result whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
