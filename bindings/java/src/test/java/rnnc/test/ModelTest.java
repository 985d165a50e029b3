package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import rnnc.*;

class ModelTest {
    @Test
    void namesItsVersionAndConstants() {
        assertEquals(System.getProperty("packageVersion"), Library.version());
        assertEquals("log_softmax", Activation.LOG_SOFTMAX.shortName());
        assertEquals(1, Engine.count(EngineKind.CPU));
        try (Engine engine = Engine.cpu()) {
            assertEquals(EngineKind.CPU, engine.kind());
            assertTrue(engine.threads() >= 1);
            assertTrue(engine.defaultIsa().compareTo(engine.maxIsa()) <= 0);
            assertFalse(engine.describe().isEmpty());
        }
    }

    @Test
    void describesItsLayers() {
        try (Model model = new Model(1).addEmbedding(9, 4)
                .addRecurrent(Cell.LSTM, 5, Direction.BIDIRECTIONAL_CONCAT, 3)
                .addDense(2).addActivation(Activation.SOFTMAX).initializeWeights(1);
                Plan plan = new Plan(model, new Options().threads(1).maxIsa(Isa.PORTABLE))) {
            assertEquals(4, model.layers().size());
            Layer layer = model.layers().get(1);
            assertEquals(Optional.of(Cell.LSTM), layer.cell());
            assertEquals(Optional.of(Direction.BIDIRECTIONAL_CONCAT), layer.direction());
            assertEquals(List.of(4, 6, 2, 5, 3, 3, 5), List.of(layer.inputSize(),
                    layer.outputSize(), layer.directionCount(), layer.hiddenSize(),
                    layer.projectionSize(), layer.hiddenStateSize(), layer.cellStateSize()));
            assertEquals(LayerKind.DENSE, plan.layers().get(2).kind());
            assertEquals(Optional.empty(), plan.layers().get(2).cell());
            assertEquals(Optional.of(Precision.F32), plan.layers().get(2).precision());
            assertEquals(List.of(1, 2, 9, false, false), List.of(model.inputSize(),
                    model.outputSize(), model.vocabularySize(), model.isForwardOnly(),
                    model.usesAttention()));
            assertEquals(List.of(1, 2, 9, false, false, 1, Isa.PORTABLE), List.of(plan.inputSize(),
                    plan.outputSize(), plan.vocabularySize(), plan.isForwardOnly(),
                    plan.isTraining(), plan.threads(), plan.isa()));
            assertEquals(4 * plan.parameterCount(), model.weightBytes());
            assertTrue(plan.bytes() > 0 && plan.describe().contains("lstm"), plan.describe());
        }
    }

    @Test
    void keepsOptions() {
        try (Model model = lstm()) {
            model.setLayerOption(0, Model.ALL_DIRECTIONS, LayerOption.CLIP, 2.5);
            model.setActivation(0, 0, LayerOption.GATE_ACTIVATION, Activation.HARD_SIGMOID);
            assertEquals(2.5, model.getLayerOption(0, 0, LayerOption.CLIP));
            assertEquals(Activation.HARD_SIGMOID,
                    model.getActivation(0, 0, LayerOption.GATE_ACTIVATION));
            assertSays(IllegalArgumentException.class, "CLIP is not an activation",
                    () -> model.setActivation(0, 0, LayerOption.CLIP, Activation.TANH));
        }
    }

    @Test
    void convertsWeightsBetweenConventions() {
        try (Model model = new Model(3).addDense(2); Engine engine = Engine.cpu()) {
            Weights rows = model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH);
            Weights columns = model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.KERAS);
            assertFalse(rows.isSet());
            rows.set(direct(1, 2, 3, 4, 5, 6));
            assertTrue(rows.isSet());
            assertArrayEquals(new float[] {1, 4, 2, 5, 3, 6}, columns.get());
            FloatBuffer memory = direct(new float[6]);
            columns.get(Tensor.wrap(engine, memory, 3, 2));
            assertArrayEquals(columns.get(), contents(memory));
            rows.set(tensor(engine, wave(6), 2, 3));
            rows.get(memory);
            assertArrayEquals(wave(6), contents(memory));
        }
    }

    @Test
    void savesAndLoadsWithAnyText(@TempDir Path folder) throws IOException {
        Path path = folder.resolve("model.safetensors");
        Model model = lstm();
        model.setMetadata("clé", "\uD83D\uDE00");
        model.setMetadata("gone", "soon");
        model.setMetadata("gone", null);
        model.save(path);
        assertSays(IllegalArgumentException.class, "value holds a NUL",
                () -> model.setMetadata("key", "a\0b"));
        assertSays(IllegalArgumentException.class, "key holds half",
                () -> model.setMetadata("\uD83D", ""));
        float[] expected = sessionOf(model).execute(2, 1, wave(4));

        byte[] file = Files.readAllBytes(path);
        ByteBuffer shifted = ByteBuffer.allocateDirect(file.length + 3).position(3).put(file);
        for (Model loaded : List.of(
                Model.load(path), Model.load(file), Model.load(shifted.position(3), null))) {
            assertEquals(Map.of("clé", "\uD83D\uDE00"), loaded.metadata());
            assertArrayEquals(expected, sessionOf(loaded).execute(2, 1, wave(4)));
        }
        assertEquals(List.of(path), Model.load(path).sources());
        assertEquals(List.of(), Model.load(file).sources());
        assertRefused(Status.IO_ERROR, "absent", () -> Model.load(folder.resolve("absent")));
        assertRefused(Status.BAD_FILE, "empty", () -> Model.load(new byte[0]));
    }

    @Test
    void runsInANarrowPrecision() {
        float[] exact = sessionOf(lstm()).execute(4, 1, wave(8));
        Options options = new Options().precision(Precision.BF16).forcePrecision(true);
        try (Model model = lstm(); Plan plan = new Plan(model, options)) {
            assertEquals(Precision.BF16, plan.precision());
            float[] narrow = new Session(plan).execute(4, 1, wave(8));
            assertArrayEquals(exact, narrow, 1f / 256);
            assertFalse(Arrays.equals(exact, narrow));
            model.setPrecision(Precision.INT8);
            assertEquals(Precision.INT8, model.getPrecision());
        }
    }

    @Test
    void calibratesOnASampleInItsOwnLayout() {
        try (Model model = lstm(); Engine engine = Engine.cpu()) {
            model.setActivation(0, 0, LayerOption.OUTPUT_ACTIVATION, Activation.IDENTITY);
            model.weights(0, 0, Role.INPUT_BIAS, Convention.PYTORCH)
                    .set(direct(9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9)); // the cell counts the steps
            model.calibrate(ElementType.S8, tensor(engine, wave(8), 4, 1, 2));
            Quantization expected = model.getDataQuantization();
            model.setCallFlags(CallFlag.BATCH_FIRST);
            model.calibrate(ElementType.S8, tensor(engine, wave(8), 1, 4, 2));
            assertEquals(expected, model.getDataQuantization());
        }
    }

    @Test
    void followsItsFlagsWithOrWithoutAsModel() {
        Session session = sessionOf(lstm().setCallFlags(CallFlag.LAST_STEP));
        assertArrayEquals(
                session.execute(2, 1, wave(4)), session.execute(2, 1, wave(4), CallFlag.AS_MODEL));
        assertEquals(6, session.execute(2, 1, wave(4), CallFlag.AS_MODEL, CallFlag.EVERY_STEP).length);
    }

    @Test
    void printsSizesAndSettings() {
        Model model = lstm().addDense(1).initializeWeights(1).setCallFlags(CallFlag.BATCH_FIRST);
        Plan plan = new Plan(model, new Options().training(true));
        Session session = new Session(plan);
        session.execute(2, 1, wave(4));
        String layers = "[lstm 2 -> 3, dense 3 -> 1]";
        assertEquals("Model(" + layers + ", f32, [BATCH_FIRST])", model.toString());
        assertEquals("Plan(" + layers + ", f32, [BATCH_FIRST], training)", plan.toString());
        assertEquals("Session(" + layers + ")", session.toString());
        assertEquals("Record(steps=2, batch=1)", session.takeRecord().toString());
        assertEquals("Optimizer(sgd)", new Optimizer(plan, OptimizerKind.SGD).toString());
        assertEquals("Tensor(f32 [2, 3])", tensor(Engine.cpu(), wave(6), 2, 3).toString());
        model.close();
        assertEquals("Model(closed)", model.toString());
    }

    @Test
    void keepsStaticScales() {
        try (Model model = lstm(); Engine engine = Engine.cpu()) {
            Quantization codes = new Quantization(ElementType.U8, 64, 128);
            model.setDataQuantization(codes);
            assertEquals(codes, model.getDataQuantization());
            Weights weights = model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.ONEDNN);
            weights.setScales(50);
            float[] scales = new float[12];
            weights.getScales(scales);
            assertEquals(50, scales[11]);
            model.calibrate(ElementType.S8, tensor(engine, wave(8), 4, 1, 2));
            assertEquals(ElementType.S8, model.getDataQuantization().type());
        }
    }
}
