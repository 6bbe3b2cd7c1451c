//! Transcribes one track: detects its language, and has its windows recognised.

use std::collections::VecDeque;
use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use latimer_engine_core::Result;

use super::cutter::Windows;
use super::slots::Slots;
use crate::audio::Progress;
use crate::live::{self, Source};
use crate::pool::Spawner;
use crate::recognizer::{Recognized, Update};
use crate::{Clips, Output, Recognizer, Request, SpeakerEmbedder, Votes, speakers};

/// A recording's mix, or one of its channels.
pub(super) struct Track {
    pub input: Input,
    pub request: Request,
    pub output: Output,
    pub slots: Arc<Slots>,
    pub pool: Spawner,
    pub embedder: Option<Arc<dyn SpeakerEmbedder>>,
    /// Holds the next recording back until this one needs no more slots.
    pub turn: Option<Arc<SemaphoreGuardArc>>,
}

/// Where a track's samples come from.
pub(super) enum Input {
    Recorded(Clips),
    Live(Box<Source>),
}

/// `replicas` are copies of one model, and `prepared` is its state for the track's options.
pub(super) async fn transcribe<R: Recognizer>(
    track: Track,
    replicas: Arc<[Arc<R>]>,
    prepared: R::State,
) -> Result<Progress> {
    let Track { input, mut request, output, slots, pool, embedder, mut turn } = track;
    let mut clips = match input {
        Input::Recorded(clips) => clips,
        Input::Live(source) => {
            return live::run(*source, (replicas, prepared), request, output, (slots, pool)).await;
        }
    };
    let options = Arc::clone(&request.options);
    if options.is_sequential() {
        let model = least_busy(&replicas);
        let outcome = match model.sequential(&mut clips, &request, prepared.clone(), &output) {
            Some(all) => Some(all.await),
            None => None,
        };
        if outcome.transpose()?.is_some() {
            return Ok(clips.progress());
        }
    }
    let mut windows = Windows::new(clips, &options, &pool);
    let in_order = options.is_conditioned();

    // The first speech decides the language, and takes the prefix.
    let (mut votes, mut group) = (Votes::new(&request), request.group.clone());
    let detects = !votes.suffice() || !options.prefix.is_empty();
    let (mut ahead, mut first, mut slot) = (VecDeque::new(), None, None);
    while ahead.is_empty() || !votes.suffice() {
        // Reading may take long, so no slot is held meanwhile.
        slot = None;
        let Some((window, is_last)) = windows.next().await else { break };
        slot = Some(slots.acquire().await);
        let is_only = ahead.is_empty() && is_last;
        if is_only && options.favour_short {
            group = group.urgent();
        }
        // So that the next recording need not wait for this one's language.
        turn.take_if(|_| is_only && !in_order);
        let (model, mut state) = (least_busy(&replicas), prepared.clone());
        if detects {
            let request = Request { group: group.clone(), ..request.clone() };
            let detected = model.detect_language(&window, &request, &mut state).await?;
            let Some(language) = detected else { continue };
            votes.add(language);
        }
        first.get_or_insert((model, state));
        ahead.push_back(window);
    }
    (request.language, request.group) = (votes.result(), group);
    output.language(request.language.clone());

    let mut carried = prepared;
    loop {
        let window = match ahead.pop_front() {
            Some(window) => window,
            None if let Some((window, _)) = windows.next().await => window,
            None => return windows.finish().await,
        };
        let slot = match slot.take() {
            Some(slot) => slot,
            None => slots.acquire().await,
        };
        let request = Request { is_first: first.is_some(), ..request.clone() };
        let (model, mut state) =
            first.take().unwrap_or_else(|| (least_busy(&replicas), carried.clone()));
        let embedder = embedder.clone();
        let recognize = async move {
            let _slot = slot;
            let mut segments = model.recognize(&window, &request, &mut state).await?;
            let phrases = match embedder {
                Some(model) => {
                    speakers::embed(&window, &mut segments, &*model, &request.group).await?
                }
                None => Vec::new(),
            };
            let has_script = !request.options.script.is_empty();
            let voiced = if has_script { window.audible_times() } else { Default::default() };
            Ok((Recognized { segments, phrases, voiced }, state))
        };
        if in_order {
            let recognized;
            (recognized, carried) = recognize.await?;
            output.send(Update::Ready(recognized));
        } else {
            output.send(Update::Pending(pool.spawn(async { Ok(recognize.await?.0) })));
        }
    }
}

/// The replica that the fewest windows hold.
pub(crate) fn least_busy<R>(replicas: &[Arc<R>]) -> Arc<R> {
    Arc::clone(replicas.iter().min_by_key(|model| Arc::strong_count(model)).expect("there is one"))
}
