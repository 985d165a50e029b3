package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static org.lwjgl.opencl.CL12.*;
import static rnnc.test.Support.*;

import java.util.Arrays;
import java.util.function.ToLongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.lwjgl.PointerBuffer;
import rnnc.*;
import rnnc.Record;

/** One model and one shape throughout, since PoCL is slow to compile. */
@Timeout(300)
class OpenCLTest {
    private static final Options TRAINING = new Options().training(true);
    private static final Engine FOUND = new Engine(EngineKind.OPENCL, 0);
    private static final long DEVICE = OpenCL.device(FOUND);
    private static final long CONTEXT =
            clCreateContext((PointerBuffer) null, DEVICE, null, 0, null);
    private static final Engine ENGINE = OpenCL.createEngine(CONTEXT, DEVICE);
    private static final Plan PLAN = new Plan(ENGINE, lstm(), TRAINING);

    private final Session reference = new Session(new Plan(lstm(), TRAINING));
    private final float[] expected = reference.execute(2, 1, wave(4));
    private final long queue = clCreateCommandQueue(CONTEXT, DEVICE, 0, (int[]) null);
    private final Session session = OpenCL.createSession(PLAN, queue);
    private final Tensor input = tensor(ENGINE, wave(4), 2, 1, 2);

    @Test
    void runsOnArraysAsTheProcessorDoes() {
        assertEquals(EngineKind.OPENCL, FOUND.kind());
        assertEquals(CONTEXT, OpenCL.context(ENGINE));
        assertEquals(queue, OpenCL.queue(session));
        assertArrayEquals(expected, new Session(PLAN).execute(2, 1, wave(4)), TOLERANCE);
    }

    @Test
    void leavesDivisionByZeroAnException() {
        int zero = new Session(PLAN).batch();
        assertThrows(ArithmeticException.class, () -> Integer.valueOf(1 / zero));
    }

    @Test
    void writesIntoTheCallersBuffer() {
        float[] memory = {9, 9, 9, 9, 9, 9, 9, 9};
        long buffer =
                clCreateBuffer(CONTEXT, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, memory, null);
        long[] shape = {2, 1, 3};
        Tensor output = OpenCL.wrapTensor(ENGINE, ElementType.F32, buffer, 2, shape, null);
        assertEquals(buffer, OpenCL.buffer(output));
        assertEquals(2, OpenCL.offset(output));
        OpenCL.execute(session, input, output);
        assertEquals(CL_SUCCESS, clEnqueueReadBuffer(queue, buffer, true, 0, memory, null, null));
        assertArrayEquals(new float[] {9, 9}, Arrays.copyOf(memory, 2));
        assertArrayEquals(expected, Arrays.copyOfRange(memory, 2, 8), TOLERANCE);
        assertRefused(Status.INVALID_ARGUMENT, "offset is 3",
                () -> OpenCL.wrapTensor(ENGINE, ElementType.F32, buffer, 3, shape, null));
    }

    @Test
    void trainsBetweenEvents() {
        Tensor output = new Tensor(ENGINE, ElementType.F32, 2, 1, 3);
        runBehindAGate(events -> OpenCL.executeAfter(events, session, input, output));
        assertArrayEquals(expected, output.toArray(), TOLERANCE);

        float[] expectedGradient = new float[4];
        reference.backward(wave(6), expectedGradient);
        Tensor outputGradient = tensor(ENGINE, wave(6), 2, 1, 3);
        Tensor gradient = new Tensor(ENGINE, ElementType.F32, 2, 1, 2);
        runBehindAGate(
                events -> OpenCL.backwardAfter(events, session, null, outputGradient, gradient));
        assertArrayEquals(expectedGradient, gradient.toArray(), TOLERANCE);

        try (Record record = session.takeRecord()) {
            OpenCL.backward(session, record, outputGradient, null, CallFlag.ACCUMULATE);
        }
        reference.backward(wave(6), null, CallFlag.ACCUMULATE);
        assertArrayEquals(reference.getFlatGradient(), session.getFlatGradient(), TOLERANCE);
    }

    @Test
    void refusesWhatIsOnTheProcessor() {
        Tensor onHost = new Tensor(Engine.cpu(), ElementType.F32, 2, 1, 3);
        assertRefused(Status.INVALID_ARGUMENT, "output is in the host's memory",
                () -> OpenCL.execute(session, input, onHost));
        assertRefused(Status.INVALID_ARGUMENT, "the CPU's", () -> OpenCL.queue(reference));
        assertRefused(Status.INVALID_ARGUMENT, "context is NULL",
                () -> OpenCL.createEngine(0, DEVICE));
        assertRefused(Status.INVALID_STATE, "device's memory", input::address);
    }

    @Test
    void leavesTheJvmItsSignals() {
        assertThrows(ArithmeticException.class, () -> assertEquals(0, 7 / session.batch()));
    }

    private static void runBehindAGate(ToLongFunction<long[]> call) {
        long gate = clCreateUserEvent(CONTEXT, (int[]) null);
        long done = call.applyAsLong(new long[] {gate});
        int[] status = new int[1];
        clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, status, null);
        clSetUserEventStatus(gate, CL_COMPLETE);
        assertTrue(status[0] >= CL_SUBMITTED, "it started before its event");
        assertEquals(CL_SUCCESS, clWaitForEvents(done));
        assertEquals(CL_SUCCESS, clReleaseEvent(done));
        assertEquals(CL_SUCCESS, clReleaseEvent(gate));
    }
}
