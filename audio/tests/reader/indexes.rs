//! A false index cannot make much work of a small file.

use crate::recordings::*;

#[test]
fn an_mp4_index_that_names_one_chunk_again_and_again_is_not_followed() {
    const REPEATS: u32 = 500;
    let mut file = replace(&fixture("tone-pcm.mov"), b"elst", b"free");
    let original = read(&file).unwrap().len();
    let last = |file: &[u8], name: &[u8]| *find(file, name).last().unwrap();
    let mut add = |name: &[u8], offset: isize, more: u32| {
        let at = last(&file, name).strict_add_signed(offset);
        let field = file[at..].first_chunk_mut().unwrap();
        *field = (u32::from_be_bytes(*field) + more).to_be_bytes();
    };
    // The sizes of the boxes around the table of chunks, and the counts of chunks and of samples.
    for name in [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stco"] {
        add(name, -4, 4 * REPEATS);
    }
    add(b"stco", 8, REPEATS);
    add(b"stsz", 12, 1 << 30);
    add(b"stts", 12, 1 << 30);
    let first = last(&file, b"stco") + 12;
    file.splice(first..first, file[first..first + 4].repeat(REPEATS as usize));

    let len = read(&file).unwrap().len();
    assert!((original..4 * original).contains(&len), "{len} samples, from {original}");
}
