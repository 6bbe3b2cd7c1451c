//! Continuing text and tokens. Each method takes a batch, and yields an item for each input.

use std::iter;

use latimer::{Completion, Finish, GenerateOptions, Generation, Message};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::exception;
use crate::floats::Floats;
use crate::load::model;
use crate::options::{self, named};
use crate::search::Hypothesis;
use crate::stream::{Producer, Stream};

named!(GenerateOptions {
    max_length: usize,
    min_length: usize,
    top_k: usize,
    top_p: f32,
    temperature: f32,
    seed: u64,
    repetition_penalty: f32,
    frequency_penalty: f32,
    presence_penalty: f32,
    no_repeat_ngram_size: usize,
    beam_size: usize,
    patience: f32,
    hypotheses: usize,
    length_penalty: f32,
    batch_size: usize,
    stop_sequences: Vec<String>,
    static_prompt: String,
    cache_prompt: bool,
    penalise_prompt: bool,
    count_prompt: bool,
    model_defaults: bool,
    text: bool;
    end_tokens: Vec<u32>,
    suppress_sequences: Vec<Vec<u32>>,
    static_tokens: Vec<u32>,
});

/// Text, or each message's role and content.
#[derive(FromPyObject)]
enum Prompt {
    Text(String),
    Chat(Vec<(String, String)>),
}

model! {
    /// A loaded decoder-only model.
    Generator {
        /// Each id's token.
        fn vocabulary(&self) -> PyResult<Vec<String>> {
            Ok(self.0.get()?.vocabulary().map_err(exception)?.to_vec())
        }

        /// The text, its alternatives, its ids, whether it was cut short and its warnings. To `follow` it, each
        /// piece of the text comes before that.
        fn generate(
            &self,
            py: Python<'_>,
            prompts: Vec<Prompt>,
            follow: bool,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (generator, options) = (self.0.get()?, options::read::<GenerateOptions>(options)?.grouped());
            py.detach(|| generator.check(&options)).map_err(exception)?;
            let submit = move |index, prompt, producer: &Producer| {
                let options = options.nth(index).cancel_when(producer.watch());
                match prompt {
                    Prompt::Text(text) => generator.start(&text, &options),
                    Prompt::Chat(turns) => {
                        let turns = turns.into_iter().map(|(role, text)| Message::new(role, text));
                        generator.start_chat(&Vec::from_iter(turns), &options)
                    }
                }
            };
            Stream::of_requests(prompts, submit, move |mut generation, producer| {
                while follow && let Some(step) = generation.next() {
                    producer.send(step?.text);
                }
                let Completion { text, alternatives, tokens, finish, warnings, .. } = generation.wait()?;
                let others = Vec::from_iter(alternatives.into_iter().map(|other| other.text));
                producer.send((text, others, tokens, finish == Finish::Length, warnings));
                Ok(())
            })
        }

        /// The hypotheses. Each prompt comes with the ids that are to be put before them.
        fn search(
            &self,
            prompts: Vec<(Vec<u32>, Vec<u32>)>,
            follow: bool,
            options: &Bound<'_, PyDict>,
        ) -> PyResult<Stream> {
            let (generator, options) = (self.0.get()?, options::read::<GenerateOptions>(options)?.grouped());
            // CTranslate2 reads no `generation_config.json`.
            let options = options.model_defaults(false);
            let submit = move |index, (prompt, echo): (Vec<u32>, Vec<u32>), producer: &Producer| {
                let options = options.nth(index).cancel_when(producer.watch());
                Ok((generator.start_tokens(&prompt, &options)?, echo))
            };
            Stream::of_requests(prompts, submit, move |(generation, echo), producer| {
                report(generation, &echo, follow, producer)
            })
        }

        /// The log-probability of each id but the first.
        fn score(&self, sequences: Vec<Vec<u32>>) -> PyResult<Stream> {
            let generator = self.0.get()?;
            let submit = move |_, ids: Vec<u32>, _: &Producer| generator.submit_score(&ids);
            Stream::of_pending(sequences, submit, |log_probs| log_probs)
        }

        /// The logits after each id, and their number of rows.
        fn logits(&self, sequences: Vec<Vec<u32>>) -> PyResult<Stream> {
            let generator = self.0.get()?;
            let submit = move |_, ids: Vec<u32>, _: &Producer| generator.submit_logits(&ids);
            Stream::of_pending(sequences, submit, Floats::of_matrix)
        }
    }
}

fn report(
    mut generation: Generation,
    echo: &[u32],
    follow: bool,
    producer: &Producer,
) -> latimer::Result<()> {
    let mut log_prob = 0.0;
    while follow && let Some(step) = generation.next().transpose()? {
        let own = step.log_prob.unwrap_or_default();
        log_prob += own;
        if step.finish.is_none() {
            producer.send((step.token, own));
        }
    }
    let mut best = generation.wait()?;
    let others = std::mem::take(&mut best.alternatives);
    producer.send(Vec::from_iter(iter::once(best).chain(others).map(|mut found| Hypothesis {
        end_token: found.tokens.pop_if(|_| found.finish == Finish::End),
        tokens: [echo, &found.tokens].concat(),
        score: found.score,
        log_prob,
        attention: Vec::new(),
    })));
    Ok(())
}
