//! The AMD platform through the public API, with whatever ROCm this machine has.

use latimer_backend_hip::{Blas, Convolution, Settings, Vendor, open, survey};
use latimer_engine_core::backend::ComputeType;
use latimer_engine_core::{Error, conformance};

fn refusal(settings: &Settings) -> String {
    match open(Vendor::Amd, settings).map(|_| ()) {
        Err(Error::Unavailable(message)) if !message.contains('\n') => message,
        other => panic!("{other:?} instead of one line that says what is unavailable"),
    }
}

fn conforms(blas: Blas, convolution: Convolution) {
    for compute_type in [ComputeType::Float32, ComputeType::Float16] {
        let settings = Settings { blas, convolution, ..Settings::new(compute_type) };
        let mut backend = open(Vendor::Amd, &settings).unwrap();
        println!("{}, {compute_type}", backend.capabilities().description);
        let outcomes = conformance::run(&mut *backend).inspect(|outcome| println!("{outcome}"));
        assert_eq!(outcomes.filter(|outcome| outcome.result.is_err()).count(), 0, "cases failed");
    }
}

#[test]
fn a_missing_runtime_or_card_is_unavailable() {
    let settings = Settings { index: Some(usize::MAX), ..Settings::new(ComputeType::Float16) };
    let message = refusal(&settings);
    assert!(message.contains("HIP") || message.contains("ROCm"), "{message}");
}

#[test]
fn a_survey_gives_each_library_or_where_it_was_looked_for() {
    let survey = survey(Vendor::Amd);
    assert_eq!(survey.libraries[0].name, "HIP runtime");
    for library in &survey.libraries {
        let explained = !library.searched.is_empty() && library.remedy.is_some();
        assert!(library.found.is_some() || explained, "{library:?}");
    }
    assert!(!survey.cards.is_empty() || survey.problem.is_some());
}

#[test]
#[ignore = "needs ROCm, and no AMD card"]
fn the_installed_runtime_loads_and_reports_no_card() {
    let survey = survey(Vendor::Amd);
    println!("{survey:#?}");
    let version = survey.libraries[0].version.as_deref().unwrap();
    assert!(version.starts_with("6.") || version.starts_with("7."), "{version}");
    assert!(survey.cards.is_empty());
    assert!(refusal(&Settings::new(ComputeType::Float16)).contains("sees no AMD card"));
}

#[test]
#[ignore = "needs an AMD card"]
fn a_card_conforms_with_built_in_matmul() {
    conforms(Blas::Builtin, Convolution::Builtin);
}

#[test]
#[ignore = "needs an AMD card, hipBLAS and MIOpen"]
fn a_card_conforms_with_hipblas_and_miopen() {
    conforms(Blas::Vendor, Convolution::Miopen);
}
