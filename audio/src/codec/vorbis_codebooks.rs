//! Checks the sizes of Vorbis codebooks, since `lewton` allocates whatever they declare.

use symphonia::core::io::{BitReaderRtl, ReadBitsRtl};

/// The most entries times dimensions in all books.
const MAX_VALUES: u64 = 1 << 22;
const MAX_ENTRIES: u32 = 1 << 17;
/// The header's type, and "vorbis".
const MAGIC_LEN: usize = 7;

pub(super) fn fit_in_memory(setup: &[u8]) -> bool {
    let Some((&last, books)) = setup.get(MAGIC_LEN..).and_then(<[u8]>::split_first) else {
        return false;
    };
    let mut bits = BitReaderRtl::new(books);
    let values: Option<u64> = (0..=last).map(|_| skip_codebook(&mut bits)).sum();
    values.is_some_and(|values| values <= MAX_VALUES)
}

/// Returns the book's entries times dimensions. The layout is in section 3.2.1 of Vorbis I.
fn skip_codebook(bits: &mut BitReaderRtl<'_>) -> Option<u64> {
    let mut read = |len| bits.read_bits_leq32(len).ok();
    let (_sync, dimensions, entries) = (read(24)?, read(16)?, read(24)?);
    if dimensions == 0 || entries > MAX_ENTRIES {
        return None;
    }
    let is_ordered = read(1)? == 1;
    if is_ordered {
        read(5)?;
        let mut left = entries;
        while left > 0 {
            left = left.checked_sub(read(left.ilog2() + 1)?)?;
        }
    } else {
        let is_sparse = read(1)? == 1;
        for _ in 0..entries {
            if !is_sparse || read(1)? == 1 {
                read(5)?;
            }
        }
    }
    let values = u64::from(entries) * u64::from(dimensions);
    let stored = match read(4)? {
        0 => return Some(values),
        1 => {
            let fits = |side: &u32| side.checked_pow(dimensions).is_some_and(|n| n <= entries);
            (1..).take_while(fits).count() as u64
        }
        _ => values,
    };
    let (_least, _step, width, _is_sequence) = (read(32)?, read(32)?, read(4)? + 1, read(1)?);
    (0..stored).try_for_each(|_| read(width).map(drop))?;
    Some(values)
}
