//! The jobs that wait for a place in the decoder. Those of one group share a place in the line.

use std::collections::VecDeque;

use crate::engine::job::Job;

/// No entry is empty.
#[derive(Default)]
pub(super) struct Queue(VecDeque<VecDeque<Job>>);

impl Queue {
    /// The groups, and the jobs without one.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.0.iter().flatten()
    }

    /// The next job of the entry at `index`.
    pub(super) fn get(&self, index: usize) -> Option<&Job> {
        self.0.get(index)?.front()
    }

    /// Removes that job.
    pub(super) fn take(&mut self, index: usize) -> Option<Job> {
        let job = self.0.get_mut(index)?.pop_front();
        if self.0[index].is_empty() {
            self.0.remove(index);
        }
        job
    }

    pub(super) fn push_back(&mut self, job: Job) {
        match self.entry_of(&job) {
            Some(entry) => entry.push_back(job),
            None => self.0.push_back([job].into()),
        }
    }

    pub(super) fn push_front(&mut self, job: Job) {
        match self.entry_of(&job) {
            Some(entry) => entry.push_front(job),
            None => self.0.push_front([job].into()),
        }
    }

    pub(super) fn drop_cancelled(&mut self) {
        self.0.retain_mut(|entry| {
            entry.retain(|job| !job.is_over());
            !entry.is_empty()
        });
    }

    fn entry_of(&mut self, job: &Job) -> Option<&mut VecDeque<Job>> {
        let group = job.group?;
        self.0.iter_mut().find(|entry| entry[0].group == Some(group))
    }
}
