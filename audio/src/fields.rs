//! Reads the fields of a header that is in memory, one after another.

use crate::ErrorKind;

/// The bytes that are still to be read.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub(crate) &'a [u8]);

impl<'a> Fields<'a> {
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8], ErrorKind> {
        let parts = usize::try_from(len).ok().and_then(|len| self.0.split_at_checked(len));
        let (taken, rest) = parts.ok_or_else(|| ErrorKind::damaged("a header is too short"))?;
        self.0 = rest;
        Ok(taken)
    }

    pub(crate) fn skip(&mut self, len: u64) -> Result<&mut Self, ErrorKind> {
        self.take(len)?;
        Ok(self)
    }

    /// A big-endian number of `len` bytes.
    pub(crate) fn be(&mut self, len: u64) -> Result<u64, ErrorKind> {
        self.take(len).map(big_endian)
    }

    /// A little-endian number of `len` bytes.
    pub(crate) fn le(&mut self, len: u64) -> Result<u64, ErrorKind> {
        self.take(len).map(little_endian)
    }

    pub(crate) fn number(&mut self, len: u64, order: Endian) -> Result<u64, ErrorKind> {
        match order {
            Endian::Big => self.be(len),
            Endian::Little => self.le(len),
        }
    }
}

/// Which end of a number comes first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endian {
    Big,
    Little,
}

pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

pub(crate) fn has_at(bytes: &[u8], offset: usize, text: &[u8]) -> bool {
    bytes.get(offset..).is_some_and(|rest| rest.starts_with(text))
}

/// A name from a file, made fit for a message of one line.
pub(crate) fn printable(name: &[u8]) -> String {
    name[..name.len().min(40)].trim_ascii().escape_ascii().to_string()
}
