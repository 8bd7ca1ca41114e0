//! Scoped threads that are joined within one call, so that none can hang after `fork()`.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{mpsc, LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::spec::error::RunError;

/// The minimum work, in state elements updated, that outweighs the cost of spawning threads.
const MIN_PARALLEL_WORK: usize = 1_500_000;

/// Work below this finishes too quickly to need polling for interrupts.
pub(crate) const MAX_UNPOLLED_WORK: usize = 50_000_000;

/// Cached, since querying the system takes as long as a small fit.
static CORE_COUNT: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A flag that cancels the workers. Every long-running loop checks it at least once per pass over a
/// state.
#[derive(Debug, Default)]
pub struct CancellationToken(AtomicBool);

impl CancellationToken {
    /// Cancels the work at its next [`Self::check`]. Any thread may call this.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Returns [`RunError::Interrupted`] after [`Self::cancel`].
    #[inline(always)]
    pub fn check(&self) -> Result<(), RunError> {
        if self.0.load(Relaxed) {
            Err(RunError::Interrupted)
        } else {
            Ok(())
        }
    }
}

/// The thread count, cancellation token and progress callback of one call.
pub struct Pool<'a> {
    /// `None` means one thread per core.
    threads: Option<usize>,
    cancellation: &'a CancellationToken,
    /// `None` if the pool runs only on the calling thread.
    poll: Option<ProgressCallback<'a>>,
}

/// Reports progress to the caller, which cancels the work by returning false.
struct ProgressCallback<'a> {
    should_continue: &'a dyn Fn(f64) -> bool,
    last_call: Cell<Instant>,
}

impl ProgressCallback<'_> {
    fn call_if_due(&self, progress: f64) -> Result<(), RunError> {
        if self.last_call.get().elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        let should_continue = (self.should_continue)(progress);
        self.last_call.set(Instant::now());
        should_continue.then_some(()).ok_or(RunError::Interrupted)
    }
}

impl<'a> Pool<'a> {
    /// During long work the calling thread calls `poll` with the completed fraction, and cancels
    /// the work if `poll` returns false.
    pub fn new(
        threads: Option<usize>,
        cancellation: &'a CancellationToken,
        poll: &'a dyn Fn(f64) -> bool,
    ) -> Self {
        Self {
            threads,
            cancellation,
            poll: Some(ProgressCallback {
                should_continue: poll,
                last_call: Cell::new(Instant::now()),
            }),
        }
    }

    /// Creates a pool that runs only on the calling thread.
    pub fn inline(cancellation: &'a CancellationToken) -> Self {
        Self { threads: None, cancellation, poll: None }
    }

    /// The token that long-running tasks must check.
    pub fn cancellation(&self) -> &'a CancellationToken {
        self.cancellation
    }

    /// Runs `task` on each item, with one `workspace` per thread. `work` estimates the total cost.
    pub fn for_each<T, W>(
        &self,
        items: impl ExactSizeIterator<Item = T> + Send,
        work: usize,
        workspace: impl Fn() -> W + Sync,
        task: impl Fn(&mut W, T) -> Result<(), RunError> + Sync,
    ) -> Result<(), RunError> {
        // Poll here too, since many consecutive short calls can add up to a long time.
        self.poll.as_ref().map_or(Ok(()), |poll| poll.call_if_due(0.0))?;
        let (item_count, cancellation) = (items.len(), self.cancellation);
        let (items, completed_count) = (Mutex::new(items), AtomicUsize::new(0));
        let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = || {
            let mut workspace = workspace();
            while let Some(item) = next() {
                cancellation.check()?;
                task(&mut workspace, item)?;
                completed_count.fetch_add(1, Relaxed);
            }
            Ok(())
        };
        let Some(poll) = self.poll.as_ref().filter(|_| work >= MIN_PARALLEL_WORK) else {
            return drain();
        };

        let threads = self.threads.unwrap_or_else(|| *CORE_COUNT).min(item_count);
        // The calling thread also processes items, unless it must stay free to poll.
        let caller_participates = work < MAX_UNPOLLED_WORK;
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            for _ in usize::from(caller_participates)..threads {
                let sender = sender.clone();
                // If spawning fails, the other threads process the remaining items.
                let _ = thread::Builder::new().spawn_scoped(scope, move || sender.send(drain()));
            }
            drop(sender);
            let mut result = if caller_participates { drain() } else { Ok(()) };
            loop {
                if result.is_err() {
                    cancellation.cancel();
                }
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(worker) => result = result.and(worker),
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        result = result.and_then(|()| {
                            poll.call_if_due(
                                completed_count.load(Relaxed) as f64 / item_count as f64,
                            )
                        });
                    }
                }
            }
            result
        })?;
        if completed_count.load(Relaxed) < item_count {
            drain()?;
        }
        Ok(())
    }
}
