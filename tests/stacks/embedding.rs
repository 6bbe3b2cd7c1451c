//! `Encoder`.

use latimer::ndarray::Array1;
use latimer::{ComputeType, ConvertOptions, EmbedOptions, Encoder, ErrorKind};

use crate::{exact, expected, fixture};

fn cosine(a: &Array1<f32>, b: &Array1<f32>) -> f32 {
    a.dot(b) / (a.dot(a) * b.dot(b)).sqrt()
}

#[test]
fn a_published_model_embeds_as_it_does_in_sentence_transformers() {
    let by_default = exact().compute_type(ComputeType::Auto);
    let encoder =
        Encoder::load_with("sentence-transformers/all-MiniLM-L6-v2", &by_default).unwrap();
    let sentence: String = expected("texts.json", "/real/sentence");
    let vector = encoder.embed(&sentence, &EmbedOptions::default()).unwrap();
    // Neither is scaled here, so this also shows that both have unit length.
    let product = vector.dot(&Array1::from(expected::<Vec<f32>>("texts.json", "/real/vector")));
    assert!((product - 1.0).abs() < 1e-4, "{product}");

    let short = encoder.embed(&sentence, &EmbedOptions::default().dimensions(32)).unwrap();
    assert!(
        (short.dot(&short) - 1.0).abs() < 1e-5
            && cosine(&short, &vector.iter().take(32).copied().collect()) > 0.9999
    );
    let long =
        encoder.submit(&sentence.repeat(40), &EmbedOptions::default()).unwrap().wait().unwrap();
    assert_eq!((long.tokens, long.truncated), (256, true));
    assert_eq!(long.warnings, ["the text was truncated to its first 256 tokens"]);
}

#[test]
fn every_module_is_applied_and_survives_a_conversion() {
    let converted = tempfile::tempdir().unwrap();
    latimer::convert(fixture("modules-hf"), &converted, &ConvertOptions::default()).unwrap();
    let (texts, vectors): (Vec<String>, Vec<Vec<f32>>) =
        (expected("texts.json", "/texts"), expected("texts.json", "/vectors"));
    for directory in [&fixture("modules-hf"), converted.path()] {
        let encoder = Encoder::load_with(directory, &exact()).unwrap();
        let actual = encoder.embed_batch(&texts, &EmbedOptions::default()).unwrap();
        assert_eq!(actual.dim(), (texts.len(), encoder.dimensions()));
        let errors = actual.iter().zip(vectors.concat()).map(|(a, e)| (a - e).abs());
        assert!(errors.fold(0.0, f32::max) < 1e-4);
    }
}

#[test]
fn a_list_of_word_pieces_is_a_tokenizer_and_no_vector_depends_on_its_neighbours() {
    let (encoder, options) =
        (Encoder::load_with(fixture("bert-hf"), &exact()).unwrap(), EmbedOptions::default());
    let texts: Vec<String> = expected("texts.json", "/texts");
    let ids = Vec::from_iter(texts.iter().map(|text| encoder.tokenize(text).unwrap()));
    assert_eq!(ids, expected::<Vec<Vec<u32>>>("texts.json", "/tokenizers/2/ids"));
    let together = encoder.embed_batch(&texts, &options).unwrap();
    for (text, row) in texts.iter().zip(together.rows()) {
        assert_eq!(encoder.embed(text, &options).unwrap(), row);
    }
}

#[test]
fn tokens_types_and_dimensions_out_of_range_are_refused() {
    let encoder = Encoder::load_with(fixture("bert-ct2"), &exact()).unwrap();
    let cases: [(&[u32], &[u32]); 5] =
        [(&[], &[]), (&[5; 41], &[]), (&[61], &[]), (&[5], &[2]), (&[5, 6], &[1])];
    for (tokens, types) in cases {
        assert_eq!(encoder.submit_states(tokens, types).unwrap_err().kind(), ErrorKind::Input);
    }
    let error = encoder.submit_tokens(&[5], &EmbedOptions::default().dimensions(17)).unwrap_err();
    assert_eq!(error.to_string(), "the dimensions must be from 1 to 16, not 17");
}
