//! Finds the voices among a recording's phrases, by agglomerative clustering.
//!
//! Two clusters are one voice unless the mean cosine distance between their phrases is well above
//! that within each. A ratio suits more microphones and models than a fixed distance does.

use super::phrases::{Phrase, SENTENCE_END};
use super::{Speakers, dot};

/// A shorter phrase, in seconds, says too little about its voice to found a cluster.
const SHORTEST: f64 = 0.8;
/// The ratio from which large clusters are different voices.
const DIFFERENT: f32 = 1.38;
/// What is added to that for a cluster of one phrase. It falls with the root of their number, which
/// in a long recording is counted for each `SAMPLE` of its phrases: oddities grow with its length.
const DOUBT: f32 = 0.2;
const SAMPLE: f32 = 100.0;
/// The usual distance between two phrases of one voice, for a recording that gives little evidence.
const USUAL_SPREAD: f32 = 0.45;
/// The recording's spread counts as this many phrases in the estimate of a cluster's own.
const PRIOR_PHRASES: f32 = 4.0;
/// No cluster is taken to be tighter than this share of it. Audio that is repeated would be.
const TIGHTEST: f32 = 0.9;
/// A voice has this share of the speech, but no less and no more than these seconds.
const LEAST_SHARE: f64 = 0.01;
const LEAST_SECONDS: (f64, f64) = (1.0, 8.0);
/// Beyond this many clusters, each new phrase causes a merge, so that time grows linearly.
const CAPACITY: usize = 128;

pub(super) struct Voices {
    /// For each, the sum of its embeddings.
    pub sums: Vec<Vec<f32>>,
    /// The distance between two phrases of one voice.
    pub spread: f32,
}

struct Cluster {
    sum: Vec<f32>,
    phrases: f32,
    seconds: f64,
    /// The products of its sum with that of each cluster.
    products: Vec<f32>,
}

struct Clusters {
    all: Vec<Cluster>,
    spread: f32,
    /// What one phrase counts for against `DOUBT`.
    weight: f32,
    /// The speech that makes a cluster a voice.
    least_seconds: f64,
}

/// There are none if no phrase has an embedding.
pub(super) fn voices(phrases: &[Phrase], Speakers { min, max }: Speakers) -> Voices {
    let at_least = |seconds: f64| {
        let long = phrases.iter().filter(|phrase| phrase.seconds >= seconds);
        Vec::from_iter(long.filter_map(|it| Some((it.embedding.as_deref()?, it.seconds))))
    };
    let founders = Some(at_least(SHORTEST)).filter(|long| long.len() >= min);
    let founders = founders.unwrap_or_else(|| at_least(0.0));
    let total: f64 = founders.iter().map(|(_, seconds)| seconds).sum();
    let mut clusters = Clusters {
        all: Vec::new(),
        spread: spread(phrases),
        weight: (SAMPLE / founders.len() as f32).min(1.0),
        least_seconds: (LEAST_SHARE * total).clamp(LEAST_SECONDS.0, LEAST_SECONDS.1),
    };
    for (embedding, seconds) in founders {
        clusters.push(embedding, seconds);
        if clusters.all.len() > CAPACITY
            && let Some((_, pair)) = clusters.closest(true)
        {
            clusters.merge(pair);
        }
    }
    while clusters.all.len() > min
        && let Some((ratio, pair)) = clusters.closest(clusters.voices() > min)
        && (ratio < DIFFERENT || clusters.voices() > max)
    {
        clusters.merge(pair);
    }

    let (count, Clusters { mut all, spread, .. }) = (clusters.voices().max(min), clusters);
    all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Voices { sums: all.into_iter().take(count).map(|cluster| cluster.sum).collect(), spread }
}

/// The median distance between the phrases of one sentence.
fn spread(phrases: &[Phrase]) -> f32 {
    let distance = |[a, b]: &[Phrase; 2]| {
        let is_evidence = b.boundary < SENTENCE_END && a.seconds.min(b.seconds) >= SHORTEST;
        is_evidence.then_some(1.0 - dot(a.embedding.as_ref()?, b.embedding.as_ref()?))
    };
    let distances = phrases.array_windows().filter_map(distance);
    let mut distances = Vec::from_iter(distances.chain([USUAL_SPREAD; 3]));
    distances.sort_by(f32::total_cmp);
    distances[distances.len() / 2].max(f32::EPSILON)
}

impl Clusters {
    fn push(&mut self, embedding: &[f32], seconds: f64) {
        let (sum, products) = (embedding.to_vec(), Vec::new());
        let mut new = Cluster { sum, phrases: 1.0, seconds, products };
        for other in &mut self.all {
            let product = dot(&other.sum, embedding);
            other.products.push(product);
            new.products.push(product);
        }
        new.products.push(1.0);
        self.all.push(new);
    }

    /// `kept` comes before `gone`.
    fn merge(&mut self, (kept, gone): (usize, usize)) {
        for cluster in &mut self.all {
            cluster.products[kept] += cluster.products.remove(gone);
        }
        let (gone, kept) = (self.all.remove(gone), &mut self.all[kept]);
        kept.sum.iter_mut().zip(gone.sum).for_each(|(sum, more)| *sum += more);
        kept.products.iter_mut().zip(gone.products).for_each(|(sum, more)| *sum += more);
        kept.phrases += gone.phrases;
        kept.seconds += gone.seconds;
    }

    fn is_voice(&self, cluster: &Cluster) -> bool {
        cluster.seconds >= self.least_seconds
    }

    fn voices(&self) -> usize {
        self.all.iter().filter(|cluster| self.is_voice(cluster)).count()
    }

    /// The pair with the lowest ratio less its doubt. Two voices count only if they `may_join`.
    fn closest(&self, may_join: bool) -> Option<(f32, (usize, usize))> {
        let describe = |(index, cluster): (usize, &Cluster)| {
            let count = cluster.phrases;
            // The sum, over its phrases but one, of their mean distance to the others.
            let distances = count - cluster.products[index] / count;
            let spread = (distances + PRIOR_PHRASES * self.spread) / (count - 1.0 + PRIOR_PHRASES);
            (spread.max(TIGHTEST * self.spread), DOUBT / (count * self.weight).max(1.0).sqrt())
        };
        let described = Vec::from_iter(self.all.iter().enumerate().map(describe));
        let pairs =
            (0..self.all.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let ratios = pairs.filter_map(|(first, second)| {
            let ([a, b], [of_a, of_b]) =
                ([&self.all[first], &self.all[second]], [described[first], described[second]]);
            let distance = 1.0 - b.products[first] / (a.phrases * b.phrases);
            let ratio = distance / f32::midpoint(of_a.0, of_b.0) - of_a.1.max(of_b.1);
            (may_join || !self.is_voice(a) || !self.is_voice(b)).then_some((ratio, (first, second)))
        });
        ratios.min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
