//! One decoding request in progress: first its prompt, a chunk at a time, then its search.

mod preemption;
mod recurrence;
mod sharing;
mod speculation;

use std::ops::Range;
use std::sync::Arc;

use async_channel::Sender;

use self::recurrence::States;
use super::group::GroupId;
use super::kv_cache::KvCache;
use super::pending::Reply;
use super::{Decode, Decoded, Encoding, Probe, TopTokens};
use crate::backend::{Input, ProgramId, Sequence};
use crate::decode::{AttentionRow, Frontier, Search, Strategy};
use crate::lineage::Few;
use crate::select::{Candidate, Choice, Rules, Selected, Selection};
use crate::{Error, Result, TokenId};

pub(super) struct Job {
    encoding: Option<Encoding>,
    /// The request's prompt.
    pub given: Arc<[TokenId]>,
    /// What is fed before the search goes on: that, and what it had generated when it was preempted.
    prompt: Arc<[TokenId]>,
    probes: Vec<Probe>,
    search: Option<Search>,
    frontier: Option<Frontier>,
    pub program: ProgramId,
    pub group: GroupId,
    /// Whether it runs beside another of its group, and so gives way to other requests.
    pub is_extra: bool,
    /// Whether it goes on from its tokens after a preemption, rather than starting over.
    resumes: bool,
    /// Its part in a step that has not ended.
    pub part: Option<Part>,
    /// The tokens at the start of the prompt that are to be kept for others.
    kept: usize,
    /// Whether those are a static prompt, and not all of the prompt.
    keeps_static: bool,
    /// Whether it may speculate, and if the current step does, all that it feeds.
    speculates: bool,
    drafted: Vec<TokenId>,
    size: Size,
    progress: Option<Sender<Candidate>>,
    top_tokens: Option<TopTokens>,
    /// The position up to which tokens have been sent there. A restarted job passes it again.
    reported: usize,
    /// The positions that the current step feeds, or the last one fed.
    feeding: Range<usize>,
    /// The prompt's table, and after the prompt each live hypothesis's.
    tables: Vec<Vec<u32>>,
    is_recurrent: bool,
    states: States,
    result: Result<Decoded>,
    reply: Reply<Decoded>,
}

/// The room that jobs take in a batch.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    /// The most sequences that they have in a step.
    pub sequences: usize,
    /// The fraction that their callers asked for.
    pub share: f32,
}

/// A job's part of one step.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// The step's number.
    pub step: u64,
    pub rows: usize,
    pub selections: usize,
}

impl Job {
    /// `prompt` has the same tokens as the request's.
    pub(super) fn new(
        request: Decode,
        prompt: Arc<[TokenId]>,
        program: ProgramId,
        vocabulary: usize,
        reply: Reply<Decoded>,
    ) -> Self {
        let Decode {
            encoding,
            probes,
            search,
            kept,
            keeps_static,
            speculates,
            share,
            progress,
            ..
        } = request;
        let sequences = search.as_ref().map_or(1, |search| search.strategy.width());
        let is_beam =
            search.as_ref().is_some_and(|search| matches!(search.strategy, Strategy::Beam(_)));
        let is_plain = sequences == 1 && !is_beam && !request.attention;
        let top_tokens = request.top_tokens.filter(|_| is_plain);
        Self {
            speculates: speculates && is_plain && top_tokens.is_none(),
            top_tokens,
            resumes: is_plain && probes.is_empty(),
            group: reply.id,
            is_extra: false,
            given: Arc::clone(&prompt),
            keeps_static,
            drafted: Vec::new(),
            encoding,
            frontier: search.clone().map(|search| Frontier::new(search, &prompt, vocabulary)),
            search,
            prompt,
            probes,
            size: Size { sequences, share },
            progress: progress.filter(|_| sequences == 1),
            reported: 0,
            program,
            part: None,
            kept,
            feeding: 0..0,
            tables: vec![Vec::new()],
            is_recurrent: false,
            states: States::default(),
            result: Ok(Decoded::default()),
            reply,
        }
    }

    /// The room that this job and `others` take together.
    pub(super) fn with(&self, others: Size) -> Size {
        Size {
            sequences: others.sequences + self.size.sequences,
            share: others.share + self.size.share,
        }
    }

    /// The most sequences that it has in a step.
    pub(super) fn width(&self) -> usize {
        self.size.sequences
    }

    pub(super) fn is_over(&self) -> bool {
        let searching = self.frontier.as_ref().is_some_and(|frontier| !frontier.live().is_empty());
        self.result.is_err()
            || self.reply.is_cancelled()
            || !(searching || self.feeding.end < self.prompt.len())
    }

    /// Takes slots for the job's rows, which start at `first_row`, and adds its selections to
    /// `selections`. Prompt tokens come out of `budget`; if that is spent, the job sits out. It
    /// may add a draft of up to `spare` rows. Returns the number of its rows.
    pub(super) fn begin(
        &mut self,
        kv_cache: &mut KvCache,
        budget: &mut usize,
        spare: usize,
        first_row: usize,
        selections: &mut Vec<Selection>,
    ) -> Option<usize> {
        let position = self.feeding.end;
        if let Some(frontier) = &mut self.frontier {
            frontier.checkpoint();
        }
        let len = match self.prompt.len().saturating_sub(position) {
            0 => {
                self.draft(spare);
                self.drafted.len().max(1)
            }
            _ if *budget == 0 => return None,
            // The state at the end of the prefix is kept with it.
            _ if self.is_recurrent && position < self.kept => (self.kept - position).min(*budget),
            left => left.min(*budget),
        };
        self.feeding = position..position + len;
        if self.in_prompt() {
            *budget -= len;
        }
        self.tables.iter_mut().for_each(|table| kv_cache.extend(table, len));
        let rows = first_row..first_row + self.tables.len() * len;

        selections.extend(self.current_probes().iter().map(|probe| Selection {
            row: first_row + probe.position - position,
            probes: probe.tokens.clone(),
            rules: Rules {
                banned: probe.limit.iter().map(|&limit| limit..TokenId(u32::MAX)).collect(),
                ..Rules::default()
            },
            ..Selection::default()
        }));
        let (in_prompt, searching) = (self.in_prompt(), self.feeding.end >= self.prompt.len());
        if let Some(frontier) = self.frontier.as_mut().filter(|_| searching) {
            for index in 0..frontier.live().len() {
                selections.push(
                    frontier
                        .selection(index, if in_prompt { rows.end - 1 } else { first_row + index }),
                );
            }
            if let [_, draft @ ..] = &self.drafted[..] {
                selections.extend(frontier.draft_selections(draft, first_row + 1));
            }
            if let (Some(top), Some(own)) = (&self.top_tokens, selections.last()) {
                selections.push(Selection { choice: Choice::Best(top.count), ..own.clone() });
            }
        }
        Some(rows.len())
    }

    /// The sequences of the step that [`begin`](Self::begin) prepared.
    pub(super) fn sequences(&self) -> impl Iterator<Item = Sequence<'_>> {
        self.tables.iter().enumerate().map(|(index, slots)| {
            let tokens = match &self.frontier {
                _ if !self.drafted.is_empty() => &self.drafted,
                Some(frontier) if !self.in_prompt() => {
                    let tokens = &frontier.live()[index].tokens;
                    &tokens[tokens.len() - 1..]
                }
                _ => &self.prompt[self.feeding.clone()],
            };
            let encoder_output = self.encoding.as_ref().map(Encoding::state);
            Sequence {
                input: Input::Tokens(tokens),
                position: self.feeding.start,
                slots,
                encoder_output,
                recurrence: self.states.of(index),
                biasing: None,
            }
        })
    }

    /// The keys of each exposed head of each of the job's rows.
    pub(super) fn encoder_rows(&self) -> usize {
        self.encoding.as_ref().map_or(0, Encoding::rows)
    }

    /// Takes the answers to the job's selections, the `output` for them if the decoder has one, and
    /// its rows' attention if it wants that.
    pub(super) fn end(
        &mut self,
        kv_cache: &mut KvCache,
        selected: &mut [Selected],
        output: &[f32],
        attention: &[AttentionRow],
    ) {
        let (in_prompt, probes) = (self.in_prompt(), self.current_probes().len());
        self.states.advance();
        let Ok(decoded) = &mut self.result else {
            return;
        };
        if probes > 0 {
            let (rows, width) = (self.probes.len(), output.len() / selected.len());
            if decoded.output.try_reserve_exact(rows * width - decoded.output.len()).is_err() {
                let reason = format!("a result of {rows} rows of {width} does not fit in memory");
                return self.fail(Error::OutOfMemory(reason));
            }
            decoded.output.extend_from_slice(&output[..width * probes]);
            let answers = selected[..probes].iter_mut();
            decoded.probes.extend(answers.map(|answer| std::mem::take(&mut answer.probes)));
        }
        let mut selected = &selected[probes..];
        if let Some(top) = &self.top_tokens
            && let Some(best) = selected.split_off_last()
        {
            _ = top.sender.try_send(best.candidates.to_vec());
        }
        if in_prompt {
            decoded.prompt_attention.extend(attention.iter().cloned());
        }
        if !self.drafted.is_empty() {
            return self.verify_draft(kv_cache, selected);
        }
        if selected.is_empty() {
            return;
        }

        // Every first hypothesis continues the one prompt.
        let first = if in_prompt { attention.len().saturating_sub(1) } else { 0 };
        let steps = self.advance(selected, &attention[first..]);
        let parents = steps.iter().map(|&(parent, _)| if in_prompt { 0 } else { parent });
        let parents = Few::from_iter(parents);
        kv_cache.reorder(&mut self.tables, &parents);
        self.states.reorder(&parents);
    }

    /// Gives the search its `answers`. Returns each live hypothesis's parent and new token.
    fn advance(
        &mut self,
        answers: &[Selected],
        attention: &[AttentionRow],
    ) -> Few<(usize, Candidate)> {
        let Some(frontier) = &mut self.frontier else { return Few::new() };
        let steps = frontier.advance(answers, attention);
        let steps = steps.map_err(|error| self.fail(error)).unwrap_or_default();
        if let (Some(progress), [(_, token)]) = (&self.progress, &steps[..])
            && self.feeding.end > self.reported
        {
            self.reported = self.feeding.end;
            // A listener that has gone needs no more.
            _ = progress.try_send(*token);
        }
        steps
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.result = Err(error);
    }

    /// Gives back the job's slots and its encoding, and then replies.
    pub(super) fn retire(self, kv_cache: &mut KvCache) {
        kv_cache.release(self.tables);
        drop(self.encoding);
        self.reply.send(self.result.map(|decoded| {
            let hypotheses =
                self.frontier.map(|frontier| frontier.finish(&decoded.prompt_attention));
            Decoded { hypotheses: hypotheses.unwrap_or_default(), ..decoded }
        }));
    }

    fn in_prompt(&self) -> bool {
        self.feeding.start < self.prompt.len()
    }

    fn current_probes(&self) -> &[Probe] {
        let index = |position| self.probes.partition_point(|probe| probe.position < position);
        &self.probes[index(self.feeding.start)..index(self.feeding.end)]
    }
}
