//! Turns a source, a target prefix and options into one search.

use std::sync::Arc;

use latimer_engine_core::decode::{Beam, Guide, Repetition, Search, Stop, Strategy};
use latimer_engine_core::engine::{Decode, Pending};
use latimer_engine_core::{Result, TokenId, TokenMask, ensure_request};

use super::input::Input;
use super::model_rules::ModelRules;
use super::ranking::{Found, Ranker};
use super::rules::TextRules;
use super::{Listener, TextModel, TokenTranslation, TranslateOptions};

/// A translation's length is not limited to less than this, unless the caller says so.
const USUAL_MAX_LENGTH: usize = 256;

/// All that is known about a translation before its search.
pub(super) struct Plan {
    /// The start token and the target prefix.
    pub prompt: Vec<TokenId>,
    pub rules: TextRules,
    pub max_length: usize,
    pub ranker: Ranker,
}

impl TextModel {
    /// Starts to translate `source` into something that begins with `prefix`.
    pub fn translate_tokens(
        self: &Arc<Self>,
        source: &[&str],
        prefix: &[&str],
        options: &TranslateOptions,
        listener: Listener,
    ) -> Result<Pending<TokenTranslation>> {
        options.check()?;
        options.group.cancellation().check()?;
        let input = self.input(source, options)?;
        let plan = self.plan(&input, prefix, options)?;
        let forced = plan.prompt.get(1..).unwrap_or_default();
        if self.is_blank(source) || (forced.len() >= plan.max_length && options.prefix_bias == 0.0)
        {
            let kept = &forced[..forced.len().min(plan.max_length)];
            return Ok(Pending::ready(plan.ranker.unsearched(kept, self.is_blank(source))));
        }
        ensure_request!(
            !plan.prompt.is_empty(),
            "the model has no start token, so the target prefix must give one"
        );
        Ok(match options.alternatives {
            Some(least) => self.alternatives(input.source, plan, least, listener),
            None => self.search(input, plan, listener),
        })
    }

    fn plan(
        self: &Arc<Self>,
        input: &Input,
        prefix: &[&str],
        options: &TranslateOptions,
    ) -> Result<Plan> {
        let mut prompt = self.prompt(prefix);
        if let Some(own) = &options.defaults {
            if let Some(start) = own.start.filter(|_| self.vocabularies.decoder_start.is_some()) {
                prompt[0] = start;
            }
            if prefix.is_empty() {
                prompt.extend(own.forced_first);
            }
        }
        ensure_request!(
            prompt.iter().all(|token| token.index() < self.logits),
            "the target prefix has a token that the model does not know"
        );
        let map = self.vocabulary_map.as_ref().filter(|_| options.use_vocabulary_map);
        let mask = map.map(|map| {
            TokenMask::allowing(
                self.logits,
                map.allowed(&input.words).chain(prompt.iter().copied()),
            )
        });

        // As in CTranslate2, a suppressed run is matched without the tokens that the map leaves out.
        let mut suppressed = self.suppressed(options)?;
        suppressed.iter_mut().for_each(|run| {
            run.retain(|&token| mask.as_ref().is_none_or(|mask| !mask.bans(token)))
        });
        suppressed.retain(|run| !run.is_empty());
        let target = &self.vocabularies.target;
        suppressed
            .extend(options.disable_unknown.then(|| vec![target.id_or_unknown(target.unknown())]));

        let rules = TextRules {
            mask: mask.map(Arc::new),
            suppressed,
            end_tokens: self.end_tokens(options)?,
            min_length: options.min_length,
            repetition: Repetition {
                penalty: options.repetition_penalty,
                ngram: options.no_repeat_ngram_size,
            },
        };
        let max_length = options
            .max_length
            .unwrap_or(USUAL_MAX_LENGTH.max(2 * input.rows))
            .min(self.target_positions);
        let ranker = Ranker::new(Arc::clone(self), input, options, &rules.end_tokens, max_length);
        Ok(Plan { prompt, rules, max_length, ranker })
    }

    fn search(&self, input: Input, plan: Plan, listener: Listener) -> Pending<TokenTranslation> {
        let Plan { mut prompt, rules, max_length, ranker } = plan;
        let options = &ranker.options;
        let weight = options.prefix_bias;
        let guide = (weight > 0.0).then(|| Guide { tokens: prompt.split_off(1), weight });
        let forced = prompt.len() - 1;
        let mut search = Search {
            forced,
            ..search(options, options.hypotheses, guide, rules.clone(), max_length)
        };
        if let Some(defaults) = options.defaults.clone().filter(|own| own.shapes_search) {
            let stage = defaults.beam.apply(&mut search, options);
            let start = defaults.sees_start.then_some(prompt[0]);
            let min_length = rules.min_length.saturating_add(start.iter().len());
            let (rules, source) = (TextRules { min_length, ..rules }, input.ids);
            search.constraint =
                Arc::new(ModelRules { rules, defaults, start, source, max_length, stage });
        }

        let (progress, tokens) = async_channel::unbounded();
        let (attention, share) = (options.needs_attention(), options.share(input.words.len()));
        let request = Decode {
            prompt,
            search: Some(search),
            attention,
            share,
            group: options.group.clone(),
            progress: Some(progress),
            ..Decode::default()
        };
        let pending = self.engine.encode_and_decode(input.source, request);

        Pending::new(async move {
            let mut reported = forced;
            while listener.is_open()
                && let Ok(candidate) = tokens.recv().await
            {
                let token = ranker.model.vocabularies.target.token(candidate.token);
                listener.report(token, Some(candidate.log_prob));
                reported += 1;
            }
            drop(tokens);
            let hypotheses = pending.await?.hypotheses.into_iter();
            let mut found: Vec<Found> = hypotheses.map(|each| ranker.score(each)).collect();
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            let translation = ranker.fill(found);
            listener.report_rest(&translation, reported);
            Ok(translation)
        })
    }
}

/// The search that `options` describe, for `count` hypotheses.
pub(crate) fn search(
    options: &TranslateOptions,
    count: usize,
    guide: Option<Guide>,
    rules: TextRules,
    max_length: usize,
) -> Search {
    let strategy = match (options.beam_size, options.sampling(), guide) {
        (1, None, None) => Strategy::Greedy,
        (1, Some(sampling), None) => Strategy::Sample { count, sampling },
        (size, sampling, guide) => {
            // Without penalties, a score only falls as its hypothesis grows.
            let unpenalised = options.length_penalty == 0.0 && options.coverage_penalty == 0.0;
            let stop = if unpenalised { Stop::Led(count) } else { Stop::Finished(options.quota()) };
            Strategy::Beam(Beam { size, stop, sampling, guide })
        }
    };
    let search = Search::new(strategy, rules.end_tokens.clone(), max_length);
    Search {
        constraint: Arc::new(rules),
        seed: options.seed.unwrap_or_else(|| fastrand::u64(..)),
        ..search
    }
}
