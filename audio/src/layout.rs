//! Channel layouts, and the downmix weights that they give for speech.

/// What a channel is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Speaker {
    Centre,
    /// Any other in front.
    Front,
    /// At the side, behind or above.
    Surround,
    /// Low-frequency effects.
    Lfe,
}

/// A speaker for each channel. The default has none, which means that nothing is known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layout {
    speakers: [Option<Speaker>; MAX_SPEAKERS],
}

/// 22.2 has the most.
const MAX_SPEAKERS: usize = 24;

impl Speaker {
    /// The one for a bit of WAV's channel mask, whose order Apple's labels and FLAC share.
    pub(crate) fn at_bit(bit: u64) -> Self {
        match bit {
            2 => Self::Centre,
            3 => Self::Lfe,
            0 | 1 | 6 | 7 => Self::Front,
            _ => Self::Surround,
        }
    }

    /// Dialogue is in the centre, and music and effects are around it. The others still count,
    /// since a voice may move there, or the centre may be empty.
    fn gain(self) -> f32 {
        match self {
            Self::Centre => 1.0,
            Self::Front => 0.25,
            Self::Surround => 0.125,
            Self::Lfe => 0.0,
        }
    }
}

impl Layout {
    pub(crate) fn new(speakers: impl IntoIterator<Item = Speaker>) -> Self {
        let mut rest = speakers.into_iter();
        let speakers = std::array::from_fn(|_| rest.next());
        if rest.next().is_some() { Self::default() } else { Self { speakers } }
    }

    /// From a letter for each channel: `C`, `F`, `S`, or `L` for low-frequency effects.
    pub(crate) fn from_letters(letters: &str) -> Self {
        Self::new(letters.bytes().map(|letter| match letter {
            b'C' => Speaker::Centre,
            b'F' => Speaker::Front,
            b'L' => Speaker::Lfe,
            _ => Speaker::Surround,
        }))
    }

    pub(crate) fn from_wav_mask(mask: u64) -> Self {
        Self::new((0..64).filter(|bit| mask >> bit & 1 == 1).map(Speaker::at_bit))
    }

    /// What Vorbis, Opus and FLAC define for this number of channels, in WAV's order.
    pub(crate) fn standard(channels: usize) -> Self {
        Self::from_letters(match channels {
            3 => "FFC",
            5 => "FFCSS",
            6 => "FFCLSS",
            7 => "FFCLSSS",
            8 => "FFCLSSSS",
            _ => "",
        })
    }

    /// Each channel's weight in the downmix. They add up to one.
    ///
    /// Without a centre there is none to favour, and one or two channels are averaged whatever
    /// they are called, as are those that the layout does not fit.
    pub(crate) fn weights(&self, channels: usize) -> Vec<f32> {
        let speakers = Vec::from_iter(self.speakers.iter().flatten());
        let has_centre = speakers.contains(&&Speaker::Centre);
        let gain = |speaker: &&Speaker| match speaker {
            Speaker::Front | Speaker::Surround if !has_centre => 1.0,
            _ => speaker.gain(),
        };
        let total: f32 = speakers.iter().map(gain).sum();
        match channels > 2 && speakers.len() == channels && total > 0.0 {
            true => speakers.iter().map(|speaker| gain(speaker) / total).collect(),
            false => vec![1.0 / channels as f32; channels],
        }
    }
}
