package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Set;
import org.junit.jupiter.api.Test;
import rnnc.*;

class SessionTest {
    private final Session session = sessionOf(lstm());
    private final Engine engine = Engine.cpu();

    @Test
    void followsTheEquations() {
        Model model = new Model(1).addRecurrent(Cell.VANILLA, 1);
        model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH).set(new float[] {0.5f});
        model.weights(0, 0, Role.HIDDEN_WEIGHTS, Convention.PYTORCH).set(new float[] {-2});
        double first = Math.tanh(0.5);
        assertArrayEquals(new float[] {(float) first, (float) Math.tanh(1.5 - 2 * first)},
                sessionOf(model).execute(2, 1, new float[] {1, 3}), TOLERANCE);
    }

    @Test
    void followsTheModelsFlags() {
        Model model = lstm().setCallFlags(CallFlag.BATCH_FIRST, CallFlag.LAST_STEP);
        assertEquals(Set.of(CallFlag.BATCH_FIRST, CallFlag.LAST_STEP), model.callFlags());
        assertEquals(model.callFlags(), new Plan(model).callFlags());
        float[] wanted = session.execute(3, 2, wave(12), CallFlag.BATCH_FIRST, CallFlag.LAST_STEP);
        Session follower = sessionOf(model);
        assertArrayEquals(wanted, follower.execute(3, 2, wave(12)));
        assertArrayEquals(wanted, follower.execute(3, 2, wave(12), CallFlag.FINAL_STATE));
        assertArrayEquals(session.execute(3, 2, wave(12), CallFlag.LAST_STEP),
                follower.execute(3, 2, wave(12), CallFlag.STEPS_FIRST));
        assertArrayEquals(session.execute(3, 2, wave(12), CallFlag.BATCH_FIRST),
                follower.execute(3, 2, wave(12), CallFlag.EVERY_STEP));
        assertRefused(Status.INVALID_ARGUMENT, "flags",
                () -> follower.execute(3, 2, wave(12), CallFlag.STEPS_FIRST, CallFlag.BATCH_FIRST));
    }

    @Test
    void normalizesEachStep() {
        Model model = new Model(2).addNormalization(3);
        model.weights(0, 0, Role.NORMALIZATION_WEIGHTS, Convention.KERAS).set(new float[] {2, 4});
        model.weights(0, 0, Role.NORMALIZATION_BIAS, Convention.KERAS).set(new float[] {0, 1});
        assertEquals(LayerKind.NORMALIZATION, model.layers().get(0).kind());
        assertEquals(3, model.getLayerOption(0, 0, LayerOption.EPSILON));
        assertArrayEquals(new float[] {-1, 3}, sessionOf(model).execute(1, 1, new float[] {5, 7}));
    }

    @Test
    void pinnedStepsEqualOneLongCallOnCopies() {
        int steps = 20_000;
        float[] input = wave(2 * steps);
        float[] whole = session.execute(steps, 1, input);
        float[] output = new float[3];
        session.reset();
        for (int step = 0; step < steps; step++) {
            float[] frame = Arrays.copyOfRange(input, 2 * step, 2 * step + 2);
            session.execute(1, 1, frame, output, CallFlag.CONTINUE);
            assertArrayEquals(Arrays.copyOfRange(whole, 3 * step, 3 * step + 3), output);
        }
        assertArrayEquals(output, session.getState(0, State.HIDDEN));
    }

    @Test
    void takesTokensInEveryForm() {
        Session words = sessionOf(
                new Model(1).addEmbedding(5, 2).addRecurrent(Cell.GRU, 1).initializeWeights(2));
        int[] tokens = Arrays.copyOf(new int[] {4, 1, 3}, 20_000);
        float[] expected = Arrays.copyOf(words.executeTokens(tokens.length, 1, tokens), 3);
        assertArrayEquals(expected, words.executeTokens(3, 1, new int[] {4, 1, 3}));
        FloatBuffer output = direct(new float[3]);
        words.executeTokens(3, 1, directInts(4, 1, 3), output);
        assertArrayEquals(expected, contents(output));
        Tensor result = new Tensor(engine, ElementType.F32, 3, 1, 1);
        words.execute(Tensor.wrap(engine, directInts(4, 1, 3), 3, 1), result);
        assertArrayEquals(expected, result.toArray());
        assertRefused(Status.INVALID_ARGUMENT, "77", () -> words.executeTokens(1, 1, new int[] {77}));
    }

    @Test
    void stopsEachRowAtItsLength() {
        float[] alone = session.execute(1, 1, wave(2));
        session.setLengths(1, 0);
        float[] last = session.execute(3, 2, wave(12),
                CallFlag.USE_LENGTHS, CallFlag.BATCH_FIRST, CallFlag.LAST_STEP);
        assertArrayEquals(Arrays.copyOf(alone, 6), last, TOLERANCE);
        assertArrayEquals(new float[0], session.execute(0, 1, new float[0]));
    }

    @Test
    void movesStates() {
        session.reserve(1, 2);
        session.setState(0, State.CELL, new float[] {1, 2, 3, 4, 5, 6});
        assertEquals(2, session.batch());
        session.setRowState(0, State.CELL, 0, session.getRowState(0, State.CELL, 1));
        session.resetRow(1);
        Tensor state = new Tensor(engine, ElementType.F16, 1, 2, 3);
        session.getState(0, State.CELL, state);
        assertArrayEquals(new float[] {4, 5, 6, 0, 0, 0}, state.toArray());
        session.setState(0, State.HIDDEN, state);
        assertArrayEquals(state.toArray(), session.getState(0, State.HIDDEN));
        assertRefused(Status.INVALID_STATE, "CONTINUE", () -> session.execute(1, 2, wave(4)));
        assertRefused(Status.INVALID_ARGUMENT, "layer is 7", () -> session.getState(7, State.CELL));
    }

    @Test
    void usesABufferFromItsPositionToItsLimit() {
        float[] expected = session.execute(1, 1, new float[] {1, 2});
        FloatBuffer output = direct(9, 9, 9, 9, 9).position(1).limit(4);
        session.execute(1, 1, direct(7, 1, 2).position(1).asReadOnlyBuffer(), output);
        assertArrayEquals(expected, contents(output));
        assertEquals(9, output.clear().get(0));
        assertEquals(9, output.get(4));
    }

    @Test
    void refusesOtherBuffersByName() {
        FloatBuffer output = direct(0, 0, 0);
        assertSays(IllegalArgumentException.class, "input is a heap buffer",
                () -> session.execute(1, 1, FloatBuffer.allocate(2), output));
        assertSays(IllegalArgumentException.class, "input is BIG_ENDIAN",
                () -> session.execute(1, 1, ByteBuffer.allocateDirect(8).asFloatBuffer(), output));
        assertSays(IllegalArgumentException.class, "output is a read-only buffer",
                () -> session.execute(1, 1, direct(1, 2), output.asReadOnlyBuffer()));
    }

    @Test
    void refusesWrongArraysAndLeavesThemAlone() {
        float[] output = {7, 7, 7};
        assertRefused(Status.INVALID_ARGUMENT, "input_count is 3; expected 2",
                () -> session.execute(1, 1, wave(3), output));
        assertArrayEquals(new float[] {7, 7, 7}, output);
        assertRefused(Status.INVALID_ARGUMENT, "input_count is 3",
                () -> session.execute(100_000, 100_000, wave(3)));
        assertRefused(Status.INVALID_ARGUMENT, "steps is -1", () -> session.execute(-1, 1, wave(2)));
        assertSays(NullPointerException.class, "input", () -> session.execute(1, 1, null, output));
        assertRefused(Status.INVALID_ARGUMENT, "input_count is 3; expected 2",
                () -> session.execute(1, 1, output, output));
        assertRefused(Status.INVALID_ARGUMENT, "plan is NULL", () -> new Session(null));
    }

    @Test
    void wrapsStridedMemoryAndCodes() {
        ByteBuffer memory = bytes(6).put(new byte[] {10, 12, 14, 16, 18, 20}).flip();
        long[] shape = {2, 3};
        Tensor codes = Tensor.wrap(engine, ElementType.U8, memory, shape, new long[] {1, 2});
        codes.setQuantization(2, 10);
        assertEquals(new Quantization(ElementType.U8, 2, 10), codes.getQuantization());
        assertArrayEquals(shape, codes.shape());
        assertArrayEquals(new long[] {1, 2}, codes.strides());
        assertArrayEquals(new float[] {0, 2, 4, 1, 3, 5}, codes.toArray());
        Tensor rest = Tensor.wrap(engine, ElementType.U8, memory.position(2), new long[] {4}, null);
        assertEquals(codes.address() + 2, rest.address());
        assertSays(IllegalArgumentException.class, "strides has 1 axes",
                () -> Tensor.wrap(engine, ElementType.U8, memory, shape, new long[] {1}));
        assertRefused(Status.INVALID_ARGUMENT, "count is 5",
                () -> Tensor.wrap(engine, ElementType.F32, bytes(23), shape, null));
        assertSays(IllegalArgumentException.class, "expected 6", () -> codes.copyFrom(wave(7)));
    }
}
