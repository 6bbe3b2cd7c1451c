//! Which language is spoken.

mod switches;

pub(crate) use switches::{opening_language, switches};

use crate::TranscribeOptions;
use crate::transcription::Worker;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Language {
    pub code: String,
    pub probability: f32,
}

impl Language {
    /// The language that was given, or else the likeliest of those allowed and its probability
    /// among them. `log_probs` has one for each of the model's.
    pub(crate) fn likeliest(worker: &Worker, log_probs: &[f32]) -> Self {
        let (options, languages) = (worker.options(), &worker.model().vocabulary.languages);
        let allowed = &options.allowed_languages;
        let candidates = (languages.iter().map(|(code, _)| code).zip(log_probs))
            .filter(|(code, _)| allowed.is_empty() || allowed.contains(code));
        match candidates.clone().max_by(|a, b| a.1.total_cmp(b.1)) {
            Some((code, best)) if options.language.is_none() => {
                let total: f32 = candidates.map(|(_, log_prob)| (log_prob - best).exp()).sum();
                Self { code: code.clone(), probability: total.recip() }
            }
            _ => Self { probability: 1.0, ..Self::presumed(options) },
        }
    }

    /// The language of a recording that has no speech to go by.
    fn presumed(options: &TranscribeOptions) -> Self {
        let code = options.language.iter().chain(&options.allowed_languages).next();
        let probability = if options.language.is_some() { 1.0 } else { 0.0 };
        Self { code: code.map_or("en", String::as_str).into(), probability }
    }
}

/// The languages of a recording's first windows of speech.
pub(crate) struct Votes<'a> {
    options: &'a TranscribeOptions,
    cast: Vec<Language>,
}

impl<'a> Votes<'a> {
    pub(crate) fn new(options: &'a TranscribeOptions) -> Self {
        Self { options, cast: Vec::new() }
    }

    pub(crate) fn add(&mut self, language: &Language) {
        self.cast.push(language.clone());
    }

    /// Whether no more are wanted.
    pub(crate) fn suffice(&self) -> bool {
        let enough = self.cast.len() >= self.options.language_detection_windows;
        self.options.language.is_some() || enough || self.sure().is_some()
    }

    /// Unless one vote is sure, the language with most probability in all.
    pub(crate) fn result(&self) -> Language {
        let merit = |vote: &Language| {
            let alike = self.cast.iter().filter(|other| other.code == vote.code);
            (alike.map(|other| other.probability).sum::<f32>(), vote.probability)
        };
        let best = || self.cast.iter().reduce(|a, b| if merit(b) > merit(a) { b } else { a });
        self.sure().or_else(best).cloned().unwrap_or_else(|| Language::presumed(self.options))
    }

    fn sure(&self) -> Option<&Language> {
        self.cast.iter().find(|vote| vote.probability > self.options.language_detection_threshold)
    }
}
