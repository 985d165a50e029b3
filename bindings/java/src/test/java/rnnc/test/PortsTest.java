package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.ElementType.*;
import static rnnc.test.Support.*;

import java.nio.FloatBuffer;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import rnnc.*;

class PortsTest {
    private static final Engine CPU = Engine.cpu();

    @Test
    void describesItsPorts() {
        Model model = runningTotal().addInput("clé\n", S64).addInput("flag", BOOL, new long[0]);
        assertEquals(List.of(
                input("x", F32, List.of(-1L), null), input("total", F32, List.of(2L), "sum"),
                input("clé\n", S64, null, null), input("flag", BOOL, List.of(), null)), model.inputs());
        assertEquals(List.of(
                new Port("sum", PortSide.OUTPUT_PORT, F32, Optional.of(List.of(2L)), Optional.of("total")),
                new Port("y", PortSide.OUTPUT_PORT, F32, Optional.empty(), Optional.empty())),
                model.outputs());
        assertEquals("[x f32 [-1], total f32 [2], clé\\x0a s64, flag bool []]", model.inputs().toString());
        assertEquals(List.of(2, 0), List.of(model.nodeCount(), model.layers().size()));
        assertEquals("Model(graph, f32)", model.toString());
        assertEquals("Session(graph)", sessionOf(model).toString());
    }

    @Test
    void aChainRunsThroughItsPortsToo() {
        assertEquals(List.of(input("input", F32, List.of(-1L, -1L, 2L), null)), lstm().inputs());
        Session session = sessionOf(lstm());
        session.bindInput("input", tensor(CPU, wave(8), 4, 1, 2));
        session.run();
        assertArrayEquals(
                sessionOf(lstm()).execute(4, 1, wave(8)), session.copyOutput("output").toArray());
    }

    @Test
    void anOnnxFileHasItsOwnPorts() {
        Model model = Model.load(Path.of("tests/models/foreign/graph.onnx"));
        assertEquals(List.of(input("x", F32, List.of(-1L, -1L, 3L), null)), model.inputs());
        assertEquals(18, model.nodeCount());
        String output = model.outputs().get(0).name();
        Session session = sessionOf(model);
        float[] expected = session.execute(4, 2, wave(24));
        session.bindInput("x", tensor(CPU, wave(24), 2, 4, 3));
        session.run();
        assertArrayEquals(expected, session.copyOutput(output).toArray(), TOLERANCE);
    }

    @Test
    void carriesAStateOverNewBuffers() {
        Session session = sessionOf(runningTotal());
        Tensor x = Tensor.wrap(CPU, direct(1, 2), 2);
        Tensor state = new Tensor(CPU, F32, 2);
        FloatBuffer y = direct(0, 0);
        session.bindInput("x", x);
        session.bindOutput("y", Tensor.wrap(CPU, y, 2));
        session.prepare();
        assertArrayEquals(new float[2], session.copyOutput("y").toArray());
        session.run(CallFlag.CONTINUE);
        x.setData(direct(99, 10, 20).position(1));
        session.run(CallFlag.CONTINUE, CallFlag.AS_MODEL);
        assertArrayEquals(new float[] {-11, -22}, contents(y));
        session.getCarried("total", state);
        assertArrayEquals(new float[] {11, 22}, state.toArray());
        session.run();
        assertArrayEquals(new float[] {-10, -20}, contents(y));

        session.setCarried("total", state);
        session.bindOutput("y", null);
        session.run(CallFlag.CONTINUE);
        assertArrayEquals(new float[] {-21, -42}, session.copyOutput("y").toArray());
        assertArrayEquals(new float[] {-10, -20}, contents(y));
    }

    @Test
    void takesIntegersTruthValuesAndAnyRank() {
        long large = (1L << 53) + 1;
        Tensor limit = new Tensor(CPU, S64);
        limit.copyFrom(new long[] {large});
        Session session = sessionOf(Model.graph().addInput("n", S64).addConstant("limit", limit)
                .addNode("Less", List.of("n", "limit"), List.of("less")).addOutput("less", BOOL)
                .addNode("Add", List.of("n", "limit"), List.of("sum")).addOutput("sum", S64));
        long[] shape = {1, 1, 1, 1, 1, 1, 1, 2};
        Tensor n = Tensor.wrap(CPU, bytes(16).asLongBuffer(), shape);
        n.setData(bytes(16).asLongBuffer().put(large - 1).put(large).flip());
        session.bindInput("n", n);
        session.run();
        assertArrayEquals(shape, session.copyOutput("less").shape());
        assertArrayEquals(new long[] {1, 0}, session.copyOutput("less").toLongArray());
        assertArrayEquals(new long[] {2 * large - 1, 2 * large}, session.copyOutput("sum").toLongArray());
        session.bindInput("n", limit);
        session.run();
        assertEquals("Tensor(bool [])", session.copyOutput("less").toString());
        assertRefused(Status.LIMIT_EXCEEDED, "rank", () -> new Tensor(CPU, F32, new long[9]));
    }

    @Test
    void copiesIntegersExactlyOrNotAtAll() {
        Map.of(BOOL, new long[] {0, 1}, U8, new long[] {0, 255}, S8, new long[] {-128, 127},
                S16, new long[] {-32768, 32767}, S32, new long[] {Integer.MIN_VALUE, Integer.MAX_VALUE})
                .forEach((type, ends) -> {
                    Tensor tensor = new Tensor(CPU, type, 2);
                    tensor.copyFrom(ends);
                    assertSays(IllegalArgumentException.class, "values[0] is",
                            () -> tensor.copyFrom(new long[] {ends[0] - 1, 0}));
                    assertSays(IllegalArgumentException.class, "values[1] is",
                            () -> tensor.copyFrom(new long[] {0, ends[1] + 1}));
                    assertArrayEquals(ends, tensor.toLongArray());
                });
        Tensor codes = new Tensor(CPU, U8);
        codes.setQuantization(2, 10);
        codes.copyFrom(new float[] {3});
        assertArrayEquals(new long[] {16}, codes.toLongArray());
        assertSays(IllegalArgumentException.class, "is f32", new Tensor(CPU, F32)::toLongArray);
    }

    @Test
    void givesNodesTheirAttributes() {
        Session session = sessionOf(Model.graph().addInput("x", F32, 1, 2).addOutput("y", F32)
                .addConstant("top", tensor(CPU, new float[] {12}))
                .addNode("Transpose", List.of("x"), List.of("t"), Map.of("perm", new int[] {1, 0}))
                .addNode("Einsum", List.of("t", "x"), List.of("e"), Map.of("equation", "ij,jk->ik"))
                .addNode("Gemm", List.of("x", "e"), List.of("g"), Map.of("alpha", 0.5, "transB", true))
                .addNode("Transpose", List.of("g"), List.of("u"), Map.of("perm", List.of(1, 0)))
                .addNode("Clip", List.of("u", "", "top"), List.of("y")));
        session.bindInput("x", tensor(CPU, new float[] {1, 3}, 1, 2));
        session.run();
        assertArrayEquals(new long[] {2, 1}, session.copyOutput("y").shape());
        assertArrayEquals(new float[] {5, 12}, session.copyOutput("y").toArray());
    }

    @Test
    void refusesWhatDoesNotFit() {
        Model model = runningTotal();
        List<String> x = List.of("x");
        assertRefused(Status.UNSUPPORTED, "Nonsense", () -> model.addNode("Nonsense", x, x));
        assertSays(IllegalArgumentException.class, "holds one of",
                () -> model.addNode("Add", List.of("x,x"), x));
        assertSays(IllegalArgumentException.class, "an attribute is",
                () -> model.addNode("Elu", x, x, Map.of("alpha", F32)));
        assertEquals(2, model.nodeCount());

        Session session = sessionOf(model);
        Tensor wrapped = Tensor.wrap(CPU, direct(1, 2), 2);
        assertRefused(Status.INVALID_STATE, "not bound", session::run);
        assertRefused(Status.INVALID_ARGUMENT, "absent", () -> session.bindInput("absent", wrapped));
        assertRefused(Status.INVALID_ARGUMENT, "flags", () -> session.run(CallFlag.STEPS_FIRST));
        assertRefused(Status.UNSUPPORTED, "no chain", () -> session.execute(1, 1, wave(2)));
        assertRefused(Status.INVALID_ARGUMENT, "count is 1", () -> wrapped.setData(bytes(7)));
        assertRefused(Status.INVALID_STATE, "of its own", () -> new Tensor(CPU, F32).setData(direct(1)));
        assertSays(IllegalArgumentException.class, "is s32", () -> wrapped.setData(directInts(1, 2)));
        assertSays(IllegalArgumentException.class, "heap", () -> wrapped.setData(LongBuffer.allocate(2)));
        assertArrayEquals(new float[] {1, 2}, wrapped.toArray());
        wrapped.close();
        assertSays(IllegalStateException.class, "closed", () -> session.bindInput("x", wrapped));
    }

    private static Port input(String name, ElementType type, List<Long> shape, String partner) {
        return new Port(name, PortSide.INPUT_PORT, type, Optional.ofNullable(shape),
                Optional.ofNullable(partner));
    }
}
