//! One run of the decoder: gathers some jobs' rows into a batch, and hands them the answers.

use super::Decoder;
use super::shortage::Shortage;
use crate::Error;
use crate::backend::{Batch, Outputs, ProgramId, Started};
use crate::decode::AttentionRow;
use crate::engine::job::{Job, Part};
use crate::engine::limits::Limits;
use crate::engine::profile::Timed;

/// A run that has begun. Its jobs have a [`Part`] with its number.
pub(super) struct Step {
    number: u64,
    exposes: bool,
    /// The most that its jobs can have.
    pub sequences: usize,
    outputs: Started,
}

impl Decoder {
    /// Starts a step for the jobs of `program` that are in none, or for the first of them that have
    /// `enough` sequences.
    pub(super) fn begin(
        &mut self,
        device: &mut Timed<'_>,
        program: ProgramId,
        enough: usize,
        limits: &Limits,
    ) -> Result<Option<Step>, Shortage> {
        self.steps += 1;
        let (step, (most, for_extras)) = (self.steps, self.step_room(limits));
        // The prompt tokens that may still be fed, and those that are denied to extras.
        let (mut budget, mut withheld) = (limits.prompt_rows, 0);
        let spare = (limits.free_rows / self.taken().sequences).saturating_sub(1);
        let (mut members, mut busy): (Vec<&mut Job>, Vec<&Job>) = Default::default();
        let (mut selections, mut first_row, mut sequences) =
            (std::mem::take(&mut self.selections), 0, 0);
        for job in self.active.iter_mut().filter(|job| job.program == program) {
            if sequences >= enough || (sequences > 0 && sequences + job.width() > most) {
                break;
            } else if job.part.is_some() {
                busy.push(job);
                continue;
            }
            if job.is_extra && budget > for_extras {
                withheld = std::mem::replace(&mut budget, for_extras) - for_extras;
            }
            if let Some(prefix) = job.wanted_prefix() {
                // It is better to wait for a prefix than to compute it too.
                let mut others = members.iter().map(|other| &**other).chain(busy.iter().copied());
                if budget == 0 || others.any(|other| other.coming_prefix() == Some(prefix)) {
                    continue;
                }
                job.catch_up(&mut self.kv_cache, &mut self.prefixes);
            }
            let before = selections.len();
            if let Some(rows) =
                job.begin(&mut self.kv_cache, &mut budget, spare, first_row, &mut selections)
            {
                job.part = Some(Part { step, rows, selections: selections.len() - before });
                (first_row, sequences) = (first_row + rows, sequences + job.width());
                members.push(job);
            }
        }
        if members.is_empty() {
            return Ok(None);
        }

        let (jobs, prompt_rows) = (members.len(), limits.prompt_rows - budget - withheld);
        let is_member = |job: &Job| job.part.is_some_and(|part| part.step == step);
        let mut reserved = self.reserve(device.backend, self.kv_cache.needed());
        let of_slots = reserved.is_err();
        if let Some(pool) = self.states.as_mut().filter(|_| !of_slots) {
            let mut members = self.active.iter_mut().filter(|job| is_member(job));
            reserved = members.try_for_each(|job| job.take_states(pool, device.backend));
        }
        let kv_cache = self.kv_cache.state();
        let mut batch = Batch { sequences: Vec::with_capacity(sequences), kv_cache, selections };
        let members = self.active.iter().filter(|job| is_member(job));
        members.for_each(|job| batch.sequences.extend(job.sequences()));
        let started = reserved.and_then(|()| device.start_step(program, &batch));
        self.selections = batch.selections;
        self.selections.clear();
        let outputs = match started {
            Ok(outputs) => outputs,
            Err(error) => {
                let first = self.active.iter().position(is_member).unwrap_or_default();
                let is_shortage = matches!(error, Error::OutOfMemory(_));
                for job in self.active.iter_mut().filter(|job| is_member(job)) {
                    job.withdraw(&mut self.kv_cache);
                    if !is_shortage {
                        job.fail(error.clone());
                    }
                }
                self.kv_cache.forget_excess();
                let shortage = Shortage { error, of_slots, prompt_rows, sequences, jobs, first };
                return if is_shortage { Err(shortage) } else { Ok(None) };
            }
        };
        Ok(Some(Step { number: step, exposes: self.exposing == Some(program), sequences, outputs }))
    }

    /// Waits for `step`, and advances its jobs.
    pub(super) fn end(&mut self, device: &mut Timed<'_>, step: Step) {
        let members = self.active.iter_mut().filter_map(|job| {
            job.part.take_if(|part| part.step == step.number).map(|part| (job, part))
        });
        let Outputs { mut selected, attention, values } = match device.finish_step(step.outputs) {
            Ok(outputs) => outputs,
            Err(error) => return members.for_each(|(job, _)| job.fail(error.clone())),
        };

        let mut output = values.first().map_or(&[][..], Vec::as_slice);
        let (width, mut selected) = (output.len() / selected.len().max(1), &mut selected[..]);
        let mut weights: Vec<&[f32]> = attention.iter().map(Vec::as_slice).collect();
        for (job, part) in members {
            let rows = 0..if step.exposes { part.rows } else { 0 };
            let rows =
                rows.map(|_| next_row(&mut weights, &self.exposed_heads, job.encoder_rows()));
            let rows: Vec<AttentionRow> = rows.collect();
            let output = output.split_off(..part.selections * width).unwrap_or_default();
            let selected = selected.split_off_mut(..part.selections).unwrap_or_default();
            job.share_prefix(&mut self.kv_cache, &mut self.prefixes);
            job.end(&mut self.kv_cache, selected, output, &rows);
        }
    }
}

/// Takes the next row's weights off the front of each exposing op's.
fn next_row(weights: &mut [&[f32]], heads: &[usize], keys: usize) -> AttentionRow {
    let parts =
        weights.iter_mut().zip(heads).filter_map(|(rest, heads)| rest.split_off(..heads * keys));
    parts.flatten().copied().collect()
}
