//! The Xing, LAME or VBRI header: a silent first frame with an MP3's length, delay and padding.

use super::header::{FrameHeader, Kind};
use crate::fields::{Fields, has_at};

/// The delay of every MP3 decoder in samples, which the declared delay excludes.
const DECODER_DELAY: u64 = 529;
/// The lengths of the optional fields, in the order of their flags. The first counts the frames.
const FIELD_LENS: [u64; 4] = [4, 4, 100, 4];
/// Where Fraunhofer's encoder puts its header.
const VBRI_OFFSET: usize = 36;

#[derive(Default)]
pub(super) struct XingHeader {
    /// The frames after this one, or 0 if they were not counted.
    pub(super) frames: u64,
    /// The decoded samples to drop at each end.
    pub(super) delay: u64,
    pub(super) padding: u64,
}

pub(super) fn parse(frame: &[u8], header: FrameHeader) -> Option<XingHeader> {
    if header.kind != Kind::Layer3 {
        return None;
    }
    if has_at(frame, VBRI_OFFSET, b"VBRI") {
        let frames = Fields(frame).skip(VBRI_OFFSET as u64 + 14).ok()?.be(4).ok()?;
        return Some(XingHeader { frames, ..XingHeader::default() });
    }
    let is_mono = frame.get(3)? >> 6 == 3;
    let side_len = match (header.samples, is_mono) {
        (1152, false) => 32,
        (1152, true) | (_, false) => 17,
        (_, true) => 9,
    };
    let mut fields = Fields(frame.get(4 + side_len..)?);
    if !matches!(fields.take(4).ok()?, b"Xing" | b"Info") {
        return None;
    }
    let flags = fields.be(4).ok()?;
    let mut xing = XingHeader::default();
    if flags & 1 != 0 {
        xing.frames = { fields }.be(4).ok()?;
    }
    let present = FIELD_LENS.iter().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
    if let Ok(fields) = fields.skip(present.map(|(_, len)| len).sum())
        && let Ok(b"LAME" | b"Lavf" | b"Lavc") = fields.take(4)
        && let Ok(both) = fields.skip(17).and_then(|fields| fields.be(3))
    {
        xing.delay = (both >> 12) + DECODER_DELAY;
        xing.padding = (both & 0xFFF).saturating_sub(DECODER_DELAY);
    }
    Some(xing)
}
