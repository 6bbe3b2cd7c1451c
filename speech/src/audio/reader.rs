//! Opens a recording, and hands its samples to a channel for each track.

use async_channel::{Receiver, Sender};
use futures_lite::future::yield_now;
use latimer_audio::{OpenOptions, Reader, Recording, Warnings};
use latimer_engine_core::{Result, ensure_request};

use super::{Audio, Channels, Source, unreadable};
use crate::SAMPLE_RATE;

/// The messages that a track may be behind by before reading waits.
const CAPACITY: usize = 2;

/// One track's samples, in chunks. An empty chunk marks their end.
pub(crate) type Samples = Receiver<Chunk>;
type Chunk = Result<Vec<f32>>;

/// A recording whose samples are on their way.
pub(crate) struct Opened {
    /// At least one: the mix, or channels with their numbers.
    pub tracks: Vec<(Option<usize>, Samples)>,
    /// The length in seconds that it claims to have.
    pub duration: Option<f64>,
    /// What reading it has lost so far.
    pub warnings: Warnings,
    /// What messages call it.
    pub name: String,
}

/// Each item has a chunk for every track.
type Chunks = Box<dyn Iterator<Item = Result<Vec<Vec<f32>>, latimer_audio::Error>> + Send>;

impl Audio {
    /// Checks that it can be opened, and has the chosen track and channel. Only its start is read.
    pub fn check(self) -> Result<()> {
        // Its notes and warnings come when it is transcribed.
        let silent = tracing::subscriber::NoSubscriber::default();
        tracing::subscriber::with_default(silent, || self.open().map(drop))
    }

    /// Its samples as a model gets them: mono, at 16 kHz, on the transcript's clock. Of split channels,
    /// they are the first's.
    pub fn decode(self) -> Result<impl Iterator<Item = Result<Vec<f32>>> + Send> {
        let (limit, mut total) = (self.max_duration, 0);
        Ok(self.open()?.1.map(move |tracks| {
            let samples = tracks.map_err(unreadable)?.swap_remove(0);
            total += samples.len();
            check_length(total as f64 / SAMPLE_RATE, limit).map(|()| samples)
        }))
    }

    /// Whether opening or reading it may wait for ever, as with a pipe.
    pub(crate) fn may_block(&self) -> bool {
        match &self.source {
            // On Windows, asking about a named pipe connects to it.
            Source::File(path) => cfg!(windows) || !path.is_file(),
            Source::Stream(..) => true,
            Source::Opened(..) | Source::Samples(..) => false,
        }
    }

    /// Opens it, tells `opened`, and reads it until it ends or no track is wanted. Chunks have at
    /// least `least` samples, but for the last.
    pub(crate) async fn read(self, opened: Sender<Result<Opened>>, least: usize) {
        let (limit, mut total) = (self.max_duration, 0);
        let (mut chunks, senders) = match self.open() {
            Ok((recording, chunks, senders)) => {
                _ = opened.try_send(Ok(recording));
                (chunks, senders)
            }
            Err(error) => return opened.try_send(Err(error)).unwrap_or_default(),
        };
        drop(opened);
        let mut end = None;
        while end.is_none() && senders.iter().any(|sender| !sender.is_closed()) {
            let mut gathered = vec![Vec::new(); senders.len()];
            while end.is_none() && gathered[0].len() < least {
                let next = chunks.next().map(|next| {
                    let next = next.map_err(unreadable)?;
                    total += next[0].len();
                    check_length(total as f64 / SAMPLE_RATE, limit).map(|()| next)
                });
                match next {
                    Some(Ok(next)) => gathered.iter_mut().zip(next).for_each(|(a, b)| a.extend(b)),
                    Some(Err(error)) => end = Some(Err(error)),
                    None => end = Some(Ok(Vec::new())),
                }
            }
            for (sender, samples) in senders.iter().zip(gathered) {
                if !samples.is_empty() {
                    _ = sender.send(Ok(samples)).await;
                }
                if let Some(end) = end.clone() {
                    _ = sender.send(end).await;
                }
            }
            yield_now().await;
        }
    }

    fn open(self) -> Result<(Opened, Chunks, Vec<Sender<Chunk>>)> {
        let one = |reader: Reader| Box::new(reader.map(|chunk| Ok(vec![chunk?]))) as Chunks;
        let options = OpenOptions {
            raw: self.raw,
            track: self.track.choice(self.languages),
            ffmpeg: self.ffmpeg,
        };
        let decode = |file: Recording| {
            let duration = file.duration_hint().map(|duration| duration.as_secs_f64());
            let (warnings, all) = (file.warnings(), (1..=file.channels()).map(Some));
            Ok(match self.channels {
                Channels::Mix => (one(file.mix()), vec![None], duration, warnings),
                Channels::One(n) => (one(file.channel(n)?), vec![Some(n)], duration, warnings),
                Channels::Split => {
                    (Box::new(file.split()?) as _, all.collect(), duration, warnings)
                }
            })
        };
        let name = match &self.source {
            Source::File(name) | Source::Opened(_, name) | Source::Stream(_, name) => {
                name.display().to_string()
            }
            Source::Samples(..) => "the audio".into(),
        };
        let (chunks, labels, duration, warnings) = match self.source {
            Source::File(path) => Recording::open_with(&path, options).and_then(decode),
            Source::Opened(file, name) => {
                Recording::from_file(file, &name, options).and_then(decode)
            }
            Source::Stream(pipe, name) => {
                Recording::from_pipe_with(pipe, &name, options).and_then(decode)
            }
            Source::Samples(samples, rate) => {
                let duration = Some(samples.len() as f64 / f64::from(rate));
                Reader::from_samples(samples, rate)
                    .map(|it| (one(it), vec![None], duration, Warnings::default()))
            }
        }
        .map_err(unreadable)?;
        check_length(duration.unwrap_or(0.0), self.max_duration)?;
        let (senders, samples): (_, Vec<_>) =
            labels.iter().map(|_| async_channel::bounded(CAPACITY)).unzip();
        let tracks = labels.into_iter().zip(samples).collect();
        Ok((Opened { tracks, duration, warnings, name }, chunks, senders))
    }
}

fn check_length(seconds: f64, limit: f64) -> Result<()> {
    ensure_request!(seconds <= limit, "the recording is longer than the limit of {limit} s");
    Ok(())
}
