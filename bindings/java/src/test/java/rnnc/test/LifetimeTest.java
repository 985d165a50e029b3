package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import rnnc.*;

@Timeout(60)
class LifetimeTest {
    private static final int LONG = 50_000;

    @Test
    void refusesUseAfterClose() {
        Session session = sessionOf(lstm());
        session.close();
        session.close();
        assertSays(IllegalStateException.class, "the Session is closed", session::reset);
    }

    @Test
    void survivesACloseDuringACall() throws InterruptedException {
        float[] input = wave(2 * LONG);
        float[] expected = sessionOf(lstm()).execute(LONG, 1, input);
        for (int round = 0; round < 20; round++) {
            Session session = sessionOf(lstm());
            CountDownLatch started = new CountDownLatch(1);
            CompletableFuture<Void> calls = CompletableFuture.runAsync(() -> {
                started.countDown();
                while (true) assertArrayEquals(expected, session.execute(LONG, 1, input));
            });
            started.await();
            Thread.sleep(round % 5);
            session.close();
            assertInstanceOf(IllegalStateException.class,
                    assertThrows(ExecutionException.class, calls::get).getCause());
        }
    }

    @Test
    void survivesCollectionsDuringCallsOnUnreachableObjects() {
        float[] input = wave(2 * LONG);
        float[] expected = sessionOf(lstm()).execute(LONG, 1, input);
        float[] first = sessionOf(lstm()).execute(1000, 1, wave(2000));
        CompletableFuture<Void> collections = CompletableFuture.runAsync(() -> {
            for (int round = 0; round < 30; round++) System.gc();
        });
        do {
            assertArrayEquals(expected, new Session(new Plan(lstm())).execute(LONG, 1, input));
            assertArrayEquals(first, new Session(new Plan(lstm())).execute(1000, 1, wave(2000)));
        } while (!collections.isDone());
    }

    @Test
    void aTensorHoldsItsBufferUntilItIsCollected() throws InterruptedException {
        FloatBuffer buffer = direct(wave(4));
        WeakReference<FloatBuffer> watched = new WeakReference<>(buffer);
        Tensor tensor = Tensor.wrap(Engine.cpu(), buffer, 4);
        buffer = null;
        System.gc();
        assertNotNull(watched.get());
        assertArrayEquals(wave(4), tensor.toArray());
        tensor = null;
        while (watched.get() != null) {
            System.gc();
            Thread.sleep(1);
        }
    }

    @Test
    void aModelIsReadWhileItChanges() {
        Model model = lstm();
        CompletableFuture<Void> changes = CompletableFuture.runAsync(() -> {
            for (int round = 0; round < 20_000; round++) {
                model.setMetadata("key", round % 2 == 0 ? "x".repeat(100) : null);
            }
        });
        do {
            model.metadata().values().forEach(value -> assertEquals("x".repeat(100), value));
        } while (!changes.isDone());
        changes.join();
    }

    @Test
    void loadsInSeveralClassLoadersAndThroughAnotherFolder(@TempDir Path folder) throws Exception {
        assertEquals(Library.version(), versionInNewLoader());
        try {
            System.setProperty("rnnc.tmpdir", folder.resolve("absent").toString());
            String message = assertThrows(Exception.class, LifetimeTest::versionInNewLoader)
                    .getCause().getMessage();
            assertTrue(message.contains("absent") && message.contains("rnnc.tmpdir"), message);
            System.setProperty("rnnc.tmpdir", folder.toString());
            assertEquals(Library.version(), versionInNewLoader());
        } finally {
            System.clearProperty("rnnc.tmpdir");
        }
        try (var left = Files.list(folder)) {
            assertEquals(0, left.count());
        }
    }

    private static Object versionInNewLoader() throws Exception {
        URL[] classes = {Library.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(classes, null)) {
            return loader.loadClass("rnnc.Library").getMethod("version").invoke(null);
        }
    }
}
