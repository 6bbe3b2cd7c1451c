//! Gets the code object for a card: one that was built in, or else one from hipRTC.

use latimer_engine_core::{Error, Result};

use super::card::Card;
use super::hiprtc::Hiprtc;
use super::runtime::Runtime;
use crate::platform::embedded::{EMBEDDED, Embedded};
use crate::platform::module::Code;
use crate::precision::Precision;

/// Where a card's kernels come from.
pub(super) enum Origin {
    Embedded(&'static Embedded),
    Compiler(Hiprtc),
}

impl Origin {
    pub(super) fn find(runtime: &Runtime, card: &Card) -> Result<Self> {
        let architecture = &card.architecture;
        if let Some(built) = EMBEDDED.iter().find(|built| built.architecture == architecture) {
            return Ok(Self::Embedded(built));
        }
        let hiprtc = Hiprtc::load(runtime).and_then(|hiprtc| hiprtc.if_it_knows(architecture));
        hiprtc.map(Self::Compiler).map_err(|why| unsupported(card, &why))
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Embedded(_) => "built in",
            Self::Compiler(_) => "hipRTC",
        }
    }

    pub(super) fn code(self, card: &Card, precision: Precision) -> Result<Code> {
        match self {
            Self::Embedded(built) => checked(card, built.code(precision).to_vec()).map(Code::Whole),
            Self::Compiler(hiprtc) => {
                let card = card.clone();
                Ok(Code::ByUnit(Box::new(move |unit| {
                    let failure = |log: &str| unsupported(&card, log);
                    checked(&card, hiprtc.kernels(&card.architecture, precision, unit, failure)?)
                })))
            }
        }
    }
}

/// Refuses `code` that is for another width of wave than the card's.
fn checked(card: &Card, code: Vec<u8>) -> Result<Vec<u8>> {
    match wave_width(&code) {
        Some(wave) if i32::from(wave) != card.wave => Err(Error::Unavailable(format!(
            "{} runs waves of {}, and its kernels are for waves of {wave}; unset \
             GPU_ENABLE_WAVE32_MODE if it is set, or use the CPU",
            card.description, card.wave
        ))),
        _ => Ok(code),
    }
}

/// The lanes of a wave, from the MessagePack metadata of a code object that is not compressed.
pub(super) fn wave_width(code: &[u8]) -> Option<u8> {
    const KEY: &[u8] = b"\xaf.wavefront_size";
    code.windows(KEY.len() + 1).find_map(|entry| Some(entry.strip_prefix(KEY)?[0]))
}

/// `why` says what keeps hipRTC from helping.
fn unsupported(card: &Card, why: &str) -> Error {
    let targets = EMBEDDED.iter().map(|built| built.architecture);
    let targets: Vec<_> = targets.filter(|target| target.starts_with("gfx")).collect();
    let targets = if targets.is_empty() { "none".into() } else { targets.join(", ") };
    Error::Unavailable(format!(
        "there are no kernels for {} (built in: {targets}), and hipRTC cannot compile them: {why}; \
         install a current ROCm with hipRTC, or build Latimer with `cargo xtask build --arch {}`",
        card.description, card.architecture
    ))
}

#[cfg(test)]
mod tests {
    use super::{Card, Code, Embedded, Origin, Precision, unsupported};

    static WAVES_OF_32: Embedded = Embedded {
        architecture: "any",
        float32: b"single \xaf.wavefront_size\x20",
        bfloat16: b"bfloat16 \xaf.wavefront_size\x20",
        float16: b"half \xaf.wavefront_size\x20",
    };

    #[test]
    fn code_is_given_only_to_a_card_of_its_wave_width() {
        let code =
            |target| Origin::Embedded(&WAVES_OF_32).code(&Card::made_up(0, target), Precision::F16);
        assert!(matches!(code("gfx1100"), Ok(Code::Whole(code)) if code.starts_with(b"half")));
        assert!(code("gfx942").err().unwrap().to_string().contains("runs waves of 64"));
    }

    #[test]
    fn an_unsupported_card_is_told_the_command_that_adds_it() {
        let message = unsupported(&Card::made_up(0, "gfx950:sramecc+"), "too old").to_string();
        assert!(message.contains("`cargo xtask build --arch gfx950`"), "{message}");
    }
}
