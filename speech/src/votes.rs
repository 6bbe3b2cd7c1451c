//! Decides a recording's language from those of its first windows.

use crate::{Language, Request};

/// The languages of a recording's first windows of speech.
#[derive(Debug)]
pub struct Votes<'a> {
    request: &'a Request,
    cast: Vec<Language>,
}

impl<'a> Votes<'a> {
    /// Starts with none.
    pub fn new(request: &'a Request) -> Self {
        Self { request, cast: Vec::new() }
    }

    /// Counts one window's language.
    pub fn add(&mut self, language: Language) {
        self.cast.push(language);
    }

    /// Whether no more are wanted.
    pub fn suffice(&self) -> bool {
        let options = &self.request.options;
        let enough = self.cast.len() >= options.language_detection_windows;
        options.language.is_some() || enough || self.sure().is_some()
    }

    /// The first vote that is sure, or else the language with most probability in all.
    pub fn result(&self) -> Language {
        let merit = |vote: &Language| {
            let alike = self.cast.iter().filter(|other| other.code == vote.code);
            (alike.map(|other| other.probability).sum::<f32>(), vote.probability)
        };
        let best = || self.cast.iter().reduce(|a, b| if merit(b) > merit(a) { b } else { a });
        self.sure().or_else(best).unwrap_or(&self.request.language).clone()
    }

    fn sure(&self) -> Option<&Language> {
        let threshold = self.request.options.language_detection_threshold;
        self.cast.iter().find(|vote| vote.probability > threshold)
    }
}
