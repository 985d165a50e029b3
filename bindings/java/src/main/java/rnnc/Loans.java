package rnnc;

import java.nio.Buffer;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;

/** Keeps a session's executor, scratch and bound memory alive until the C handle is destroyed. */
@SuppressWarnings("try") // a lease keeps destroy from running between a call and its bookkeeping
final class Loans {
    private static final int CLOSED = Integer.MIN_VALUE;

    final BoundTensors bound = new BoundTensors();
    private volatile Executor executor;
    private Buffer scratch;
    /** JNI's reference to this object, which is the pool's context; 0 until there is a pool. */
    private long reference;

    boolean hasThreadPool() {
        return executor != null;
    }

    synchronized void setThreadPool(Session session, Executor pool, int threads) {
        try (Lease lease = Resource.lease(session)) {
            if (reference == 0) reference = Native.create_reference(this);
            if (reference == 0) throw new OutOfMemoryError("no memory for a JNI reference");
            Native.rnn_session_set_thread_pool(session, pool != null, reference, threads);
            executor = pool;
        }
    }

    synchronized void setScratch(Session session, Buffer memory) {
        try (Lease lease = Resource.lease(session)) {
            Native.rnn_session_set_scratch(session, memory);
            scratch = memory;
        }
    }

    synchronized void destroy(long session) {
        Native.rnn_session_destroy(session);
        if (reference != 0) Native.delete_reference(reference);
        executor = null;
        scratch = null;
        bound.clear();
    }

    /** The glue calls this, and drops what it throws. A task that begins after it does nothing. */
    void runTasks(int count, long function, long argument) {
        Executor pool = executor;
        if (pool == null) return;
        AtomicInteger running = new AtomicInteger();
        Runnable task = () -> {
            try {
                if (running.getAndIncrement() >= 0) Native.run_task(function, argument);
            } finally {
                running.decrementAndGet();
            }
        };
        try {
            for (int helper = 1; helper < count; helper++) pool.execute(task);
            task.run();
        } finally {
            while (!running.compareAndSet(0, CLOSED)) Thread.yield();
        }
    }
}
