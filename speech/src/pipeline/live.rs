//! Starts live sessions.

use std::sync::{Arc, OnceLock};

use futures_lite::FutureExt;
use latimer_audio::Warnings;
use latimer_engine_core::{Result, ensure_request};

use super::Pipeline;
use super::track::Input;
use crate::audio::{Opened, Progress};
use crate::live::{Pushed, Source};
use crate::{Audio, Clips, LiveInput, LiveSession, LiveStopper, Output, TranscribeOptions};

enum Feed {
    Pushed(Pushed),
    Recording(Audio),
}

impl Pipeline {
    /// Checks `options`, and starts a session that takes its samples from the input.
    pub fn live(&self, options: &TranscribeOptions) -> Result<(LiveInput, LiveSession)> {
        ensure_request!(options.clips.is_empty(), "samples that are pushed cannot have clips");
        let (input, pushed) = LiveInput::new();
        Ok((input, self.session(Feed::Pushed(pushed), options)?))
    }

    /// The same with one that reads `audio`.
    pub fn live_from(&self, audio: Audio, options: &TranscribeOptions) -> Result<LiveSession> {
        self.session(Feed::Recording(audio), options)
    }

    fn session(&self, feed: Feed, options: &TranscribeOptions) -> Result<LiveSession> {
        let call = self.call(&options.clone().live(true), None)?;
        let ((output, updates), (stop, stopped)) =
            (async_channel::unbounded(), async_channel::bounded(1));
        let warnings = Arc::new(OnceLock::<Warnings>::new());
        let mut session = LiveSession {
            task: None,
            duration: None,
            updates,
            stopper: LiveStopper(stop),
            options: Arc::clone(&call.options),
            language: call.request.language.clone(),
            warnings: (call.warnings.clone(), Arc::clone(&warnings)),
            _pool: Arc::clone(&self.pool),
        };
        session.task = Some(self.pool.spawner.spawn(async move {
            let (source, name, own) = match feed {
                Feed::Pushed(pushed) => {
                    (Source::Pushed(pushed), "the audio".into(), Warnings::default())
                }
                Feed::Recording(audio) => {
                    let opening = async { Some(call.open(audio).await) };
                    let Some(opened) =
                        opening.or(async { stopped.recv().await.ok().and(None) }).await
                    else {
                        return Ok(Progress { seconds: 0.0, ended: true });
                    };
                    let Opened { mut tracks, warnings, name, .. } = opened?;
                    let clips = Clips::new(tracks.remove(0).1, &call.options.clips);
                    (Source::recording(clips, Some(stopped)), name, warnings)
                }
            };
            let recording = (name.as_str(), warnings.get_or_init(|| own));
            (call.transcribe)(call.track(Input::Live(source.into()), recording, Output(output)))
                .await
        }));
        Ok(session)
    }
}
