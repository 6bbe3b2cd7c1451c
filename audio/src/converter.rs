//! Converts decoded buffers to 16 kHz: selects or mixes their channels, then resamples each.

use crate::buffer::AudioBuffer;
use crate::channels::ChannelSelection;
use crate::resampler::Resampler;
use crate::{ErrorKind, SAMPLE_RATE};

pub(crate) struct Converter {
    selection: ChannelSelection,
    /// One for each output channel, or none while the buffers are at 16 kHz already.
    resamplers: Vec<Resampler>,
}

impl Converter {
    pub(crate) fn new(selection: ChannelSelection) -> Self {
        Self { selection, resamplers: Vec::new() }
    }

    /// An empty buffer for each output channel.
    pub(crate) fn empty_outputs(&self) -> Vec<Vec<f32>> {
        vec![Vec::new(); self.selection.outputs()]
    }

    /// Appends to `outputs` the samples that `buffer` completes.
    pub(crate) fn push(
        &mut self,
        buffer: AudioBuffer,
        outputs: &mut [Vec<f32>],
    ) -> Result<(), ErrorKind> {
        let AudioBuffer { channels, rate, .. } = self.selection.apply(buffer);
        if rate != self.resamplers.first().map_or(SAMPLE_RATE, Resampler::rate) {
            self.flush(outputs);
            if rate != SAMPLE_RATE {
                let resamplers = outputs.iter().map(|_| Resampler::new(rate));
                self.resamplers = resamplers.collect::<Result<_, _>>()?;
            }
        }
        for (index, (samples, output)) in channels.iter().zip(outputs).enumerate() {
            match self.resamplers.get_mut(index) {
                Some(resampler) => resampler.push(samples, output),
                None => output.extend_from_slice(samples),
            }
        }
        Ok(())
    }

    /// Appends to `outputs` the samples that the resamplers still hold.
    pub(crate) fn finish(&mut self, outputs: &mut [Vec<f32>]) {
        self.selection.finish();
        self.flush(outputs);
    }

    fn flush(&mut self, outputs: &mut [Vec<f32>]) {
        for (resampler, output) in self.resamplers.drain(..).zip(outputs) {
            resampler.finish(output);
        }
    }
}
