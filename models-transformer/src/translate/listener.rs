//! Reports a translation's tokens while its result is awaited.

use async_channel::{Receiver, Sender};

/// A token of the best hypothesis, with its log-probability if the search still runs.
pub type ReportedToken = (String, Option<f32>);

/// Takes the tokens of one translation, for as long as its receiver lives.
#[derive(Clone, Debug)]
pub struct Listener(Sender<ReportedToken>);

impl Listener {
    /// A listener, and where its tokens arrive.
    pub fn channel() -> (Self, Receiver<ReportedToken>) {
        let (sender, receiver) = async_channel::unbounded();
        (Self(sender), receiver)
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    pub(super) fn report(&self, token: &str, log_prob: Option<f32>) {
        if self.is_open() {
            _ = self.0.try_send((token.to_owned(), log_prob));
        }
    }

    /// Reports the best hypothesis's tokens after the first `skipped`.
    pub(super) fn report_rest(&self, translation: &super::TokenTranslation, skipped: usize) {
        let tokens = translation.hypotheses.iter().take(1).flat_map(|best| &best.tokens);
        tokens.skip(skipped).for_each(|token| self.report(token, None));
    }
}
