//! The one owner of threads. They live for a single call, so a forked process inherits none.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon::prelude::*;

use crate::error::{Error, Result};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// Told how many tasks are done, on the calling thread. Returning false stops the work.
pub type Watch<'a> = &'a (dyn Fn(usize) -> bool + Sync);

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    threads: usize,
    watch: Watch<'a>,
}

impl<'a> Workers<'a> {
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), watch: &|_| true }
    }

    pub fn watched(self, watch: Watch<'a>) -> Self {
        Self { watch, ..self }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` on every task and returns the results in task order.
    pub fn map<T: Send, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> R + Sync,
    ) -> Result<Vec<R>> {
        self.map_with(tasks, || (), |(), task| work(task))
    }

    /// Like [`Self::map`], with scratch space that each thread reuses from task to task.
    pub fn map_with<T: Send, S, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T) -> R + Sync,
    ) -> Result<Vec<R>> {
        if tasks.len() <= 1 {
            return Ok(tasks.map(|task| work(&mut scratch(), task)).collect());
        }
        self.map_long(tasks, scratch, |scratch, task, _| work(scratch, task))
    }

    /// Like [`Self::map_with`], for tasks so long that they should give up when told to stop.
    pub fn map_long<T: Send, S, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T, &Progress) -> R + Sync,
    ) -> Result<Vec<R>> {
        let threads = self.threads.min(tasks.len());
        let queue = Mutex::new(tasks.enumerate());
        let drain = |progress: &Progress| {
            let (mut scratch, mut results) = (scratch(), Vec::new());
            let next = || queue.lock().ok()?.next().filter(|_| !progress.is_stopped());
            while let Some((index, task)) = next() {
                results.push((index, work(&mut scratch, task, progress)));
                progress.advance(1);
            }
            results
        };
        let mut results: Vec<_> =
            self.supervise(vec![&drain; threads])?.into_iter().flatten().collect();
        results.sort_unstable_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    /// Runs `work`, which may share out small jobs with [`each`].
    pub fn as_team<R: Send>(&self, work: impl FnOnce(&Progress) -> R + Send) -> Result<R> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build();
        let pool =
            pool.map_err(|error| Error::Invalid(format!("cannot start threads: {error}")))?;
        let lead = |progress: &Progress| pool.install(|| work(progress));
        self.supervise(vec![lead])?.pop().ok_or(Error::Interrupted)
    }

    /// Gives each job a thread. Only the calling thread can see Ctrl-C, so it watches meanwhile.
    fn supervise<R: Send>(&self, jobs: Vec<impl FnOnce(&Progress) -> R + Send>) -> Result<Vec<R>> {
        let (progress, mut results) = (Progress::default(), Vec::new());
        std::thread::scope(|scope| {
            let (sender, finished) = channel();
            for job in jobs {
                let (sender, progress) = (sender.clone(), &progress);
                scope.spawn(move || sender.send(job(progress)));
            }
            drop(sender);
            loop {
                match finished.recv_timeout(WATCH_INTERVAL) {
                    Ok(result) => results.push(result),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        if !progress.is_stopped() && !(self.watch)(progress.done.load(Relaxed)) {
                            progress.stopped.store(true, Relaxed);
                        }
                    }
                }
            }
        });
        if progress.is_stopped() { Err(Error::Interrupted) } else { Ok(results) }
    }
}

/// What running work and its watcher tell each other.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    stopped: AtomicBool,
}

impl Progress {
    pub fn advance(&self, steps: usize) {
        self.done.fetch_add(steps, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }
}

/// Runs `work` on each item and returns the results in order. `at_once` needs [`Workers::as_team`].
pub fn each<T: Send, R: Send>(
    at_once: bool,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    if !at_once {
        return items.into_iter().map(work).collect();
    }
    // The global pool would hang a forked process.
    debug_assert!(rayon::current_thread_index().is_some());
    Vec::from_iter(items).into_par_iter().with_max_len(1).map(&work).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_task_order_at_any_thread_count() {
        let squares: Vec<usize> = (0..200).map(|n| n * n).collect();
        for threads in [1, 2, 7] {
            assert_eq!(Workers::new(threads).map(0..200, |n| n * n).unwrap(), squares);
        }
    }

    #[test]
    fn a_watcher_stops_the_remaining_tasks() {
        let started = AtomicUsize::new(0);
        let outcome = Workers::new(2).watched(&|_| false).map(0..10_000, |_| {
            started.fetch_add(1, Relaxed);
            std::thread::sleep(Duration::from_millis(5));
        });
        assert_eq!(outcome, Err(Error::Interrupted));
        assert!(started.into_inner() < 10_000);
    }
}
