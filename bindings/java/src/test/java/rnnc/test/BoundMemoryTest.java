package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import rnnc.*;

@Timeout(60)
class BoundMemoryTest {
    private static final Engine CPU = Engine.cpu();

    @Test
    void outlivesItsTensorForAsLongAsItIsBound() throws InterruptedException {
        Session first = sessionOf(runningTotal());
        Session second = sessionOf(runningTotal());
        Tensor x = Tensor.wrap(CPU, direct(0, 0), 2);
        first.bindInput("x", x);
        second.bindInput("x", x);
        Reference<?> replaced = lend(x::setData, 0, 0);
        Reference<?> input = lend(x::setData, 1, 2);
        Reference<FloatBuffer> output = lend(y -> first.bindOutput("y", Tensor.wrap(CPU, y, 2)), 0, 0);
        Reference<?> refused = lend(wrong -> assertRefused(Status.INVALID_ARGUMENT, "expected",
                () -> first.bindInput("x", Tensor.wrap(CPU, wrong, 1, 2))), 0, 0);
        x.close();
        second.bindInput("x", null);
        awaitCollection(replaced);
        awaitCollection(refused);
        System.gc();
        assertNotNull(input.get());
        first.run();
        assertArrayEquals(new float[] {-1, -2}, contents(output.get()));

        first.bindOutput("y", null);
        awaitCollection(output);
        first.close();
        awaitCollection(input);
        Reference.reachabilityFence(List.of(x, first, second));
    }

    @Test
    void goesWithASessionThatIsCollected() throws InterruptedException {
        awaitCollection(lend(x -> sessionOf(runningTotal()).bindInput("x", Tensor.wrap(CPU, x, 2)), 1, 2));
    }

    @Test
    void isNeitherReplacedNorFreedDuringARun() throws InterruptedException {
        // Large enough for threads, so that the pool is called in the middle of the run.
        Model model = new Model(1).addRecurrent(Cell.MGU, 128).initializeWeights(1);
        Session session = new Session(new Plan(model, new Options().threads(4)));
        float[] expected = session.execute(32, 32, wave(1024));
        Tensor input = Tensor.wrap(CPU, direct(wave(1024)), 32, 32, 1);
        Tensor output = new Tensor(CPU, ElementType.F32, 32, 32, 128);
        Reference<?> memory = lend(input::setData, wave(1024));
        List<Object> seen = new ArrayList<>();
        session.bindInput("input", input);
        session.bindOutput("output", output);
        session.setThreadPool(task -> {
            if (!seen.isEmpty()) return;
            seen.add(assertThrows(RnnException.class, () -> input.setData(direct(wave(1024)))).status());
            seen.add(assertThrows(RnnException.class, () -> session.bindInput("input", null)).status());
            input.close();
            session.close();
            System.gc();
            seen.add(memory.get() != null);
        }, 2);
        session.run();
        assertEquals(List.of(Status.BUSY, Status.BUSY, true), seen);
        assertArrayEquals(expected, output.toArray());
        awaitCollection(memory);
    }

    private static Reference<FloatBuffer> lend(Consumer<FloatBuffer> borrower, float... values) {
        FloatBuffer buffer = direct(values);
        borrower.accept(buffer);
        return new WeakReference<>(buffer);
    }

    private static void awaitCollection(Reference<?> watched) throws InterruptedException {
        while (!watched.refersTo(null)) {
            System.gc();
            Thread.sleep(1);
        }
    }
}
