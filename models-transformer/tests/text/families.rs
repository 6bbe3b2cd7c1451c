//! Each family's tokens are those of Transformers or of SentencePiece, and text stays text.

use latimer_models_transformer::text::{Direction, Seq2SeqTokenizer};
use serde_json::{Value, json};

use crate::fixture::{FAMILIES, Fixture, PLAIN, tokens, write};

fn every_name() -> impl Iterator<Item = &'static str> {
    FAMILIES.map(|(name, _)| name).into_iter().chain(PLAIN).chain(["bart"])
}

#[test]
fn every_family_encodes_and_decodes_as_its_makers_library_does() {
    for fixture in every_name().map(Fixture::named) {
        fixture.assert_matches(&fixture.direction());
    }
}

/// The tokens are those that the `tokenizers` package gives.
#[test]
fn t5gemma_starts_its_text_with_a_token_and_ends_it_with_none() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/translation/t5gemma-hf");
    let direction = Seq2SeqTokenizer::read(folder.as_ref()).unwrap().direction(None, None).unwrap();
    let expected = tokens("<bos> T h e ▁ w a y , ▁ t o o .");
    assert_eq!(direction.encode("The way, too.").unwrap(), expected);
    assert_eq!(direction.decode(&expected[1..]), "The way, too.");
}

#[test]
fn a_special_or_language_token_in_the_text_is_spelled_out() {
    let special =
        tokens("</s> <s> <pad> <mask> <extra_id_0> >>nld<< __de__ deu_Latn de_DE <2en> <2de>");
    for name in every_name() {
        let direction = Fixture::named(name).direction();
        for token in &special {
            let count = |text: &str| {
                direction.encode(text).unwrap().iter().filter(|found| *found == token).count()
            };
            assert_eq!(count(&format!("{token} a{token}b {token}")), count(""), "{name}: {token}");
        }
    }
    for name in ["t5", "bart", "unigram", "nllb"] {
        let direction = Fixture::named(name).direction();
        let text = "a </s> <unk> b";
        assert_eq!(direction.decode(&direction.encode(text).unwrap()), text, "{name}");
    }
}

#[test]
fn an_added_word_is_one_token() {
    let fixture = Fixture::named("bart");
    let file = std::fs::read(fixture.folder.join("tokenizer.json")).unwrap();
    let mut file: Value = serde_json::from_slice(&file).unwrap();
    file["added_tokens"].as_array_mut().unwrap().push(json!({
        "id": 310, "content": "[tide]", "special": false,
        "single_word": false, "lstrip": false, "rstrip": false, "normalized": true,
    }));
    file["truncation"] = json!({"max_length": 2, "stride": 0, "strategy": "LongestFirst"});
    let directory = fixture.only(&[]);
    write(directory.path(), "tokenizer.json", &file);
    let direction = fixture.direction_in(directory.path()).unwrap();
    assert_eq!(direction.encode("x[tide]y").unwrap(), tokens("<s> x [tide] y </s>"));
}

#[test]
fn bytes_are_joined_before_they_become_text() {
    let decode = |name, spaced| Fixture::named(name).direction().decode(&tokens(spaced));
    assert_eq!(decode("unigram-bytes", "▁a <0xE2> <0x98> <0x83> <0xE2> ▁b"), "a☃\u{fffd} b");
    assert_eq!(decode("bart", "a â ĺ ĥ â Ġb"), "a☃\u{fffd} b");
}

#[test]
fn a_translation_is_one_line() {
    let decode = |name, spaced| Fixture::named(name).direction().decode(&tokens(spaced));
    assert_eq!(decode("unigram-bytes", "▁a <0x0D> <0x0A> ▁b <0xE2> <0x80> <0xA8> c"), "a b c");
    assert_eq!(decode("bart", "a Ċ Ċ b Ċ"), "a b");
    assert_eq!(decode("pegasus", "▁a . <n> ▁b"), "a. b");
}

#[test]
fn any_text_survives_a_model_that_has_bytes() {
    let alphabet: Vec<char> = "ab <>/_-éß渡☃🌊\0\u{7f}\u{5d0}".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["unigram-bytes", "bart"] {
        let direction = Fixture::named(name).direction();
        for _ in 0..200 {
            let text: String = (0..24).map(|_| random.choice(&alphabet).unwrap()).collect();
            assert_eq!(direction.decode(&direction.encode(&text).unwrap()), text.trim(), "{name}");
        }
    }
}

#[test]
fn tokenizers_and_directions_can_be_shared_between_threads() {
    fn is_shareable<T: Send + Sync + std::fmt::Debug + 'static>() {}
    is_shareable::<Seq2SeqTokenizer>();
    is_shareable::<Direction>();
}
