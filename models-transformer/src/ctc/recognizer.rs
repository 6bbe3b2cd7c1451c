//! wav2vec2's side of the speech pipeline.

use std::ops::Range;

use latimer_engine_core::{Error, Result};
use latimer_speech::{
    Capabilities, Clips, Output, Pass, Recognizer, Request, Segment, Segmenter, TimedWord,
    TranscribeOptions, Window,
};

use super::greedy::GreedyDecoder;
use super::{CtcModel, MAX_SECONDS, RATE};

impl Recognizer for CtcModel {
    type State = ();

    fn capabilities(&self) -> Capabilities {
        Capabilities { max_window: MAX_SECONDS as f64, ..Capabilities::default() }
    }

    fn prepare(&self, _: &TranscribeOptions, _: &mut Vec<String>) -> Result<()> {
        self.decoder(0).map(drop)
    }

    async fn recognize(
        &self,
        window: &Window,
        request: &Request,
        _: &mut (),
    ) -> Result<Vec<Segment>> {
        Ok(Segmenter::default().segments_of(window, self.words(window, request).await?))
    }

    async fn recognize_live(
        &self,
        pass: Pass<'_>,
        request: &Request,
        _: &mut (),
    ) -> Result<Vec<TimedWord>> {
        Ok(pass.new_words(self.words(pass.window, request).await?))
    }

    /// As Transformers' pipeline does: chunks overlap, and a sixth at each end of one is only context.
    fn sequential(
        &self,
        clips: &mut Clips,
        request: &Request,
        (): (),
        output: &Output,
    ) -> Option<impl Future<Output = Result<()>> + Send> {
        let margin = ((request.options.chunk_length * RATE as f64) as usize / self.hop / 6).max(1);
        let (length, stride) = (6 * margin * self.hop, 4 * margin * self.hop);
        Some(async move {
            output.language(request.language.clone());
            while let Some(position) = clips.next_clip() {
                let (mut decoder, mut segmenter) = (self.decoder(position)?, Segmenter::default());
                let mut emit = |words: Vec<TimedWord>| {
                    output.segments(words.into_iter().filter_map(|it| segmenter.add(it)).collect());
                };
                let (mut samples, mut first) = (Vec::new(), 0);
                while let Some(more) = clips.read().await? {
                    samples.extend(more);
                    while samples.len() > length {
                        let chunk = samples[..length].to_vec();
                        emit(self.decode(chunk, first..5 * margin, &mut decoder, request).await?);
                        samples.drain(..stride);
                        first = margin;
                    }
                }
                emit(self.decode(samples, first..usize::MAX, &mut decoder, request).await?);
                emit(Vec::from_iter(decoder.close()));
                output.segments(Vec::from_iter(segmenter.close()));
            }
            Ok(())
        })
    }
}

impl CtcModel {
    /// All the words of `window`, on its clock.
    async fn words(&self, window: &Window, request: &Request) -> Result<Vec<TimedWord>> {
        let mut decoder = self.decoder(0)?;
        let mut words = self.decode(window.samples(), 0..usize::MAX, &mut decoder, request).await?;
        words.extend(decoder.close());
        Ok(words)
    }

    /// One whose first frame is at the sample `position`.
    fn decoder(&self, position: u64) -> Result<GreedyDecoder<'_>> {
        let alphabet = self.alphabet.as_ref().map_err(Error::clone)?;
        Ok(GreedyDecoder::new(
            alphabet,
            position as f64 / RATE as f64,
            self.hop as f64 / RATE as f64,
        ))
    }

    /// Gives the `kept` frames of `samples` to `decoder`, and returns the words that they end.
    async fn decode(
        &self,
        samples: Vec<f32>,
        kept: Range<usize>,
        decoder: &mut GreedyDecoder<'_>,
        request: &Request,
    ) -> Result<Vec<TimedWord>> {
        if samples.len() < self.field {
            return Ok(Vec::new());
        }
        let logits = self.logits(self.input.of(samples), &request.group)?.await?;
        let frames = logits.rows().into_iter().take(kept.end).skip(kept.start);
        Ok(frames.filter_map(|frame| decoder.add(frame)).collect())
    }
}
