//! Measures what the processor can do at best, for benchmarks to compare the kernels with.

use std::hint::black_box;
use std::time::Instant;

use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::{Error, Result};

use crate::buffer::Buffer;
use crate::instruction_set::WithSimd;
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
    /// Measures them now.
    pub fn measure(settings: Settings) -> Result<Self> {
        settings.set.with(Probe(settings)).ok_or_else(|| settings.set.absence())?
    }
}

struct Probe(Settings);

impl WithSimd for Probe {
    type Output = Result<Limits, Error>;

    fn call<S: Simd>(self, s: S) -> Self::Output {
        let Settings { compute_type, threads, .. } = self.0;
        let (mut pool, tasks) = (ThreadPool::new(threads)?, TASKS * threads.get());
        let mut rate = |count: usize, task: &(dyn Fn(usize) + Sync)| {
            let start = Instant::now();
            pool.work(|workers| workers.each_item(0..tasks, |index, _| task(index)));
            (count * tasks) as f64 / start.elapsed().as_nanos() as f64
        };
        let gmac_per_s = match compute_type {
            ComputeType::Int8 => rate(4 * S::LANES * SUMS * STEPS, &|_| dots(s)),
            _ => rate(S::LANES * SUMS * STEPS, &|_| multiply_adds(s)),
        };
        let mut memory = Buffer::<f32>::zeroed(&Budget::of_process(), STREAM_BYTES / 4)?;
        memory.fill(1.0);
        let len = memory.len() / tasks;
        let gb_per_s = rate(4 * len, &|index| read(s, &memory[index * len..][..len]));
        Ok(Limits { gmac_per_s, gb_per_s })
    }
}

fn multiply_adds<S: Simd>(s: S) {
    s.enter(
        #[inline(always)]
        || {
            let (x, mut sums) = (black_box(s.splat(0.5)), black_box([s.splat(1.0); SUMS]));
            for _ in 0..STEPS {
                for sum in &mut sums {
                    *sum = s.mul_add(*sum, x, x);
                }
            }
            black_box(sums);
        },
    );
}

/// Each product takes another sum as its input, so that the compiler cannot lift it out.
fn dots<S: Simd>(s: S) {
    s.enter(
        #[inline(always)]
        || {
            let (x, mut sums) =
                (black_box(s.splat_int(0x0102_0304)), black_box([s.splat_int(1); SUMS]));
            for _ in 0..STEPS {
                for index in 0..SUMS {
                    sums[index] = s.dot(sums[index], x, sums[(index + 1) % SUMS]);
                }
            }
            black_box(sums);
        },
    );
}

fn read<S: Simd>(s: S, memory: &[f32]) {
    s.enter(
        #[inline(always)]
        || {
            let mut sum = s.splat(0.0);
            // One load brings a whole cache line.
            for line in memory.chunks_exact(16) {
                s.prefetch(line.as_ptr().wrapping_add(512).cast());
                sum = s.add(sum, s.load(line));
            }
            black_box(s.sum_lanes(sum));
        },
    );
}
