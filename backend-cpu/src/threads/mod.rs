//! The threads that share each op.
//!
//! A decoding step is a hundred ops of a few microseconds each, too short to wake threads for. So
//! the rayon pool is entered once for a whole run, and its threads claim the tasks that the calling
//! thread posts. The caller waits for tasks, never for threads: a thread that the system has
//! descheduled delays nothing unless it has claimed a task.

mod queue;
mod scratch;
mod tile;

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use latimer_engine_core::{Error, Result};
use rayon::ThreadPoolBuilder;

use queue::TaskQueue;
pub(crate) use scratch::Scratch;
pub(crate) use tile::{Tile, cuts};

/// The threads of one backend.
pub(crate) struct ThreadPool {
    /// All but the caller, if there are any.
    helpers: Option<rayon::ThreadPool>,
    /// One for each thread, the caller's first.
    scratch: Vec<Scratch>,
}

impl ThreadPool {
    pub(crate) fn new(threads: NonZeroUsize) -> Result<Self> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(threads.get() - 1);
            builder.thread_name(|index| format!("latimer-cpu-{index}")).build()
        };
        let helpers = (threads.get() > 1).then(start).transpose();
        let helpers = helpers.map_err(|error| {
            Error::Unavailable(format!("cannot start {threads} threads: {error}"))
        })?;
        Ok(Self { helpers, scratch: (0..threads.get()).map(|_| Scratch::default()).collect() })
    }

    pub(crate) fn free_scratch(&mut self) {
        self.scratch.fill_with(Scratch::default);
    }

    /// Calls `body` while the other threads stand by for its tasks.
    pub(crate) fn work<R>(&mut self, body: impl FnOnce(&mut Workers<'_>) -> R) -> R {
        let (mut body, mut result) = (Some(body), None);
        self.enter(&mut |workers| result = body.take().map(|body| body(workers)));
        result.expect("`enter` calls its body")
    }

    fn enter(&mut self, body: &mut dyn FnMut(&mut Workers<'_>)) {
        let threads = self.scratch.len();
        let queue = &TaskQueue::new(threads);
        let (own, others) = self.scratch.split_at_mut(1);
        let mut workers = Workers { queue, scratch: &mut own[0], threads };
        let Some(helpers) = &self.helpers else {
            return body(&mut workers);
        };
        helpers.in_place_scope(move |scope| {
            for (thread, scratch) in (1..).zip(others) {
                scope.spawn(move |_| queue.serve(thread, scratch));
            }
            // `workers` is dropped here, even by a panic, which closes the queue and frees the
            // helpers.
            body(&mut workers)
        })
    }
}

/// A pool's threads while they wait for tasks.
pub(crate) struct Workers<'a> {
    queue: &'a TaskQueue,
    scratch: &'a mut Scratch,
    threads: usize,
}

impl Workers<'_> {
    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `task` with each index below `count`, on any thread, and waits for all of them.
    fn each(&mut self, count: usize, task: &(dyn Fn(usize, &mut Scratch) + Sync)) {
        if count > 1 && self.threads > 1 {
            self.queue.post(count, task, self.scratch);
        } else {
            (0..count).for_each(|index| task(index, self.scratch));
        }
    }

    /// Calls `task` with each of `items`, on any thread, and waits for all of them.
    pub(crate) fn each_item<T: Send>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T, &mut Scratch) + Sync,
    ) {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.each(items.len(), &|index, scratch| {
            let item = items[index].lock().unwrap_or_else(PoisonError::into_inner).take();
            if let Some(item) = item {
                task(item, scratch);
            }
        });
    }

    /// Calls `task` with each row of `out` and its index, in bands worth a task each.
    pub(crate) fn each_row(
        &mut self,
        out: &mut [f32],
        width: usize,
        task: &(dyn Fn(usize, &mut [f32]) + Sync),
    ) {
        const ELEMENTS_PER_TASK: usize = 16 << 10;
        let band = ELEMENTS_PER_TASK.div_ceil(width);
        self.each_item(out.chunks_mut(band * width).enumerate(), |(index, rows), _| {
            (index * band..).zip(rows.chunks_mut(width)).for_each(|(index, row)| task(index, row));
        });
    }
}

impl Drop for Workers<'_> {
    fn drop(&mut self) {
        self.queue.close();
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    fn pool(threads: usize) -> ThreadPool {
        ThreadPool::new(NonZeroUsize::new(threads).unwrap()).unwrap()
    }

    #[test]
    fn every_task_of_every_op_runs_exactly_once() {
        let mut counts = [0; 37];
        pool(5).work(|workers| {
            for op in 0..3700 {
                workers.each_item(&mut counts[..=op % 37], |count, _| *count += 1);
            }
        });
        assert_eq!(counts, std::array::from_fn(|index| 100 * (37 - index)));
    }

    #[test]
    fn a_panic_in_a_task_reaches_the_caller_and_leaves_the_pool_usable() {
        let mut pool = pool(3);
        let failing =
            |workers: &mut Workers<'_>| workers.each_item(0..64, |index, _| assert_ne!(index, 40));
        assert!(catch_unwind(AssertUnwindSafe(|| pool.work(failing))).is_err());

        let mut done = [false; 8];
        pool.work(|workers| workers.each_item(&mut done, |done, _| *done = true));
        assert_eq!(done, [true; 8]);
    }
}
