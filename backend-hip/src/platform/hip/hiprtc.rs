//! Compiles the kernels for an architecture with hipRTC.

use std::path::{Path, PathBuf};

use latimer_engine_core::{Error, Result};

use super::runtime::{Release, Runtime};
use super::search::{Part, numbers};

use crate::kernel_cache::KernelCache;
use crate::kernels::Unit;
use crate::platform::compiler::Compiler;
use crate::precision::Precision;
use crate::{Vendor, kernels};

/// The architectures that each release is known to have added. hipRTC crashes on one that it lacks.
const ADDITIONS: [(Release, &str); 4] = [
    (
        Release(6, 0),
        "gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx1010 gfx1011 gfx1012 \
         gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx1100 gfx1101 gfx1102 \
         gfx1103 gfx1150 gfx1151",
    ),
    (Release(6, 2), "gfx1200 gfx1201"),
    (Release(6, 3), "gfx1152"),
    (Release(7, 0), "gfx950"),
];

pub(super) struct Hiprtc {
    compiler: Compiler,
    pub file: PathBuf,
    /// `hiprtcVersion` does not give it.
    pub release: Release,
    runtime: (Release, u32),
}

impl Hiprtc {
    pub(super) fn load(runtime: &Runtime) -> Result<Self, String> {
        let library = runtime.install.load(Part::Hiprtc)?;
        Ok(Self {
            compiler: Compiler::bind(&library, Vendor::Amd)?,
            release: release_in_name(&library.path).unwrap_or(runtime.release),
            runtime: (runtime.release, runtime.build),
            file: library.path,
        })
    }

    /// `architecture` is that of a card that the runtime lists.
    pub(super) fn if_it_knows(self, architecture: &str) -> Result<Self, String> {
        if knows(self.release, self.runtime.0, architecture) {
            return Ok(self);
        }
        Err(format!("that of ROCm {} does not know {architecture}", self.release))
    }

    /// A unit's code object, from the cache if it is there. `failure` words the compiler's log.
    pub(super) fn kernels(
        &self,
        architecture: &str,
        precision: Precision,
        unit: Unit,
        failure: impl FnOnce(&str) -> Error,
    ) -> Result<Vec<u8>> {
        let name = format!("hipRTC {} {:?}, {}", self.release, self.runtime, self.file.display());
        let options = options(architecture, precision, unit);
        KernelCache::of_user().get_or_make(&name, &options, || {
            self.compiler.run(&options).map_err(|log| failure(&log))
        })
    }
}

/// With no features named, the code suits every mode of the architecture.
fn options(architecture: &str, precision: Precision, unit: Unit) -> Vec<String> {
    let own = ["-O3".into(), format!("--offload-arch={architecture}")];
    kernels::options(precision, unit).into_iter().chain(own).collect()
}

/// On Windows the runtime may be the driver's, but the name tells: `hiprtc0604.dll` is of 6.4.
fn release_in_name(file: &Path) -> Option<Release> {
    let name = file.file_name()?.to_str()?.strip_suffix(".dll")?;
    numbers(name).first().map(|number| Release(number / 100, number % 100))
}

/// A runtime lists only cards that its own release knows, which settles those newer than our table.
fn knows(hiprtc: Release, runtime: Release, architecture: &str) -> bool {
    let [.., (newest, _)] = ADDITIONS;
    let addition = ADDITIONS.iter().find(|(_, added)| added.split(' ').any(|a| a == architecture));
    hiprtc >= addition.map_or(runtime.max(newest), |&(first, _)| first)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::super::code::wave_width;
    use super::{Hiprtc, Precision, Release, Runtime, knows, options, release_in_name};
    use crate::kernels::Kernel;

    #[test]
    fn a_compiler_is_not_asked_for_a_target_that_it_predates() {
        let (old, new) = (Release(6, 3), Release(7, 2));
        assert!(knows(old, old, "gfx1201") && knows(new, new, "gfx950"));
        assert!(!knows(old, new, "gfx950") && !knows(Release(6, 1), old, "gfx1201"));
        assert!(knows(new, new, "gfx1300"));
        assert!(!knows(Release(7, 1), new, "gfx1300") && !knows(old, old, "gfx1300"));
    }

    #[test]
    fn only_a_windows_name_gives_the_release() {
        assert_eq!(release_in_name(Path::new("7.1/hiprtc0712.dll")), Some(Release(7, 12)));
        assert_eq!(release_in_name(Path::new("libhiprtc.so.6")), None);
    }

    #[test]
    #[ignore = "needs ROCm, but no card"]
    fn the_installed_compiler_builds_every_kernel_at_the_right_wave_width() {
        let hiprtc = Hiprtc::load(&Runtime::find().unwrap()).unwrap();
        for (architecture, wave) in [("gfx1030", 32), ("gfx1100", 32), ("gfx942", 64)] {
            for precision in [Precision::F32, Precision::F16, Precision::Bf16] {
                for kernels in Kernel::ALL.chunk_by(|a, b| a.unit() == b.unit()) {
                    let options = options(architecture, precision, kernels[0].unit());
                    let code = hiprtc.compiler.run(&options).unwrap();
                    assert_eq!(wave_width(&code), Some(wave));
                    for kernel in kernels {
                        let descriptor = [kernel.name().to_bytes(), b".kd\0"].concat();
                        assert!(
                            code.windows(descriptor.len()).any(|at| at == descriptor),
                            "{kernel:?}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    #[ignore = "needs ROCm, but no card"]
    fn a_failure_of_the_installed_compiler_gives_its_log_on_one_line() {
        let hiprtc = Hiprtc::load(&Runtime::find().unwrap()).unwrap();
        let mut options = options("gfx1100", Precision::F16, Kernel::Store.unit());
        options.push("-Dlatimer=?".into());
        let log = hiprtc.compiler.run(&options).unwrap_err();
        assert!(log.contains("module.hip") && !log.contains('\n'), "{log}");
    }
}
