//! A huge text is refused or cut without being tokenized whole.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use latimer::{Device, EmbedOptions, Encoder, GenerateOptions, Generator, LoadOptions, Message};

const TEXT_BYTES: usize = 4 << 20;
/// Tokenizing one of these texts whole takes over a hundred times its size.
const MOST_BYTES: isize = 3 * TEXT_BYTES as isize;

thread_local! {
    /// The bytes that this thread has allocated and not freed, and the most that there have been.
    static BYTES: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(change: isize) {
    let (now, most) = BYTES.get();
    BYTES.set((now + change, most.max(now + change)));
}

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size().cast_signed());
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-layout.size().cast_signed());
        // SAFETY: the caller's promise is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[track_caller]
fn in_little_memory<T>(work: impl FnOnce() -> T) -> T {
    BYTES.set((0, 0));
    let (result, (_, most)) = (work(), BYTES.get());
    assert!(most < MOST_BYTES, "it took {most} bytes");
    result
}

fn on_cpu() -> LoadOptions {
    LoadOptions::default().device(Device::Cpu).threads(1)
}

fn filled_with(part: &str, bytes: usize) -> String {
    part.repeat(bytes / part.len())
}

#[test]
fn a_huge_prompt_is_refused() {
    let options = GenerateOptions::default();
    for name in ["llama-hf", "opt-hf"] {
        let model =
            Generator::load_with(format!("tests/fixtures/stacks/{name}"), &on_cpu()).unwrap();
        for part in ["the tide ", "x", " ", "港", "</s>"] {
            let text = filled_with(part, TEXT_BYTES);
            let mut errors = vec![
                in_little_memory(|| model.start(&text, &options).unwrap_err()),
                in_little_memory(|| model.score_batch(&[&text]).unwrap_err()),
            ];
            // The shorter message passes through the template.
            for bytes in [TEXT_BYTES, TEXT_BYTES / 16].into_iter().filter(|_| name == "llama-hf") {
                let chat = [Message::user(format!("a{}a", filled_with(part, bytes)))];
                errors.push(in_little_memory(|| model.start_chat(&chat, &options).unwrap_err()));
            }
            for error in errors {
                assert!(error.to_string().contains("context holds 40"), "{part:?}: {error}");
            }
        }
    }
}

#[test]
fn a_huge_text_is_embedded_from_its_start() {
    let encoder = Encoder::load_with("tests/fixtures/stacks/bert-hf", &on_cpu()).unwrap();
    let embed =
        |text: &str| encoder.submit(text, &EmbedOptions::default()).unwrap().wait().unwrap();
    // Spaces have no tokens, and a long word has one.
    for (part, bytes) in
        [("the tide ", TEXT_BYTES), ("港", TEXT_BYTES), (" ", 1 << 19), ("x", 1 << 19)]
    {
        let text = |bytes| format!("a {} ferry", filled_with(part, bytes));
        let huge = text(bytes);
        assert_eq!(in_little_memory(|| embed(&huge)), embed(&text(900)), "{part:?}");
    }
}

#[test]
fn a_cut_text_has_the_first_tokens_of_the_whole() {
    let encoder = Encoder::load_with("tests/fixtures/stacks/bert-hf", &on_cpu()).unwrap();
    let (mut rng, options) = (fastrand::Rng::with_seed(7), EmbedOptions::default());
    let parts = ["the ", "tide", " ", "x", "\u{301}", "港", "[SEP]", ".", "\t"];
    for _ in 0..40 {
        let runs = (0..rng.usize(1..40)).map(|_| {
            let most = [2, 2, 2, 2, 120, 4000][rng.usize(..6)];
            parts[rng.usize(..parts.len())].repeat(rng.usize(1..=most))
        });
        let text = String::from_iter(runs);
        let mut tokens = encoder.tokenize(&text).unwrap();
        let len = tokens.len();
        tokens.drain(len.min(encoder.max_tokens()) - 1..len - 1);
        let whole = encoder.submit_tokens(&tokens, &options).unwrap().wait().unwrap();
        let cut = encoder.submit(&text, &options).unwrap().wait().unwrap();
        assert_eq!((cut.vector, cut.truncated), (whole.vector, len > tokens.len()));
    }
}
