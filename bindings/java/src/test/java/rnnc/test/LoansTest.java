package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import rnnc.*;

@Timeout(60)
class LoansTest {
    /** Large enough for threads. */
    private static final Plan PLAN = new Plan(
            new Model(1).addRecurrent(Cell.MGU, 128).initializeWeights(1), new Options().threads(4));
    private static final float[] RIGHT = run(new Session(PLAN));

    @Test
    void anyPoolGivesTheSameNumbers() {
        List<Runnable> late = new ArrayList<>();
        List<Executor> pools = List.of(task -> new Thread(task).start(), Runnable::run, late::add,
                task -> {
                    throw new RejectedExecutionException();
                },
                task -> {
                    new Thread(task).start();
                    throw new IllegalStateException();
                });
        for (Executor pool : pools) {
            try (Session session = new Session(PLAN)) {
                AtomicInteger tasks = new AtomicInteger();
                session.setThreadPool(task -> {
                    tasks.incrementAndGet();
                    pool.execute(task);
                }, 2);
                assertRefused(Status.INVALID_ARGUMENT, "threads", () -> session.setThreadPool(pool, 0));
                assertArrayEquals(RIGHT, run(session));
                assertNotEquals(0, tasks.getAndSet(0));
                session.setThreadPool(null, 0);
                assertArrayEquals(RIGHT, run(session));
                assertEquals(0, tasks.get());
            }
        }
        assertFalse(late.isEmpty());
        late.forEach(Runnable::run); // their call and their session are gone
    }

    @Test
    void aCallShortEnoughToPinItsArraysUsesThePoolToo() {
        Session session = new Session(PLAN);
        float[] right = session.execute(7, 32, wave(224));
        AtomicInteger tasks = new AtomicInteger();
        session.setThreadPool(task -> tasks.incrementAndGet(), 2);
        assertArrayEquals(right, session.execute(7, 32, wave(224)));
        assertNotEquals(0, tasks.get());
    }

    @Test
    void aSessionWorksInTheCallersScratch() {
        Session session = new Session(PLAN);
        ByteBuffer memory = ByteBuffer.allocateDirect((int) PLAN.scratchBytes(32, 32));
        session.setScratch(memory);
        assertArrayEquals(RIGHT, run(session));
        assertNotEquals(ByteBuffer.allocate(memory.capacity()), memory);

        session.setScratch(memory.limit(64));
        assertRefused(Status.INVALID_STATE, "bytes of scratch", () -> run(session));
        assertSays(IllegalArgumentException.class, "memory is a heap buffer",
                () -> session.setScratch(ByteBuffer.allocate(64)));
        assertSays(IllegalArgumentException.class, "memory is a read-only buffer",
                () -> session.setScratch(memory.asReadOnlyBuffer()));
        session.setScratch(null);
        assertArrayEquals(RIGHT, run(session));
    }

    @Test
    void loansOutliveACloseDuringACallButNotTheCall() throws InterruptedException {
        Session session = new Session(PLAN);
        ByteBuffer memory = ByteBuffer.allocateDirect((int) PLAN.scratchBytes(32, 32));
        WeakReference<Object> watchedMemory = new WeakReference<>(memory);
        AtomicInteger timesAlive = new AtomicInteger();
        Executor pool = task -> {
            session.close();
            System.gc();
            if (watchedMemory.get() != null) timesAlive.incrementAndGet();
        };
        WeakReference<Object> watchedPool = new WeakReference<>(pool);
        session.setScratch(memory);
        session.setThreadPool(pool, 2);
        memory = null;
        pool = null;
        System.gc();
        assertArrayEquals(RIGHT, run(session));
        assertNotEquals(0, timesAlive.get());
        while (watchedMemory.get() != null || watchedPool.get() != null) {
            System.gc();
            Thread.sleep(1);
        }
    }

    private static float[] run(Session session) {
        return session.execute(32, 32, wave(1024));
    }
}
