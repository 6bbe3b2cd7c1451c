//! The commands on AMD cards, as the stand-ins for ROCm present them. Expected text is the CPU's.

use std::fs;
use std::process::{ExitCode, Output};

use latimer_stand_ins::{Card, Event, Fault, Flaw, Machine, Rocm, Site, trial_of_processes};
use libtest_mimic::Arguments;
use serde_json::{Value, json};

const LATIMER: &str = env!("CARGO_BIN_EXE_latimer");
const CT2_TRANSLATOR: &str = env!("CARGO_BIN_EXE_ct2-translator");
const MARIAN: &str = "--model ../tests/fixtures/translation/marian-hf";
/// `hipErrorOutOfMemory`.
const OUT_OF_MEMORY: i32 = 2;

struct Run {
    status: Option<i32>,
    out: String,
    err: String,
}

fn site(architectures: &[&str]) -> Site {
    let site = Site::new(Rocm::V7, Machine::with(architectures));
    site.with_variable("CUDA_VISIBLE_DEVICES", "-1").with_variable("LATIMER_LOG", "info")
}

/// Runs `program` with `lines` different lines as its input. It must misuse and leak nothing.
fn run(site: &Site, program: &str, arguments: &str, lines: usize) -> Run {
    let input = site.path("input");
    let line = |n: usize| format!("{}house\n", "The ".repeat(n % 5));
    fs::write(&input, (0..lines).map(line).collect::<String>()).unwrap();
    let mut command = site.command(program);
    command.args(arguments.split(' ')).stdin(fs::File::open(input).unwrap());
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(site.journal().complaints(), [""; 0], "{err}");
    Run { status: status.code(), out, err }
}

/// What `latimer` says on standard error, given that it writes what it does on the CPU.
fn like_the_cpu(site: &Site, arguments: &str, flags: &str, lines: usize) -> String {
    let with = |flags| {
        let arguments = format!("{arguments} --beam-size 1 --compute-type float32 {flags}");
        run(site, LATIMER, &arguments, lines)
    };
    let (expected, found) = (with("--device cpu"), with(flags));
    assert_eq!((found.status, found.out), (Some(0), expected.out), "{}", found.err);
    found.err
}

fn the_doctor_describes_each_card_and_library() {
    let site = site(&["gfx1031", "gfx942"]);
    let report: Value = serde_json::from_str(&run(&site, LATIMER, "doctor --json", 0).out).unwrap();
    let of = |list: &str, key: &str| {
        let items = report["drivers"][0][list].as_array().unwrap();
        Value::from_iter(items.iter().map(|item| item[key].clone()))
    };
    assert_eq!(of("gpus", "architecture"), json!(["gfx1031", "gfx942"]));
    assert_eq!(of("gpus", "vendor_blas"), json!([false, true]));
    assert_eq!(of("gpus", "memory")[0], 4u64 << 30);
    assert_eq!(of("libraries", "name"), json!(["HIP runtime", "hipRTC", "hipBLAS", "MIOpen"]));

    let text = run(&site, LATIMER, "doctor", 0).out;
    assert!(text.contains("GPU 0: AMD Radeon RX 6700 XT, gfx1031, 4096 MiB"), "{text}");
    assert!(text.contains("ROCm für Zoë") && !site.journal().opened(0), "{text}");
}

fn lines_are_spread_over_the_cards() {
    let site = site(&["gfx1100", "gfx942"]);
    like_the_cpu(&site, &format!("translate {MARIAN}"), "--device-index 0,1 --blas builtin", 6);
    assert!([0, 1].iter().all(|&card| site.journal().ran("select_tokens", card)));
}

fn recordings_are_spread_over_the_cards() {
    let (site, file) = (site(&["gfx1100", "gfx1201"]), "../tests/fixtures/audio/tone-8000.mp3");
    let model = "--model ../tests/fixtures/whisper/hf-80 --temperature 0 --language en --vad off";
    like_the_cpu(&site, &format!("transcribe {file} {file} {model}"), "--device-index 0,1", 0);
    assert!([0, 1].iter().all(|&card| site.journal().ran("select_tokens", card)));
}

fn cuda_means_an_amd_card_too_for_ct2_translator() {
    let site = site(&["gfx1100"]);
    let run = run(&site, CT2_TRANSLATOR, &format!("{MARIAN} --device cuda --beam_size 1"), 1);
    assert_eq!((run.status, run.out.lines().count()), (Some(0), 1), "{}", run.err);
    assert!(site.journal().ran("select_tokens", 0));
}

fn a_smaller_batch_is_tried_before_memory_is_an_error() {
    let (mut site, arguments) = (site(&["gfx1100"]), format!("translate {MARIAN}"));
    // The backend itself asks four times, freeing what it can in between.
    let fault = Fault { function: "hipMalloc".into(), after: 24, times: 4, status: OUT_OF_MEMORY };
    site.machine.faults = vec![fault];
    let said = like_the_cpu(&site, &arguments, "--device hip", 30);
    assert!(said.contains("had no room"), "{said}");

    site.machine.faults[0].times = usize::MAX;
    let run = run(&site, LATIMER, &format!("{arguments} --device hip --beam-size 1"), 30);
    let last = run.err.lines().last().unwrap();
    assert!(run.status == Some(1) && last.contains("is out of memory"), "{}", run.err);
}

fn a_faulty_card_is_passed_over_aloud_unless_it_was_named() {
    let mut site = site(&["gfx1031"]);
    site.machine.cards[0].flaw = Some(Flaw::SkipsKernels);
    let said = like_the_cpu(&site, &format!("translate {MARIAN}"), "--device auto", 1);
    assert!(said.contains("warning: a GPU is present") && said.contains("Using CPU"), "{said}");

    for device in ["hip", "auto"] {
        let run = run(&site, LATIMER, &format!("doctor --self-test --device {device}"), 0);
        assert!(run.status == Some(1) && run.err.contains("known matmul wrong"), "{}", run.err);
    }
}

fn a_model_that_does_not_fit_goes_to_the_cpu_aloud_unless_the_card_was_named() {
    let mut site = site(&["gfx1100"]);
    site.machine.cards[0].memory = 200 << 20;
    let said = like_the_cpu(&site, &format!("translate {MARIAN}"), "--device auto", 1);
    assert!(said.contains("warning: a GPU is present") && said.contains("out of memory"), "{said}");
    let ct2 = format!("{MARIAN} --device auto --cuda_compute_type float16 --beam_size 1");
    let run = run(&site, CT2_TRANSLATOR, &ct2, 1);
    assert!(run.status == Some(0) && run.err.contains("the CPU is used"), "{}", run.err);
    assert!(!site.journal().ran("select_tokens", 0));

    like_the_cpu(&site, &format!("translate {MARIAN}"), "--device hip", 1);
    assert!(site.journal().ran("select_tokens", 0));
}

fn a_desktop_ryzens_gpu_is_passed_over_without_a_warning() {
    let mut site = site(&[]);
    site.machine.cards = vec![Card { compute_units: 2, ..Card::new("gfx1036") }];
    let said = like_the_cpu(&site, &format!("translate {MARIAN}"), "--device auto", 1);
    assert!(!said.contains("GPU") && !site.journal().opened(0), "{said}");
    let text = run(&site, LATIMER, "doctor", 0).out;
    assert!(text.contains("Compute units: 2, so --device auto takes the CPU"), "{text}");
}

fn the_commands_replay_graphs_on_one_hardware_queue_unless_told_not_to() {
    let site = site(&["gfx1100"]).with_variable("LATIMER_GRAPHS", "off");
    let arguments = format!("translate {MARIAN}");
    like_the_cpu(&site, &arguments, "--device hip", 1);
    assert_eq!(site.journal().graphs(), [0; 0]);
    like_the_cpu(&site, &arguments, "--graphs on", 1);
    assert!(site.journal().ran("graph", 0));

    let site = self::site(&["gfx1100"]);
    like_the_cpu(&site, &arguments, "--device hip", 1);
    let journal = site.journal();
    assert!(journal.graphs().len() > 1 && !journal.0.contains(&Event::SecondQueue(0)));
}

fn the_report_of_a_faulty_card_has_the_fault_and_not_the_owner() {
    let mut site = site(&["gfx1100"]);
    site.machine.cards[0].flaw = Some(Flaw::GivesNan);
    let (home, file) = (site.path("Program Files"), site.path("report.txt"));
    let site = site.with_variable("HOME", &home).with_variable("USERPROFILE", &home);
    let mut command = site.command(LATIMER);
    command.args(["doctor", "--compute-type", "float16", "--model", "absent", "--report"]);
    let status = command.arg(&file).env("USER", "zoë").output().unwrap().status;

    let report = fs::read_to_string(file).unwrap();
    assert_eq!(status.code(), Some(1), "{report}");
    for part in ["RX 7900 XTX", "HIP runtime 7.1", "ROCM_PATH=~", "known matmul wrong", "FAILED"] {
        assert!(report.contains(part), "{part} is not in {report}");
    }
    assert!(!report.contains("Zoë") && !report.contains(home.to_str().unwrap()), "{report}");
}

fn main() -> ExitCode {
    macro_rules! trials {
        ($($test:ident),+ $(,)?) => {
            vec![$(trial_of_processes(stringify!($test), |_| $test(), || ())),+]
        };
    }
    let trials = trials![
        the_doctor_describes_each_card_and_library,
        lines_are_spread_over_the_cards,
        recordings_are_spread_over_the_cards,
        cuda_means_an_amd_card_too_for_ct2_translator,
        a_smaller_batch_is_tried_before_memory_is_an_error,
        a_faulty_card_is_passed_over_aloud_unless_it_was_named,
        a_model_that_does_not_fit_goes_to_the_cpu_aloud_unless_the_card_was_named,
        a_desktop_ryzens_gpu_is_passed_over_without_a_warning,
        the_commands_replay_graphs_on_one_hardware_queue_unless_told_not_to,
        the_report_of_a_faulty_card_has_the_fault_and_not_the_owner,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
