//! Why the crate has its own demuxers: for each format, files that Symphonia's demuxer reads
//! wrongly and ours reads rightly.
//!
//! When a test here fails after an upgrade, try Symphonia's demuxer for that format again.

use std::io::Cursor;

use symphonia::core::audio::Channels;
use symphonia::core::errors::{Error, Result};
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;

use crate::recordings::*;

type Demuxer = Box<dyn FormatReader>;

fn open_source(source: impl MediaSource + 'static) -> Result<Demuxer> {
    let stream = MediaSourceStream::new(Box::new(source), Default::default());
    let probe = symphonia::default::get_probe();
    probe.probe(&Hint::new(), stream, Default::default(), Default::default())
}

fn open(file: &[u8]) -> Result<Demuxer> {
    open_source(Cursor::new(file.to_vec()))
}

fn audio_track(file: &[u8]) -> Track {
    open(file).unwrap().first_track(TrackType::Audio).unwrap().clone()
}

/// The audio packets up to the end of the file, asking again after errors in its data.
fn packets(file: &[u8]) -> Vec<Packet> {
    let (mut demuxer, id) = (open(file).unwrap(), audio_track(file).id);
    let results = (0..file.len()).map_while(|_| demuxer.next_packet().transpose());
    results.flatten().filter(|packet| packet.track_id == id).collect()
}

/// Overwrites 300 bytes, from the occurrence `index` of `marker`.
fn with_hole(file: &[u8], marker: &[u8], index: usize) -> Vec<u8> {
    let (mut damaged, start) = (file.to_vec(), find(file, marker)[index]);
    damaged[start..start + 300].fill(0);
    damaged
}

#[test]
fn its_wav_demuxer_stops_at_a_stale_length() {
    let mut file = wav_16(1, 16_000, &[16_384; 20_000]);
    file[DATA_LEN_FIELD].copy_from_slice(&8_000_u32.to_le_bytes());
    assert_eq!(packets(&file).iter().map(|packet| packet.dur.get()).sum::<u64>(), 4_000);
    assert_eq!(read(&file).unwrap().len(), 20_000);
}

#[test]
fn its_wav_demuxer_refuses_rf64_and_the_telephone_codecs() {
    let rf64 = replace(&wav_16(1, 16_000, &[16_384; 100]), b"RIFF", b"RF64");
    let telephone = ["tone-gsm.wav", "tone-g722.wav", "tone-g726.wav"].map(fixture);
    for file in telephone.into_iter().chain([rf64]) {
        assert!(matches!(open(&file), Err(Error::Unsupported(_))));
        assert!(!read(&file).unwrap().is_empty());
    }
}

#[test]
fn its_aiff_demuxer_refuses_adpcm_and_ignores_the_channel_layout() {
    let file = fixture("tone-ima4.aiff");
    assert!(matches!(open(&file), Err(Error::Unsupported(_))));
    assert!(Fit::of(&read(&file).unwrap()).is_the_tone());

    let parameters = audio_track(&fixture("../surround/5.1.aiff")).codec_params.unwrap();
    assert_eq!(parameters.audio().unwrap().channels, Some(Channels::Discrete(6)));
}

#[test]
fn its_caf_demuxer_reads_nothing_from_a_pipe_or_a_truncated_file() {
    // 8,000 samples of 16 bits, after the data chunk's four bytes of edit count.
    let fields = [2, 2, 1, 1, 16].map(u32::to_be_bytes).concat();
    let description = [&16_000_f64.to_be_bytes()[..], b"lpcm", &fields].concat();
    let chunk =
        |name: &[u8], body: &[u8]| [name, &(body.len() as u64).to_be_bytes(), body].concat();
    let chunks = [chunk(b"desc", &description), chunk(b"data", &[0; 16_004])].concat();
    let file = [&b"caff\0\x01\0\0"[..], &chunks].concat();
    assert!(!packets(&file).is_empty());

    assert!(open_source(ReadOnlySource::new(Cursor::new(file.clone()))).is_err());
    assert_eq!(read_pipe(&file).unwrap().len(), 8_000);

    let truncated = &file[..file.len() - 100];
    assert!(open(truncated).is_err());
    assert_eq!(read(truncated).unwrap().len(), 7_950);
}

#[test]
fn its_flac_demuxer_drops_the_last_frame_before_a_tag() {
    let file = fixture("tone-44100-stereo.flac");
    let tagged = [&file[..], b"TAG", &[b' '; 125]].concat();
    assert_eq!(packets(&tagged).len(), packets(&file).len() - 1);
    assert_eq!(read(&tagged).unwrap(), read(&file).unwrap());
}

#[test]
fn its_flac_demuxer_drops_a_concatenated_stream_of_another_format() {
    let [first, second] = ["tone-44100-stereo.flac", "../surround/3.1.flac"].map(fixture);
    let both = [&first[..], &second].concat();
    assert!(packets(&both).len() <= packets(&first).len());
    let len = |file| read(file).unwrap().len();
    assert_eq!(len(&both), len(&first) + len(&second));
}

#[test]
fn its_mp3_and_adts_demuxers_make_the_audio_after_damage_early() {
    for (name, marker) in [("tone-16000.mp3", &b"\xFF\xF3\x68"[..]), ("tone.aac", b"\xFF\xF1")] {
        let file = fixture(name);
        let damaged = with_hole(&file, marker, 4);
        let [right, given] = [&file, &damaged].map(|file| packets(file).pop().unwrap());
        assert!(given.data == right.data && given.pts < right.pts, "{name}");
        assert_eq!(read(&damaged).unwrap().len(), read(&file).unwrap().len(), "{name}");
    }
}

#[test]
fn its_ogg_demuxer_makes_the_page_after_damage_early() {
    let file = fixture("tone-celt.opus");
    let damaged = with_hole(&file, b"OggS", 4);
    let intact = packets(&file);
    let is_early = |given: &Packet| {
        let mut copies = intact.iter().filter(|right| right.data == given.data);
        copies.all(|right| given.pts < right.pts)
    };
    assert!(packets(&damaged).iter().any(is_early));
    assert_eq!(read(&damaged).unwrap().len(), 8_000);
}

#[test]
fn its_matroska_demuxer_ignores_the_discard_padding() {
    let file = fixture("tone-opus.webm");
    // The element's id becomes that of a void element, followed by a longer form of its size.
    let padding = *find(&file, b"\x75\xA2").last().unwrap();
    let mut unpadded = file.clone();
    unpadded[padding..padding + 3].copy_from_slice(&[0xEC, 0x40, file[padding + 2] & 0x7F]);
    assert_eq!(timing(&unpadded), timing(&file));
    assert!(read(&unpadded).unwrap().len() > read(&file).unwrap().len());
}

#[test]
fn its_matroska_demuxer_loses_the_clusters_after_damage() {
    let file = fixture("tone-opus.webm");
    let damaged = with_hole(&file, CLUSTER, 1);
    let end = |file| packets(file).pop().unwrap().pts.get();
    assert!(end(&damaged) < end(&file) / 2);
    assert!(read(&damaged).unwrap().len().abs_diff(8_000) <= 16);
}

#[test]
fn its_mp4_demuxer_ignores_edit_lists() {
    let file = fixture("late.mp4");
    let mut unedited = file.clone();
    for list in find(&file, b"edts") {
        unedited[list..list + 4].copy_from_slice(b"free");
    }
    assert_eq!(timing(&unedited), timing(&file));
    assert!(read(&file).unwrap().len() > read(&unedited).unwrap().len() + 2_000);
}

#[test]
fn its_mp4_demuxer_ignores_the_timestamps_of_fragments() {
    let file = fixture("tone-fragments.mp4");
    let mut delayed = file.clone();
    for time in find(&file, b"tfdt").into_iter().rev().take(2) {
        delayed[time + 13] += 1;
    }
    assert_eq!(timing(&delayed), timing(&file));
    assert!(read(&delayed).unwrap().len() > read(&file).unwrap().len() + 16_000);
}

#[test]
fn its_mp4_demuxer_gives_no_languages() {
    let demuxer = open(&fixture("../tracks/four.mp4")).unwrap();
    assert_eq!(demuxer.tracks().iter().filter(|track| track.language.is_none()).count(), 4);
}

/// All that Symphonia says about when a file's audio plays.
fn timing(file: &[u8]) -> impl PartialEq + std::fmt::Debug + use<> {
    let Track { start_ts, delay, padding, num_frames, duration, .. } = audio_track(file);
    let times = packets(file).into_iter().map(|p| (p.pts, p.dur, p.trim_start, p.trim_end));
    (start_ts, delay, padding, num_frames, duration, Vec::from_iter(times))
}
