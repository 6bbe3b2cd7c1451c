//! Reads an MP4 file's movie box, which describes its tracks, and chooses one of audio.

use std::collections::HashMap;
use std::mem;

use super::boxes::{self, Header};
use super::fragment::Defaults;
use super::sample_table::SampleTable;
use super::{edits, language, sample_entry};
use crate::ErrorKind;
use crate::codec::Codec;
use crate::fields::{Fields, big_endian};
use crate::input::Input;
use crate::timeline::Edit;
use crate::tracks::{Candidate, TrackLabels, TrackSelector, text};

/// Real files nest five deep.
const MAX_DEPTH: u8 = 8;
/// Enough for the `iTunSMPB` tag, and too little for a picture.
const MAX_TAG_LEN: u64 = 1024;
const IS_ENABLED: u64 = 1;
/// The ends of DASH's roles and Apple's characteristics for commentaries and descriptions.
const EXTRA_ROLES: [&[u8]; 4] =
    [b"commentary", b"description", b"describes-video", b"auxiliary-content"];

pub(super) struct AudioTrack {
    pub(super) id: u64,
    /// Ticks per second.
    pub(super) timescale: u64,
    /// At least one. The index and the fragments say which applies.
    pub(super) codecs: Vec<Codec>,
    pub(super) index: SampleTable,
    pub(super) edits: Vec<Edit>,
    pub(super) seconds: Option<f64>,
    /// The defaults of all tracks, if fragments follow.
    pub(super) fragments: Option<Vec<(u64, Defaults)>>,
}

#[derive(Default)]
struct Movie {
    timescale: u64,
    tracks: Vec<RawTrack>,
    has_video: bool,
    tagged_delay: Option<u64>,
    fragments: Option<Vec<(u64, Defaults)>>,
    fragmented_ticks: u64,
}

#[derive(Default)]
struct RawTrack {
    id: u64,
    labels: TrackLabels,
    /// The id of a track with the same sound in a commoner codec.
    fallback: Option<u64>,
    is_audio: bool,
    timescale: u64,
    ticks: u64,
    entries: Vec<u8>,
    edit_list: Vec<u8>,
    index: SampleTable,
}

pub(super) fn read(
    input: &mut Input,
    header: &Header,
    selector: &mut TrackSelector,
) -> Result<AudioTrack, ErrorKind> {
    let mut movie = Movie::default();
    let outcome = movie.visit(input, header, 0);
    // Tags come last, and a file that is cut or damaged among them still has all its audio.
    if !matches!(outcome, Err(ErrorKind::Damaged(_)))
        || !movie.tracks.iter().any(|t| t.index.is_whole())
    {
        outcome?;
    }
    let mut tracks = mem::take(&mut movie.tracks);
    tracks.retain(|track| track.is_audio);
    let by_id = HashMap::<_, _>::from_iter(tracks.iter().map(|track| track.id).zip(0..));
    let candidate = |mut raw: RawTrack| {
        let fallback = raw.fallback.and_then(|id| by_id.get(&id).copied());
        Candidate {
            labels: TrackLabels { fallback, ..mem::take(&mut raw.labels) },
            track: movie.finish(raw),
        }
    };
    selector.choose(tracks.into_iter().map(candidate).collect())
}

impl Movie {
    fn visit(&mut self, input: &mut Input, header: &Header, depth: u8) -> Result<(), ErrorKind> {
        match &header.name {
            b"trak" => {
                self.tracks.pop_if(|previous| !previous.is_audio);
                self.tracks.push(RawTrack::default());
            }
            b"mvex" => self.fragments = Some(Vec::new()),
            // MP4 gives this box a version, and QuickTime does not.
            b"meta" if input.peek(4)? == [0; 4] => input.consume(4),
            b"moov" | b"mdia" | b"minf" | b"stbl" | b"edts" | b"tref" | b"udta" | b"ilst" => {}
            b"cmov" => return Err(ErrorKind::Unsupported("a compressed movie header".to_owned())),
            // These lie two boxes deep in a track. Higher up, they describe the whole movie.
            b"elng" | b"name" | b"titl" | b"kind" | b"tagc" | b"fall" if depth == 3 => {
                let body = input.read(header.remaining(input).min(MAX_TAG_LEN))?;
                if let Some(track) = self.tracks.last_mut() {
                    track.label(&header.name, &body);
                }
                return Ok(());
            }
            _ => return self.read_leaf(input, header),
        }
        header.walk(input, |input, child| match depth < MAX_DEPTH {
            true => self.visit(input, child, depth + 1),
            false => Ok(()),
        })
    }

    fn read_leaf(&mut self, input: &mut Input, header: &Header) -> Result<(), ErrorKind> {
        match (&header.name, self.tracks.last_mut()) {
            (b"mvhd", _) => self.timescale = parse_times(&mut Fields(&header.body(input)?))?.0,
            (b"mehd", _) => {
                let body = header.body(input)?;
                let mut fields = Fields(&body);
                let (width, _) = boxes::version(&mut fields)?;
                self.fragmented_ticks = fields.be(width)?;
            }
            (b"trex", _) => {
                self.fragments.get_or_insert_default().push(Defaults::parse(&header.body(input)?)?)
            }
            (b"----", _) if header.remaining(input) < MAX_TAG_LEN => {
                self.tagged_delay = edits::tagged_delay(&header.body(input)?).or(self.tagged_delay);
            }
            (b"tkhd", Some(track)) => {
                let body = header.body(input)?;
                let mut fields = Fields(&body);
                let (width, flags) = boxes::version(&mut fields)?;
                (track.id, track.labels.is_default) =
                    (fields.skip(2 * width)?.be(4)?, flags & IS_ENABLED != 0);
            }
            (b"mdhd", Some(track)) => {
                let body = header.body(input)?;
                let mut fields = Fields(&body);
                (track.timescale, track.ticks) = parse_times(&mut fields)?;
                track.labels.language =
                    fields.be(2).map_or(String::new(), |code| text(&language::tag(code)));
            }
            (b"elst", Some(track)) => track.edit_list = header.body(input)?,
            (b"hdlr", Some(track)) => {
                let body = header.body(input)?;
                track.is_audio |= body.get(8..12) == Some(b"soun");
                self.has_video |= body.get(8..12) == Some(b"vide");
            }
            (b"stsd", Some(track)) if track.is_audio => track.entries = header.body(input)?,
            (_, Some(track)) if track.is_audio => track.index.read_table(input, header)?,
            _ => {}
        }
        Ok(())
    }

    fn finish(&self, raw: RawTrack) -> Result<AudioTrack, ErrorKind> {
        let entries = boxes::children(raw.entries.get(8..).unwrap_or_default());
        let codecs = entries.map(|(name, body)| sample_entry::codec(name, body, raw.timescale));
        let codecs = codecs.collect::<Result<Vec<_>, _>>()?;
        let Some(codec) = codecs.first().filter(|_| raw.timescale > 0) else {
            return Err(ErrorKind::damaged("its audio track is not described"));
        };
        let track_seconds = raw.ticks as f64 / raw.timescale as f64;
        let edits = self.edits(&raw, codec, track_seconds);
        let played = |edit: &Edit| edit.pause + edit.end.min(track_seconds) - edit.start;
        let seconds = match self.fragments {
            Some(_) if self.fragmented_ticks > 0 => {
                Some(self.fragmented_ticks as f64 / self.timescale as f64)
            }
            Some(_) => None,
            None => Some(edits.iter().map(played).sum()),
        };
        let (RawTrack { id, timescale, index, .. }, fragments) = (raw, self.fragments.clone());
        Ok(AudioTrack { id, timescale, codecs, index, edits, seconds, fragments })
    }

    fn edits(&self, raw: &RawTrack, codec: &Codec, track_seconds: f64) -> Vec<Edit> {
        let mut edits =
            edits::parse(&raw.edit_list, self.timescale.max(1), raw.timescale).unwrap_or_default();
        if self.fragments.is_none() {
            edits.retain(|edit| edit.start < track_seconds);
        } else if let Some(last) = edits.last_mut() {
            // The list was written before the fragments, so it cannot know where they end.
            last.end = f64::INFINITY;
        }
        if edits.is_empty() {
            edits.push(Edit::from(0.0));
        }
        if edits[0].start == 0.0 {
            let tagged = self.tagged_delay.map(|samples| samples as f64 / raw.timescale as f64);
            edits[0].start = tagged.unwrap_or(codec.delay());
        }
        // A late start keeps sound in step with a picture, and means nothing without one.
        if !self.has_video {
            edits[0].pause = 0.0;
        }
        edits
    }
}

impl RawTrack {
    /// Takes one of the small boxes that say what a track holds.
    fn label(&mut self, name: &[u8; 4], body: &[u8]) {
        let after = |len: usize| text(body.get(len..).unwrap_or_default());
        match name {
            b"elng" => self.labels.language = after(4),
            b"name" => self.labels.title = after(0),
            b"titl" => self.labels.title = after(6),
            b"fall" => self.fallback = body.get(..4).map(big_endian),
            _ => {
                let role = body.strip_suffix(&[0]).unwrap_or(body);
                self.labels.is_extra |= EXTRA_ROLES.iter().any(|extra| role.ends_with(extra));
            }
        }
    }
}

/// Parses the start of an `mvhd` or `mdhd` box.
fn parse_times(fields: &mut Fields<'_>) -> Result<(u64, u64), ErrorKind> {
    let (width, _) = boxes::version(fields)?;
    Ok((fields.skip(2 * width)?.be(4)?, fields.be(width)?))
}
