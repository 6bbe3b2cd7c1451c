//! A source that cannot seek gives the same samples as a file, and gives them promptly.

use std::io::{self, Read};

use latimer_audio::{Error, OpenOptions, PcmConverter, RawPcm, Recording, SampleFormat};

use crate::recordings::*;

fn streamable() -> impl Iterator<Item = &'static str> {
    let others = ["tone-44100-stereo.flac", "tone-8000.mp3", "tone-a-law.wav", "tone-ms-adpcm.wav"];
    TONES.into_iter().map(|(name, _)| name).filter(|name| !INDEX_LAST.contains(name)).chain(others)
}

#[test]
fn a_pipe_gives_the_same_samples_as_a_file() {
    for name in streamable() {
        assert_eq!(read_pipe(&fixture(name)).unwrap(), read(&fixture(name)).unwrap(), "{name}");
    }
}

#[test]
fn an_index_after_the_audio_asks_for_a_path() {
    for name in INDEX_LAST {
        let error = open_pipe(&fixture(name)).unwrap_err();
        assert!(error.to_string().contains("its index comes after its audio"), "{name}: {error}");
    }
}

/// Fails where a live source would keep its reader waiting.
struct Stall;

impl Read for Stall {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::ErrorKind::TimedOut.into())
    }
}

#[test]
fn all_but_the_last_moment_comes_out_before_the_pipe_ends() {
    for name in streamable() {
        let pipe = trickle(&fixture(name)).chain(Stall);
        let reader = from_pipe(pipe).unwrap().mix();
        let given: usize = reader.map_while(Result::ok).map(|chunk| chunk.len()).sum();
        // The resampler holds up to 50 ms, and a FLAC frame ends only where the next starts.
        let held = if name.ends_with(".flac") { 2_200 } else { 800 };
        assert!(given >= 8_000 - held, "{name}: {given}");
    }
}

#[test]
fn a_pipe_that_fails_is_an_error_and_not_the_end() {
    for name in ["tone.aac", "tone-opus.webm", "tone-fragments.mp4", "tone-a-law.wav"] {
        let pipe = trickle(&fixture(name)).chain(Stall);
        let error = collect(from_pipe(pipe).unwrap().mix()).unwrap_err();
        assert!(error.to_string().contains("timed out"), "{name}");
    }
}

fn from_raw_pipe(pipe: impl Read + Send + 'static, pcm: RawPcm) -> Result<Recording, Error> {
    let options = OpenOptions { raw: Some(pcm), ..Default::default() };
    Recording::from_pipe_with(pipe, "the pipe".as_ref(), options)
}

#[test]
fn raw_samples_are_read_in_each_format() {
    let cases: [(&[u8], f32); 9] = [
        (&[0xC0], 0.5),
        (&[0, 0x40], 0.5),
        (&[0x40, 0], 0.5),
        (&[0, 0, 0x40], 0.5),
        (&[0, 0, 0, 0x40], 0.5),
        (&0.5_f32.to_le_bytes(), 0.5),
        (&0.5_f64.to_le_bytes(), 0.5),
        // The largest values of G.711.
        (&[0xAA], 32_256.0 / 32_768.0),
        (&[0x80], 32_124.0 / 32_768.0),
    ];
    for (name, (sample, value)) in SampleFormat::NAMES.into_iter().zip(cases) {
        let pcm = RawPcm { rate: 16_000, channels: 2, format: name.parse().unwrap() };
        let bytes = sample.repeat(200);
        let piped = from_raw_pipe(trickle(&bytes), pcm).unwrap();
        assert_eq!(collect(piped.mix()).unwrap(), [value; 100], "{name}");
        let options = OpenOptions { raw: Some(pcm), ..Default::default() };
        let saved = with_file(&bytes, |path| collect(Recording::open_with(path, options)?.mix()));
        assert_eq!(saved.unwrap(), [value; 100], "{name}");
    }
    assert!("s16".parse::<SampleFormat>().unwrap_err().contains("u8, s16le"));
}

#[test]
fn raw_samples_may_be_none_but_need_a_possible_layout() {
    let open = |rate, channels| {
        let pcm = RawPcm { rate, channels, format: SampleFormat::default() };
        from_raw_pipe(io::empty(), pcm)
    };
    assert_eq!(open(48_000, 1).unwrap().mix().count(), 0);
    assert!(open(16, 1).unwrap_err().to_string().contains("rate of 16 Hz"));
    assert!(open(16_000, 0).unwrap_err().to_string().contains(" 0 channels"));
}

#[test]
fn pushed_pcm_gives_the_samples_of_a_pipe_however_it_is_split() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in SampleFormat::NAMES {
        for (rate, channels) in [(16_000, 1), (8_000, 1), (44_100, 2), (48_000, 3)] {
            let pcm = RawPcm { rate, channels, format: name.parse().unwrap() };
            let bytes = Vec::from_iter((0..50_001).map(|_| random.u8(..)));
            let piped = from_raw_pipe(trickle(&bytes), pcm).unwrap();

            let mut converter = PcmConverter::new(pcm).unwrap();
            let (mut pushed, mut rest) = (Vec::new(), &bytes[..]);
            while !rest.is_empty() {
                let len = random.choice([0, 1, 2, 7, 640, 20_000]).unwrap().min(rest.len());
                pushed.extend(converter.push(rest.split_off(..len).unwrap()).unwrap());
            }
            pushed.extend(converter.finish());
            assert!(pushed == collect(piped.mix()).unwrap(), "{pcm:?}");
        }
    }
}

#[test]
fn a_pcm_converter_is_send_and_checks_its_format() {
    let new = |rate, channels| {
        let pcm = RawPcm { rate, channels, format: SampleFormat::default() };
        std::thread::spawn(move || PcmConverter::new(pcm)).join().unwrap()
    };
    assert!(new(48_000, 1).unwrap().finish().is_empty());
    assert!(new(16, 1).unwrap_err().to_string().contains("rate of 16 Hz"));
    assert!(new(16_000, 0).unwrap_err().to_string().contains(" 0 channels"));
}
