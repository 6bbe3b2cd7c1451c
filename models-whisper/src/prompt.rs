//! The decoder's prompt for a window, within one budget of tokens.

use latimer_engine_core::TokenId;

use crate::bpe::encode;
use latimer_speech::TranscribeOptions;

use crate::WhisperModel;

/// The caller's texts, cut to fit.
#[derive(Debug)]
pub(crate) struct PromptTokens {
    pub initial: Vec<TokenId>,
    hotwords: Vec<TokenId>,
    prefix: Vec<TokenId>,
    /// The most tokens of hotwords and earlier text together.
    budget: usize,
}

/// The decoder's input for one window.
pub(crate) struct Prompt {
    pub tokens: Vec<TokenId>,
    /// The position of the instruction's first token, after which silence is predicted.
    pub start: usize,
    /// How many of the last tokens are the start of the window's text.
    pub forced: usize,
    pub timestamps: bool,
}

impl PromptTokens {
    /// Adds a warning for each text that is cut.
    pub(crate) fn new(
        model: &WhisperModel,
        options: &TranscribeOptions,
        warnings: &mut Vec<String>,
    ) -> Self {
        let budget = (model.context / 2).saturating_sub(1);
        let [mut initial, mut hotwords, mut prefix] =
            [&options.initial_prompt, &options.hotwords, &options.prefix]
                .map(|text| encode(&model.vocabulary, text));
        let mut fit = |what: &str, tokens: &[TokenId], room: usize, end: &str| {
            if tokens.len() > room {
                let count = tokens.len();
                warnings.push(format!("{what} {count} tokens, so only the {end} {room} are used"));
            }
            room.min(tokens.len())
        };
        prefix.truncate(fit("the prefix has", &prefix, model.context / 4, "first"));
        let room = budget - initial.len().min(budget / 2);
        hotwords.truncate(fit("the hotwords have", &hotwords, room, "first"));
        let kept = fit("the initial prompt has", &initial, budget - hotwords.len(), "last");
        initial.drain(..initial.len() - kept);
        Self { initial, hotwords, prefix, budget }
    }

    /// The prompt for a window that follows the text `previous`, or is the `first` of its recording.
    pub(crate) fn prompt(
        &self,
        model: &WhisperModel,
        previous: &[TokenId],
        instruction: &[TokenId],
        timestamps: bool,
        first: bool,
    ) -> Prompt {
        let vocabulary = &model.vocabulary;
        let previous =
            &previous[previous.len().saturating_sub(self.budget - self.hotwords.len())..];
        let mut tokens = match (&self.hotwords[..], previous) {
            ([], []) => Vec::new(),
            (hotwords, _) => [&[vocabulary.start_of_previous], hotwords, previous].concat(),
        };
        let start = tokens.len();
        tokens.extend(instruction);
        tokens.extend((!timestamps).then_some(vocabulary.no_timestamps));
        let text = tokens.len();
        if first && !self.prefix.is_empty() {
            tokens.extend(timestamps.then(|| vocabulary.first_timestamp()));
            tokens.extend(&self.prefix);
        }
        Prompt { start, forced: tokens.len() - text, tokens, timestamps }
    }
}
