//! When hipBLAS and MIOpen are used, and when they are not even loaded.

use std::fs;

use latimer_backend_hip::{Settings, Vendor, survey};
use latimer_engine_core::backend::{ComputeType, Role};
use latimer_stand_ins::{Fault, Journal, Machine, Rocm, Site, inject, trial};
use libtest_mimic::Trial;

use crate::probe::{AUTO, BUILTIN, MIOPEN, VENDOR, is_refused, multiply, open, usual_site, works};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("each_library_is_loaded_only_when_it_is_wanted", usual_site, loaded_when_wanted),
        trial("gfx1031_never_meets_rocblas", gfx1031, gfx1031_never_meets_rocblas),
        trial("gfx1031_uses_a_rocblas_that_was_built_for_it", own_rocblas, || {
            works(AUTO);
            assert!(Journal::current().ran("hipBLAS", 0));
        }),
        failing_blas("hipblasCreate", 1, "HIPBLAS_STATUS_NOT_INITIALIZED"),
        failing_blas("hipblasGemm", 7, "HIPBLAS_STATUS_NOT_SUPPORTED"),
        trial("our_kernels_take_over_from_a_hipblas_that_fails_later", usual_site, fails_later),
        trial("hipblas_is_never_given_more_rows_than_its_grid_holds", usual_site, || {
            multiply(&mut *open(VENDOR).unwrap(), Role::Matrix, &[(1 << 19) + 1]).unwrap();
        }),
    ];
    for rocm in [Rocm::V6, Rocm::V7] {
        let name = format!("hipblas_of_rocm_{}_is_used_as_debian_packages_it", rocm as u32);
        let site = move || Site::new(rocm.as_debian_has_it(), Machine::with(&["gfx1100"]));
        trials.push(trial(name, site, || works(VENDOR)));
        let name = format!("the_libraries_of_rocm_{}_run_both_compute_types", rocm as u32);
        trials.push(trial(
            name,
            move || Site::new(rocm, Machine::with(&["gfx942"])),
            || {
                for compute_type in [ComputeType::Float16, ComputeType::Float32] {
                    works(Settings { compute_type, blas: VENDOR.blas, ..MIOPEN });
                }
            },
        ));
    }
    trials
}

fn loaded_when_wanted() {
    for (settings, expected) in [(BUILTIN, [false; 2]), (AUTO, [true, false]), (MIOPEN, [true; 2])]
    {
        works(settings);
        let journal = Journal::current();
        assert_eq!(["hipblas", "MIOpen"].map(|name| !journal.loaded(name).is_empty()), expected);
        assert_eq!(["hipBLAS", "MIOpen"].map(|name| journal.ran(name, 0)), expected);
    }
}

fn fails_later() {
    const NOT_SUPPORTED: i32 = 7;
    let [mut free, mut bound] = [AUTO, VENDOR].map(|settings| open(settings).unwrap());
    inject(&[Fault::always("hipblasGemm", NOT_SUPPORTED)]);
    multiply(&mut *free, Role::Matrix, &[300, 300, 300]).unwrap();
    assert!(free.capabilities().description.contains("built-in matmul kernels"));
    multiply(&mut *bound, Role::Matrix, &[300]).unwrap_err();
}

fn gfx1031() -> Site {
    Site::new(Rocm::V7, Machine::with(&["gfx1031"]))
}

fn gfx1031_never_meets_rocblas() {
    for compute_type in [ComputeType::Float16, ComputeType::Float32] {
        works(Settings { compute_type, ..AUTO });
    }
    is_refused(VENDOR, &["hipBLAS", "RX 6700 XT", "no kernels for gfx1031", "built-in"]);
    is_refused(MIOPEN, &["MIOpen", "no kernels for gfx1031"]);
    let journal = Journal::current();
    assert!(journal.ran("gemm_tiles", 0) && journal.loaded("hipblas").is_empty());
    assert!(!survey(Vendor::Amd).cards[0].vendor_blas);
}

fn own_rocblas() -> Site {
    let site = gfx1031();
    let folder = site.path("my kernels");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("TensileLibrary_lazy_gfx1031.dat"), "").unwrap();
    site.with_variable("ROCBLAS_TENSILE_LIBPATH", folder)
}

fn failing_blas(function: &'static str, status: i32, status_name: &'static str) -> Trial {
    let site = move || {
        let mut site = usual_site();
        site.machine.faults.push(Fault::always(function, status));
        site
    };
    trial(format!("our_kernels_serve_if_{function}_fails"), site, move || {
        works(AUTO);
        assert!(Journal::current().ran("gemm_tiles", 0));
        is_refused(VENDOR, &[status_name]);
    })
}
