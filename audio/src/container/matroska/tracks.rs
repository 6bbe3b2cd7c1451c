//! Chooses a Matroska file's audio track, and finds its codec.

use super::block::xiph_len;
use super::ebml::Element;
use crate::ErrorKind;
use crate::codec::{BlockFormat, Codec, OpusHead, Sample};
use crate::container::flac::{self, StreamInfo};
use crate::container::mpeg::AAC_RATES;
use crate::container::wav_format;
use crate::fields::{Endian, Fields, printable};
use crate::layout::Layout;
use crate::tracks::{Candidate, TrackLabels, TrackSelector, text};

const TRACK_ENTRY: u64 = 0xAE;
const TRACK_NUMBER: u64 = 0xD7;
const TRACK_TYPE: u64 = 0x83;
const FLAG_ENABLED: u64 = 0xB9;
const FLAG_DEFAULT: u64 = 0x88;
const FLAG_VISUAL_IMPAIRED: u64 = 0x55AB;
const FLAG_COMMENTARY: u64 = 0x55AF;
const NAME: u64 = 0x536E;
const LANGUAGE: u64 = 0x22_B59C;
const LANGUAGE_BCP_47: u64 = 0x22_B59D;
const CODEC_ID: u64 = 0x86;
const CODEC_PRIVATE: u64 = 0x63A2;
const CODEC_DELAY: u64 = 0x56AA;
const AUDIO: u64 = 0xE1;
const SAMPLING_FREQUENCY: u64 = 0xB5;
const CHANNELS: u64 = 0x9F;
const BIT_DEPTH: u64 = 0x6264;
const CONTENT_ENCODINGS: u64 = 0x6D80;
const CONTENT_ENCODING: u64 = 0x6240;
const CONTENT_COMPRESSION: u64 = 0x5034;
const COMPRESSION_ALGORITHM: u64 = 0x4254;
const COMPRESSION_SETTINGS: u64 = 0x4255;

const AUDIO_TYPE: u64 = 2;
const HEADER_STRIPPING: u64 = 3;

pub(super) struct AudioTrack {
    pub(super) number: u64,
    pub(super) codec: Codec,
    /// The seconds to drop from the start.
    pub(super) delay: f64,
    /// The bytes that every packet starts with, which the file stores only once.
    pub(super) prefix: Vec<u8>,
}

pub(super) fn audio_track(
    tracks: Element<'_>,
    selector: &mut TrackSelector,
) -> Result<AudioTrack, ErrorKind> {
    let audio = tracks.all(TRACK_ENTRY).filter(|e| e.integer(TRACK_TYPE) == Some(AUDIO_TYPE));
    selector.choose(
        audio.map(|entry| Candidate { labels: labels(entry), track: parse(entry) }).collect(),
    )
}

/// Unless it says otherwise, a track is enabled, a default and in English.
fn labels(entry: Element<'_>) -> TrackLabels {
    let language = entry.child(LANGUAGE_BCP_47).or(entry.child(LANGUAGE));
    TrackLabels {
        language: language.map_or("eng".into(), |tag| text(tag.0)),
        title: text(entry.bytes(NAME)),
        is_default: entry.integer(FLAG_DEFAULT) != Some(0),
        is_disabled: entry.integer(FLAG_ENABLED) == Some(0),
        is_extra: [FLAG_COMMENTARY, FLAG_VISUAL_IMPAIRED]
            .iter()
            .any(|&id| entry.integer(id) == Some(1)),
        fallback: None,
    }
}

fn parse(entry: Element<'_>) -> Result<AudioTrack, ErrorKind> {
    let codec = codec(entry)?;
    let delay = entry.integer(CODEC_DELAY).filter(|&nanoseconds| nanoseconds > 0);
    Ok(AudioTrack {
        number: entry.integer(TRACK_NUMBER).unwrap_or(1),
        delay: delay.map_or(codec.delay(), |nanoseconds| nanoseconds as f64 / 1e9),
        prefix: entry.child(CONTENT_ENCODINGS).map_or(Ok(Vec::new()), stripped_prefix)?,
        codec,
    })
}

fn stripped_prefix(encodings: Element<'_>) -> Result<Vec<u8>, ErrorKind> {
    let compression = encodings.child(CONTENT_ENCODING).and_then(|e| e.child(CONTENT_COMPRESSION));
    compression
        .filter(|compression| compression.integer(COMPRESSION_ALGORITHM) == Some(HEADER_STRIPPING))
        .map(|compression| compression.bytes(COMPRESSION_SETTINGS).to_vec())
        .filter(|prefix| prefix.len() <= u8::MAX.into())
        .ok_or_else(|| ErrorKind::Unsupported("an encrypted or compressed track".to_owned()))
}

fn codec(entry: Element<'_>) -> Result<Codec, ErrorKind> {
    let (audio, private) = (Element(entry.bytes(AUDIO)), entry.bytes(CODEC_PRIVATE));
    let rate = audio.float(SAMPLING_FREQUENCY).unwrap_or(8_000.0).round() as u32;
    let channels = audio.integer(CHANNELS).unwrap_or(1);
    let bits = audio.integer(BIT_DEPTH).unwrap_or(16);
    // Matroska gives PCM no layout, and players take six or eight channels for a film's.
    let layout = Layout::standard(if matches!(channels, 6 | 8) { channels as usize } else { 0 });
    let pcm =
        |sample| Ok(Codec::Blocks(BlockFormat::new(sample, rate, channels)?.with_layout(layout)));
    let after = |magic: &[u8]| Fields(private).skip(magic.len() as u64).map(|rest| rest.0);

    // A string may be padded with zeros.
    let id = entry.bytes(CODEC_ID).split(|&byte| byte == 0).next().unwrap_or_default();
    match id {
        b"A_OPUS" => OpusHead::parse(after(OpusHead::MAGIC)?, Endian::Little).map(Codec::Opus),
        b"A_VORBIS" => vorbis(private),
        b"A_FLAC" => StreamInfo::parse(after(flac::MAGIC)?).map(|info| info.codec),
        b"A_ALAC" => Ok(Codec::Alac(private.to_vec())),
        b"A_MPEG/L2" | b"A_MPEG/L3" => Ok(Codec::Mpeg),
        b"A_PCM/INT/LIT" | b"A_PCM/INT/BIG" if bits == 8 => pcm(Sample::Unsigned8),
        b"A_PCM/INT/LIT" => pcm(Sample::Signed(bits, Endian::Little)),
        b"A_PCM/INT/BIG" => pcm(Sample::Signed(bits, Endian::Big)),
        b"A_PCM/FLOAT/IEEE" => pcm(Sample::Float(bits, Endian::Little)),
        b"A_MS/ACM" => wav_format::parse(private, Endian::Little),
        _ if id.starts_with(b"A_AAC") && private.is_empty() => low_complexity_aac(rate, channels),
        _ if id.starts_with(b"A_AAC") => Codec::aac(private),
        b"A_AC3" => Err(ErrorKind::unsupported_codec("AC-3")),
        b"A_EAC3" => Err(ErrorKind::unsupported_codec("E-AC-3")),
        _ => Err(ErrorKind::unsupported_codec(printable(id.strip_prefix(b"A_").unwrap_or(id)))),
    }
}

/// The three headers are laced like the packets of a block.
fn vorbis(private: &[u8]) -> Result<Codec, ErrorKind> {
    let mut fields = Fields(private);
    let (first_len, tags_len) = (xiph_len(fields.skip(1)?)?, xiph_len(&mut fields)?);
    let identification = fields.take(first_len)?.to_vec();
    Ok(Codec::Vorbis { identification, setup: fields.skip(tags_len)?.0.to_vec() })
}

/// Older files have no configuration: five bits of object type, four of rate and four of channels.
fn low_complexity_aac(rate: u32, channels: u64) -> Result<Codec, ErrorKind> {
    let index = AAC_RATES.iter().position(|&known| known == rate);
    let index = index.ok_or_else(|| ErrorKind::damaged("its codec is not described"))? as u16;
    Codec::aac(&(2 << 11 | index << 7 | (channels.min(7) as u16) << 3).to_be_bytes())
}
