//! Parses the channel layouts of PCM in QuickTime, CAF, AIFF and MP4.

use crate::ErrorKind;
use crate::fields::Fields;
use crate::layout::{Layout, Speaker};

const BY_LABELS: u64 = 0;
const BY_MASK: u64 = 1;
/// A label is followed by flags and coordinates.
const DESCRIPTION_LEN: usize = 20;

/// No layout of use is longer.
pub(super) const MAX_LEN: u64 = 1024;

/// Core Audio's `AudioChannelLayout`: a tag, a mask, a count and each channel's description.
pub(super) fn core_audio(body: &[u8]) -> Layout {
    let parse = || -> Result<Option<Layout>, ErrorKind> {
        let mut fields = Fields(body);
        let (tag, mask) = (fields.be(4)? >> 16, fields.be(4)?);
        let descriptions = fields.skip(4)?.0.chunks_exact(DESCRIPTION_LEN);
        let speakers = descriptions.map(|each| labelled(Fields(each).be(4).ok()?));
        Ok(match tag {
            BY_LABELS => speakers.collect::<Option<Vec<_>>>().map(Layout::new),
            BY_MASK => Some(Layout::from_wav_mask(mask)),
            _ => Some(Layout::from_letters(tagged(tag))),
        })
    };
    parse().ok().flatten().unwrap_or_default()
}

/// Other labels are for discrete channels, ambisonics and the like.
fn labelled(label: u64) -> Option<Speaker> {
    match label {
        1..=18 => Some(Speaker::at_bit(label - 1)),
        33 | 34 => Some(Speaker::Surround),
        35 | 36 | 38 | 39 => Some(Speaker::Front),
        37 => Some(Speaker::Lfe),
        _ => None,
    }
}

/// The tags that have a centre or low-frequency effects, but for those of E-AC-3 and DTS.
fn tagged(tag: u64) -> &'static str {
    match tag {
        113 => "FFC",
        114 => "CFF",
        150 => "FCF",
        133 => "FFL",
        115 => "FFCS",
        116 => "CFFS",
        151 => "FCFS",
        134 => "FFLS",
        153 => "FFSL",
        136 => "FFCL",
        152 => "FCFL",
        117 | 186 => "FFCSS",
        109 | 118 => "FFSSC",
        119 => "FCFSS",
        120 => "CFFSS",
        135 => "FFLSS",
        138 => "FFSSL",
        137 => "FFCLS",
        154 => "FCFSL",
        121 | 187 => "FFCLSS",
        122 => "FFSSCL",
        123 => "FCFSSL",
        124 => "CFFSSL",
        110 | 139 => "FFSSCS",
        141 => "CFFSSS",
        125 | 188 => "FFCLSSS",
        142 => "CFFSSSL",
        140 => "FFSSCSS",
        148 => "FFSSCFF",
        143 => "CFFSSSS",
        126 | 130 => "FFCLSSFF",
        127 => "CFFFFSSL",
        128 | 189 => "FFCLSSSS",
        129 => "FFSSCLFF",
        183 => "CFFSSSSL",
        184 => "CFFSSLSS",
        111 => "FFSSCSSS",
        144 => "CFFSSSSS",
        _ => "",
    }
}

/// MP4's `chnl` box, with a configuration or a list of positions from ISO 23091-3.
pub(super) fn iso(body: &[u8]) -> Layout {
    let (configuration, positions) = match body {
        [0, _, _, _, 1, configuration, positions @ ..] => (*configuration, positions),
        [1, _, _, _, 0x10..=0x1F, _, configuration, _, positions @ ..] => {
            (*configuration, positions)
        }
        _ => return Layout::default(),
    };
    Layout::from_letters(match configuration {
        // The first positions are numbered as WAV's bits are. The later ones are longer fields.
        0 if positions.iter().all(|&position| position < 126) => {
            return Layout::new(positions.iter().map(|&position| Speaker::at_bit(position.into())));
        }
        3 => "CFF",
        4 => "CFFS",
        5 => "CFFSS",
        6 => "CFFSSL",
        7 => "CFFFFSSL",
        11 => "CFFSSSL",
        12 => "CFFSSSSL",
        14 => "CFFSSLSS",
        _ => "",
    })
}
