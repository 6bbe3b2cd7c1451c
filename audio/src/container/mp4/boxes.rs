//! The boxes that MP4 and QuickTime files are made of (ISO 14496-12), in the input or in memory.

use std::iter;

use crate::ErrorKind;
use crate::fields::{Fields, big_endian};
use crate::input::Input;

pub(super) const HEADER_LEN: u64 = 8;

pub(super) struct Header {
    pub(super) name: [u8; 4],
    pub(super) start: u64,
    /// `u64::MAX` for a box that runs to the end of the file.
    pub(super) end: u64,
}

impl Header {
    pub(super) fn read(input: &mut Input) -> Result<Self, ErrorKind> {
        let start = input.position();
        let (len, name) = (big_endian(&input.read(4)?), input.read_array()?);
        let end = match len {
            0 => u64::MAX,
            1 => start.saturating_add(big_endian(&input.read(8)?)),
            _ => start + len,
        };
        match end >= input.position() {
            true => Ok(Self { name, start, end }),
            false => Err(ErrorKind::damaged("a box has an impossible size")),
        }
    }

    /// The bytes from the input's position to the end of the box.
    pub(super) fn remaining(&self, input: &Input) -> u64 {
        self.end.saturating_sub(input.position())
    }

    pub(super) fn body(&self, input: &mut Input) -> Result<Vec<u8>, ErrorKind> {
        input.read(self.remaining(input))
    }

    /// Calls `visit` at the start of each child's body.
    pub(super) fn walk(
        &self,
        input: &mut Input,
        mut visit: impl FnMut(&mut Input, &Self) -> Result<(), ErrorKind>,
    ) -> Result<(), ErrorKind> {
        while self.remaining(input) >= HEADER_LEN && !(self.end == u64::MAX && input.is_at_end()?) {
            let mut child = Self::read(input)?;
            child.end = child.end.min(self.end).max(input.position());
            visit(input, &child)?;
            input.go_to(child.end)?;
        }
        Ok(())
    }
}

/// The names and bodies of the boxes in `bytes`, as far as they can be read.
pub(super) fn children(bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut fields = Fields(bytes);
    iter::from_fn(move || {
        let len = fields.be(4).ok()?.checked_sub(HEADER_LEN)?;
        Some((fields.take(4).ok()?, fields.take(len).ok()?))
    })
}

/// The body of a box at any depth in `bytes`. Writers differ in what they put around a codec's.
pub(super) fn search<'a>(bytes: &'a [u8], wanted: &[u8; 4]) -> Option<&'a [u8]> {
    let mut firsts = (0..bytes.len()).filter_map(|start| children(&bytes[start..]).next());
    firsts.find(|(name, _)| name == wanted).map(|(_, body)| body)
}

/// Reads a box's version and flags. Returns the width of its times, and the flags.
pub(super) fn version(fields: &mut Fields<'_>) -> Result<(u64, u64), ErrorKind> {
    Ok((if fields.be(1)? == 1 { 8 } else { 4 }, fields.be(3)?))
}
