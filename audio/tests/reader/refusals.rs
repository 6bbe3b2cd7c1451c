//! What cannot be read gets one line that names the file and the fault.

use latimer_audio::Reader;

use crate::recordings::*;

fn refusal(bytes: &[u8]) -> String {
    let message = read(bytes).unwrap_err().to_string();
    assert!(message.contains("recording.ogg") && !message.contains('\n'), "{message}");
    message
}

#[test]
fn a_missing_file_a_directory_and_an_empty_file_are_told_apart() {
    let folder = tempfile::tempdir().unwrap();
    let missing = Reader::open(&folder.path().join("absent.wav")).unwrap_err();
    assert!(missing.to_string().contains("absent.wav: there is no such file"));
    let directory = Reader::open(folder.path()).unwrap_err();
    assert!(directory.to_string().contains("it is a directory"));
    assert!(refusal(b"").contains("empty"));
}

#[test]
fn text_noise_and_headerless_samples_are_not_mistaken_for_mp3() {
    let mut random = fastrand::Rng::with_seed(2);
    let noise = (0..200_000).map(|_| random.u8(..)).collect();
    let quiet_samples = (0..100_000).flat_map(|_| random.i16(-300..300).to_le_bytes());
    for bytes in [b"<html>Not found</html>".to_vec(), noise, quiet_samples.collect()] {
        assert!(refusal(&bytes).contains("not a recording"));
    }
}

#[test]
fn an_unsupported_container_or_codec_is_named() {
    assert!(refusal(&fixture("ac3.mp4")).contains("the AC-3 codec is not supported"));
    assert!(refusal(&replace(&fixture("ac3.mp4"), b"ac-3", b"samr")).contains("AMR"));
    assert!(refusal(&replace(&fixture("tone-opus.webm"), b"A_OPUS", b"A_DTS\0")).contains("DTS"));
    assert!(refusal(b"#!AMR\n").contains("AMR is not supported"));
    assert!(refusal(b"\x30\x26\xB2\x75\x8E\x66").contains("WMA"));
    assert!(refusal(&wav(&format(0x22, 1, 8_000, 0), &[0; 65])).contains("TrueSpeech"));
}

#[test]
fn an_absurd_sample_rate_is_refused_with_the_limits() {
    for rate in [0, 3_999, 384_001, u32::MAX] {
        let expected = format!("{rate} Hz is outside 4000 to 384000 Hz");
        assert!(refusal(&wav_16(1, rate, &[0; 4])).contains(&expected));
        let error = Reader::from_samples(vec![0.0], rate).unwrap_err();
        assert!(error.to_string().contains(&expected));
    }
}

#[test]
fn a_header_that_is_cut_short_or_impossible_is_called_damaged() {
    assert!(refusal(&wav_16(1, 16_000, &[0; 4])[..30]).contains("damaged"));
    assert!(refusal(&wav_16(0, 16_000, &[0; 4])).contains("0 channels"));
    assert!(refusal(&fixture("tone-44100-stereo.flac")[..20]).contains("damaged"));
}

#[test]
fn a_video_without_sound_says_so() {
    for name in ["mute.mp4", "mute.mkv"] {
        assert!(refusal(&fixture(name)).contains("it has no audio track"), "{name}");
    }
}

#[test]
fn an_mp4_whose_recorder_never_wrote_the_index_says_so() {
    let file = fixture("tone-index-last.m4a");
    assert!(refusal(&file[..find(&file, b"moov")[0] - 100]).contains("it has no index"));
}

#[test]
fn a_folder_walk_tries_recordings_and_leaves_other_and_hidden_files() {
    let is_tried = |name: &str| latimer_audio::is_named_like_a_recording(name.as_ref());
    for name in ["a.wav", "talks/IMG_0001.MOV", ".cache/a.b.opus", "call.amr"] {
        assert!(is_tried(name), "{name}");
    }
    for name in ["a.srt", "a.wav.txt", "wav", "a.", "talks/._IMG_0001.MOV"] {
        assert!(!is_tried(name), "{name}");
    }
}

#[test]
fn a_file_of_any_name_is_a_recording_if_it_starts_like_one() {
    let is_tried = |bytes: &[u8]| with_file(bytes, latimer_audio::starts_like_a_recording);
    let names = TONES.into_iter().map(|(name, _)| name).chain(ENCODED).chain(["ac3.mp4"]);
    for name in names {
        assert!(is_tried(&fixture(name)), "{name}");
    }
    let archive = [&b"PK\x03\x04"[..], &fixture("tone-8000.mp3")].concat();
    let photo = b"\0\0\0\x10ftypheic\0\0\0\0\0\0\0\x08meta";
    for bytes in [&b""[..], b"MAC addresses\n", &archive, photo, &fixture("mute.mp4")] {
        assert!(!is_tried(bytes), "{:.20}", bytes.escape_ascii().to_string());
    }
}
