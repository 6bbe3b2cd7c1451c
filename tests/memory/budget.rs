//! Failed allocations, models that share a budget, and memory that goes back.

use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use latimer_backend_cpu::{Budget, Gemm, InstructionSet, Settings, open_within};
use latimer_engine_core::backend::{Backend, ComputeType};
use latimer_engine_core::engine::{Decode, Source};
use latimer_engine_core::{Error, Result, TokenId};
use latimer_models_transformer::Transformer;
use latimer_models_transformer::embed::TextEncoder;
use latimer_models_transformer::generate::{GenerateOptions, LanguageModel};
use latimer_models_transformer::translate::TextModel;

type Load<M> = fn(&Path, &Transformer, Box<dyn Backend>) -> Result<M>;

fn load<M>(name: &str, load: Load<M>, budget: &Budget) -> Result<Arc<M>> {
    let settings = Settings {
        set: InstructionSet::best(),
        gemm: Gemm::Builtin,
        compute_type: ComputeType::Int8,
        threads: NonZeroUsize::MIN,
    };
    let directory = Path::new("tests/fixtures").join(name);
    let backend = open_within(settings, budget.clone(), None)?;
    load(&directory, &Transformer::import(&directory)?, backend).map(Arc::new)
}

fn generator(budget: &Budget) -> Arc<LanguageModel> {
    load("stacks/llama-hf", LanguageModel::load, budget).unwrap()
}

/// A budget, and its limit.
fn adjustable() -> (Budget, Arc<AtomicUsize>) {
    let limit = Arc::new(AtomicUsize::new(usize::MAX));
    let seen = Arc::clone(&limit);
    (Budget::with_limit(move || seen.load(SeqCst)), limit)
}

/// Samples `count` texts at once, each of which takes 39 slots.
fn generate(model: &Arc<LanguageModel>, count: u64) -> Result<Vec<Vec<u32>>> {
    let options = GenerateOptions::default().top_k(0).temperature(3.0).seed(1).text(false);
    let options = options.min_length(10).max_length(10);
    let started = (0..count).map(|index| model.continue_tokens(&[7; 30], &options.nth(index)));
    started.collect::<Result<Vec<_>>>()?.into_iter().map(|each| Ok(each.wait()?.tokens)).collect()
}

/// Refuses each of the allocations of loading a model and of `ask`: one at a time, and then all
/// from that one on.
fn refuse_each_allocation<M, T: PartialEq + Debug>(
    name: &str,
    loader: Load<M>,
    ask: impl Fn(&Arc<M>) -> Result<T>,
) {
    let attempt = |first: usize, count: usize| {
        let [calls, count] = [0, count].map(|start| Arc::new(AtomicUsize::new(start)));
        let (seen_calls, seen_count) = (Arc::clone(&calls), Arc::clone(&count));
        let budget = Budget::with_limit(move || {
            let since_first = seen_calls.fetch_add(1, SeqCst).checked_sub(first);
            if since_first.is_some_and(|n| n < seen_count.load(SeqCst)) { 0 } else { usize::MAX }
        });
        let model = load(name, loader, &budget);
        let outcome = model.clone().and_then(|model| ask(&model));
        let calls = calls.load(SeqCst);
        count.store(0, SeqCst);
        let next = ask(&model.or_else(|_| load(name, loader, &budget)).unwrap()).unwrap();
        assert_eq!(budget.held(), 0, "a dropped model gives all back");
        (outcome, next, calls)
    };
    let (_, expected, calls) = attempt(0, 0);
    let mut failures = 0;
    for (first, count) in (0..calls).flat_map(|first| [(first, 1), (first, usize::MAX)]) {
        let (outcome, next, _) = attempt(first, count);
        match outcome {
            Err(Error::OutOfMemory(_)) if count > 1 => failures += 1,
            outcome => assert_eq!(outcome.unwrap(), expected, "{count} from {first}"),
        }
        assert_eq!(next, expected, "after {count} from {first}");
    }
    assert!(2 * failures > calls, "{failures} of {calls}");
}

#[test]
fn a_generator_outlives_each_refused_allocation() {
    refuse_each_allocation("stacks/llama-hf", LanguageModel::load, |model| generate(model, 24));
}

#[test]
fn recurrent_states_outlive_each_refused_allocation() {
    refuse_each_allocation("stacks/qwen3.5-hf", LanguageModel::load, |model| generate(model, 6));
}

#[test]
fn an_encoder_outlives_each_refused_allocation() {
    refuse_each_allocation("stacks/bert-hf", TextEncoder::load, |model| {
        model.embed_tokens(&[5, 6, 7], &Default::default())?.wait()
    });
}

#[test]
fn an_encoder_decoder_outlives_each_refused_allocation() {
    refuse_each_allocation("translation/marian-ct2", TextModel::load, |model| {
        let probes = vec![latimer_engine_core::engine::Probe::new(1, vec![TokenId(6)])];
        let request = Decode { prompt: vec![TokenId(5); 2], probes, ..Decode::default() };
        let source = |len| Source::Tokens(vec![TokenId(4); len]);
        let pending =
            [3, 9, 4].map(|len| model.engine().encode_and_decode(source(len), request.clone()));
        pending.into_iter().map(|each| Ok(each.wait()?.probes)).collect::<Result<Vec<_>>>()
    });
}

#[test]
fn models_that_share_a_budget_take_turns_at_what_it_has_room_for() {
    let (budget, limit) = adjustable();
    let models = [generator(&budget), generator(&budget)];
    let loaded = budget.held();
    let expected = generate(&generator(&adjustable().0), 40).unwrap();
    // The least room in which one text can be generated, to a kibibyte.
    let fits = |room: &usize| {
        limit.store(loaded + room, SeqCst);
        generate(&models[0], 1).is_ok()
    };
    let room = (1..).map(|kibibytes| kibibytes << 10).find(fits).unwrap();

    std::thread::scope(|scope| {
        for model in &models {
            scope.spawn(|| assert_eq!(generate(model, 40).unwrap(), expected));
        }
    });
    assert!(budget.held() <= loaded + room);
}

#[test]
fn an_idle_model_gives_back_its_memory_and_keeps_its_static_prompt() {
    let (budget, _) = adjustable();
    let model = generator(&budget);
    let loaded = budget.held();
    let options = GenerateOptions::default().max_length(1).static_tokens(&[9; 20]);
    let with_static_prompt = || model.continue_tokens(&[5], &options).unwrap().wait().unwrap();
    let embedded = || {
        let ops = model.engine().profile().wait().unwrap().decoder.ops;
        ops.into_iter().find(|(name, _)| name == "linear 32x64").unwrap().1.macs
    };

    // The static prompt's slots are then not the first.
    let crowd = (0..60).map(|_| model.continue_tokens(&[7; 30], &GenerateOptions::default()));
    let crowd = Vec::from_iter(crowd.map(Result::unwrap));
    let expected = with_static_prompt();
    crowd.into_iter().for_each(|each| drop(each.wait().unwrap()));
    assert!(budget.held() > loaded);
    while budget.held() > loaded {
        std::thread::sleep(Duration::from_millis(50));
    }

    let before = embedded();
    assert_eq!(with_static_prompt(), expected);
    assert_eq!(embedded() - before, 2 * 32 * 64, "only its own token is computed, in two layers");
}
