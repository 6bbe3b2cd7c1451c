//! The queue where the calling thread posts an op's tasks, and from which all threads claim them.
//!
//! Each thread starts on a share of its own, and then helps with the others. So from op to op it
//! mostly meets the same rows, which are still in its caches.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Scratch;

/// How long a thread looks for work before it sleeps. Cores are often shared, so it offers its
/// core to others meanwhile.
const SPIN_TIME: Duration = Duration::from_micros(300);

struct TaskSet<'a> {
    count: usize,
    task: &'a (dyn Fn(usize, &mut Scratch) + Sync),
}

#[derive(Default)]
pub(super) struct TaskQueue {
    /// The current [`TaskSet`]. Valid while `unfinished` is above zero.
    tasks: AtomicPtr<()>,
    /// The tasks that are left of each thread's share.
    unclaimed: Box<[AtomicUsize]>,
    unfinished: AtomicUsize,
    closed: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    sleepers: AtomicUsize,
    sleep_lock: Mutex<()>,
    wakeup: Condvar,
}

impl TaskQueue {
    pub(super) fn new(threads: usize) -> Self {
        Self { unclaimed: (0..threads).map(|_| AtomicUsize::new(0)).collect(), ..Self::default() }
    }

    /// Runs `count` tasks together with the threads that are serving. Only thread 0 may post.
    pub(super) fn post(
        &self,
        count: usize,
        task: &(dyn Fn(usize, &mut Scratch) + Sync),
        scratch: &mut Scratch,
    ) {
        let tasks = TaskSet { count, task };
        self.tasks.store((&raw const tasks).cast_mut().cast(), SeqCst);
        self.unfinished.store(count, SeqCst);
        for (thread, left) in self.unclaimed.iter().enumerate().rev() {
            left.store(self.share(thread, count).len(), SeqCst);
        }
        self.wake();
        self.drain(0, scratch);
        self.wait_until(|| self.unfinished.load(SeqCst) == 0);
        let panic = self.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }

    /// Runs tasks until the queue is closed.
    pub(super) fn serve(&self, thread: usize, scratch: &mut Scratch) {
        while !self.closed.load(SeqCst) {
            self.drain(thread, scratch);
            let has_tasks = || self.unclaimed.iter().any(|left| left.load(SeqCst) > 0);
            self.wait_until(|| has_tasks() || self.closed.load(SeqCst));
        }
    }

    pub(super) fn close(&self) {
        self.closed.store(true, SeqCst);
        self.wake();
    }

    /// Which of `count` tasks `thread` takes before it steals from others.
    fn share(&self, thread: usize, count: usize) -> Range<usize> {
        let start = |thread: usize| (thread * count).div_ceil(self.unclaimed.len());
        start(thread)..start(thread + 1)
    }

    /// Takes a task. Returns its share's owner, and how many that had left.
    fn claim(&self, thread: usize) -> Option<(usize, usize)> {
        (thread..self.unclaimed.len()).chain(0..thread).find_map(|owner| {
            let left =
                self.unclaimed[owner].fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
            Some((owner, left.ok()?))
        })
    }

    fn drain(&self, thread: usize, scratch: &mut Scratch) {
        while let Some((owner, left)) = self.claim(thread) {
            // SAFETY: the claim above is for a task of the current set, and `post`
            // neither returns nor unwinds until that task is counted as finished below.
            let tasks = unsafe { &*self.tasks.load(SeqCst).cast::<TaskSet<'_>>() };
            let index = self.share(owner, tasks.count).end - left;
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (tasks.task)(index, scratch))) {
                *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
            if self.unfinished.fetch_sub(1, SeqCst) == 1 {
                self.wake();
            }
        }
    }

    fn wait_until(&self, ready: impl Fn() -> bool) {
        let start = Instant::now();
        while start.elapsed() < SPIN_TIME {
            for _ in 0..64 {
                if ready() {
                    return;
                }
                std::hint::spin_loop();
            }
            std::thread::yield_now();
        }
        // A waker changes the state and then reads `sleepers`; this does the opposite, so one of
        // the two sees the other.
        self.sleepers.fetch_add(1, SeqCst);
        let sleep_lock = self.sleep_lock.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.wakeup.wait_while(sleep_lock, |()| !ready()));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    fn wake(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            drop(self.sleep_lock.lock());
            self.wakeup.notify_all();
        }
    }
}
