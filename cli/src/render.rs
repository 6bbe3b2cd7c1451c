//! `latimer render`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use latimer::{Format, Formatter, Transcript};

use crate::layout::{FORMATS, LayoutFlags};
use crate::output::Output;
use crate::{lines, terminal};

/// Over 300 hours of speech with its words.
const MAX_TRANSCRIPT_MIB: u64 = 512;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A JSON transcript by Latimer or openai-whisper, or - for standard input
    transcript: PathBuf,

    /// How to write the transcript [default: by the extension of --out, or txt]
    #[arg(long, short = 'f', value_name = "FORMAT", value_parser = formats())]
    output_format: Option<Format>,

    /// Write this file instead of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// New names for the speakers, in the order in which they first speak
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    speaker_names: Vec<String>,

    #[command(flatten)]
    layout: LayoutFlags,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(FORMATS).try_map(|name| name.parse::<Format>())
}

pub(crate) fn run(arguments: &Arguments) -> Result<ExitCode> {
    let Arguments { transcript, output_format, out, speaker_names, layout } = arguments;
    let glossary = layout.glossary()?;
    let path = Some(transcript.as_path()).filter(|&path| path != Path::new("-"));
    let name = path.map_or("standard input".into(), |path| path.display().to_string());
    let mut transcript = Transcript::from_json(&lines::whole(path, MAX_TRANSCRIPT_MIB)?)
        .map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    transcript.name_speakers(speaker_names)?;
    let Transcript { mut segments, language, warnings, origin, .. } = transcript;
    let by_name = || out.as_ref()?.extension()?.to_str()?.to_lowercase().parse().ok();
    let format = output_format.or_else(by_name).unwrap_or_default();
    ensure!(
        format != Format::Rttm && speaker_names.is_empty()
            || segments.iter().all(|it| it.speaker.is_some()),
        "{name} has no speakers; transcribe its recording with --speakers auto"
    );

    let mut refitted = Vec::new();
    for segment in &mut segments {
        refitted.extend(segment.fit_words_to_text().then_some(segment.start));
        glossary.apply(segment);
    }
    if let Some(start) = refitted.first() {
        terminal::note(format_args!(
            "{name}: words were fitted to the text and times of {} edited segment(s), the first at \
             {start} s",
            refitted.len()
        ));
    }
    let is_untimed = segments.iter().any(|it| it.words.is_empty() && !it.text.trim().is_empty());
    if layout.needs_words() && is_untimed {
        terminal::warn(format_args!(
            "{name}: the layout flags need the times of words, which some segments lack"
        ));
    }

    let has_languages = segments.iter().any(|segment| !segment.language.is_empty());
    let stem = path.and_then(Path::file_stem).unwrap_or("stdin".as_ref()).to_string_lossy();
    let options = layout.options().segment_languages(has_languages).recording_name(stem);
    let mut formatter = Formatter::new(format, &options);
    if let Some(origin) = origin.filter(|_| format == Format::Json) {
        formatter.set_origin(origin);
    }
    let inputs = Vec::from_iter([path].into_iter().chain(layout.replace.as_deref().map(Some)));
    let mut output = Output::open(out.as_deref(), &inputs)?;
    output.write(&String::from_iter(segments.iter().map(|segment| formatter.segment(segment))))?;
    output.write(&formatter.finish_with_warnings(&language, &warnings))?;
    output.finish()?;
    Ok(ExitCode::SUCCESS)
}
