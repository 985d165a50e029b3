package rnnc;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;

/**
 * The states of a batch of sequences on one plan. One thread uses it at a time; a second gets
 * {@link Status#BUSY}.
 *
 * <p>An input is [steps, batch, input size], token ids are [steps, batch], and an output is [steps,
 * batch, output size], unless a {@link CallFlag} says otherwise. A short call works on the caller's
 * arrays, and a long one on copies, so that the collector never waits for long. Buffers are never
 * copied.
 *
 * <p>Any model also runs through its {@link Port}s, with {@link #run}. A graph that is no chain is
 * executed only if it has one input, one output and a step axis, and then gives {@link
 * Plan#outputSteps} for each {@link Plan#stepMultiple}. Where the sizes are equal, one array, buffer
 * or tensor may be both input and output.
 */
public final class Session extends Resource {
    /** In place of a row, for the saved state of the whole session. */
    public static final int ALL_ROWS = Native.RNN_ALL_ROWS;
    /** In place of a stop token. */
    public static final int NO_TOKEN = -1;

    final Sizes sizes;
    private final long shortCallPositions;
    private final Loans loans;

    /** Makes a session that holds the model's initial state. It keeps the plan's memory alive. */
    public Session(Plan plan) {
        this(Native.rnn_session_create(plan), plan);
    }

    Session(long address, Plan plan) {
        this(address, plan, new Loans());
    }

    private Session(long address, Plan plan, Loans loans) {
        super(address, loans::destroy);
        this.loans = loans;
        sizes = plan.sizes;
        shortCallPositions = sizes.shortCallPositions();
    }

    /** Runs the plan, and returns the output. */
    public float[] execute(int steps, int batch, float[] input, CallFlag... flags) {
        float[] output = sizes.newOutput(steps, batch, input.length, sizes.bitsOf(flags));
        execute(steps, batch, input, output, flags);
        return output;
    }

    /** Runs the plan into {@code output}. */
    public void execute(int steps, int batch, float[] input, float[] output, CallFlag... flags) {
        Objects.requireNonNull(input, "input");
        Objects.requireNonNull(output, "output");
        int bits = sizes.bitsOf(flags);
        if (isShort(steps, batch)) Native.execute_pinned(this, steps, batch, input, output, bits);
        else Native.rnn_execute(this, steps, batch, input, output, bits);
    }

    /** Runs the plan into {@code output}. */
    public void execute(
            int steps, int batch, FloatBuffer input, FloatBuffer output, CallFlag... flags) {
        Native.rnn_execute(this, steps, batch, Buffers.read(input, "input"),
                Buffers.written(output, "output"), sizes.bitsOf(flags));
    }

    /** Runs the plan on tensors of any type and layout. Token ids are a dense S32 tensor. */
    public void execute(Tensor input, Tensor output, CallFlag... flags) {
        Native.rnn_execute_tensors(this, input, output, sizes.bitsOf(flags));
    }

    /** Runs a plan that starts with an embedding, and returns the output. */
    public float[] executeTokens(int steps, int batch, int[] tokens, CallFlag... flags) {
        float[] output = sizes.newOutput(steps, batch, tokens.length, sizes.bitsOf(flags));
        executeTokens(steps, batch, tokens, output, flags);
        return output;
    }

    /** Runs a plan that starts with an embedding into {@code output}. */
    public void executeTokens(
            int steps, int batch, int[] tokens, float[] output, CallFlag... flags) {
        Objects.requireNonNull(tokens, "tokens");
        Objects.requireNonNull(output, "output");
        int bits = sizes.bitsOf(flags);
        if (isShort(steps, batch)) {
            Native.execute_tokens_pinned(this, steps, batch, tokens, output, bits);
        } else {
            Native.rnn_execute_tokens(this, steps, batch, tokens, output, bits);
        }
    }

    /** Runs a plan that starts with an embedding into {@code output}. */
    public void executeTokens(
            int steps, int batch, IntBuffer tokens, FloatBuffer output, CallFlag... flags) {
        Native.rnn_execute_tokens(this, steps, batch, Buffers.read(tokens, "tokens"),
                Buffers.written(output, "output"), sizes.bitsOf(flags));
    }

    /**
     * Sets how {@link #generate} draws from now on. The defaults are 1, 0, 1 and 0.
     *
     * @param temperature 0 takes the likeliest token
     * @param topK only this many of the likeliest tokens are kept, or all for 0
     * @param topP of those, the fewest that reach this share are kept
     * @param seed the draws follow from it, and from their number since it was given
     */
    public void setSampling(double temperature, int topK, double topP, long seed) {
        Native.rnn_session_set_sampling(this, temperature, topK, topP, seed);
    }

    /**
     * Runs a token model on a prompt and then on its own output, and returns the tokens drawn. They
     * end after {@code stopToken}, which may be {@link #NO_TOKEN}. The last has not been run, so it
     * is the prompt with which {@link CallFlag#CONTINUE} goes on. A graph takes the tokens at its
     * input of integers that is not bound.
     */
    public int[] generate(int[] prompt, int maxTokens, int stopToken, CallFlag... flags) {
        int[] tokens = Rows.allocate(1, maxTokens);
        return Arrays.copyOf(tokens, generate(prompt, tokens, stopToken, flags));
    }

    /** Generates into {@code tokens}, fills the rest with -1, and returns how many it drew. */
    public int generate(int[] prompt, int[] tokens, int stopToken, CallFlag... flags) {
        return generateInto(prompt, tokens, stopToken, flags);
    }

    /** Generates into {@code tokens}, fills the rest with -1, and returns how many it drew. */
    public int generate(IntBuffer prompt, IntBuffer tokens, int stopToken, CallFlag... flags) {
        return generateInto(
                Buffers.read(prompt, "prompt"), Buffers.written(tokens, "tokens"), stopToken, flags);
    }

    /**
     * {@return the likeliest sequences after a prompt, the best first} There are fewer than were
     * asked for if no more are possible. The session is left as after {@link #reset()}.
     */
    @SuppressWarnings("try")
    public List<Hypothesis> beamSearch(
            int[] prompt, int maxTokens, BeamSearch search, CallFlag... flags) {
        Objects.requireNonNull(prompt, "prompt");
        int bits = CallFlag.combine(flags) & ~Native.RNN_AS_MODEL;
        try (Lease lease = lease(this); BoundTensors.Use use = loans.bound.beginUse()) {
            return search.run(this, prompt, maxTokens, bits);
        }
    }

    /**
     * Makes every run read a tensor, until another or null is bound. The session keeps its memory
     * alive meanwhile, even if it is closed.
     */
    public void bindInput(String name, Tensor tensor) {
        loans.bound.bindInput(this, name, tensor);
    }

    /**
     * Makes every run write a tensor, which is kept as by {@link #bindInput}. It may be the very
     * tensor of an input, but overlaps no other. An output need not be bound.
     */
    public void bindOutput(String name, Tensor tensor) {
        loans.bound.bindOutput(this, name, tensor);
    }

    /** Finds now the sizes, memory and code that runs on the bound inputs need. No state changes. */
    public void prepare() {
        loans.bound.use(this, () -> Native.rnn_session_prepare(this));
    }

    /**
     * Runs the plan on the bound tensors. The carried states start afresh, unless it has {@link
     * CallFlag#CONTINUE}. A run that fails leaves them as they were. The other flags are {@link
     * CallFlag#USE_LENGTHS}, {@link CallFlag#FLUSH} and {@link CallFlag#NO_RECORD}.
     */
    public void run(CallFlag... flags) {
        int bits = CallFlag.combine(flags) & ~Native.RNN_AS_MODEL;
        loans.bound.use(this, () -> Native.rnn_session_run(this, bits));
    }

    /**
     * {@return a new tensor with what the last run gave an unbound output} After {@link
     * #prepare} it holds zeros, in the shape that the next run will give.
     */
    public Tensor copyOutput(String name) {
        return new Tensor(Native.rnn_session_copy_output(this, name), null);
    }

    /** {@return where a stream's output has its steps, once the session is prepared or has run} */
    public StreamOutput streamOutput(String name) {
        return StreamOutput.read(key -> Native.rnn_session_query_output(this, name, key));
    }

    /** Copies the state that is carried to an input into {@code value}. */
    public void getCarried(String input, Tensor value) {
        Native.rnn_session_get_carried(this, input, value);
    }

    /** Sets the state carried to an input. The next run then needs {@link CallFlag#CONTINUE}. */
    public void setCarried(String input, Tensor value) {
        Native.rnn_session_set_carried(this, input, value);
    }

    /** Allocates now all that calls up to these sizes need, unless they record. */
    public void reserve(int maxSteps, int maxBatch) {
        Native.rnn_session_reserve(this, maxSteps, maxBatch);
    }

    /**
     * Makes calls on the CPU, and optimizer steps, use at most {@code threads}: the calling one,
     * and the rest from {@code pool} in place of OpenMP's. A pool that is busy or throws costs a
     * call nothing but threads. Null, with 0 threads, goes back to OpenMP.
     */
    public void setThreadPool(Executor pool, int threads) {
        loans.setThreadPool(this, pool, threads);
    }

    /**
     * Makes calls on the CPU work in a direct buffer, which the session keeps alive. One that needs
     * more is refused; see {@link Plan#scratchBytes}. Sessions that never run at once may share it.
     * Null goes back to the session's own memory.
     */
    public void setScratch(ByteBuffer memory) {
        loans.setScratch(
                this, memory == null ? null : Buffers.written(inNativeOrder(memory), "memory"));
    }

    /** Returns every state to the model's initial one, and leaves the number of rows open. */
    public void reset() {
        reset(0);
    }

    /** Returns every state to the model's initial one, for this many rows. */
    public void reset(int batch) {
        Native.rnn_session_reset(this, batch);
    }

    /** Returns one row's states to the initial ones, in every layer. */
    public void resetRow(int row) {
        Native.rnn_session_reset_row(this, row);
    }

    /** {@return all the states: those of its layers, its carried ports and its stream} */
    public byte[] saveState() {
        return saveState(ALL_ROWS);
    }

    /** {@return all the states of one row, or of {@link #ALL_ROWS}} */
    public byte[] saveState(int row) {
        byte[] saved = new byte[Buffers.length(savedBytes(row))];
        // These calls may read the bound inputs, to find the form of a stream that has not begun.
        loans.bound.use(this, () -> Native.rnn_session_save_state(this, row, saved));
        return saved;
    }

    /** Saves into a direct buffer that has exactly {@link #savedBytes} remaining. */
    public void saveState(ByteBuffer saved, int row) {
        Buffer memory = Buffers.written(inNativeOrder(saved), "saved");
        loans.bound.use(this, () -> Native.rnn_session_save_state(this, row, memory));
    }

    /** {@return the size of the saved state of one row, or of {@link #ALL_ROWS}} */
    public long savedBytes(int row) {
        long[] count = new long[1];
        loans.bound.use(this, () -> count[0] = Native.rnn_session_get_saved_bytes(this, row));
        return count[0];
    }

    /**
     * Takes what any session on a plan of the same model, precision and axes has saved. The next
     * call then needs {@link CallFlag#CONTINUE}.
     */
    public void restoreState(byte[] saved) {
        restoreState(saved, ALL_ROWS);
    }

    /** As {@link #restoreState(byte[])}, for one row, which may have been any other. */
    public void restoreState(byte[] saved, int row) {
        Objects.requireNonNull(saved, "saved");
        loans.bound.use(this, () -> Native.rnn_session_restore_state(this, row, saved));
    }

    /** As {@link #restoreState(byte[], int)}, from a direct buffer's remaining bytes. */
    public void restoreState(ByteBuffer saved, int row) {
        Buffer memory = Buffers.remaining(saved, ByteOrder.nativeOrder(), "saved");
        loans.bound.use(this, () -> Native.rnn_session_restore_state(this, row, memory));
    }

    /** Sets each row's length, for calls with {@link CallFlag#USE_LENGTHS}, until replaced. */
    public void setLengths(int... lengths) {
        Native.rnn_session_set_lengths(this, lengths);
    }

    /** Sets one value per step and row, in the input's layout, until replaced. */
    public void setAttention(float[] attention) {
        Native.rnn_session_set_attention(this, attention);
    }

    /** Sets one value per step and row, in the input's layout, until replaced. */
    public void setAttention(FloatBuffer attention) {
        Native.rnn_session_set_attention(this, Buffers.read(attention, "attention"));
    }

    /** {@return a state, for {@link #batch} rows, or for one while their number is open} */
    public float[] getState(int layer, State which) {
        float[] data = sizes.newState(layer, which, Math.max(batch(), 1));
        getState(layer, which, data);
        return data;
    }

    /** Copies a state into {@code data}. */
    public void getState(int layer, State which, float[] data) {
        Native.rnn_session_get_state(this, layer, which.code(), data);
    }

    /** Copies a state into {@code data}. */
    public void getState(int layer, State which, Tensor data) {
        Native.rnn_session_get_state_tensor(this, layer, which.code(), data);
    }

    /** Sets a state. The next call then needs {@link CallFlag#CONTINUE}. */
    public void setState(int layer, State which, float[] data) {
        Native.rnn_session_set_state(this, layer, which.code(), data);
    }

    /** Sets a state. The next call then needs {@link CallFlag#CONTINUE}. */
    public void setState(int layer, State which, Tensor data) {
        Native.rnn_session_set_state_tensor(this, layer, which.code(), data);
    }

    /** {@return one row's state, as [directions, width]} */
    public float[] getRowState(int layer, State which, int row) {
        float[] data = sizes.newState(layer, which, 1);
        getRowState(layer, which, row, data);
        return data;
    }

    /** Copies one row's state into {@code data}. */
    public void getRowState(int layer, State which, int row, float[] data) {
        Native.rnn_session_get_row_state(this, layer, which.code(), row, data);
    }

    /** Sets one row's state, so that a stream can join a batch. */
    public void setRowState(int layer, State which, int row, float[] data) {
        Native.rnn_session_set_row_state(this, layer, which.code(), row, data);
    }

    /** {@return the states' number of rows; 0 while it is open} */
    public int batch() {
        return (int) query(Native.RNN_SESSION_BATCH);
    }

    /** {@return its {@link Plan#delay}, even where that depends on what is bound} */
    public int delay() {
        return (int) query(Native.RNN_SESSION_DELAY);
    }

    /** {@return its {@link Plan#stepMultiple}, even where that depends on what is bound} */
    public int stepMultiple() {
        return (int) query(Native.RNN_SESSION_STEP_MULTIPLE);
    }

    /** {@return the size of its states, scratch memory, gradients and record} */
    public long bytes() {
        return query(Native.RNN_SESSION_BYTES);
    }

    /** {@return how many threads the last call ran on} */
    public int lastThreads() {
        return (int) query(Native.RNN_SESSION_LAST_THREADS);
    }

    /** {@return with {@link Options#profile}, a table of each kernel's time since the last table} */
    public String takeProfile() {
        byte[][] table = new byte[1][];
        Native.rnn_session_take_profile(this, table);
        return Text.decode(table[0]);
    }

    /** {@return the size of its record; 0 while it holds none} */
    public long recordBytes() {
        return query(Native.RNN_SESSION_RECORD_BYTES);
    }

    /** Makes calls that record drop outputs between recurrent layers, as PyTorch's dropout does. */
    public void setDropout(double probability, long seed) {
        Native.rnn_session_set_dropout(this, probability, seed);
    }

    /**
     * {@return the last call's mean loss, over the steps within its lengths} {@code gradient} gets
     * its gradient; it may be null, or the output itself.
     */
    public double meanSquaredError(float[] output, float[] target, float[] gradient) {
        double[] loss = new double[1];
        Native.rnn_mean_squared_error(this, output, target, gradient, loss);
        return loss[0];
    }

    /** As {@link #meanSquaredError(float[], float[], float[])}. */
    public double meanSquaredError(FloatBuffer output, FloatBuffer target, FloatBuffer gradient) {
        double[] loss = new double[1];
        Native.rnn_mean_squared_error(this, Buffers.read(output, "output"),
                Buffers.read(target, "target"), Buffers.written(gradient, "gradient"), loss);
        return loss[0];
    }

    /** As {@link #meanSquaredError(float[], float[], float[])}, for any loss. */
    public double loss(Loss kind, float[] output, float[] target, float[] gradient) {
        return loss(kind, output, target, gradient, null, null);
    }

    /** As {@link #meanSquaredError(float[], float[], float[])}, for any loss. */
    public double loss(Loss kind, FloatBuffer output, FloatBuffer target, FloatBuffer gradient) {
        return loss(kind, output, target, gradient, null, null);
    }

    /**
     * As {@link #loss(Loss, float[], float[], float[])}. The parameters are null, one for all of a
     * step's outputs, or one for each; and likewise the weights. A weight multiplies its output's
     * loss, but in the binary cross-entropy only that of the positive class.
     */
    public double loss(Loss kind, float[] output, float[] target, float[] gradient,
            float[] parameters, float[] weights) {
        double[] loss = new double[1];
        Native.rnn_loss(this, kind.code(), output, target, parameters, weights, gradient, loss);
        return loss[0];
    }

    /** As {@link #loss(Loss, float[], float[], float[], float[], float[])}. */
    public double loss(Loss kind, FloatBuffer output, FloatBuffer target, FloatBuffer gradient,
            float[] parameters, float[] weights) {
        double[] loss = new double[1];
        Native.rnn_loss(this, kind.code(), Buffers.read(output, "output"),
                Buffers.read(target, "target"), parameters, weights,
                Buffers.written(gradient, "gradient"), loss);
        return loss[0];
    }

    /**
     * {@return the last call's mean loss} A negative label leaves its step out. The output is taken
     * through a softmax, unless the model ends in one. {@code gradient} may be null, or the output.
     */
    public double crossEntropy(float[] output, int[] labels, float[] gradient) {
        double[] loss = new double[1];
        Native.rnn_cross_entropy(this, output, labels, gradient, loss);
        return loss[0];
    }

    /** As {@link #crossEntropy(float[], int[], float[])}. */
    public double crossEntropy(FloatBuffer output, IntBuffer labels, FloatBuffer gradient) {
        double[] loss = new double[1];
        Native.rnn_cross_entropy(this, Buffers.read(output, "output"),
                Buffers.read(labels, "labels"), Buffers.written(gradient, "gradient"), loss);
        return loss[0];
    }

    /**
     * As {@link #crossEntropy(float[], int[], float[])}, with a weight for each label, or null, and
     * label smoothing from 0 to 1, both as in PyTorch.
     */
    public double crossEntropy(
            float[] output, int[] labels, float[] gradient, float[] weights, double smoothing) {
        double[] loss = new double[1];
        Native.rnn_weighted_cross_entropy(this, output, labels, weights, smoothing, gradient, loss);
        return loss[0];
    }

    /** As {@link #crossEntropy(float[], int[], float[], float[], double)}. */
    public double crossEntropy(FloatBuffer output, IntBuffer labels, FloatBuffer gradient,
            float[] weights, double smoothing) {
        double[] loss = new double[1];
        Native.rnn_weighted_cross_entropy(this, Buffers.read(output, "output"),
                Buffers.read(labels, "labels"), weights, smoothing,
                Buffers.written(gradient, "gradient"), loss);
        return loss[0];
    }

    /** Differentiates the last recorded call, without the input's gradient. */
    public void backward(float[] outputGradient) {
        // It takes no flags, since backward(gradient, null) would then pass its null as those.
        backward(outputGradient, null);
    }

    /** Differentiates the last recorded call. {@code inputGradient} may be null. */
    public void backward(float[] outputGradient, float[] inputGradient, CallFlag... flags) {
        Native.rnn_backward(this, outputGradient, inputGradient, CallFlag.combine(flags));
    }

    /** Differentiates the last recorded call. {@code inputGradient} may be null. */
    public void backward(FloatBuffer outputGradient, FloatBuffer inputGradient, CallFlag... flags) {
        Native.rnn_backward(this, Buffers.read(outputGradient, "outputGradient"),
                Buffers.written(inputGradient, "inputGradient"), CallFlag.combine(flags));
    }

    /** Differentiates the last recorded call. {@code inputGradient} may be null. */
    public void backward(Tensor outputGradient, Tensor inputGradient, CallFlag... flags) {
        Native.rnn_backward_tensors(
                this, null, outputGradient, inputGradient, CallFlag.combine(flags));
    }

    /** Differentiates a call from any session on the plan. {@code inputGradient} may be null. */
    public void backward(
            Record record, float[] outputGradient, float[] inputGradient, CallFlag... flags) {
        Native.rnn_backward_record(
                this, record, outputGradient, inputGradient, CallFlag.combine(flags));
    }

    /** Differentiates a call from any session on the plan. {@code inputGradient} may be null. */
    public void backward(Record record, FloatBuffer outputGradient, FloatBuffer inputGradient,
            CallFlag... flags) {
        Native.rnn_backward_record(this, record, Buffers.read(outputGradient, "outputGradient"),
                Buffers.written(inputGradient, "inputGradient"), CallFlag.combine(flags));
    }

    /** Differentiates a call from any session on the plan. {@code inputGradient} may be null. */
    public void backward(
            Record record, Tensor outputGradient, Tensor inputGradient, CallFlag... flags) {
        Native.rnn_backward_tensors(this, Objects.requireNonNull(record, "record"), outputGradient,
                inputGradient, CallFlag.combine(flags));
    }

    /**
     * Makes {@link #runBackward} read an output's gradient, or write that of an input or of weights.
     * The tensor is kept as by {@link #bindInput}. Carried ports have gradients too, and an output
     * without one counts as zeros.
     */
    public void bindGradient(PortSide side, String name, Tensor gradient) {
        loans.bound.bindGradient(this, side, name, gradient);
    }

    /**
     * Differentiates the last recorded {@link #run} of a graph that is no chain. Copy the outputs
     * that were not bound first. The only flag is {@link CallFlag#ACCUMULATE}.
     */
    public void runBackward(CallFlag... flags) {
        int bits = CallFlag.combine(flags);
        loans.bound.use(this, () -> Native.rnn_session_run_backward(this, null, bits));
    }

    /** As {@link #runBackward(CallFlag...)}, for a run from any session on the plan. */
    public void runBackward(Record record, CallFlag... flags) {
        Objects.requireNonNull(record, "record");
        int bits = CallFlag.combine(flags);
        loans.bound.use(this, () -> Native.rnn_session_run_backward(this, record, bits));
    }

    /** Moves the last call's record out, so that later calls do not replace it. */
    public Record takeRecord() {
        return new Record(Native.rnn_session_take_record(this));
    }

    /** Copies the gradient of one array of weights into {@code data}. */
    public void getGradient(
            int layer, int directionIndex, Role role, Convention convention, float[] data) {
        Native.rnn_session_get_gradient(
                this, layer, directionIndex, role.code(), convention.code(), data);
    }

    /** Copies the gradient of one array of weights into {@code data}. */
    public void getGradient(
            int layer, int directionIndex, Role role, Convention convention, Tensor data) {
        Native.rnn_session_get_gradient_tensor(
                this, layer, directionIndex, role.code(), convention.code(), data);
    }

    /** Copies the attention's gradient into {@code data}, in the attention's layout. */
    public void getAttentionGradient(float[] data) {
        Native.rnn_session_get_attention_gradient(this, data);
    }

    /**
     * {@return all the weights' gradients in PyTorch's convention} They are in the order of {@link
     * Model#namedWeights}.
     */
    public float[] getFlatGradient() {
        float[] data = Buffers.floats(sizes.parameters());
        Native.rnn_session_get_flat_gradient(this, data);
        return data;
    }

    /** Copies all the weights' gradients into {@code data}. */
    public void getFlatGradient(FloatBuffer data) {
        Native.rnn_session_get_flat_gradient(this, Buffers.written(data, "data"));
    }

    /** Replaces all the weights' gradients, as after an all-reduce. */
    public void setFlatGradient(float[] data) {
        Native.rnn_session_set_flat_gradient(this, data);
    }

    /** Replaces all the weights' gradients, as after an all-reduce. */
    public void setFlatGradient(FloatBuffer data) {
        Native.rnn_session_set_flat_gradient(this, Buffers.read(data, "data"));
    }

    @Override
    String summary() {
        return Layer.summarize(sizes.layers(), sizes.chainInput());
    }

    /** For memory that holds nothing that Java reads, so that its byte order does not matter. */
    private static ByteBuffer inNativeOrder(ByteBuffer memory) {
        return memory.duplicate().order(ByteOrder.nativeOrder());
    }

    @SuppressWarnings("try")
    private int generateInto(Object prompt, Object tokens, int stopToken, CallFlag[] flags) {
        Objects.requireNonNull(prompt, "prompt");
        Objects.requireNonNull(tokens, "tokens");
        int bits = CallFlag.combine(flags) & ~Native.RNN_AS_MODEL;
        try (Lease lease = lease(this); BoundTensors.Use use = loans.bound.beginUse()) {
            return (int) Native.rnn_generate(this, prompt, stopToken, tokens, bits);
        }
    }

    private boolean isShort(int steps, int batch) {
        // A pool is Java code, which cannot run while arrays are pinned.
        return (long) Math.max(steps, 1) * Math.max(batch, 1) <= shortCallPositions
                && !loans.hasThreadPool();
    }

    private long query(int key) {
        return Native.rnn_session_query(this, key);
    }
}
