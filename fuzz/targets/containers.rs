//! Every audio container, from a file and from a pipe. Packets are not decoded.

#![no_main]

use std::fs::File;
use std::io::Cursor;

use latimer_audio::fuzzing::{self, Demuxed};
use latimer_fuzz::folder_with;
use symphonia_core::checksum::Crc32;
use symphonia_core::io::Monitor;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    if bytes.starts_with(b"OggS") && bytes.len() % 8 != 0 {
        repair_checksums(&mut bytes);
    }
    // A few bytes must not describe endless work.
    let most = Demuxed { events: 1000 + 4 * bytes.len(), bytes: 1000 + 16 * bytes.len() };
    let path = folder_with("recording", &bytes).join("recording");
    fuzzing::demux_file(File::open(path).unwrap(), most);
    fuzzing::demux_pipe(Cursor::new(bytes), most);
});

/// Without this, no change to an Ogg page would get past its checksum.
fn repair_checksums(mut pages: &mut [u8]) {
    while pages.len() > 27 && pages.starts_with(b"OggS") {
        let segments = pages.iter().skip(27).take(pages[26].into());
        let len = 27 + segments.map(|&len| 1 + usize::from(len)).sum::<usize>();
        let (page, rest) = pages.split_at_mut(len.min(pages.len()));
        page[22..26].fill(0);
        let mut checksum = Crc32::new(0);
        checksum.process_buf_bytes(page);
        page[22..26].copy_from_slice(&checksum.crc().to_le_bytes());
        pages = rest;
    }
}
