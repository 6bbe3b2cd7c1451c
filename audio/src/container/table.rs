//! Reads an index table sequentially. From a file it is read in pieces. From a pipe it is buffered
//! whole, since it arrives before the audio.

use std::ops::Range;

use crate::ErrorKind;
use crate::fields::big_endian;
use crate::input::Input;

const PIECE_LEN: u64 = 16 * 1024;
/// The limit on a table from a pipe: the packet sizes of four days of AAC.
const MAX_BUFFERED_LEN: u64 = 64 << 20;

#[derive(Default)]
pub(super) struct Table {
    held: Vec<u8>,
    used: usize,
    unread: Range<u64>,
}

impl Table {
    /// Takes the input's next `len` bytes, and leaves its position anywhere within them.
    pub(super) fn new(input: &mut Input, len: u64) -> Result<Self, ErrorKind> {
        if input.file_len().is_some() {
            let unread = input.position()..input.position().saturating_add(len);
            return Ok(Self { unread, ..Self::default() });
        }
        if len > MAX_BUFFERED_LEN {
            return Err(ErrorKind::damaged("its index is impossibly long"));
        }
        let mut held = Vec::new();
        while (held.len() as u64) < len {
            held.extend(input.read(PIECE_LEN.min(len - held.len() as u64))?);
        }
        Ok(Self { held, ..Self::default() })
    }

    /// The next big-endian number of `len` bytes, or `None` at the table's end.
    pub(super) fn next(&mut self, input: &mut Input, len: usize) -> Result<Option<u64>, ErrorKind> {
        if self.held.len() - self.used < len && !self.unread.is_empty() {
            let piece_len = PIECE_LEN.min(self.unread.end - self.unread.start);
            self.held.drain(..self.used);
            self.used = 0;
            self.held.extend(input.read_at(self.unread.start, piece_len)?);
            self.unread.start += piece_len;
        }
        let number = self.held.get(self.used..self.used + len).map(big_endian);
        self.used += number.map_or(0, |_| len);
        Ok(number)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Seek, Write};

    use super::*;

    #[test]
    fn a_long_table_is_read_whole_and_a_file_holds_only_a_piece_of_it() {
        let bytes: Vec<u8> = (0..30_000_u32).flat_map(|n| n.to_be_bytes()[1..].to_vec()).collect();
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&bytes).and_then(|()| file.rewind()).unwrap();
        let inputs =
            [(Input::file(file), PIECE_LEN + 3), (Input::pipe(Cursor::new(bytes)), 60_000)];
        for (mut input, most_held) in inputs {
            let mut table = Table::new(&mut input, 60_000).unwrap();
            for number in (0..20_000).map(Some).chain([None]) {
                assert_eq!(table.next(&mut input, 3).unwrap(), number);
                assert!(table.held.len() as u64 <= most_held);
            }
        }
    }
}
