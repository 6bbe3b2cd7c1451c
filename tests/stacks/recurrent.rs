//! Searches over a model with linear attention. Each result is held to the logits of its whole
//! sequence, which need no state from an earlier step.

use latimer::{Completion, GenerateOptions, Generator, Message};
use serde_json::{Map, json};

use crate::{edited, exact, fixture};

fn load() -> Generator {
    Generator::load_with(fixture("qwen3.5-hf"), &exact()).unwrap()
}

fn options() -> GenerateOptions {
    GenerateOptions::default().text(false).max_length(12).length_penalty(0.0)
}

fn assert_scores_agree(generator: &Generator, prompt: &[u32], result: &Completion) {
    for each in [result].into_iter().chain(&result.alternatives) {
        let scores =
            generator.submit_score(&[prompt, &each.tokens].concat()).unwrap().wait().unwrap();
        let expected: f32 = scores[prompt.len() - 1..].iter().sum();
        assert!((each.score - expected).abs() < 1e-3, "{} instead of {expected}", each.score);
    }
}

/// The rows that have passed through the layers.
fn rows(generator: &Generator) -> u64 {
    let stage = generator.profile().unwrap().stages.remove(0);
    let product = stage.ops.iter().find(|op| op.name == "linear 24x16").unwrap();
    // Each of four layers has one such matmul in its feed-forward block, and two have another.
    (product.gmac_per_s * product.ms * 1e6 / (6.0 * 24.0 * 16.0)).round() as u64
}

#[test]
fn beams_samples_and_repetitive_prompts_each_keep_their_own_state() {
    let generator = load();
    let searches = [
        options(),
        options().beam_size(5).hypotheses(5),
        options().top_k(0).hypotheses(4).seed(1),
        options().top_k(0).seed(2).cache_prompt(true),
    ];
    let prompts = [vec![7], vec![5, 6, 7, 5, 6, 7, 5, 6], vec![9, 20, 4, 11]];
    let started = searches.iter().flat_map(|search| {
        prompts.iter().map(|prompt| (prompt, generator.start_tokens(prompt, search).unwrap()))
    });
    for (prompt, generation) in Vec::from_iter(started) {
        assert_scores_agree(&generator, prompt, &generation.wait().unwrap());
    }
}

#[test]
fn a_cached_prompt_is_used_only_where_all_of_it_matches() {
    let (generator, first) = (load(), Vec::from_iter(4..20));
    let longer = [&first[..], &[25, 26]].concat();
    let departing = [&first[..8], &[25, 26]].concat();
    for (prompt, fed) in [(&first, 16), (&first, 1), (&longer, 3), (&departing, 10), (&first, 1)] {
        let before = if fed == 16 { 0 } else { rows(&generator) };
        let once = options().max_length(1).cache_prompt(true);
        let result = generator.start_tokens(prompt, &once).unwrap().wait().unwrap();
        assert_eq!(rows(&generator) - before, fed);
        assert_scores_agree(&load(), prompt, &result);
    }
}

#[test]
fn a_static_prompt_is_computed_once_for_all_beams() {
    let (generator, fixed) = (load(), Vec::from_iter(4..20));
    let search = options().static_tokens(&fixed).beam_size(3).hypotheses(3);
    for own in [[21, 22], [23, 24]] {
        let result = generator.start_tokens(&own, &search).unwrap().wait().unwrap();
        assert_scores_agree(&load(), &[&fixed[..], &own].concat(), &result);
    }
    let before = rows(&generator);
    generator.start_tokens(&[5], &search.max_length(1)).unwrap().wait().unwrap();
    assert_eq!(rows(&generator) - before, 1);
}

/// As Qwen3.5's does, the template opens an answer with tokens that earlier answers lack.
#[test]
fn a_chat_goes_on_from_the_state_after_its_earlier_messages() {
    let template = "{% for it in messages %}{{ it.content }} {% endfor %}\
        {% if add_generation_prompt %}y z{% endif %}";
    let folder = edited("qwen3.5-hf", "tokenizer_config.json", "chat_template", json!(template));
    let words = ["<s>", "<pad>", "</s>", "<unk>"]
        .map(String::from)
        .into_iter()
        .chain(('a'..='z').map(String::from));
    let vocab = Map::from_iter(words.zip((0..).map(|id| json!(id))));
    let tokenizer = json!({
        "pre_tokenizer": { "type": "WhitespaceSplit" },
        "model": { "type": "WordLevel", "vocab": vocab, "unk_token": "<unk>" },
    });
    std::fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
    let generator = Generator::load_with(&folder, &exact()).unwrap();
    let chat = [Message::user("a b c d e f"), Message::new("assistant", "g h"), Message::user("i")];
    let once = options().max_length(1).cache_prompt(true);
    generator.chat(&chat[..1], &once).unwrap();
    let (before, result) = (rows(&generator), generator.chat(&chat, &once).unwrap());
    assert_eq!((before, rows(&generator) - before), (8, 5));
    assert_scores_agree(&load(), &generator.tokenize_chat(&chat).unwrap(), &result);
}
