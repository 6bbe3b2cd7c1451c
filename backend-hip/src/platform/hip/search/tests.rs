//! Each way of installing ROCm, on a made-up machine.

use std::path::PathBuf;

use super::fake::Fake;
use super::{MAJORS, Part, places};

/// The runtime, hipRTC and hipBLAS of the first install.
fn found(machine: &Fake) -> Vec<PathBuf> {
    let first = places(machine).into_iter().find_map(|place| {
        let with_runtime = |major| Some((major, place.runtime(machine, major)?));
        let (major, runtime) = MAJORS.into_iter().find_map(with_runtime)?;
        let others = [Part::Hiprtc, Part::Hipblas].map(|part| place.file(machine, part, major));
        Some([runtime].into_iter().chain(others.into_iter().flatten()).collect())
    });
    first.unwrap_or_default()
}

/// Checks that exactly `files` are chosen once `machine` has them too.
#[track_caller]
fn finds(machine: Fake, files: &[&str]) {
    assert_eq!(found(&machine.with(files)), files.iter().map(PathBuf::from).collect::<Vec<_>>());
}

#[test]
fn a_bare_machine_has_no_install() {
    finds(Fake::linux().set("ROCM_PATH", "/gone"), &[]);
    finds(Fake::windows().set("HIP_PATH", "/gone").with(&["/Windows/System32/amdhip64.dll"]), &[]);
}

#[test]
fn each_place_on_linux_is_preferred_to_those_after_it() {
    let folders = [
        "/app/bin",
        "/my rocm/lib",
        "/hip/lib64",
        "/imported/_rocm_sdk_core/lib",
        "/venv/lib/python3.12/site-packages/_rocm_sdk_core/lib",
        "/app/lib/python3.13/site-packages/_rocm_sdk_core/lib",
        "/app/bin/.venv/lib/python3.13/site-packages/_rocm_sdk_core/lib",
        "/conda/lib",
        "/listed",
        "/thérock/lib",
        "/opt/rocm/lib",
        "/opt/rocm/core-7.10/lib",
        "/opt/rocm-6.10.0/lib",
        "/opt/rocm-6.4.1/lib",
        "/usr/lib64",
        "/home/me/.local/lib/python3.12/site-packages/_rocm_sdk_core/lib",
    ];
    let files = folders.map(|folder| format!("{folder}/libamdhip64.so.6"));
    let files = files.each_ref().map(String::as_str);
    for first in 0..files.len() {
        let machine = Fake::linux()
            .set("ROCM_PATH", "/my rocm")
            .set("HIP_PATH", "/hip")
            .set("LATIMER_SITE_PACKAGES", "/empty;/imported")
            .set("VIRTUAL_ENV", "/venv")
            .set("CONDA_PREFIX", "/conda")
            .set("LD_LIBRARY_PATH", "/empty;/listed")
            .set("PATH", "/usr/bin;/thérock/bin")
            .set("HOME", "/home/me")
            .with(&["/thérock/bin/hipconfig"]);
        finds(machine.with(&files[first + 1..]), &files[first..=first]);
    }
}

#[test]
fn each_place_on_windows_is_preferred_to_those_after_it() {
    let folders = [
        "/app/bin",
        "/Zoë's SDK/bin",
        "/imported/_rocm_sdk_core/bin",
        "/venv/Lib/site-packages/_rocm_sdk_core/bin",
        "/conda/Library/bin",
        "/therock/bin",
        "/Program Files/AMD/ROCm/7.10/bin",
        "/Program Files/AMD/ROCm/7.2/bin",
        "/Python312/Lib/site-packages/_rocm_sdk_core/bin",
        "/Roaming/Python/Python312/site-packages/_rocm_sdk_core/bin",
        "/Windows/System32",
    ];
    let files = folders.map(|folder| format!("{folder}/amdhip64_7.dll"));
    let files = files.each_ref().map(String::as_str);
    for first in 0..files.len() {
        let machine = Fake::windows()
            .set("HIP_PATH", "/Zoë's SDK/")
            .set("LATIMER_SITE_PACKAGES", "/empty;/imported")
            .set("VIRTUAL_ENV", "/venv")
            .set("CONDA_PREFIX", "/conda")
            .set("PATH", "/Windows/System32/;/Python312/Scripts;/therock/bin")
            .set("APPDATA", "/Roaming");
        finds(machine.with(&files[first + 1..]), &files[first..=first]);
    }
}

#[test]
fn libraries_come_from_the_install_and_the_release_of_the_runtime() {
    let others = ["/opt/rocm/lib/libhipblas.so.3", "/rocm/lib/libhipblas.so.2"];
    let machine = Fake::linux().set("ROCM_PATH", "/rocm").with(&others);
    let machine = machine.with(&["/rocm/lib/libamdhip64.so.6", "/rocm/lib/libhiprtc.so.6"]);
    finds(machine, &["/rocm/lib/libamdhip64.so.7", "/rocm/lib/libhiprtc.so.7"]);
}

#[test]
fn the_wheels_are_one_install() {
    finds(
        Fake::windows().set("VIRTUAL_ENV", "/venv"),
        &[
            "/venv/Lib/site-packages/_rocm_sdk_core/bin/amdhip64_7.dll",
            "/venv/Lib/site-packages/_rocm_sdk_core/bin/hiprtc0702.dll",
            "/venv/Lib/site-packages/_rocm_sdk_libraries_gfx110X_all/bin/hipblas.dll",
        ],
    );
}

#[test]
fn an_sdk_with_no_runtime_goes_with_the_drivers_of_its_own_release() {
    let others = ["/Windows/System32/amdhip64_7.dll", "/sdk/bin/hiprtc-builtins0604.dll"];
    finds(
        Fake::windows().set("HIP_PATH", "/sdk").with(&others),
        &["/Windows/System32/amdhip64_6.dll", "/sdk/bin/hiprtc0604.dll", "/sdk/bin/libhipblas.dll"],
    );
}
