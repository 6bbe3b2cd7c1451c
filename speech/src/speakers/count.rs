//! How many speakers to look for.

use std::ops::RangeInclusive;
use std::str::FromStr;

use latimer_engine_core::{Error, Result, ensure_request};

/// How many people speak. It is made from a number or a range, or parsed from `auto`, `3` or `2-5`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speakers {
    pub(super) min: usize,
    pub(super) max: usize,
}

impl Speakers {
    /// As many as there are voices, up to 50.
    pub const AUTO: Self = Self { min: 1, max: 50 };

    pub(crate) fn check(self) -> Result<()> {
        let (Self { min, max }, most) = (self, Self::AUTO.max);
        ensure_request!(
            [1, min, max, most].is_sorted(),
            "the number of speakers must be from 1 to {most}, and a range must start with the lower"
        );
        Ok(())
    }
}

impl From<usize> for Speakers {
    fn from(count: usize) -> Self {
        Self { min: count, max: count }
    }
}

impl From<RangeInclusive<usize>> for Speakers {
    fn from(counts: RangeInclusive<usize>) -> Self {
        Self { min: *counts.start(), max: *counts.end() }
    }
}

impl FromStr for Speakers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::AUTO);
        }
        let (min, max) = text.split_once('-').unwrap_or((text, text));
        let (Ok(min), Ok(max)) = (min.trim().parse(), max.trim().parse()) else {
            let reason =
                format!("the speakers are auto, a number, or a range such as 2-5, not {text:.40}");
            return Err(Error::Request(reason));
        };
        let speakers = Self { min, max };
        speakers.check().map(|()| speakers)
    }
}
