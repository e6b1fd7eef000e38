//! The one owner of threads. They live for a single call, so a forked process inherits none.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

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

    /// Like [`Self::map_with`], for tasks so long that they should give up once their flag is set.
    pub fn map_long<T: Send, S, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        scratch: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, T, &AtomicBool) -> R + Sync,
    ) -> Result<Vec<R>> {
        let count = tasks.len();
        let queue = Mutex::new(tasks.enumerate());
        let (done, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
        let drain = || {
            let (mut scratch, mut results) = (scratch(), Vec::new());
            let next = || queue.lock().ok()?.next().filter(|_| !stop.load(Relaxed));
            while let Some((index, task)) = next() {
                results.push((index, work(&mut scratch, task, &stop)));
                done.fetch_add(1, Relaxed);
            }
            results
        };
        let mut results = Vec::with_capacity(count);
        std::thread::scope(|scope| {
            let (sender, finished) = channel();
            for _ in 0..self.threads.min(count) {
                let (sender, drain) = (sender.clone(), &drain);
                scope.spawn(move || sender.send(drain()));
            }
            drop(sender);
            // Only the calling thread can see Ctrl-C, so it watches while the others work.
            loop {
                match finished.recv_timeout(WATCH_INTERVAL) {
                    Ok(part) => results.extend(part),
                    Err(RecvTimeoutError::Disconnected) => break,
                    Err(RecvTimeoutError::Timeout) => {
                        if !stop.load(Relaxed) && !(self.watch)(done.load(Relaxed)) {
                            stop.store(true, Relaxed);
                        }
                    }
                }
            }
        });
        if stop.into_inner() {
            return Err(Error::Interrupted);
        }
        results.sort_unstable_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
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
