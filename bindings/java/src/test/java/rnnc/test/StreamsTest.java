package rnnc.test;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static rnnc.CallFlag.CONTINUE;
import static rnnc.ElementType.F32;
import static rnnc.test.Support.*;

import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import rnnc.*;

class StreamsTest {
    private static final Engine CPU = Engine.cpu();
    private static final float[] SAMPLES = {1, 2, 3, 4, 5, 6};

    /** Padded by 2 and 0, it gives y[t] = 100 x[t - 2] + 10 x[t - 1] + x[t]. */
    private static Model filter(int before, int after, int stride) {
        return Model.graph().addInput("x", F32, -1, 1, -1)
                .addConstant("taps", tensor(CPU, of(100, 10, 1), 1, 1, 3))
                .addNode("Conv", List.of("x", "taps"), List.of("y"),
                        Map.of("pads", List.of(before, after), "strides", stride))
                .addOutput("y", F32);
    }

    private static Model causal() {
        return filter(2, 0, 1);
    }

    private static Model streaming(Model model) {
        return model.setStepAxis("x", 2).setRowAxis("x", 0);
    }

    private static float[] of(float... values) {
        return values;
    }

    private static float[] run(Session session, Tensor x, CallFlag... flags) {
        session.bindInput("x", x);
        session.run(flags);
        return session.copyOutput("y").toArray();
    }

    @Test
    void chunksEqualTheWholeRun() {
        assertArrayEquals(of(1, 12, 123, 234, 345, 456),
                run(sessionOf(causal()), tensor(CPU, SAMPLES, 1, 1, 6)));

        Session session = sessionOf(streaming(causal()));
        float[] array = {1, 2};
        session.execute(2, 1, array, array, CONTINUE);
        assertArrayEquals(of(1, 12), array);
        assertArrayEquals(of(123, 234, 345), run(session, tensor(CPU, of(3, 4, 5), 1, 1, 3), CONTINUE));
        FloatBuffer buffer = direct(6);
        session.execute(1, 1, buffer, buffer, CONTINUE);
        assertArrayEquals(of(456), contents(buffer));
        assertEquals(new StreamOutput(OptionalInt.of(2), OptionalInt.of(0), 1, 0),
                session.streamOutput("y"));
        assertEquals("Session(graph)", session.toString());
    }

    @Test
    void portsShowTheirAxes() {
        assertEquals(OptionalInt.empty(), causal().inputs().get(0).stepAxis());
        Port x = streaming(causal()).inputs().get(0);
        assertEquals(OptionalInt.of(2), x.stepAxis());
        assertEquals(OptionalInt.of(0), x.rowAxis());
    }

    @Test
    void stridesChangeTheSizeOfTheOutput() {
        Plan plan = new Plan(streaming(filter(1, 0, 2)));
        assertEquals(List.of(2, 1), List.of(plan.stepMultiple(), plan.outputSteps()));
        Session session = new Session(plan);
        plan.close();
        assertArrayEquals(of(12, 234, 456), session.execute(6, 1, SAMPLES));
        assertEquals(2, session.stepMultiple());
        assertRefused(Status.INVALID_ARGUMENT, "multiple", () -> session.execute(3, 1, of(1, 2, 3)));
    }

    @Test
    void integersGiveOneStepForTheCall() {
        Session session = sessionOf(streaming(Model.graph().addInput("x", ElementType.S64, -1, 1, -1)
                .addNode("Constant", List.of(), List.of("last"), Map.of("value_int", -1))
                .addNode("Cast", List.of("x"), List.of("numbers"), Map.of("to", 1))
                .addNode("Gather", List.of("numbers", "last"), List.of("y"), Map.of("axis", 2))
                .addOutput("y", F32)));
        assertArrayEquals(of(5, 6), session.executeTokens(3, 2, new int[] {1, 2, 3, 4, 5, 6}));
    }

    @Test
    void aProfileNamesTheNodes() {
        Options options = new Options().profile(true).fastActivations(true);
        Session session = new Session(new Plan(streaming(causal()), options));
        session.execute(3, 1, of(1, 2, 3));
        assertEquals(true, session.takeProfile().contains("Conv"));
    }

    @Test
    void aDelayIsFlushed() {
        Model model = streaming(filter(1, 1, 1));
        assertRefused(Status.UNSUPPORTED, "looks ahead", () -> new Plan(model));
        Plan plan = new Plan(model, new Options().maxDelay(1));
        Session session = new Session(plan);
        assertArrayEquals(of(0, 12, 123), session.execute(3, 1, of(1, 2, 3)));
        assertEquals(List.of(1, 1), List.of(plan.delay(), session.delay()));
        assertArrayEquals(of(230), session.execute(1, 1, of(9), CONTINUE, CallFlag.FLUSH));
    }

    @Test
    void aRowMovesByItsBytes() {
        Session source = sessionOf(streaming(causal()));
        source.execute(2, 2, of(7, 1, 8, 2));
        byte[] saved = source.saveState(1);

        Session target = sessionOf(streaming(causal()));
        target.reset(2);
        target.restoreState(saved, 0);
        target.setLengths(1, 0);
        assertArrayEquals(of(123, 0),
                run(target, tensor(CPU, of(3, 9), 2, 1, 1), CONTINUE, CallFlag.USE_LENGTHS));

        ByteBuffer buffer = ByteBuffer.allocateDirect(3 + (int) source.savedBytes(0)).position(3);
        source.saveState(buffer, 0);
        target.restoreState(buffer, 1);
        assertArrayEquals(of(234, 789), target.execute(1, 2, of(4, 9), CONTINUE));

        Session stranger = sessionOf(streaming(filter(1, 0, 2)));
        stranger.reset(2);
        assertRefused(Status.INVALID_ARGUMENT, "another model", () -> stranger.restoreState(saved, 0));
        assertRefused(Status.BAD_FILE, "no state", () -> target.restoreState(new byte[0]));
    }

    @Test
    void aChainRunsInPlaceAndIsSaved() {
        Plan plan = new Plan(new Model(3).addRecurrent(Cell.GRU, 3).initializeWeights(1));
        Session session = new Session(plan);
        // The short call pins the array, and the long one copies it.
        for (int steps : new int[] {2, 20_000}) {
            float[] block = wave(3 * steps);
            float[] apart = session.execute(steps, 1, block);
            session.execute(steps, 1, block, block);
            assertArrayEquals(apart, block);
        }
        Session other = new Session(plan);
        other.restoreState(session.saveState());
        assertArrayEquals(session.execute(1, 1, wave(3), CONTINUE), other.execute(1, 1, wave(3), CONTINUE));
    }

    @Test
    void modelsAreJoined() {
        Session twice = sessionOf(streaming(Model.graph().addInput("x", F32, -1, 1, -1)
                .addModel(causal(), "first", List.of("x"), List.of("between"))
                .addModel(causal(), "second", List.of("between"), List.of("y")).addOutput("y", F32)));
        assertArrayEquals(of(1, 20), twice.execute(2, 1, of(1, 0)));
        assertArrayEquals(of(300), twice.execute(1, 1, of(0), CONTINUE));

        Session each = sessionOf(Model.graph().addInput("x", F32)
                .addModelForEachStep(causal(), "part", List.of("x"), List.of("y")).addOutput("y", F32));
        assertArrayEquals(of(1, 12, 123, 4, 45, 456), run(each, tensor(CPU, SAMPLES, 2, 1, 1, 3)));
    }
}
