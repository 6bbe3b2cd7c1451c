//! Keeps glibc's allocator from holding memory that the budget does not count.

/// Under a limit on address space, allows glibc one arena for each GiB of it. Each takes 64 MiB,
/// and by default there is one for every thread, up to eight for each processor.
///
/// Call it before a second thread exists.
pub fn prepare_process() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if let Some(limit) = super::system::mapping_limits().into_iter().map(|(limit, _)| limit).min() {
        // SAFETY: the call takes two integers, and locks what it changes.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (limit >> 30).clamp(1, 1024) as libc::c_int) };
    }
}

/// Gives the heap's free pages back to the system, which glibc does only for those at its end.
pub fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes an integer, and locks each arena that it trims.
    unsafe {
        libc::malloc_trim(0);
    }
}
