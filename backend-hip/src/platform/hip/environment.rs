//! What the process's environment must be like for the HIP runtime to work well, or at all.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs, process};

use super::topology::{TOPOLOGY, target_versions};

const MAX_QUEUES: &str = "GPU_MAX_HW_QUEUES";
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";
const VISIBLE_CARDS: [&str; 3] =
    ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// See [`prepare_process`](crate::prepare_process). The runtime reads the variable when it starts.
pub(crate) fn limit_hardware_queues() {
    let is_only_thread = || fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() == 1);
    if env::var_os(MAX_QUEUES).is_none() && (cfg!(windows) || is_only_thread()) {
        // SAFETY: Windows locks the environment, and elsewhere no other thread exists to read it.
        unsafe { env::set_var(MAX_QUEUES, "1") };
    }
}

/// Whether all the streams on a card share one hardware queue.
pub(super) fn has_one_hardware_queue() -> bool {
    env::var_os(MAX_QUEUES).is_some_and(|count| count == "1")
}

/// Whether the card's memory is managed by Windows, as it also is under WSL.
pub(super) fn is_under_windows() -> bool {
    cfg!(windows)
        || Path::new("/dev/dxg").exists()
        || env::var_os("HSA_ENABLE_DXG_DETECTION").is_some_and(|value| value == "1")
}

/// The process that started the runtime.
static OWNER: OnceLock<u32> = OnceLock::new();

/// Whether this process was forked after the runtime had started. Any call may then hang or crash.
pub(super) fn is_forked_child() -> bool {
    OWNER.get().is_some_and(|&owner| owner != process::id())
}

/// Comes before the runtime is loaded, and fails in a forked child.
pub(super) fn claim_process() -> Result<(), String> {
    OWNER.get_or_init(process::id);
    if !is_forked_child() {
        return Ok(());
    }
    Err("the HIP runtime does not work in a process that was forked after it had started; start \
         workers afresh, as Python's `spawn` method does"
        .into())
}

/// Fails if using a card would crash the process or the card. Listing the cards is safe anyway.
pub(super) fn check() -> Result<(), String> {
    check_temporary_folder()?;
    let Some(value) = env::var_os(OVERRIDE).filter(|_| !cfg!(windows)) else { return Ok(()) };
    let hides_cards = VISIBLE_CARDS.iter().any(|name| env::var_os(name).is_some());
    check_override(&value.to_string_lossy(), &target_versions(Path::new(TOPOLOGY)), hides_cards)
}

/// The runtime compiles its own kernels with LLVM, which takes the first of these that is set.
fn check_temporary_folder() -> Result<(), String> {
    let names: &[_] =
        if cfg!(windows) { &["TMP", "TEMP"] } else { &["TMPDIR", "TMP", "TEMP", "TEMPDIR"] };
    let set = |&name| Some((name, PathBuf::from(env::var_os(name).filter(|it| !it.is_empty())?)));
    match names.iter().find_map(set) {
        Some((name, folder)) if !folder.is_dir() => Err(format!(
            "{name} is {}, which is no folder, and the HIP runtime would crash on that; unset it, \
             or name a folder for temporary files",
            folder.display()
        )),
        _ => Ok(()),
    }
}

/// `value` is such as `10.3.0`. Kernels for another instruction set can hang a card. It applies
/// to every card, so it must suit them all, unless a variable `hides_cards`.
fn check_override(value: &str, true_versions: &[u32], hides_cards: bool) -> Result<(), String> {
    // RDNA 1 and 2 share a major version.
    let instruction_set = |major: u32, minor: u32| (major, major == 10 && minor >= 3);
    let mut numbers = value.split('.').map(|number| number.trim().parse().ok());
    let claimed = numbers.next().flatten().zip(numbers.next().flatten());
    let claimed = claimed.map(|(major, minor)| instruction_set(major, minor));
    let agrees =
        |version: &u32| claimed == Some(instruction_set(version / 10_000, version / 100 % 100));
    if true_versions.iter().all(agrees) || (hides_cards && true_versions.iter().any(agrees)) {
        return Ok(());
    }
    Err(format!(
        "{OVERRIDE} is {value:?}, which is another generation than a card here; unset it, since \
         Latimer builds kernels for the real card"
    ))
}

#[cfg(test)]
mod tests {
    use super::check_override;

    #[test]
    fn an_override_is_refused_only_if_it_is_of_another_generation() {
        for (value, version, accepted) in [
            ("10.3.0", 100_301, true),
            ("11.0.0", 110_501, true),
            ("10.3.0", 100_100, false),
            ("11.0.0", 120_001, false),
            ("10.3.0", 90_010, false),
            ("", 110_000, false),
        ] {
            assert_eq!(
                check_override(value, &[version], false).is_ok(),
                accepted,
                "{value} {version}"
            );
        }
        assert_eq!(check_override("11.0.0", &[], false), Ok(()));
        let beside_a_ryzen = |hides| check_override("10.3.0", &[100_306, 110_000], hides).is_ok();
        assert_eq!([false, true].map(beside_a_ryzen), [false, true]);
    }
}
