//! What a session keeps on the library's behalf: a thread pool, and scratch memory.

use crate::error::check;
use crate::ffi::{index, size};
use crate::{sys, Result, Session};
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;
use std::{fmt, ptr};

// Neither is a `Box`, since moving one would void the library's pointer into it.
#[derive(Default)]
pub(crate) struct Loans {
    pool: Option<Arc<dyn Send + Sync>>,
    scratch: Option<Vec<u8>>,
}

impl fmt::Debug for Loans {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Loans")
            .field("has_pool", &self.pool.is_some())
            .field("scratch_bytes", &self.scratch.as_ref().map(Vec::len))
            .finish()
    }
}

/// # Threads and memory of your own
/// These are for plans on the CPU.
impl Session {
    /// Calls, and optimizer steps, take at most `threads` from this pool in place of OpenMP's.
    ///
    /// `pool(count, task)` calls `task` `count` times, on as many threads as it has free. It may
    /// make those calls one after another, or leave any out. A panic ends at the pool, and costs
    /// the call nothing but threads.
    ///
    /// ```
    /// # fn lend(session: &mut rnn::Session) -> rnn::Result<()> {
    /// let pool = |count, task: &(dyn Fn() + Sync)| {
    ///     std::thread::scope(|scope| {
    ///         (1..count).for_each(|_| drop(scope.spawn(task)));
    ///         task();
    ///     })
    /// };
    /// session.set_thread_pool(pool, 4)
    /// # }
    /// ```
    ///
    /// A task cannot outlive the pool's call:
    ///
    /// ```compile_fail,E0521
    /// # fn lend(session: &mut rnn::Session) -> rnn::Result<()> {
    /// session.set_thread_pool(|_, task| drop(std::thread::spawn(task)), 2)
    /// # }
    /// ```
    pub fn set_thread_pool<Pool>(&mut self, pool: Pool, threads: usize) -> Result<()>
    where
        Pool: Fn(usize, &(dyn Fn() + Sync)) + Send + Sync + 'static,
    {
        let pool = Arc::new(pool);
        let context = Arc::as_ptr(&pool).cast_mut().cast();
        // SAFETY: the context is a `Pool`, which is kept until the library has let go of it.
        check(unsafe {
            sys::rnn_session_set_thread_pool(
                self.as_raw(),
                Some(run_on::<Pool>),
                context,
                index(threads),
            )
        })?;
        self.loans.pool = Some(pool);
        Ok(())
    }

    /// Drops the pool, and goes back to OpenMP.
    pub fn remove_thread_pool(&mut self) -> Result<()> {
        // SAFETY: a plain call.
        check(unsafe {
            sys::rnn_session_set_thread_pool(self.as_raw(), None, ptr::null_mut(), 0)
        })?;
        self.loans.pool = None;
        Ok(())
    }

    /// Calls work in this memory, and one that needs more than its length is refused.
    /// [`Plan::scratch_bytes`](crate::Plan::scratch_bytes) says how much is enough.
    pub fn set_scratch(&mut self, mut memory: Vec<u8>) -> Result<()> {
        let byte_count = size(memory.len());
        // SAFETY: the memory is kept, out of anyone's reach, until the library has let go of it.
        check(unsafe {
            sys::rnn_session_set_scratch(self.as_raw(), memory.as_mut_ptr().cast(), byte_count)
        })?;
        self.loans.scratch = Some(memory);
        Ok(())
    }

    /// Gives back what [`set_scratch`](Self::set_scratch) took, as for another session. This one
    /// returns to memory of its own.
    pub fn take_scratch(&mut self) -> Result<Option<Vec<u8>>> {
        if self.loans.scratch.is_some() {
            // SAFETY: a plain call.
            check(unsafe { sys::rnn_session_set_scratch(self.as_raw(), ptr::null_mut(), 0) })?;
        }
        Ok(self.loans.scratch.take())
    }
}

/// Allows no more calls than the library asked for, whatever the pool does.
struct Task {
    function: sys::rnn_task_function,
    argument: *mut c_void,
    count: u64,
    begun: AtomicU64,
}

// SAFETY: the library's task is made to be called from many threads at once.
unsafe impl Sync for Task {}

impl Task {
    fn run(&self) {
        let is_wanted = self.begun.fetch_add(1, Ordering::Relaxed) < self.count;
        if let (true, Some(function)) = (is_wanted, self.function) {
            // SAFETY: the pool only borrows the task, so this call ends before the pool's does.
            unsafe { function(self.argument) }
        }
    }
}

/// # Safety
/// `context` points to a `Pool`, and the rest is what the library gives a pool.
unsafe extern "C" fn run_on<Pool: Fn(usize, &(dyn Fn() + Sync))>(
    context: *mut c_void,
    count: i32,
    function: sys::rnn_task_function,
    argument: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let pool = unsafe { &*context.cast::<Pool>() };
    let task = Task {
        function,
        argument,
        count: count as u64,
        begun: AtomicU64::new(0),
    };
    // The panic hook has told of it, and the library does the work that was left out.
    let _ = panic::catch_unwind(AssertUnwindSafe(|| pool(count as usize, &|| task.run())));
}
