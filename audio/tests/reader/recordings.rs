//! Builds recordings, reads them back, and compares them with the tone that they hold.

use std::f64::consts::TAU;
use std::fs;
use std::io::{self, Cursor, Read};
use std::path::Path;

use latimer_audio::{Error, OpenOptions, Reader, Recording};

pub(crate) const PCM: u16 = 1;
pub(crate) const FLOAT: u16 = 3;
/// Where `wav` puts the length of the data.
pub(crate) const DATA_LEN_FIELD: std::ops::Range<usize> = 40..44;

pub(crate) const CLUSTER: &[u8] = b"\x1F\x43\xB6\x75";

/// The tone as WAV, FLAC and MP3.
pub(crate) const ENCODED: [&str; 6] = [
    "tone-44100-stereo.flac",
    "tone-44100-stereo.mp3",
    "tone-8000.mp3",
    "tone-a-law.wav",
    "tone-ima-adpcm.wav",
    "tone-ms-adpcm.wav",
];

/// The tone in each other container and codec, with the encoder's delay where the file cannot declare it.
pub(crate) const TONES: [(&str, usize); 17] = [
    ("tone.aac", 1_024),
    ("tone.mp2", 481),
    ("tone-ima4.aiff", 0),
    ("tone-alac.caf", 0),
    ("tone-index-last.m4a", 0),
    ("tone-alac.m4a", 0),
    ("tone-opus.mp4", 0),
    ("tone-video.mp4", 0),
    ("tone-fragments.mp4", 0),
    ("tone-pcm.mov", 0),
    ("tone-vorbis.ogg", 0),
    ("tone-flac.oga", 0),
    ("tone-silk.opus", 0),
    ("tone-hybrid.opus", 0),
    ("tone-celt.opus", 0),
    ("tone-opus.webm", 0),
    ("tone-video.mkv", 0),
];
pub(crate) const INDEX_LAST: [&str; 2] = ["tone-alac.caf", "tone-index-last.m4a"];

pub(crate) fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/audio");
    fs::read(folder.join(name)).unwrap()
}

/// Every place where `marker` starts.
pub(crate) fn find(bytes: &[u8], marker: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|&start| bytes[start..].starts_with(marker)).collect()
}

/// Replaces the last `old`.
pub(crate) fn replace(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = find(bytes, old).pop().unwrap();
    [&bytes[..start], new, &bytes[start + old.len()..]].concat()
}

pub(crate) fn chunk(name: &[u8; 4], body: &[u8]) -> Vec<u8> {
    let padding = &[0][..body.len() % 2];
    [name, &(body.len() as u32).to_le_bytes(), body, padding].concat()
}

pub(crate) fn riff(chunks: &[Vec<u8>]) -> Vec<u8> {
    chunk(b"RIFF", &[b"WAVE".to_vec(), chunks.concat()].concat())
}

pub(crate) fn format(tag: u16, channels: u16, rate: u32, bits: u16) -> Vec<u8> {
    let block_len = channels * bits.div_ceil(8);
    let fields: [&[u8]; 6] = [
        &tag.to_le_bytes(),
        &channels.to_le_bytes(),
        &rate.to_le_bytes(),
        &rate.wrapping_mul(block_len.into()).to_le_bytes(),
        &block_len.to_le_bytes(),
        &bits.to_le_bytes(),
    ];
    fields.concat()
}

pub(crate) fn wav(format: &[u8], data: &[u8]) -> Vec<u8> {
    riff(&[chunk(b"fmt ", format), chunk(b"data", data)])
}

pub(crate) fn wav_16(channels: u16, rate: u32, samples: &[i16]) -> Vec<u8> {
    let data: Vec<u8> = samples.iter().flat_map(|s| s.to_le_bytes()).collect();
    wav(&format(PCM, channels, rate, 16), &data)
}

/// Saves `bytes` in a file whose extension is no guide to its content, for the time of `work`.
pub(crate) fn with_file<T>(bytes: &[u8], work: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording.ogg");
    fs::write(&path, bytes).unwrap();
    work(&path)
}

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<f32>, Error> {
    with_file(bytes, |path| collect(Reader::open(path)?))
}

/// Gives its bytes a few at a time, as a pipe may.
pub(crate) fn trickle(bytes: &[u8]) -> impl Read + Send + use<> {
    struct Trickle(Cursor<Vec<u8>>);
    impl Read for Trickle {
        fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
            self.0.by_ref().take(37).read(space)
        }
    }
    Trickle(Cursor::new(bytes.to_vec()))
}

pub(crate) fn open_pipe(bytes: &[u8]) -> Result<Recording, Error> {
    from_pipe(trickle(bytes))
}

pub(crate) fn from_pipe(pipe: impl Read + Send + 'static) -> Result<Recording, Error> {
    Recording::from_pipe_with(pipe, "the pipe".as_ref(), OpenOptions::default())
}

pub(crate) fn read_pipe(bytes: &[u8]) -> Result<Vec<f32>, Error> {
    collect(open_pipe(bytes)?.mix())
}

pub(crate) fn collect(reader: Reader) -> Result<Vec<f32>, Error> {
    let chunks: Vec<_> = reader.collect::<Result<_, _>>()?;
    assert!(chunks.iter().all(|chunk| !chunk.is_empty()));
    Ok(chunks.concat())
}

/// A sine of amplitude 0.5.
pub(crate) fn tone(hertz: f64, rate: u32, len: usize) -> Vec<f32> {
    let sample = |n| 0.5 * (TAU * hertz * n as f64 / f64::from(rate)).sin();
    (0..len).map(|n| sample(n) as f32).collect()
}

/// The largest distance from a 16 kHz tone, away from the ends, where filters ring.
pub(crate) fn distance_from_tone(samples: &[f32], hertz: f64) -> f32 {
    let expected = tone(hertz, 16_000, samples.len());
    (600..samples.len() - 600).map(|n| (samples[n] - expected[n]).abs()).fold(0.0, f32::max)
}

/// The amplitude at a multiple of 100 Hz, in a tenth of a second that every codec's delay leaves
/// inside a quarter of a second of sound.
pub(crate) fn amplitude(samples: &[f32], hertz: f64) -> f64 {
    let mean = |wave: fn(f64) -> f64| {
        let product = |n: usize| f64::from(samples[n]) * wave(TAU * hertz * n as f64 / 16_000.0);
        (2_200..3_800).map(product).sum::<f64>() / 1_600.0
    };
    2.0 * mean(f64::sin).hypot(mean(f64::cos))
}

/// The 440 Hz sine that is nearest to half a second at 16 kHz, away from its ends.
#[derive(Debug)]
pub(crate) struct Fit {
    pub(crate) amplitude: f64,
    /// In samples.
    lag: f64,
    /// The share of the power that the sine has.
    purity: f64,
}

impl Fit {
    pub(crate) fn of(samples: &[f32]) -> Self {
        let step = TAU * 440.0 / 16_000.0;
        let mean = |weight: &dyn Fn(usize) -> f64| {
            (600..7_400).map(|n| f64::from(samples[n]) * weight(n)).sum::<f64>() / 6_800.0
        };
        let sine = 2.0 * mean(&|n| (step * n as f64).sin());
        let cosine = 2.0 * mean(&|n| (step * n as f64).cos());
        let amplitude = sine.hypot(cosine);
        let purity = amplitude * amplitude / 2.0 / mean(&|n| samples[n].into());
        Self { amplitude, lag: -cosine.atan2(sine) / step, purity }
    }

    /// Allows for what lossy encoders do to the fixtures: SILK's filter shifts the phase.
    pub(crate) fn is_the_tone(&self) -> bool {
        (self.amplitude - 0.5).abs() < 0.03 && self.lag.abs() < 2.0 && self.purity > 0.9
    }
}
