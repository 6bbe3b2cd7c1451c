//! Which parts of an MP4 track are played: its edit list, or the tag that iTunes has instead.

use super::boxes;
use crate::ErrorKind;
use crate::fields::Fields;
use crate::timeline::Edit;

/// Reads an edit list, whose lengths are in the movie's ticks and whose starts are in the track's.
pub(super) fn parse(list: &[u8], movie_scale: u64, timescale: u64) -> Result<Vec<Edit>, ErrorKind> {
    let mut fields = Fields(list);
    let (width, _) = boxes::version(&mut fields)?;
    let (mut edits, mut pause) = (Vec::<Edit>::new(), 0.0);
    for _ in 0..fields.be(4)? {
        let len = fields.be(width)? as f64 / movie_scale as f64;
        let start = fields.be(width)?;
        fields.skip(4)?;
        // A negative start marks a pause.
        if start >> (8 * width - 1) == 1 {
            pause += len;
            continue;
        }
        let start = start as f64 / timescale as f64;
        let end = if len > 0.0 { start + len } else { f64::INFINITY };
        // Audio is read once and in order, so what an edit would repeat is silent.
        let reached = edits.last().map_or(0.0, |edit| edit.end);
        if end > reached {
            edits.push(Edit {
                pause: pause + (reached - start).max(0.0),
                start: start.max(reached),
                end,
            });
            pause = 0.0;
        } else if reached.is_finite() {
            pause += len;
        }
    }
    Ok(edits)
}

/// The encoder's delay in samples, if this free-form tag gives it.
pub(super) fn tagged_delay(tag: &[u8]) -> Option<u64> {
    boxes::search(tag, b"name").filter(|name| name.ends_with(b"iTunSMPB"))?;
    let text = str::from_utf8(boxes::search(tag, b"data")?.get(8..)?).ok()?;
    let delay = u64::from_str_radix(text.split_ascii_whitespace().nth(1)?, 16).ok()?;
    (delay < 16_384).then_some(delay)
}
