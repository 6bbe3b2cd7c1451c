//! Alternatives at a position: the likeliest tokens after a prefix, each continued on its own.
//!
//! As in CTranslate2, the rules of each stage see only that stage's tokens, and a score is the
//! first token's log-probability plus the score of what follows it.

use std::sync::Arc;

use latimer_engine_core::Result;
use latimer_engine_core::decode::{Beam, Search, Strategy};
use latimer_engine_core::engine::{Decode, Encoding, Pending, Source};

use super::ranking::Found;
use super::rules::TextRules;
use super::search::{Plan, search};
use super::{Listener, TextModel, TokenTranslation};

impl TextModel {
    /// The alternatives whose first token has at least the probability `least`.
    pub(super) fn alternatives(
        &self,
        source: Source,
        plan: Plan,
        least: f32,
        listener: Listener,
    ) -> Pending<TokenTranslation> {
        let encoding = self.engine.encode(source, &plan.ranker.options.group);
        Pending::new(async move {
            let encoding = encoding.await?;
            let mut openings = plan.openings(&encoding).await?;
            openings.retain(|opening| opening.score.exp() >= least);
            let translation = plan.ranker.present(plan.continued(&encoding, openings).await?);
            listener.report_rest(&translation, plan.prompt.len() - 1);
            Ok(translation)
        })
    }
}

impl Plan {
    /// The prefix with each of its likeliest next tokens.
    async fn openings(&self, encoding: &Encoding) -> Result<Vec<Found>> {
        let strategy = Strategy::Beam(Beam::new(self.ranker.options.hypotheses));
        let constraint = Arc::new(TextRules { min_length: 1, ..self.rules.clone() });
        let search = Search { constraint, ..Search::new(strategy, Vec::new(), 1) };
        let request = Decode { prompt: self.prompt.clone(), ..self.request(encoding, search) };
        let decoded = self.ranker.model.engine.decode(request).await?;

        let with_prefix = |mut hypothesis: latimer_engine_core::decode::Hypothesis| {
            hypothesis.tokens.splice(..0, self.prompt[1..].iter().copied());
            hypothesis.attention.clone_from(&decoded.prompt_attention);
            self.ranker.unscored(hypothesis)
        };
        Ok(decoded.hypotheses.iter().cloned().map(with_prefix).collect())
    }

    async fn continued(&self, encoding: &Encoding, mut found: Vec<Found>) -> Result<Vec<Found>> {
        let (options, len) = (&self.ranker.options, self.prompt.len());
        if len >= self.max_length {
            return Ok(found);
        }
        let rules =
            TextRules { min_length: options.min_length.saturating_sub(len), ..self.rules.clone() };
        let submit = |(index, opening): (u64, &Found)| {
            let search = search(&options.nth(index), 1, None, rules.clone(), self.max_length - len);
            let prompt = [&self.prompt[..1], &opening.tokens].concat();
            self.ranker.model.engine.decode(Decode { prompt, ..self.request(encoding, search) })
        };
        let pending: Vec<_> = (0..).zip(&found).map(submit).collect();

        for (found, pending) in found.iter_mut().zip(pending) {
            let endings = pending
                .await?
                .hypotheses
                .into_iter()
                .map(|hypothesis| self.ranker.score(hypothesis));
            let ending = endings.min_by(|a, b| b.score.total_cmp(&a.score)).unwrap_or_default();
            found.tokens.extend(ending.tokens);
            found.attention.extend(ending.attention);
            found.score += ending.score;
            found.log_prob += ending.log_prob;
            found.ended = ending.ended;
        }
        Ok(found)
    }

    fn request(&self, encoding: &Encoding, search: Search) -> Decode {
        let (attention, share) = (self.ranker.options.needs_attention(), self.ranker.share());
        Decode {
            encoding: Some(encoding.clone()),
            search: Some(search),
            attention,
            share,
            group: self.ranker.options.group.clone(),
            ..Decode::default()
        }
    }
}
