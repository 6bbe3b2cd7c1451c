//! `cargo xtask fixtures`: regenerates `samples` and `tests/fixtures` with other people's tools.

use anyhow::Result;

use crate::model::{self, Format};
use crate::python::{Packages, Python};
use crate::{process, speakers};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The parts to regenerate
    #[arg(default_values = ["audio", "speech", "parakeet", "speakers", "stacks", "tokenizers", "rerankers", "tracks", "translation", "searches", "generation", "whisper"])]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// A tone in several encodings
    Audio,
    /// Transformers' results under each key of a model's generation_config.json
    Generation,
    /// A tiny random Parakeet with each head, and Transformers' results with them
    Parakeet,
    /// Tiny random cross-encoders, and sentence-transformers' results with them
    Rerankers,
    /// CTranslate2's results under each option of its search
    Searches,
    /// A tiny random CAM++ with its embeddings, and a conversation of three voices
    Speakers,
    /// The sample, other speech, and faster-whisper's results on them; needs espeak-ng
    Speech,
    /// Tiny random decoder-only, encoder-only and wav2vec2 models, and Transformers' results with them
    Stacks,
    /// A tiny tokenizer of each family, and the results of its makers' library
    Tokenizers,
    /// Recordings with several audio tracks, and with surround sound
    Tracks,
    /// Tiny random text models, and CTranslate2's results with them
    Translation,
    /// Tiny random models, and Transformers' results with them
    Whisper,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let script = |packages, name| Python::with(packages).map(|python| python.script(name));
    for part in &options.parts {
        match part {
            Part::Audio => process::run(&mut script(Packages::Voice, "make_tones.py")?)?,
            Part::Generation => {
                process::run(&mut script(Packages::Converter, "expect_generation.py")?)?;
            }
            Part::Parakeet => process::run(&mut script(Packages::Parakeet, "make_parakeets.py")?)?,
            Part::Searches => process::run(&mut script(Packages::Peer, "expect_searches.py")?)?,
            Part::Speakers => {
                process::run(
                    script(Packages::Parakeet, "make_speaker_model.py")?.arg(speakers::model()?),
                )?;
                process::run(&mut script(Packages::Voice, "make_conversation.py")?)?;
            }
            Part::Speech => {
                let model = model::whisper("tiny", Format::Ct2)?;
                process::run(&mut script(Packages::Voice, "make_speech.py")?)?;
                process::run(script(Packages::Peer, "expect_speech.py")?.arg(model))?;
            }
            Part::Stacks => {
                process::run(&mut script(Packages::Converter, "make_stacks.py")?)?;
                process::run(&mut script(Packages::Converter, "expect_settings.py")?)?;
            }
            Part::Rerankers => {
                process::run(&mut script(Packages::Converter, "make_rerankers.py")?)?
            }
            Part::Tokenizers => {
                process::run(&mut script(Packages::Converter, "make_tokenizers.py")?)?;
            }
            Part::Tracks => process::run(&mut script(Packages::Voice, "make_tracks.py")?)?,
            Part::Translation => {
                process::run(&mut script(Packages::Converter, "make_translators.py")?)?;
            }
            Part::Whisper => process::run(&mut script(Packages::Converter, "make_models.py")?)?,
        }
    }
    Ok(())
}
