package rnnc.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.List;
import org.junit.jupiter.api.function.Executable;
import rnnc.*;

/** The tests are in a package of their own, so that they see only what users do. */
final class Support {
    static final float TOLERANCE = 2e-5f;

    private Support() {}

    /** 2 inputs, 3 outputs, 84 weights. */
    static Model lstm() {
        return new Model(2).addRecurrent(Cell.LSTM, 3).initializeWeights(1);
    }

    /** Adds x to a carried total of two numbers, and gives y, the negative of that. */
    static Model runningTotal() {
        return Model.graph().addInput("x", ElementType.F32, -1).addInput("total", ElementType.F32, 2)
                .addNode("Add", List.of("x", "total"), List.of("sum"))
                .addNode("Neg", List.of("sum"), List.of("y"))
                .addOutput("sum", ElementType.F32, 2).addOutput("y", ElementType.F32)
                .carry("sum", "total");
    }

    static Session sessionOf(Model model) {
        try (model; Plan plan = new Plan(model, new Options().threads(1))) {
            return new Session(plan);
        }
    }

    static float[] wave(int count) {
        float[] values = new float[count];
        for (int at = 0; at < count; at++) values[at] = (float) Math.sin(at + 1);
        return values;
    }

    static ByteBuffer bytes(int count) {
        return ByteBuffer.allocateDirect(count).order(ByteOrder.nativeOrder());
    }

    static FloatBuffer direct(float... values) {
        return bytes(4 * values.length).asFloatBuffer().put(values).flip();
    }

    static IntBuffer directInts(int... values) {
        return bytes(4 * values.length).asIntBuffer().put(values).flip();
    }

    static float[] contents(FloatBuffer buffer) {
        float[] values = new float[buffer.remaining()];
        buffer.duplicate().get(values);
        return values;
    }

    static Tensor tensor(Engine engine, float[] values, long... shape) {
        Tensor tensor = new Tensor(engine, ElementType.F32, shape);
        tensor.copyFrom(values);
        return tensor;
    }

    static <T extends Throwable> T assertSays(Class<T> type, String words, Executable call) {
        T error = assertThrows(type, call);
        assertTrue(error.getMessage().contains(words), error.getMessage());
        return error;
    }

    static void assertRefused(Status status, String words, Executable call) {
        assertEquals(status, assertSays(RnnException.class, words, call).status());
    }
}
