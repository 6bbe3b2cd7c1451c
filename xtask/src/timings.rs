//! Summarises the times of repeated runs.

#[derive(Clone, Copy)]
pub(crate) struct Timings {
    pub(crate) median: f64,
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Timings {
    /// There must be at least one time.
    pub(crate) fn of(seconds: impl IntoIterator<Item = f64>) -> Self {
        let mut seconds = Vec::from_iter(seconds);
        seconds.sort_by(f64::total_cmp);
        let last = seconds.len() - 1;
        Self {
            median: seconds[last / 2].midpoint(seconds[last.div_ceil(2)]),
            least: seconds[0],
            most: seconds[last],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_time_or_halfway_between_the_middle_two() {
        assert_eq!(Timings::of([9.0, 1.0, 2.0]).median, 2.0);
        let even = Timings::of([9.0, 1.0, 2.0, 4.0]);
        assert_eq!((even.least, even.median, even.most), (1.0, 3.0, 9.0));
    }
}
