//! Cross-encoders.

use std::collections::BTreeMap;

use latimer::Reranker;

use crate::{exact, expected, fixture};

const EXPECTED: &str = "../rerankers/expected.json";

#[test]
fn scores_are_those_of_sentence_transformers_also_where_a_pair_is_cut() {
    let [queries, documents]: [Vec<String>; 2] =
        ["/queries", "/documents"].map(|key| expected(EXPECTED, key));
    for (model, rows) in expected::<BTreeMap<String, Vec<Vec<f32>>>>(EXPECTED, "/scores") {
        let reranker = Reranker::load_with(&model, &exact()).unwrap();
        for (query, row) in queries.iter().zip(rows) {
            let ranked = reranker.rank(query, &documents).unwrap();
            assert!(
                ranked.is_sorted_by(|a, b| a.1.score >= b.1.score) && ranked.len() == row.len()
            );
            for (index, relevance) in ranked {
                assert!(
                    (relevance.score - row[index]).abs() < 1e-4,
                    "{model} {index}: {relevance:?}, {row:?}"
                );
                assert!(relevance.truncated || index < 3);
            }
        }
    }
}

#[test]
fn an_encoder_without_a_classifier_is_told_what_to_choose() {
    for name in ["bert-hf", "bert-ct2"] {
        let error = Reranker::load_with(fixture(name), &exact()).unwrap_err().to_string();
        assert!(error.contains("choose a cross-encoder"), "{error}");
    }
}
