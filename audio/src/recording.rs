//! An opened recording, before the choice of what to do with its channels.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::iter;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::channels::ChannelSelection;
use crate::container;
use crate::damage::DamageReport;
use crate::decoder::Decoder;
use crate::ffmpeg::{self, Rewindable, Source};
use crate::input::{Input, seekable_len};
use crate::reader::Buffers;
use crate::tracks::TrackSelector;
use crate::{Error, ErrorKind, NOTES, RawPcm, Reader, SplitReader, TrackChoice, Warnings};

/// Each channel that is kept apart has a resampler of its own.
pub(crate) const MAX_SPLIT_CHANNELS: usize = 64;

/// A recording whose header and first samples have been read.
///
/// Its format is recognised by content. [`mix`](Self::mix), [`channel`](Self::channel) and
/// [`split`](Self::split) read it, once, from start to end.
pub struct Recording {
    name: PathBuf,
    buffers: Buffers,
    channels: usize,
    duration: Option<Duration>,
    warnings: Warnings,
}

/// What a recording declares.
struct Header {
    /// Which of its tracks is read, if it has several.
    note: Option<String>,
    seconds: Option<f64>,
    channels: Option<usize>,
}

/// How to open a recording.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// The layout of samples that have no header.
    pub raw: Option<RawPcm>,
    /// Which audio track to read. If there are several, a message to [`NOTES`] lists them.
    pub track: TrackChoice,
    /// Whether a format that has no decoder here goes through the `ffmpeg` on the path.
    pub ffmpeg: bool,
}

impl Recording {
    /// Opens a file, or a named pipe.
    ///
    /// # Errors
    ///
    /// If it cannot be opened, has no audio in a supported format, is too damaged to give any, or
    /// has a sample rate outside 4 to 384 kHz.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::open_with(path, OpenOptions::default())
    }

    /// Like [`Self::open`], with `options`.
    ///
    /// # Errors
    ///
    /// Also if there is no such track, or raw PCM's rate or number of channels is out of range.
    pub fn open_with(path: &Path, options: OpenOptions) -> Result<Self, Error> {
        let source = open_file(path).map(|file| source_of(file, Some(path)));
        source
            .and_then(|source| Self::new(source, path, options))
            .map_err(|kind| kind.at(Some(path)))
    }

    /// The same for a file that is open already, which is read from its start. Errors and warnings
    /// call it `name`.
    ///
    /// # Errors
    ///
    /// As [`Self::open_with`], and if the file cannot seek.
    pub fn from_file(mut file: File, name: &Path, options: OpenOptions) -> Result<Self, Error> {
        let source = file.rewind().map(|()| source_of(file, None)).map_err(ErrorKind::Io);
        source
            .and_then(|source| Self::new(source, name, options))
            .map_err(|kind| kind.at(Some(name)))
    }

    /// Reads from a source that cannot seek, such as standard input, and waits for its first
    /// samples. Errors and warnings call it `name`.
    ///
    /// # Errors
    ///
    /// As [`Self::open_with`], and if the index comes after the audio.
    pub fn from_pipe_with(
        pipe: impl Read + Send + 'static,
        name: &Path,
        options: OpenOptions,
    ) -> Result<Self, Error> {
        Self::new(Source::Pipe(Rewindable::new(pipe)), name, options)
            .map_err(|kind| kind.at(Some(name)))
    }

    /// The number of the track that `options` take from the file at `path`, if that has several.
    ///
    /// # Errors
    ///
    /// As [`Self::open_with`].
    pub fn chosen_track(path: &Path, options: OpenOptions) -> Result<Option<usize>, Error> {
        let mut selector = TrackSelector::new(options.track);
        let mut choose = || {
            let source = source_of(open_file(path)?, Some(path));
            match container::open(&mut input_of(&source)?, &mut selector) {
                Err(error) if options.ffmpeg && ffmpeg::may_help(&error) => {
                    ffmpeg::Track::choose(source, &mut selector, error).map(drop)
                }
                outcome => outcome.map(drop),
            }
        };
        choose().map(|()| selector.number).map_err(|kind| kind.at(Some(path)))
    }

    fn new(source: Source, name: &Path, options: OpenOptions) -> Result<Self, ErrorKind> {
        let error = match Self::decoded_here(input_of(&source)?, name, &options) {
            Err(error) if options.ffmpeg && options.raw.is_none() && ffmpeg::may_help(&error) => {
                error
            }
            outcome => {
                if let Source::Pipe(pipe) = source {
                    pipe.forget();
                }
                return outcome;
            }
        };
        let (mut selector, warnings) = (TrackSelector::new(options.track), Warnings::default());
        let track = ffmpeg::Track::choose(source, &mut selector, error)?;
        let header = Header { note: selector.note, seconds: track.seconds, channels: None };
        Self::starting(name, header, track.read(name, &warnings)?, warnings)
    }

    fn decoded_here(
        mut input: Input,
        name: &Path,
        options: &OpenOptions,
    ) -> Result<Self, ErrorKind> {
        let mut selector = TrackSelector::new(options.track.clone());
        let track = match options.raw {
            Some(pcm) => selector.only(Ok(container::open_raw(&input, pcm.block_format()?)))?,
            None => container::open(&mut input, &mut selector)?,
        };
        let header = Header {
            note: selector.note.take(),
            seconds: track.seconds,
            channels: track.codec.channels(),
        };
        let warnings = Warnings::default();
        let decoder =
            Decoder::new(input, selector, track, DamageReport::new(name, warnings.clone()));
        Self::starting(name, header, Box::new(decoder), warnings)
    }

    /// Waits for the first of `buffers`.
    fn starting(
        name: &Path,
        header: Header,
        mut buffers: Buffers,
        warnings: Warnings,
    ) -> Result<Self, ErrorKind> {
        // Headers are often wrong about channels, and HE-AAC may have more than it declares.
        let (channels, buffers): (_, Buffers) = match buffers.next().transpose()? {
            Some(first) => (first.channels.len(), Box::new(iter::once(Ok(first)).chain(buffers))),
            None => (header.channels.unwrap_or(1), Box::new(iter::empty())),
        };
        if let Some(note) = header.note {
            tracing::info!(target: NOTES, "{}: {note}", name.display());
        }
        let duration = header.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = duration.filter(|duration| !duration.is_zero());
        Ok(Self { name: name.to_owned(), buffers, channels, duration, warnings })
    }

    /// How many channels it starts with.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The length that the header declares or the file's size suggests. It is a hint for showing
    /// progress, and may be wrong by any amount: reading never depends on it.
    pub fn duration_hint(&self) -> Option<Duration> {
        self.duration
    }

    /// Warnings about damage and the downmix, added as it is read. Each is also a `tracing` event.
    pub fn warnings(&self) -> Warnings {
        self.warnings.clone()
    }

    /// Reads a mix of the channels, with a warning if they cancel each other. In surround sound it
    /// favours the centre and drops the low-frequency channel. Otherwise it is their mean.
    pub fn mix(self) -> Reader {
        let selection = ChannelSelection::mix(&self.name, self.warnings());
        Reader(self.select(selection))
    }

    /// Reads one channel, counting from 1. In stereo, 1 is the left.
    ///
    /// # Errors
    ///
    /// If the recording has no such channel.
    pub fn channel(self, number: usize) -> Result<Reader, Error> {
        if !(1..=self.channels).contains(&number) {
            let channels = self.channels;
            return Err(ErrorKind::NoSuchChannel { number, channels }.at(Some(&self.name)));
        }
        Ok(Reader(self.select(ChannelSelection::One(number - 1))))
    }

    /// Reads all channels, kept apart.
    ///
    /// # Errors
    ///
    /// If there are more than 64.
    pub fn split(self) -> Result<SplitReader, Error> {
        if self.channels > MAX_SPLIT_CHANNELS {
            return Err(ErrorKind::TooManyToSplit(self.channels).at(Some(&self.name)));
        }
        let selection = ChannelSelection::split(&self.name, self.channels, self.warnings());
        Ok(self.select(selection))
    }

    fn select(self, selection: ChannelSelection) -> SplitReader {
        SplitReader::new(Some(self.name), self.buffers, selection)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("name", &self.name).finish_non_exhaustive()
    }
}

fn source_of(file: File, path: Option<&Path>) -> Source {
    match seekable_len(&file) {
        Some(_) => Source::File(file, path.map(Path::to_owned)),
        None => Source::Pipe(Rewindable::new(file)),
    }
}

fn input_of(source: &Source) -> Result<Input, ErrorKind> {
    match source {
        Source::File(file, _) => file.try_clone().map(Input::file).map_err(ErrorKind::Io),
        Source::Pipe(pipe) => Ok(Input::pipe(pipe.clone())),
    }
}

fn open_file(path: &Path) -> Result<File, ErrorKind> {
    // Unix opens a directory and fails later; Windows calls it a matter of permissions. The path is
    // not examined first, since on Windows that would use up a named pipe's one connection.
    match File::open(path) {
        Ok(file) if file.metadata().is_ok_and(|info| info.is_dir()) => Err(ErrorKind::Directory),
        Ok(file) => Ok(file),
        Err(_) if path.is_dir() => Err(ErrorKind::Directory),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ErrorKind::Missing),
        Err(error) => Err(ErrorKind::Io(error)),
    }
}
