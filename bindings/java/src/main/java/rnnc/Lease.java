package rnnc;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Lock;
import java.util.function.LongConsumer;

/** Counts the calls on a C handle, so that it is destroyed only after the last has ended. */
final class Lease implements AutoCloseable {
    private static final int RETIRED = Integer.MIN_VALUE;

    private final AtomicInteger calls = new AtomicInteger();
    private final long address;
    private final Lock turn;
    private LongConsumer destroy;

    /** With a {@code turn}, calls wait for each other. */
    Lease(long address, LongConsumer destroy, Lock turn) {
        this.address = address;
        this.destroy = destroy;
        this.turn = turn;
    }

    long address() {
        return address;
    }

    /** Starts a call, unless the handle is retired. */
    boolean open() {
        int seen;
        do {
            seen = calls.get();
            if (seen < 0) return false;
        } while (!calls.compareAndSet(seen, seen + 1));
        if (turn != null) turn.lock();
        return true;
    }

    /** Ends a call. */
    @Override
    public void close() {
        if (turn != null) turn.unlock();
        if (calls.decrementAndGet() == RETIRED) destroy();
    }

    /** Allows no further call. Called once. */
    void retire() {
        if (calls.getAndAdd(RETIRED) == 0) destroy();
    }

    private void destroy() {
        destroy.accept(address);
        destroy = null; // it may hold a tensor's buffer
    }
}
