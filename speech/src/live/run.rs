//! The loop of a live session: gathers speech, runs the model over it, and reports the words.

use std::sync::Arc;

use async_channel::Receiver;
use latimer_engine_core::Result;

use super::agreement::Delays;
use super::buffer::{Buffer, Extent};
use super::events::Reporter;
use super::language::Detection;
use super::voice::{self, Heard, Mark};
use super::{Pass, Source};
use crate::audio::Progress;
use crate::pipeline::{Slots, least_busy};
use crate::pool::Spawner;
use crate::segmenter::ends_sentence;
use crate::vad::slices;
use crate::{Output, Recognizer, Request, Task, TimedWord, Window};

struct Session<R: Recognizer> {
    replicas: Arc<[Arc<R>]>,
    prepared: R::State,
    request: Request,
    buffer: Buffer,
    reporter: Reporter,
    detection: Detection,
    delays: Delays,
    /// The most seconds with final text that a pass takes.
    context: f64,
}

/// `replicas` are copies of one model, and `prepared` is its state for the request's options.
pub(crate) async fn run<R: Recognizer>(
    source: Source,
    (replicas, prepared): (Arc<[Arc<R>]>, R::State),
    request: Request,
    output: Output,
    (slots, pool): (Arc<Slots>, Spawner),
) -> Result<Progress> {
    let (options, (sender, heard)) =
        (request.options.clone(), async_channel::bounded(slices(source.queue_length())));
    let mut session = Session {
        context: replicas[0].capabilities().live_context,
        buffer: Buffer::new(&options),
        reporter: Reporter::new(output),
        detection: Detection::new(&options),
        delays: Delays::within(options.chunk_length),
        replicas,
        prepared,
        request,
    };
    if session.detection.is_over {
        session.report_language();
    }
    let detector = pool.spawn(async move { voice::detect(source, &options, sender).await });
    while session.gather(&heard).await {
        let _slot = slots.acquire().await;
        session.pass().await?;
    }
    let progress = detector.await?;
    session.report_language();
    Ok(progress)
}

impl<R: Recognizer> Session<R> {
    /// Waits until a pass is due, and takes whatever else has come. Returns false at the end.
    async fn gather(&mut self, heard: &Receiver<Heard>) -> bool {
        while self.buffer.has_room() {
            while let Some(mark) = self.buffer.pop_mark(|mark, _| !mark.is_closing()) {
                self.reporter.mark(mark);
            }
            let is_due = self.buffer.is_due();
            match if is_due { heard.try_recv().ok() } else { heard.recv().await.ok() } {
                Some(next) => self.buffer.add(next),
                None => return is_due,
            }
        }
        true
    }

    async fn pass(&mut self) -> Result<()> {
        let options = Arc::clone(&self.request.options);
        // A translation changes its order as it grows, and a prefix may not have been spoken yet.
        let is_whole = options.task == Some(Task::Translate)
            || (self.request.is_first && !options.prefix.is_empty());
        let (extent, mut words) = loop {
            let extent = if is_whole {
                self.buffer.whole_extent()
            } else {
                self.buffer.extent(self.context)
            };
            let Some(window) = &extent.window else { break (extent, Vec::new()) };
            let aged = if is_whole { 0.0 } else { extent.end() - self.delays.any };
            if let Some(words) = self.recognize(window, extent.closed.max(aged)).await? {
                break (extent, words);
            }
        };
        self.reporter.join(&mut words);

        let closed = match &extent.window {
            Some(window) if !extent.is_closed => {
                words.iter().take_while(|word| !is_after(word, extent.closed, window)).count()
            }
            _ => words.len(),
        };
        let ripe = self.delays.count_final(&words, &self.buffer.provisional, extent.end());
        self.buffer.provisional = words.split_off(if is_whole { closed } else { closed.max(ripe) });
        let has_ended = self.report(&extent, &words);

        let wordless = if is_whole { 0.0 } else { extent.end() - self.delays.longest };
        let wordless =
            self.buffer.provisional.first().map_or(wordless, |next| wordless.min(next.start));
        let start = words.last().map_or(0.0, |last| last.end).max(extent.closed).max(wordless);
        self.request.is_first &= words.is_empty();
        self.buffer.advance(&extent, words, start.min(extent.end()));
        if has_ended {
            self.buffer.forget();
        }
        if options.multilingual && extent.is_closed {
            self.detection = Detection::new(&options);
        }
        Ok(())
    }

    /// The new words of `window`, or nothing if the buffer has changed and the pass must start over.
    async fn recognize(&mut self, window: &Window, decided: f64) -> Result<Option<Vec<TimedWord>>> {
        let (model, mut state) = (least_busy(&self.replicas), self.prepared.clone());
        self.request.is_provisional = decided <= self.buffer.start;
        if !self.detection.is_over {
            let Some(guess) = model.detect_language(window, &self.request, &mut state).await?
            else {
                return Ok(Some(Vec::new()));
            };
            if self.detection.accepts(&guess, window.voiced(window.time())) {
                let before = std::mem::replace(&mut self.request.language, guess);
                self.report_language();
                // Text in another language is no context.
                let has_changed = before.code != self.request.language.code;
                if has_changed && before.probability > 0.0 && self.buffer.start > 0.0 {
                    self.buffer.forget();
                    return Ok(None);
                }
            }
        }
        let pass = Pass { window, known: &self.buffer.known, start: self.buffer.start, decided };
        model.recognize_live(pass, &self.request, &mut state).await.map(Some)
    }

    /// Reports `finals` and the marks among them. Returns whether they are no context for what follows.
    fn report(&mut self, extent: &Extent, finals: &[TimedWord]) -> bool {
        let Self { buffer, reporter, .. } = self;
        if let Some(window) = &extent.window {
            for (word, more) in finals.iter().zip((0..finals.len()).rev()) {
                let is_before = |mark: Mark, time| {
                    time < extent.end() && (!mark.is_closing() || is_after(word, time, window))
                };
                while let Some(mark) = buffer.pop_mark(is_before) {
                    reporter.mark(mark);
                }
                reporter.add(word, window, more);
            }
        }
        let mut is_flushed = false;
        while let Some(mark) = buffer.pop_mark(|_, time| time <= extent.end()) {
            is_flushed = matches!(mark, Mark::Flush(_));
            reporter.mark(mark);
        }
        if let Some(window) = &extent.window {
            let last = finals.last().or(buffer.known.last()).map_or(0.0, |last| last.end);
            reporter.finish_pass(
                &buffer.provisional,
                window,
                extent.end() - last >= self.delays.any,
            );
        }
        is_flushed || (self.request.options.multilingual && extent.is_closed)
    }

    fn report_language(&mut self) {
        self.reporter.language.clone_from(&self.request.language.code);
        self.reporter.output().language(self.request.language.clone());
    }
}

/// Whether `word` was spoken after the pause at `time`. Some models time a first word in the pause.
fn is_after(word: &TimedWord, time: f64, window: &Window) -> bool {
    let pause = window.pause_around(time);
    let is_in_pause =
        word.start >= pause.start && pause.end > time && !ends_sentence(&word.text, "");
    word.start.midpoint(word.end) >= time || is_in_pause
}
