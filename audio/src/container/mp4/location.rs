//! A packet's place in the file and in time, as the sample table and the fragments both give it.

use crate::codec::Codec;

pub(super) struct Location {
    pub(super) offset: u64,
    pub(super) len: u64,
    /// In the track's timescale.
    pub(super) time: u64,
    /// The number of its sample entry, counted from 1.
    pub(super) codec: u64,
}

/// The codec of sample entry `number`, or of the first if there is no such entry.
pub(super) fn codec_at(codecs: &[Codec], number: u64) -> &Codec {
    codecs.get((number as usize).wrapping_sub(1)).unwrap_or(&codecs[0])
}
