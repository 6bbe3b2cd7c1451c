//! What `/metrics` reports. No label holds anything that a client wrote.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub(crate) struct Metrics {
    pub audio_seconds: Counter<f64, AtomicU64>,
    pub connections: Gauge,
    in_flight: Gauge,
    jobs: Gauge,
    loaded: Gauge,
    requests: Family<Labels<2>, Counter>,
    times: Family<Labels<1>, Histogram>,
    registry: Registry,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut metrics = Self {
            audio_seconds: Counter::default(),
            connections: Gauge::default(),
            in_flight: Gauge::default(),
            jobs: Gauge::default(),
            loaded: Gauge::default(),
            requests: Family::default(),
            times: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.025, 2.0, 16))
            }),
            registry: Registry::with_prefix("latimer"),
        };
        let Self { audio_seconds, connections, in_flight, jobs, loaded, requests, times, registry } =
            &mut metrics;
        registry.register("audio_seconds", "Audio that was transcribed", audio_seconds.clone());
        registry.register("connections", "Open connections", connections.clone());
        registry.register("in_flight_bytes", "Bytes held for clients", in_flight.clone());
        registry.register("jobs", "Requests that are running or waiting", jobs.clone());
        registry.register("model_loaded", "Whether the speech model is in memory", loaded.clone());
        registry.register("requests", "Requests that were answered", requests.clone());
        registry.register("request_seconds", "Time until the answer began", times.clone());
        metrics
    }

    /// Counts and logs a request that came at `start`, by the HTTP status that fits its answer.
    pub(crate) fn record(&self, route: &str, status: u16, start: Instant) {
        let (label, seconds) = (|| ("route", route.to_owned()), start.elapsed().as_secs_f64());
        self.times.get_or_create(&[label()]).observe(seconds);
        self.requests.get_or_create(&[label(), ("status", status.to_string())]).inc();
        tracing::debug!("{route} answered with {status} in {seconds:.3} s");
    }

    /// In the OpenMetrics text format.
    pub(crate) fn report(&self, jobs: usize, in_flight: usize, loaded: bool) -> String {
        self.in_flight.set(in_flight as i64);
        self.jobs.set(jobs as i64);
        self.loaded.set(loaded.into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
