//! Raw samples that a caller hands over in pieces.

use latimer_audio::{PcmConverter, RawPcm};
use latimer_engine_core::Result;

use super::{SampleFormat, unreadable};

/// Turns interleaved samples, whose layout may change, into mono ones at 16 kHz.
#[derive(Debug, Default)]
pub(crate) struct PcmStream(Option<(RawPcm, PcmConverter)>);

impl PcmStream {
    /// The samples that `bytes` complete.
    pub(crate) fn push(
        &mut self,
        bytes: &[u8],
        rate: u32,
        channels: u16,
        format: SampleFormat,
    ) -> Result<Vec<f32>> {
        let (layout, mut samples) = (RawPcm { rate, channels, format: format.0 }, Vec::new());
        let converter = match &mut self.0 {
            Some((current, converter)) if *current == layout => converter,
            _ => {
                let converter = PcmConverter::new(layout).map_err(unreadable)?;
                samples = self.finish();
                &mut self.0.insert((layout, converter)).1
            }
        };
        samples.extend(converter.push(bytes).map_err(unreadable)?);
        Ok(samples)
    }

    /// The last few samples, which the resampler holds back until no more follow.
    pub(crate) fn finish(&mut self) -> Vec<f32> {
        self.0.take().map(|(_, converter)| converter.finish()).unwrap_or_default()
    }
}
