//! EBML's elements (RFC 8794), and the ids of those that Matroska's audio needs (RFC 9559).

use std::iter;

use crate::ErrorKind;
use crate::fields::{Fields, big_endian};

pub(super) const EBML: u64 = 0x1A45_DFA3;
pub(super) const SEGMENT: u64 = 0x1853_8067;
pub(super) const INFO: u64 = 0x1549_A966;
pub(super) const TRACKS: u64 = 0x1654_AE6B;
pub(super) const CLUSTER: u64 = 0x1F43_B675;
pub(super) const TIMESTAMP: u64 = 0xE7;
pub(super) const SIMPLE_BLOCK: u64 = 0xA3;
pub(super) const BLOCK_GROUP: u64 = 0xA0;
pub(super) const BLOCK: u64 = 0xA1;
pub(super) const DISCARD_PADDING: u64 = 0x75A2;
pub(super) const CRC: u64 = 0xBF;
pub(super) const VOID: u64 = 0xEC;
/// A segment's seek head, cues, attachments, chapters and tags.
pub(super) const OTHERS_IN_SEGMENT: [u64; 5] =
    [0x114D_9B74, 0x1C53_BB6B, 0x1941_A469, 0x1043_A770, 0x1254_C367];
/// A cluster's position, previous size and silent tracks.
pub(super) const OTHERS_IN_CLUSTER: [u64; 3] = [0xA7, 0xAB, 0x5854];

pub(super) const MAX_HEADER_LEN: usize = 4 + 8;

/// An element's id, and the length of its body unless a live writer left that unknown.
pub(super) fn header(fields: &mut Fields<'_>) -> Result<(u64, Option<u64>), ErrorKind> {
    let (id, id_bits) = number(fields)?;
    let (len, bits) = number(fields)?;
    Ok((1 << id_bits | id, (len != (1 << bits) - 1).then_some(len)))
}

/// A number of variable length without its marker, and how many bits it had room for.
pub(super) fn number(fields: &mut Fields<'_>) -> Result<(u64, u64), ErrorKind> {
    let len = fields.0.first().map_or(1, |first| u64::from(first.leading_zeros()) + 1);
    if len > 8 {
        return Err(ErrorKind::damaged("it holds an impossible number"));
    }
    Ok((fields.be(len)? & ((1 << (7 * len)) - 1), 7 * len))
}

/// The body of an element that is in memory.
#[derive(Clone, Copy)]
pub(super) struct Element<'a>(pub(super) &'a [u8]);

impl<'a> Element<'a> {
    /// The children with this id, as far as they can be read.
    pub(super) fn all(self, wanted: u64) -> impl Iterator<Item = Self> {
        let mut fields = Fields(self.0);
        let children = iter::from_fn(move || {
            let (id, len) = header(&mut fields).ok()?;
            Some((id, Self(fields.take(len?).ok()?)))
        });
        children.filter(move |(id, _)| *id == wanted).map(|(_, child)| child)
    }

    pub(super) fn child(self, id: u64) -> Option<Self> {
        self.all(id).next()
    }

    pub(super) fn bytes(self, id: u64) -> &'a [u8] {
        self.child(id).map_or(&[], |child| child.0)
    }

    pub(super) fn integer(self, id: u64) -> Option<u64> {
        self.child(id).map(|child| big_endian(child.0))
    }

    pub(super) fn float(self, id: u64) -> Option<f64> {
        let bytes = self.bytes(id);
        match bytes.len() {
            4 => Some(f32::from_bits(big_endian(bytes) as u32).into()),
            8 => Some(f64::from_bits(big_endian(bytes))),
            _ => None,
        }
    }
}
