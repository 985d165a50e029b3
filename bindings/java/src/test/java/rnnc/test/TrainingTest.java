package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import rnnc.*;
import rnnc.Record;

class TrainingTest {
    private final Model model = lstm();
    private final Plan plan = new Plan(model, new Options().training(true).recompute(true));
    private final Session session = new Session(plan);

    @Test
    void givesTheGradientsOfALine() {
        Model line = new Model(1).addDense(1);
        line.weights(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH).set(new float[] {3});
        Plan trained = new Plan(line, new Options().training(true));
        Session run = new Session(trained);
        float[] output = run.execute(1, 1, new float[] {2});
        assertEquals(25, run.meanSquaredError(direct(output), direct(1), null));
        assertEquals(25, run.meanSquaredError(output, new float[] {1}, output));
        float[] gradient = new float[1];
        run.backward(output, gradient);
        assertArrayEquals(new float[] {30}, gradient);
        run.backward(output, null, CallFlag.ACCUMULATE);
        run.getGradient(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH, gradient);
        assertArrayEquals(new float[] {40}, gradient);

        run.setFlatGradient(new float[] {4});
        Optimizer optimizer = new Optimizer(trained, OptimizerKind.SGD);
        optimizer.setLearningRate(0.25);
        optimizer.step(run);
        assertEquals(4, optimizer.gradientNorm());
        assertArrayEquals(new float[] {2}, run.execute(1, 1, new float[] {1}));
        trained.setWeights(line);
        assertArrayEquals(new float[] {3}, run.execute(1, 1, new float[] {1}));
    }

    @Test
    void learnsLabelsAndResumes() {
        int[] labels = {0, 2, 1, 1};
        Optimizer optimizer = new Optimizer(plan, OptimizerKind.ADAMW);
        optimizer.setLearningRate(0.05);
        float[] gradient = new float[12];
        double first = session.crossEntropy(session.execute(4, 1, wave(8)), labels, null);
        for (int step = 0; step < 100; step++) {
            session.crossEntropy(session.execute(4, 1, wave(8)), labels, gradient);
            session.backward(gradient);
            optimizer.step(session);
        }
        float[] output = session.execute(4, 1, wave(8), CallFlag.NO_RECORD);
        assertTrue(session.crossEntropy(direct(output), directInts(labels), null) < first / 2);
        plan.getWeights(model);
        assertArrayEquals(output, sessionOf(model).execute(4, 1, wave(8)), TOLERANCE);

        Optimizer resumed = new Optimizer(plan, OptimizerKind.ADAMW);
        assertEquals(2 * 84, optimizer.momentCount());
        resumed.setMoments(optimizer.getMoments());
        resumed.setStepCount(optimizer.getStepCount());
        assertArrayEquals(optimizer.getMoments(), resumed.getMoments());
        assertEquals(100, resumed.getStepCount());
    }

    @Test
    void keepsEachSettingApart() {
        Optimizer adam = new Optimizer(plan, OptimizerKind.ADAMW);
        adam.setWeightDecay(0.125);
        adam.setMaxGradientNorm(2);
        adam.setBeta1(0.25);
        adam.setBeta2(0.5);
        adam.setEpsilon(0.75);
        assertEquals(List.of(0.001, 0.125, 2.0, 0.25, 0.5, 0.75),
                List.of(adam.getLearningRate(), adam.getWeightDecay(), adam.getMaxGradientNorm(),
                        adam.getBeta1(), adam.getBeta2(), adam.getEpsilon()));
        assertRefused(Status.INVALID_ARGUMENT, "momentum", () -> adam.setMomentum(0.5));
    }

    @Test
    void differentiatesRecordsInEveryForm() {
        session.execute(2, 1, wave(4));
        float[] expected = new float[4];
        session.backward(wave(6), expected);
        float[] flat = session.getFlatGradient();
        Engine engine = Engine.cpu();
        Tensor own = new Tensor(engine, ElementType.F32, 2, 1, 2);
        session.backward(tensor(engine, wave(6), 2, 1, 3), own);
        assertArrayEquals(expected, own.toArray());

        try (Record record = session.takeRecord(); Session other = new Session(plan)) {
            assertEquals(List.of(2, 1), List.of(record.steps(), record.batch()));
            assertTrue(record.bytes() > 0 && session.recordBytes() == 0);
            float[] array = new float[4];
            other.backward(record, wave(6), array);
            FloatBuffer buffer = direct(new float[4]);
            other.backward(record, direct(wave(6)), buffer);
            Tensor tensor = new Tensor(engine, ElementType.F32, 2, 1, 2);
            other.backward(record, tensor(engine, wave(6), 2, 1, 3), tensor);
            for (float[] found : List.of(array, contents(buffer), tensor.toArray())) {
                assertArrayEquals(expected, found);
            }
            Tensor matrix = new Tensor(engine, ElementType.F32, 12, 2);
            other.getGradient(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH, matrix);
            assertArrayEquals(Arrays.copyOf(flat, 24), matrix.toArray());
        }
    }

    @Test
    void takesAttentionAndDropout() {
        Model stack = new Model(1).addRecurrent(Cell.AUGRU, 8).addRecurrent(Cell.GRU, 1);
        Session run = new Session(new Plan(stack.initializeWeights(3), new Options().training(true)));
        run.setAttention(new float[] {0.5f, 0.25f});
        float[] whole = run.execute(2, 1, wave(2));
        run.backward(wave(2));
        float[] gradient = new float[2];
        run.getAttentionGradient(gradient);
        assertNotEquals(0, gradient[1]);
        run.setDropout(0.5, 1);
        assertNotEquals(whole[1], run.execute(2, 1, wave(2))[1]);
    }

    /** With zero weights the gate is 1/2 and the candidate 0, so a step halves the state. */
    @Test
    void anMguRunsAndTrains() {
        Model model = new Model(1).addRecurrent(Cell.MGU, 1);
        model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH).set(new float[2]);
        model.weights(0, 0, Role.HIDDEN_WEIGHTS, Convention.PYTORCH).set(new float[2]);
        Session session = new Session(new Plan(model, new Options().training(true)));
        float[] one = {1};
        session.setState(0, State.HIDDEN, new float[] {4});
        assertArrayEquals(new float[] {2}, session.execute(1, 1, one, CallFlag.CONTINUE));
        session.backward(one);
        assertArrayEquals(new float[] {-1, 0.5f, -4, 1}, session.getFlatGradient());
    }

    /** y = tanh(x w + b), with b frozen. For the x of 1, 2 the product is zero. */
    private static Model tanhGraph(Engine engine) {
        return Model.graph().addInput("x", ElementType.F32, -1, 2)
                .addConstant("w", new Tensor(engine, ElementType.F32, 2, 2))
                .addConstant("b", tensor(engine, new float[] {0.5f, -1}, 2))
                .addNode("MatMul", List.of("x", "w"), List.of("product"))
                .addNode("Add", List.of("product", "b"), List.of("sum"))
                .addNode("Tanh", List.of("sum"), List.of("y")).addOutput("y", ElementType.F32)
                .setWeights("w", tensor(engine, new float[] {0.5f, 1, -0.25f, -0.5f}, 2, 2))
                .freeze("b", true);
    }

    @Test
    void givesAGraphsGradientsByName() {
        Engine engine = Engine.cpu();
        Session run = new Session(new Plan(tanhGraph(engine), new Options().training(true)));
        Tensor x = tensor(engine, new float[] {1, 2}, 1, 2);
        Tensor ofX = new Tensor(engine, ElementType.F32, 1, 2);
        Tensor ofW = new Tensor(engine, ElementType.F32, 2, 2);
        run.bindInput("x", x);
        try (Tensor ones = Tensor.wrap(engine, direct(1, 1), 1, 2)) {
            run.bindGradient(PortSide.OUTPUT_PORT, "y", ones);
        }
        run.bindOutput("y", null); // the gradient's buffer must outlive this
        System.gc();
        run.bindGradient(PortSide.INPUT_PORT, "x", ofX);
        run.bindGradient(PortSide.WEIGHT_PORT, "w", ofW);
        run.run();
        x.copyFrom(new float[] {7, 7});
        run.run(CallFlag.NO_RECORD);
        run.runBackward();
        float p = (float) Math.pow(Math.cosh(0.5), -2);
        float q = (float) Math.pow(Math.cosh(1), -2);
        assertArrayEquals(new float[] {p / 2 + q, -p / 4 - q / 2}, ofX.toArray(), TOLERANCE);
        assertArrayEquals(new float[] {p, q, 2 * p, 2 * q}, ofW.toArray(), TOLERANCE);

        Record record = run.takeRecord();
        run.runBackward(record, CallFlag.ACCUMULATE);
        assertArrayEquals(new float[] {2 * p, 2 * q, 4 * p, 4 * q}, ofW.toArray(), TOLERANCE);
        run.bindGradient(PortSide.OUTPUT_PORT, "y", null);
        assertRefused(Status.INVALID_STATE, "no output has a gradient", () -> run.runBackward(record));
    }

    @Test
    void trainsAGraphButNotItsFrozenWeights() {
        Engine engine = Engine.cpu();
        Model graph = tanhGraph(engine);
        assertEquals(List.of(new NamedWeights("w", List.of(2L, 2L), false),
                new NamedWeights("b", List.of(2L), true)), graph.namedWeights());
        Plan trained = new Plan(graph, new Options().training(true));
        Session run = new Session(trained);
        Optimizer optimizer = new Optimizer(trained, OptimizerKind.SGD);
        optimizer.setLearningRate(0.1);
        FloatBuffer y = direct(0, 0);
        Tensor output = Tensor.wrap(engine, y, 1, 2);
        run.bindInput("x", tensor(engine, new float[] {1, 2}, 1, 2));
        run.bindOutput("y", output);
        run.bindGradient(PortSide.OUTPUT_PORT, "y", output);
        double[] losses = new double[30];
        for (int step = 0; step < losses.length; step++) {
            run.run();
            losses[step] = run.meanSquaredError(y, direct(0, 0), y);
            run.runBackward();
            optimizer.step(run);
        }
        assertTrue(losses[29] < losses[0] / 100);
        trained.getWeights(graph);
        Tensor b = new Tensor(engine, ElementType.F32, 2);
        graph.getWeights("b", b);
        assertArrayEquals(new float[] {0.5f, -1}, b.toArray());
    }

    @Test
    void aResidualGoesRoundAMambaBlock() {
        Model chain = new Model(2).addRecurrent(Cell.MAMBA, 2);
        chain.setLayerOption(0, Model.ALL_DIRECTIONS, LayerOption.STATE_SIZE, 5);
        float[] input = wave(4);
        float[] expected = new Session(new Plan(chain.initializeWeights(1))).execute(2, 1, input);
        for (int at = 0; at < input.length; at++) expected[at] += input[at];

        Layer residual = chain.addResidual(1).layers().get(1);
        assertEquals(List.of(LayerKind.RESIDUAL, 1), List.of(residual.kind(), residual.span()));
        Session run = new Session(new Plan(chain, new Options().training(true)));
        assertArrayEquals(expected, run.execute(2, 1, input), TOLERANCE);
        // Four channels each keep three inputs, and a state of five.
        assertEquals(12, run.getState(0, State.HIDDEN).length);
        assertEquals(20, run.getRowState(0, State.CELL, 0).length);
        run.backward(wave(4));
        assertEquals(12, run.getState(0, State.INITIAL_HIDDEN_GRADIENT).length);
    }
}
