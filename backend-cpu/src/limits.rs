//! Measures what the processor can do at best, for benchmarks to compare the kernels with.

use std::hint::black_box;
use std::time::Instant;

use latimer_engine_core::Result;
use latimer_engine_core::backend::ComputeType;

use crate::buffer::Buffer;
use crate::simd::Simd;
use crate::threads::ThreadPool;
use crate::{Budget, Settings};

/// Independent sums: enough to hide the latency of a multiply-add, and few enough for any set.
const SUMS: usize = 12;
const STEPS: usize = 1 << 18;
/// The tasks for each thread, each a millisecond's work or so.
const TASKS: usize = 96;
/// More than any cache holds for these threads.
const STREAM_BYTES: usize = 512 << 20;

/// The rates of all the threads together, over about a tenth of a second each.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Billions of multiply-adds a second in the compute type, on registers alone. For `int8`,
    /// every product is summed in 32 bits.
    pub gmac_per_s: f64,
    /// Gigabytes a second, read straight from memory.
    pub gb_per_s: f64,
}

impl Limits {
    /// Measures them.
    pub fn measure(settings: Settings) -> Result<Self> {
        let Settings { compute_type, threads, set, .. } = settings;
        let probes = set.kernels()?.probes;
        let (mut pool, tasks) = (ThreadPool::new(threads)?, TASKS * threads.get());
        let mut rate = |count: usize, task: &(dyn Fn(usize) + Sync)| {
            let start = Instant::now();
            pool.work(|workers| workers.each_item(0..tasks, |index, _| task(index)));
            (count * tasks) as f64 / start.elapsed().as_nanos() as f64
        };
        let gmac_per_s = match compute_type {
            ComputeType::Int8 | ComputeType::Int4 => {
                rate(4 * probes.lanes() * SUMS * STEPS, &|_| probes.dots())
            }
            _ => rate(probes.lanes() * SUMS * STEPS, &|_| probes.multiply_adds()),
        };
        let mut memory = Buffer::<f32>::zeroed(&Budget::of_process(), STREAM_BYTES / 4)?;
        memory.fill(1.0);
        let len = memory.len() / tasks;
        let gb_per_s = rate(4 * len, &|index| probes.read(&memory[index * len..][..len]));
        Ok(Self { gmac_per_s, gb_per_s })
    }
}

/// The loops that are timed.
pub(crate) trait Probes: Send + Sync {
    fn lanes(&self) -> usize;
    fn multiply_adds(&self);
    fn dots(&self);
    fn read(&self, memory: &[f32]);
}

impl<S: Simd> Probes for S {
    fn lanes(&self) -> usize {
        S::LANES
    }

    fn multiply_adds(&self) {
        let s = *self;
        enter!(s, {
            let (x, mut sums) = (black_box(s.splat(0.5)), black_box([s.splat(1.0); SUMS]));
            for _ in 0..STEPS {
                for sum in &mut sums {
                    *sum = s.mul_add(*sum, x, x);
                }
            }
            black_box(sums);
        });
    }

    /// Each product takes another sum as its input, so that the compiler cannot lift it out.
    fn dots(&self) {
        let s = *self;
        enter!(s, {
            let (x, mut sums) =
                (black_box(s.splat_int(0x0102_0304)), black_box([s.splat_int(1); SUMS]));
            for _ in 0..STEPS {
                for index in 0..SUMS {
                    sums[index] = s.dot(sums[index], x, sums[(index + 1) % SUMS]);
                }
            }
            black_box(sums);
        });
    }

    fn read(&self, memory: &[f32]) {
        let s = *self;
        enter!(s, {
            let mut sum = s.splat(0.0);
            // One load brings a whole cache line.
            for line in memory.chunks_exact(16) {
                s.prefetch(line.as_ptr().wrapping_add(512).cast());
                sum = s.add(sum, s.load(line));
            }
            black_box(s.sum_lanes(sum));
        });
    }
}
