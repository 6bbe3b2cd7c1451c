//! Gets the kernels for a card: from NVRTC, or else as PTX that was built in.

use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::nvrtc::Nvrtc;
use super::toolkit::{NVRTC, Toolkit};
use crate::platform::embedded::{EMBEDDED, Embedded};
use crate::platform::module::Code;
use crate::precision::Precision;

/// Where a card's kernels come from.
pub(super) struct Origin {
    source: Source,
    /// The architecture that they are written for, which may be older than the card's.
    pub target: i32,
}

enum Source {
    Compiler(Nvrtc),
    Embedded(&'static Embedded),
}

impl Origin {
    /// NVRTC comes first, since it can compile for the very card.
    pub(super) fn find(toolkit: &Toolkit, card: &Card) -> Result<Self> {
        let compiler = toolkit.find(&NVRTC).and_then(|library| {
            let nvrtc = Nvrtc::new(&library, card)?;
            Ok(Self { target: nvrtc.target(card)?, source: Source::Compiler(nvrtc) })
        });
        compiler.or_else(|why| {
            Self::embedded(EMBEDDED, card.architecture).ok_or_else(|| {
                Error::Unavailable(format!(
                    "{why}, or build Latimer with `cargo xtask build --nvidia`, which needs only \
                     the driver to run"
                ))
            })
        })
    }

    pub(super) fn name(&self) -> String {
        match &self.source {
            Source::Compiler(nvrtc) => nvrtc.version(),
            Source::Embedded(built) => format!("built in, as PTX for {}", built.architecture),
        }
    }

    pub(super) fn code(self, card: &Card, precision: Precision) -> Code {
        let card = card.clone();
        match self.source {
            Source::Compiler(nvrtc) => {
                Code::ByUnit(Box::new(move |unit| nvrtc.kernels(&card, precision, unit)))
            }
            Source::Embedded(built) => Code::Whole([built.code(precision), b"\0"].concat()),
        }
    }

    /// The newest of `all` that a card of `architecture` can run.
    fn embedded(all: &'static [Embedded], architecture: i32) -> Option<Self> {
        let ptx = all.iter().filter_map(|built| {
            let target = built.architecture.strip_prefix("sm_")?.parse().ok()?;
            Some(Self { source: Source::Embedded(built), target })
        });
        ptx.filter(|origin| origin.target <= architecture).max_by_key(|origin| origin.target)
    }
}

#[cfg(test)]
mod tests {
    use super::{Embedded, Origin};

    const fn built(architecture: &'static str) -> Embedded {
        Embedded { architecture, float32: b"", float16: b"", bfloat16: b"" }
    }

    #[test]
    fn a_card_gets_the_newest_ptx_that_is_no_newer_than_itself() {
        static ALL: [Embedded; 4] =
            [built("sm_90"), built("gfx1100"), built("sm_60"), built("sm_80")];
        let target = |architecture| Origin::embedded(&ALL, architecture).map(|it| it.target);
        assert_eq!(
            [52, 75, 89, 90, 120].map(target),
            [None, Some(60), Some(80), Some(90), Some(90)]
        );
    }
}
