//! Channels can be mixed, picked or kept apart.

use latimer_audio::Recording;

use crate::recordings::*;
use crate::warnings::read_with_warnings;

fn split(recording: Recording) -> Vec<Vec<f32>> {
    let mut channels = vec![Vec::new(); recording.channels()];
    for chunks in recording.split().unwrap() {
        let chunks = chunks.unwrap();
        assert_eq!(chunks.len(), channels.len());
        assert!(chunks.iter().all(|chunk| chunk.len() == chunks[0].len()));
        channels.iter_mut().zip(chunks).for_each(|(channel, chunk)| channel.extend(chunk));
    }
    channels
}

#[test]
fn channels_come_in_the_order_of_wav_whether_split_or_picked() {
    let surround = [0.7, 0.3, 0.6, 0.0, 0.4, 0.2];
    let cases = [
        ("tone-44100-stereo.mp3", &surround[..2]),
        ("tone-celt.opus", &surround[..2]),
        ("surround.m4a", &surround),
        ("surround.opus", &surround),
    ];
    for (name, gains) in cases {
        let open = || open_pipe(&fixture(name)).unwrap();
        let channels = split(open());
        assert_eq!(channels.len(), gains.len(), "{name}");
        for (index, (samples, gain)) in channels.iter().zip(gains).enumerate() {
            assert!((Fit::of(samples).amplitude - gain).abs() < 0.045, "{name}: {index}");
            assert_eq!(&collect(open().channel(index + 1).unwrap()).unwrap(), samples);
        }
    }
}

#[test]
fn a_channel_that_does_not_exist_is_refused_with_those_that_do() {
    let refusal = |channels, number| {
        let recording = open_pipe(&wav_16(channels, 16_000, &[])).unwrap();
        recording.channel(number).unwrap_err().to_string()
    };
    assert!(refusal(2, 3).ends_with("the pipe: it has no channel 3; choose one from 1 to 2"));
    assert!(refusal(2, 0).contains("no channel 0"));
    assert!(refusal(1, 2).contains("mono"));

    let crowd = open_pipe(&wav_16(65, 16_000, &[0; 65])).unwrap();
    assert!(crowd.split().unwrap_err().to_string().contains("65 channels, and at most 64"));
}

#[test]
fn a_mono_stretch_of_a_stereo_recording_is_heard_on_both_channels() {
    let file = [wav_16(2, 16_000, &[8_192, -16_384]), wav_16(1, 16_000, &[4_096])].concat();
    assert_eq!(split(open_pipe(&file).unwrap()), [[0.25, 0.125], [-0.5, 0.125]]);
}

#[test]
fn a_mix_warns_once_of_opposite_phase_and_never_of_silent_channels() {
    let warnings = |gains: &[f32], seconds: usize| {
        let voice = tone(440.0, 16_000, 16_000 * seconds);
        let frames = voice.iter().flat_map(|s| gains.iter().map(move |g| (s * g * 3e4) as i16));
        read_with_warnings(&wav_16(gains.len() as u16, 16_000, &frames.collect::<Vec<_>>())).1
    };
    for seconds in [1, 12] {
        let warnings = warnings(&[1.0, -0.9], seconds);
        assert!(matches!(&warnings[..], [one] if one.contains("opposite phase")), "{warnings:?}");
    }
    for gains in [&[1.0, 1.0][..], &[0.0, 0.0], &[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]] {
        assert_eq!(warnings(gains, 1), [""; 0]);
    }
}
