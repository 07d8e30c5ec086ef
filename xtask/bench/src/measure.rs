//! Clocks and repetition that other work on the machine disturbs as little as possible.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::time::{ClockId, clock_gettime};
use wait4::Wait4;

/// The least that each side measures in `rounds` calls, each of which measures every side once.
pub fn least<T: Ord + Copy, const N: usize>(
    rounds: usize,
    mut round: impl FnMut() -> Result<[T; N]>,
) -> Result<[T; N]> {
    let mut least = round()?;
    for _ in 1..rounds {
        least.iter_mut().zip(round()?).for_each(|(least, next)| *least = next.min(*least));
    }
    Ok(least)
}

/// The processor time that `work` takes, and what it returns.
pub fn cpu<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let now = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let start = now();
    let result = black_box(work());
    (now() - start, result)
}

/// What a process used.
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

/// Runs `command` to its end, and fails if it does.
pub fn process(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let end = child.and_then(Wait4::wait4);
    let (end, wall) = (end.with_context(|| format!("cannot run {command:?}"))?, start.elapsed());
    ensure!(end.status.success(), "{command:?} ended with {}", end.status);
    Ok(Usage { wall, cpu: end.rusage.utime + end.rusage.stime, peak_bytes: end.rusage.maxrss })
}
