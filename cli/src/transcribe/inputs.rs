//! The recordings that the command line names.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use anyhow::anyhow;
use latimer::{Audio, AudioTrack, Channels, Microphone, SampleFormat};
use walkdir::{DirEntry, WalkDir};

use crate::{paths, terminal};

/// How many of the files that are passed over in a folder are named.
const NAMED: usize = 3;
const MICROPHONE: &str = "microphone";

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(super) struct InputFlags {
    /// Audio or video files, folders of them, or - for standard input
    #[arg(required_unless_present_any = ["microphone", "list_microphones"], value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Transcribe the default microphone, or the one with NAME in its name, until Ctrl-C
    #[arg(long, value_name = "NAME", conflicts_with_all = ["files", "raw_rate", "track"])]
    pub microphone: Option<Option<String>>,

    /// Print the id and the name of each microphone
    #[arg(long, conflicts_with_all = ["files", "microphone"])]
    pub list_microphones: bool,

    /// The audio track: its number (from 1) or its language. auto takes the one in --language, or else the file's default
    #[arg(long, value_name = "auto|N|LANGUAGE", default_value = "auto")]
    track: AudioTrack,

    /// Transcribe the mix, channel N (from 1), or each channel on its own, with labels
    #[arg(long, value_name = "mix|N|split", default_value = "mix")]
    channel: Channels,

    /// The input is raw PCM with no header, at this many samples a second
    #[arg(long, value_name = "HZ")]
    raw_rate: Option<u32>,

    /// The channels of raw PCM
    #[arg(long, value_name = "N", default_value_t = 1, requires = "raw_rate")]
    raw_channels: u16,

    /// Its samples: u8, s16le, s16be, s24le, s32le, f32le, f64le, alaw or mulaw
    #[arg(long, value_name = "FORMAT", default_value = "s16le", requires = "raw_rate")]
    raw_format: SampleFormat,
}

pub(super) struct Input {
    /// Standard input and the microphone have none.
    pub path: Option<PathBuf>,
    /// What its transcripts are named after: its own name, or its path within a folder.
    pub name: PathBuf,
}

/// Which of each file's sound is transcribed.
#[derive(Clone)]
pub(super) struct Selection {
    pub track: AudioTrack,
    /// Those whose tracks are preferred.
    pub languages: Vec<String>,
    /// Without one, all are mixed.
    pub channel: Option<usize>,
}

impl InputFlags {
    pub(super) fn selection(&self, languages: &[String]) -> Selection {
        let languages = languages.to_vec();
        let channel = if let Channels::One(number) = self.channel { Some(number) } else { None };
        Selection { track: self.track.clone(), languages, channel }
    }

    /// Every recording, with those in a folder in order of name. Folders that cannot be listed, or
    /// hold no recording, are passed to `fail`.
    pub(super) fn list(&self, fail: &mut impl FnMut(&Path, anyhow::Error)) -> Vec<Input> {
        if self.microphone.is_some() {
            return vec![Input { path: None, name: MICROPHONE.into() }];
        }
        let mut inputs: Vec<Input> = Vec::new();
        let files = self
            .files
            .iter()
            .flat_map(|file| paths::expand_wildcards(file).map_err(|failure| fail(file, failure)));
        for file in &Vec::from_iter(files.flatten()) {
            if file.as_os_str() == "-" && inputs.iter().any(|input| input.path.is_none()) {
                fail(file, anyhow!("standard input can be read only once"));
            } else if file.as_os_str() == "-" {
                inputs.push(Input { path: None, name: "stdin".into() });
            } else if paths::is_dir(file) {
                let found = self.walk(file, fail);
                if found.is_empty() {
                    fail(
                        file,
                        anyhow!("{} is a folder with no audio or video files", file.display()),
                    );
                }
                inputs.extend(found);
            } else {
                let name = file.file_name().unwrap_or_default().into();
                inputs.push(Input { path: Some(file.clone()), name });
            }
        }
        inputs
    }

    /// The microphone, if one was asked for. It does not record yet.
    pub(super) fn open_microphone(&self) -> anyhow::Result<Option<Audio>> {
        let opened = self.microphone.as_ref().map(|name| Microphone::open(name.as_deref()));
        Ok(opened.transpose()?.map(|microphone| self.with_flags(microphone.into())))
    }

    pub(super) fn audio(&self, input: &Input) -> Audio {
        self.with_flags(match &input.path {
            Some(path) => Audio::file(path),
            None => Audio::stream(io::stdin(), &input.to_string()),
        })
    }

    /// Checks that `input` can be opened. A pipe can be read only once, so it is left alone, and
    /// only the flags that describe its raw samples are checked.
    pub(super) fn check(&self, input: &Input, languages: &[String]) -> anyhow::Result<()> {
        let is_pipe = |path: &PathBuf| {
            paths::is_windows_device(path) || path.metadata().is_ok_and(|file| !file.is_file())
        };
        let audio = match (input.path.as_ref().is_none_or(is_pipe), self.raw_rate) {
            (false, _) => self.audio(input),
            (true, Some(_)) => self.with_flags(Audio::stream(io::repeat(0), &input.to_string())),
            (true, None) => return Ok(()),
        };
        Ok(latimer::check_audio(audio.prefer_languages(languages))?)
    }

    fn with_flags(&self, audio: Audio) -> Audio {
        let audio = audio.track(self.track.clone()).channels(self.channel);
        match self.raw_rate {
            Some(rate) => audio.raw(rate, self.raw_channels, self.raw_format),
            None => audio,
        }
    }

    /// Hidden files are left out, since macOS leaves one named like each file that it copies.
    fn walk(&self, folder: &Path, fail: &mut impl FnMut(&Path, anyhow::Error)) -> Vec<Input> {
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !paths::is_hidden(entry.path());
        let is_wanted = |path: &Path| match self.raw_rate {
            Some(_) => path
                .extension()
                .is_some_and(|end| ["raw", "pcm"].iter().any(|raw| end.eq_ignore_ascii_case(raw))),
            None => Audio::is_recording(path),
        };
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        let mut report = |error: walkdir::Error| {
            // An error with no I/O cause is a link to a parent folder, whose files are listed anyway.
            if let (path, Some(cause)) = (error.path().unwrap_or(folder), error.io_error()) {
                let link = if path.is_symlink() { "the target of the link " } else { "" };
                fail(path, anyhow!("cannot read {link}{}: {cause}", path.display()));
            }
        };
        let entries =
            entries.filter_entry(is_shown).filter_map(|entry| entry.map_err(&mut report).ok());
        let (files, others): (Vec<_>, Vec<_>) = entries
            .filter(|entry| !entry.file_type().is_dir())
            .map(DirEntry::into_path)
            .partition(|path| path.is_file() && is_wanted(path));
        if !files.is_empty() && !others.is_empty() {
            terminal::note(format_args!("{}: {}", folder.display(), summary(&others, folder)));
        }
        let input = |path: PathBuf| Input {
            name: path.strip_prefix(folder).unwrap_or(&path).into(),
            path: Some(path),
        };
        files.into_iter().map(input).collect()
    }
}

/// Such as `passed over 2 files that are not recordings: a.txt, b.jpg`.
fn summary(others: &[PathBuf], folder: &Path) -> String {
    let name = |path: &PathBuf| path.strip_prefix(folder).unwrap_or(path).display().to_string();
    let names = Vec::from_iter(others.iter().take(NAMED).map(name)).join(", ");
    match others.len() {
        1 => format!("passed over 1 file that is not a recording: {names}"),
        count @ ..=NAMED => format!("passed over {count} files that are not recordings: {names}"),
        count => format!("passed over {count} files that are not recordings, such as {names}"),
    }
}

impl Input {
    /// Whether it is a regular file, and so can be read again.
    pub(super) fn is_file(&self) -> bool {
        self.path.as_deref().is_some_and(paths::is_regular)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.display().fmt(f),
            None if self.name == Path::new(MICROPHONE) => f.write_str("the microphone"),
            None => f.write_str("standard input"),
        }
    }
}
