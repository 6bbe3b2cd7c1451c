//! What the machine, the container and the process's limits leave for models.

use std::fmt;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

/// One part in this many of a limit is left for what the budget does not count, such as requests'
/// bodies, tokenizers and threads' stacks.
const MARGIN_SHARE: u64 = 8;
const MAX_MARGIN: u64 = 1 << 30;

/// The most that a budget may hold, and why.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Ceiling {
    pub bytes: usize,
    origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Chosen,
    Machine,
    Container,
    Ulimit,
}

/// One measurement.
#[derive(Clone, Copy)]
pub(super) struct Ceilings {
    /// Of resident memory, which a chosen limit replaces.
    resident: Ceiling,
    /// Of address space, beyond which no allocation can succeed.
    mapped: Option<Ceiling>,
}

impl Ceiling {
    pub(super) fn chosen(bytes: usize) -> Self {
        Self { bytes, origin: Origin::Chosen }
    }

    /// What is left of `limit`, of which `used` is taken, and of that `held` by the budget.
    fn under(origin: Origin, limit: u64, used: u64, held: usize) -> Self {
        let besides = used.saturating_sub(held as u64) + (limit / MARGIN_SHARE).min(MAX_MARGIN);
        Self { bytes: limit.saturating_sub(besides).try_into().unwrap_or(usize::MAX), origin }
    }

    fn lower(self, other: Self) -> Self {
        if other.bytes < self.bytes { other } else { self }
    }
}

impl Ceilings {
    /// For a budget that has `held` bytes in use.
    pub(super) fn measure(held: usize) -> Self {
        let under = |origin| move |(limit, used)| Ceiling::under(origin, limit, used, held);
        let (machine, container) = memory_limits().unwrap_or(((u64::MAX, 0), None));
        let container = container.map(under(Origin::Container));
        Self {
            resident: container.into_iter().fold(under(Origin::Machine)(machine), Ceiling::lower),
            mapped: mapping_limits().into_iter().map(under(Origin::Ulimit)).reduce(Ceiling::lower),
        }
    }

    pub(super) fn lowest(self, chosen: Option<usize>) -> Ceiling {
        let resident = chosen.map_or(self.resident, Ceiling::chosen);
        self.mapped.map_or(resident, |mapped| resident.lower(mapped))
    }
}

/// A limit in bytes, and how much of it is in use.
type Usage = (u64, u64);

/// The machine's memory with the process's use of it, and that of its cgroup if that has a limit.
fn memory_limits() -> Option<(Usage, Option<Usage>)> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    system.refresh_memory();
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    let (process, total) = (system.process(pid), system.total_memory());
    let group = process.and_then(Process::cgroup_limits).or_else(|| system.cgroup_limits());
    let group = group.filter(|group| group.total_memory < total);
    let machine = (total, process.map_or(0, Process::memory));
    (total > 0).then_some((machine, group.map(|group| (group.total_memory, group.rss))))
}

/// The limits on address space and on data that are set.
#[cfg(target_os = "linux")]
pub(super) fn mapping_limits() -> Vec<Usage> {
    let limits = [(libc::RLIMIT_AS, "VmSize:"), (libc::RLIMIT_DATA, "VmData:")];
    let measure = |(resource, key): (_, &str)| {
        let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the pointer is to a struct of the type that the call fills.
        let status = unsafe { libc::getrlimit64(resource, &raw mut limit) };
        (status == 0 && limit.rlim_cur != u64::MAX).then(|| {
            let report = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            let line = report.lines().find_map(|line| line.strip_prefix(key));
            let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
            (limit.rlim_cur, kibibytes.unwrap_or(0_u64) << 10)
        })
    };
    limits.into_iter().filter_map(measure).collect()
}

#[cfg(not(target_os = "linux"))]
fn mapping_limits() -> Vec<Usage> {
    Vec::new()
}

impl fmt::Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reason, remedy) = match self.origin {
            Origin::Chosen => ("are allowed", "raise --max-memory"),
            Origin::Machine => ("the machine has room for", "allow more with --max-memory"),
            Origin::Container => ("the container has room for", "raise its limit"),
            Origin::Ulimit => ("the process's ulimit leaves", "raise that"),
        };
        let mebibytes = self.bytes >> 20;
        write!(f, "the {mebibytes} MiB that {reason}; use a smaller model or request, or {remedy}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn under(origin: Origin, limit: u64, used: u64, held: u64) -> Ceiling {
        Ceiling::under(origin, limit * MIB, used * MIB, (held * MIB) as usize)
    }

    #[test]
    fn a_ceiling_leaves_out_a_margin_and_what_the_process_uses_besides() {
        let left = |limit, used, held| under(Origin::Machine, limit, used, held).bytes >> 20;
        assert_eq!(left(2048, 500, 400), 2048 - 256 - 100);
        // Pages that have been reserved and not yet touched are not resident.
        assert_eq!(left(2048, 300, 400), 2048 - 256);
        assert_eq!(left(65_536, 0, 0), 65_536 - 1024);
        assert_eq!(left(100, 200, 0), 0);
    }

    #[test]
    fn a_chosen_limit_replaces_that_on_memory_but_not_that_on_address_space() {
        let (resident, mapped) =
            (under(Origin::Container, 1024, 0, 0), under(Origin::Ulimit, 2048, 0, 0));
        let ceilings = Ceilings { resident, mapped: Some(mapped) };
        assert_eq!(ceilings.lowest(None), resident);
        assert_eq!(ceilings.lowest(Some(1500 << 20)), Ceiling::chosen(1500 << 20));
        assert_eq!(ceilings.lowest(Some(3000 << 20)), mapped);
    }
}
