//! Demuxes one audio stream of an Ogg file.
//!
//! Symphonia gives the page after a damaged one the damaged page's timestamp.

mod mapping;
mod page;

use std::collections::HashMap;
use std::mem;

use self::mapping::Mapping;
use self::page::{MAX_PAGE_LEN, Page};
use super::{Demuxer, Event, Queue, Track, vorbis_comments};
use crate::ErrorKind;
use crate::input::{Input, MAX_READ_LEN};
use crate::tracks::{Candidate, TrackLabels, TrackSelector, text};

pub(super) fn is_start(head: &[u8]) -> bool {
    head.starts_with(page::MAGIC)
}

pub(super) fn open(input: &mut Input, selector: &mut TrackSelector) -> Result<Track, ErrorKind> {
    // The first pages of all streams come before any other page.
    let (mut candidates, mut by_serial, mut has_streams) = (Vec::new(), HashMap::new(), false);
    let junk = loop {
        let (page, junk) = Page::find(input)?;
        let Some(page) = page.filter(|page| page.is_first) else {
            break junk;
        };
        input.consume(page.len());
        has_streams = true;
        if let Some(mapping) = Mapping::identify(&page.body) {
            let track = mapping.map(|mapping| Ogg::new(mapping, &page));
            by_serial.insert(page.serial, candidates.len());
            candidates.push(Candidate { labels: TrackLabels::default(), track });
        }
    };
    if !has_streams {
        return Err(ErrorKind::damaged("its first page is missing"));
    }
    read_comments(input, &mut candidates, by_serial)?;
    let (mut ogg, mut queue) = (Ogg { junk, ..selector.choose(candidates)? }, Queue::new());
    while !ogg.mapping.is_ready {
        if !queue.is_empty() || !ogg.advance(input, &mut queue)? {
            return Err(ErrorKind::damaged("its Vorbis headers are incomplete"));
        }
    }
    let mut track = Track::new(ogg.mapping.codec.clone(), ogg.declared_seconds(input)?, ogg);
    track.events.queue = queue;
    Ok(track)
}

/// Looks ahead to each stream's second page, where its comments start.
fn read_comments(
    input: &mut Input,
    candidates: &mut [Candidate<Ogg>],
    mut by_serial: HashMap<u32, usize>,
) -> Result<(), ErrorKind> {
    let mut offset = 0;
    while !by_serial.is_empty()
        && (offset as u64) < MAX_READ_LEN
        && let Some(page) = Page::peek(input, offset)?
    {
        offset += page.len();
        let Some(index) = by_serial.remove(&page.serial) else { continue };
        let Candidate { labels, track } = &mut candidates[index];
        let field = |name| vorbis_comments::find(&page.body, name).map(text).unwrap_or_default();
        (labels.language, labels.title) = (field("LANGUAGE"), field("TITLE"));
        if let Ok(ogg) = track {
            vorbis_comments::apply_channel_mask(&mut ogg.mapping.codec, &page.body);
        }
    }
    Ok(())
}

struct Ogg {
    mapping: Mapping,
    serial: u32,
    sequence: u32,
    /// The start of a packet that goes on in the next page.
    partial: Vec<u8>,
    /// The timestamp of the next packet, unless it is the first or pages were lost.
    time: Option<f64>,
    /// Unreadable bytes since the stream's latest page.
    junk: u64,
    has_audio: bool,
    ended: bool,
}

impl Demuxer for Ogg {
    fn advance(&mut self, input: &mut Input, queue: &mut Queue) -> Result<bool, ErrorKind> {
        let (page, junk) = Page::find(input)?;
        self.junk += junk;
        // Recorders often leave out the flag of the last page, so its lack alone is no damage.
        let is_broken = self.junk > 0 && !self.ended;
        match page {
            None if is_broken => return Err(ErrorKind::truncated()),
            None => return Ok(false),
            Some(page) if page.is_first => {
                queue.extend(is_broken.then_some(Event::Lost(self.junk)));
                queue.push_back(Event::NextRecording);
            }
            Some(page) => {
                input.consume(page.len());
                if page.serial == self.serial {
                    self.read_page(&page, queue);
                } else if self.ended && junk > 0 {
                    // The first page of a chained stream is lost, and its audio with it.
                    queue.push_back(Event::Lost(0));
                }
            }
        }
        Ok(true)
    }
}

impl Ogg {
    fn new(mapping: Mapping, first: &Page) -> Self {
        Self {
            mapping,
            serial: first.serial,
            sequence: first.sequence,
            partial: Vec::new(),
            time: None,
            junk: 0,
            has_audio: false,
            ended: false,
        }
    }

    fn read_page(&mut self, page: &Page, queue: &mut Queue) {
        let junk = mem::take(&mut self.junk);
        // In a broadcast, the sequence number jumps after the headers, which is no damage.
        if page.sequence != self.sequence.wrapping_add(1) && (self.has_audio || junk > 0) {
            queue.push_back(Event::Lost(junk));
            self.partial.clear();
            self.time = None;
        }
        (self.sequence, self.ended) = (page.sequence, page.is_last);
        let packets = self.packets(page);
        if packets.is_empty() {
            return;
        }
        let end = page.granule.map(|granule| granule as f64 / f64::from(self.mapping.rate));
        match (mem::replace(&mut self.time, end), end) {
            (Some(start), _) => queue.push_back(Event::Time(start)),
            // The last page's granule leaves out the padding, so it cannot give the start time.
            (None, Some(end)) if self.has_audio || !page.is_last || junk > 0 => {
                queue.push_back(Event::TimeAfter(end, packets.clone()));
            }
            (None, _) => {}
        }
        self.has_audio = true;
        queue.extend(end.filter(|_| page.is_last).map(Event::End));
        queue.extend(packets.into_iter().map(Event::packet));
    }

    /// The packets of audio that end in `page`.
    fn packets(&mut self, page: &Page) -> Vec<Vec<u8>> {
        let mut lacks_start = page.continues_packet && self.partial.is_empty();
        if !page.continues_packet {
            self.partial.clear();
        }
        let (mut packets, mut body) = (Vec::new(), &page.body[..]);
        for &len in &page.segments {
            let segment;
            (segment, body) = body.split_at(len.into());
            // Only tags with pictures are longer, and the start of those is enough.
            if !lacks_start && (self.partial.len() as u64) < MAX_READ_LEN {
                self.partial.extend(segment);
            }
            if len < u8::MAX && !mem::take(&mut lacks_start) {
                let packet = mem::take(&mut self.partial);
                if !self.mapping.take_header(&packet) {
                    packets.push(packet);
                }
            }
        }
        packets
    }

    /// The duration from the stream's last granule position, near the end of a file.
    fn declared_seconds(&self, input: &mut Input) -> Result<Option<f64>, ErrorKind> {
        let Some(len) = input.file_len() else {
            return Ok(None);
        };
        let tail = input.read_at(len.saturating_sub(MAX_PAGE_LEN), MAX_PAGE_LEN)?;
        let mut pages = (0..tail.len()).rev().filter_map(|start| Page::parse(&tail[start..]));
        let granule = pages.find(|page| page.serial == self.serial).and_then(|page| page.granule);
        let delay = self.mapping.codec.delay();
        Ok(granule.map(|granule| granule as f64 / f64::from(self.mapping.rate) - delay))
    }
}
