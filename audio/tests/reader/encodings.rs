//! Every supported encoding gives the samples that were put into it.

use crate::recordings::*;

#[test]
fn sixteen_bit_samples_at_16_khz_are_exactly_divided_by_32768() {
    let all: Vec<i16> = (i16::MIN..=i16::MAX).collect();
    let expected: Vec<f32> = all.iter().map(|&s| f32::from(s) / 32768.0).collect();
    assert_eq!(read(&wav_16(1, 16_000, &all)).unwrap(), expected);
}

#[test]
fn every_sample_width_has_the_same_scale_with_a_plain_or_an_extensible_header() {
    let cases = [
        (PCM, 8, vec![0xC0, 0x60]),
        (PCM, 12, vec![0, 0x40, 0, 0xE0]),
        (PCM, 20, vec![0, 0, 0x40, 0, 0, 0xE0]),
        (PCM, 24, vec![0, 0, 0x40, 0, 0, 0xE0]),
        (PCM, 32, vec![0, 0, 0, 0x40, 0, 0, 0, 0xE0]),
        (FLOAT, 32, [0.5, -0.25].map(f32::to_le_bytes).concat()),
        (FLOAT, 64, [0.5, -0.25].map(f64::to_le_bytes).concat()),
    ];
    for (tag, bits, data) in cases {
        let mut extensible = format(0xFFFE, 1, 16_000, bits);
        extensible.extend([22, bits, 4, 0, tag].map(u16::to_le_bytes).concat());
        extensible.extend(b"\0\0\0\0\x10\0\x80\0\0\xAA\0\x38\x9B\x71");
        for header in [format(tag, 1, 16_000, bits), extensible] {
            assert_eq!(read(&wav(&header, &data)).unwrap(), [0.5, -0.25], "{bits} bits");
        }
    }
}

#[test]
fn samples_of_24_bits_may_take_four_bytes() {
    let mut header = format(PCM, 1, 16_000, 32);
    header[14] = 24;
    assert_eq!(read(&wav(&header, &[0, 0, 0, 0x40, 0, 0, 0, 0xE0])).unwrap(), [0.5, -0.25]);
}

#[test]
fn any_number_of_channels_is_averaged() {
    for channels in [2, 8, 64] {
        let mut frame = vec![0; usize::from(channels)];
        frame[usize::from(channels) - 1] = 16_384;
        let samples = read(&wav_16(channels, 16_000, &frame.repeat(3))).unwrap();
        assert_eq!(samples, [0.5 / f32::from(channels); 3]);
    }
}

/// A shift by one sample would put the tone 0.086 away.
#[test]
fn compressed_recordings_keep_their_length_and_timing() {
    for (name, tolerance) in [
        ("tone-44100-stereo.flac", 0.001),
        ("tone-44100-stereo.mp3", 0.04),
        ("tone-16000.mp3", 0.04),
        ("tone-8000.mp3", 0.04),
        ("tone-a-law.wav", 0.03),
        ("tone-mu-law.wav", 0.03),
    ] {
        let samples = read(&fixture(name)).unwrap();
        assert_eq!(samples.len(), 8000, "{name}");
        assert!(distance_from_tone(&samples, 440.0) < tolerance, "{name}");
    }
}

#[test]
fn both_kinds_of_adpcm_are_decoded() {
    for name in ["tone-ima-adpcm.wav", "tone-ms-adpcm.wav"] {
        let samples = read(&fixture(name)).unwrap();
        assert!(distance_from_tone(&samples[..8000], 440.0) < 0.03, "{name}");
    }
}

/// These codecs take a while to adapt, and G.722 is late by 22 samples, so only the tone's strength
/// is compared.
#[test]
fn the_telephone_codecs_are_decoded() {
    for name in ["tone-gsm.wav", "tone-g722.wav", "tone-g726.wav"] {
        let samples = read(&fixture(name)).unwrap();
        let settled = (0..).zip(&samples[2000..6000]);
        let (cos, sin, power) = settled.fold((0.0, 0.0, 0.0), |(cos, sin, power), (index, &x)| {
            let phase = std::f32::consts::TAU * 440.0 * index as f32 / 16_000.0;
            (cos + x * phase.cos(), sin + x * phase.sin(), power + x * x)
        });
        let (amplitude, peak) = (f32::hypot(cos, sin) / 2000.0, (power / 2000.0f32).sqrt());
        assert!((amplitude - 0.5).abs() < 0.03 && peak < 1.02 * amplitude, "{name}: {amplitude}");
    }
}

#[test]
fn mp3_files_joined_end_to_end_are_read_whole_even_at_different_rates() {
    for second in ["tone-16000.mp3", "tone-44100-stereo.mp3"] {
        let samples = read(&[fixture("tone-16000.mp3"), fixture(second)].concat()).unwrap();
        assert!((16_000..18_000).contains(&samples.len()), "{}", samples.len());
        assert!(samples[14_000..15_000].iter().any(|&sample| sample > 0.4));
    }
}

#[test]
fn an_id3_tag_is_skipped_even_if_its_picture_looks_like_audio() {
    let mut tag = b"ID3\x03\0\0\0\x08\0\0APIC".to_vec();
    tag.extend(fixture("tone-8000.mp3"));
    tag.resize(10 + (8 << 14), 0);
    for name in ["tone-16000.mp3", "tone-44100-stereo.flac"] {
        let tagged = [tag.clone(), fixture(name)].concat();
        assert_eq!(read(&tagged).unwrap(), read(&fixture(name)).unwrap());
    }
}

#[test]
fn other_chunks_around_the_data_are_not_audio() {
    let file = riff(&[
        chunk(b"bext", b"odd"),
        chunk(b"fmt ", &format(PCM, 1, 16_000, 8)),
        chunk(b"data", &[0xC0]),
        chunk(b"LIST", b"INFO"),
    ]);
    assert_eq!(read(&file).unwrap(), [0.5]);
}

#[test]
fn a_recording_may_have_no_samples_or_very_few() {
    assert_eq!(read(&wav_16(1, 44_100, &[])).unwrap().len(), 0);
    assert_eq!(read(&wav_16(1, 48_000, &[100; 6])).unwrap().len(), 2);

    let mut flac_header = fixture("tone-44100-stereo.flac")[..42].to_vec();
    flac_header[4] |= 0x80;
    flac_header[22..26].fill(0);
    assert_eq!(read(&flac_header).unwrap().len(), 0);
}

#[test]
fn samples_that_are_not_finite_become_silence_and_huge_ones_are_limited() {
    let samples = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.5, f32::MIN];
    let expected = [0.0, 0.0, 0.0, 1.5, -32_768.0];
    let file = wav(&format(FLOAT, 1, 16_000, 32), &samples.map(f32::to_le_bytes).concat());
    assert_eq!(read(&file).unwrap(), expected);

    let reader = latimer_audio::Reader::from_samples(samples.to_vec(), 16_000);
    assert_eq!(collect(reader.unwrap()).unwrap(), expected);
}
