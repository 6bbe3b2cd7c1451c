//! Text for a speaker who is still talking. The transcript does not come from it.

use std::sync::Arc;

use latimer::{LiveEvent, LiveInput, LiveSession, TranscribeOptions, Transcriber};

use crate::refusal::Refusal;
use crate::service::{Service, Ticket};

/// With more seconds waiting, the model cannot keep up.
const BACKLOG: f64 = 5.0;

pub(super) struct Preview {
    input: LiveInput,
    session: LiveSession,
    /// The samples that it has been given.
    fed: usize,
    settled: String,
    _held: (Arc<Transcriber>, Ticket),
}

impl Preview {
    /// Its passes are as cheap as can be, so that the real transcription waits little for the last.
    pub(super) fn start(
        service: &Service,
        model: Arc<Transcriber>,
        options: &TranscribeOptions,
    ) -> Result<Self, Refusal> {
        let mut options = options.clone();
        (options.short_context, options.beam_size) = (true, 1);
        options.temperatures.truncate(1);
        let (ticket, (input, session)) = (service.admit()?, model.live(&options)?);
        Ok(Self { input, session, fed: 0, settled: String::new(), _held: (model, ticket) })
    }

    /// Takes all the utterance's samples so far. Returns whether it can go on.
    pub(super) fn feed(&mut self, samples: &[f32]) -> bool {
        let new = &samples[std::mem::replace(&mut self.fed, samples.len())..];
        self.input.backlog() <= BACKLOG && self.input.push(new).is_ok()
    }

    /// All the text so far, once it has changed. There is none after a failure, which the real
    /// transcription will meet if it lasts. A call that is dropped loses nothing.
    pub(super) async fn next(&mut self) -> Option<String> {
        loop {
            match self.session.next_event().await.ok()?? {
                LiveEvent::Final(words) => self.settled += &words.text,
                LiveEvent::Partial(words) => {
                    return Some(format!("{}{}", self.settled, words.text).trim().into());
                }
                LiveEvent::SpeechStopped(_) => return Some(self.settled.trim().into()),
                _ => {}
            }
        }
    }
}
