//! Foretells whether rocBLAS will find kernels for a card, since it aborts the process if not.
//!
//! hipBLAS and MIOpen both call rocBLAS. The rules here are rocBLAS's own, and in doubt say no.

use std::path::{Path, PathBuf};

use super::{Machine, matching};

const OVERRIDE: &str = "ROCBLAS_TENSILE_LIBPATH";
/// Relative to the library's folder. rocBLAS takes the first that exists, and otherwise the last.
const FOLDERS: [&[&str]; 5] = [
    &["..", "..", "Tensile", "library"],
    &["library"],
    &["..", "rocblas", "library"],
    &["..", "Tensile", "library"],
    &["rocblas", "library"],
];

/// Whether the rocBLAS of HIP `major` in `folder` supports a card, or else why not. `target` is the
/// card's architecture with its features, such as `gfx90a:sramecc+:xnack-`.
pub(crate) fn check_rocblas(
    machine: &dyn Machine,
    folder: &Path,
    major: u32,
    target: &str,
) -> Result<(), String> {
    let mut features = target.split(':');
    let architecture = features.next().unwrap_or(target);
    let xnack = features.find(|feature| feature.starts_with("xnack"));

    let base = machine.path(OVERRIDE).or_else(|| versioned(machine, folder, major));
    let base = base.unwrap_or_else(|| {
        let folders = FOLDERS.map(|steps| folder.join(PathBuf::from_iter(steps)));
        let [.., usual] = &folders;
        folders.iter().find(|folder| machine.exists(folder)).unwrap_or(usual).clone()
    });
    if !machine.has_narrow_spelling(&base) {
        return Err(format!(
            "rocBLAS cannot read {}, which has letters outside the system's code page",
            base.display()
        ));
    }
    let inner = xnack.map(|xnack| format!("{architecture}-{xnack}")).into_iter();
    let mut inner = inner.chain([architecture.into()]).map(|name| base.join(name));
    let kernels = inner.find(|folder| machine.exists(folder)).unwrap_or_else(|| base.clone());

    let mut catalogues = ["lazy_", ""].into_iter().flat_map(|kind| {
        ["dat", "yaml"].map(|format| format!("TensileLibrary_{kind}{architecture}.{format}"))
    });
    if catalogues.any(|name| machine.exists(&kernels.join(name))) {
        return Ok(());
    }
    Err(format!("rocBLAS has no kernels for {architecture} in {}", kernels.display()))
}

/// Debian and Ubuntu patch rocBLAS to look first under its own version, such as `rocblas/4.4.1`.
/// Its major version is 4 with HIP 6, and 5 with HIP 7.
fn versioned(machine: &dyn Machine, folder: &Path, major: u32) -> Option<PathBuf> {
    let versions = matching(machine, &folder.join("rocblas"), &format!("{}.*", major - 2));
    versions.iter().map(|version| version.join("library")).find(|it| machine.exists(it))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::fake::Fake;
    use super::check_rocblas;

    const GFX1030: &str = "/rocm/lib/rocblas/library/TensileLibrary_lazy_gfx1030.dat";

    fn check(machine: &Fake, target: &str) -> Result<(), String> {
        check_rocblas(machine, Path::new("/rocm/lib"), 6, target)
    }

    #[test]
    fn only_a_card_with_its_own_catalogue_is_supported() {
        let machine = Fake::linux().with(&[GFX1030]);
        assert_eq!(check(&machine, "gfx1030"), Ok(()));
        assert!(check(&machine, "gfx1031").unwrap_err().contains("no kernels for gfx1031"));
        assert!(check(&machine, "gfx103").is_err());
    }

    #[test]
    fn a_catalogue_may_be_in_a_folder_for_the_architecture_or_its_xnack_mode() {
        for (inner, supported) in
            [("", true), ("gfx90a/", true), ("gfx90a-xnack-/", true), ("gfx90a-xnack+/", false)]
        {
            let file = format!("/rocm/lib/rocblas/library/{inner}TensileLibrary_gfx90a.dat");
            let machine = Fake::linux().with(&[&file]);
            assert_eq!(check(&machine, "gfx90a:sramecc+:xnack-").is_ok(), supported, "{file}");
        }
    }

    #[test]
    fn a_folder_that_rocblas_prefers_hides_the_usual_one() {
        for file in ["/rocm/lib/library/other", "/rocm/lib/rocblas/library/gfx1030/other"] {
            assert!(check(&Fake::linux().with(&[GFX1030, file]), "gfx1030").is_err(), "{file}");
        }
    }

    #[test]
    fn debian_keeps_the_catalogues_under_the_version_of_its_rocblas() {
        let machine = Fake::linux().with(&[
            "/rocm/lib/rocblas/4.4.1/library/TensileLibrary_lazy_gfx1100.dat",
            "/rocm/lib/rocblas/5.1.0/library/TensileLibrary_lazy_gfx1201.dat",
        ]);
        assert_eq!(check(&machine, "gfx1100"), Ok(()));
        assert!(check(&machine, "gfx1201").unwrap_err().contains("4.4.1"));
    }

    #[test]
    fn the_variable_replaces_the_usual_folder() {
        let machine = Fake::linux().with(&[GFX1030, "/mine/TensileLibrary_lazy_gfx1031.dat"]);
        let machine = machine.set("ROCBLAS_TENSILE_LIBPATH", "/mine");
        assert_eq!(check(&machine, "gfx1031"), Ok(()));
        assert!(check(&machine, "gfx1030").is_err());
    }

    #[test]
    fn a_folder_outside_the_code_page_is_refused_on_windows() {
        let file = "/显卡/rocblas/library/TensileLibrary_lazy_gfx1100.dat";
        let check =
            |machine: Fake| check_rocblas(&machine.with(&[file]), Path::new("/显卡"), 6, "gfx1100");
        assert_eq!(check(Fake::linux()), Ok(()));
        assert!(check(Fake::windows()).unwrap_err().contains("code page"));
    }
}
