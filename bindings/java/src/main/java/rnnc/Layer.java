package rnnc;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;

/** What one layer of a model or a plan was when it was asked. A size that it lacks is 0. */
public final class Layer {
    interface Query {
        long of(int layer, int key);
    }

    private final LayerKind kind;
    private final Cell cell;
    private final Direction direction;
    private final Precision precision;
    private final int inputSize;
    private final int outputSize;
    private final int directionCount;
    private final int hiddenSize;
    private final int projectionSize;
    private final int hiddenStateSize;
    private final int cellStateSize;
    private final int span;

    private Layer(IntToLongFunction query, Precision precision) {
        kind = Codes.find(LayerKind.values(), query.applyAsLong(Native.RNN_LAYER_KIND));
        long cellCode = query.applyAsLong(Native.RNN_LAYER_CELL);
        cell = cellCode == 0 ? null : Codes.find(Cell.values(), cellCode);
        long directionCode = query.applyAsLong(Native.RNN_LAYER_DIRECTION);
        direction = directionCode == 0 ? null : Codes.find(Direction.values(), directionCode);
        this.precision = precision;
        inputSize = (int) query.applyAsLong(Native.RNN_LAYER_INPUT_SIZE);
        outputSize = (int) query.applyAsLong(Native.RNN_LAYER_OUTPUT_SIZE);
        directionCount = (int) query.applyAsLong(Native.RNN_LAYER_DIRECTION_COUNT);
        hiddenSize = (int) query.applyAsLong(Native.RNN_LAYER_HIDDEN_SIZE);
        projectionSize = (int) query.applyAsLong(Native.RNN_LAYER_PROJECTION_SIZE);
        hiddenStateSize = (int) query.applyAsLong(Native.RNN_LAYER_HIDDEN_STATE_SIZE);
        cellStateSize = (int) query.applyAsLong(Native.RNN_LAYER_CELL_STATE_SIZE);
        span = (int) query.applyAsLong(Native.RNN_LAYER_SPAN);
    }

    static List<Layer> list(long count, Query query, boolean isPlanned) {
        return IntStream.range(0, (int) count).mapToObj(layer -> {
            Precision precision = isPlanned
                    ? Codes.find(Precision.values(), query.of(layer, Native.RNN_LAYER_PRECISION))
                    : null;
            return new Layer(key -> query.of(layer, key), precision);
        }).toList();
    }

    /** Only a graph that is no chain has no input size. */
    static String summarize(List<Layer> layers, int inputSize) {
        return inputSize == 0 ? "graph" : layers.toString();
    }

    static String summarize(
            List<Layer> layers, int inputSize, Precision precision, Set<CallFlag> flags) {
        return summarize(layers, inputSize)
                + ", " + precision.shortName() + (flags.isEmpty() ? "" : ", " + flags);
    }

    /** {@return its kind and sizes, such as "lstm 40 -> 128"} */
    @Override
    public String toString() {
        String name = cell == null ? kind.shortName() : cell.shortName();
        if (cell != null && direction != Direction.FORWARD) name += " " + direction.shortName();
        return name + " " + inputSize + " -> " + outputSize;
    }

    /** {@return what it does} */
    public LayerKind kind() {
        return kind;
    }

    /** {@return its cell, if it is recurrent} */
    public Optional<Cell> cell() {
        return Optional.ofNullable(cell);
    }

    /** {@return its direction, if it is recurrent} */
    public Optional<Direction> direction() {
        return Optional.ofNullable(direction);
    }

    /** {@return the precision of its products, if it is a plan's} */
    public Optional<Precision> precision() {
        return Optional.ofNullable(precision);
    }

    /** {@return the width that each direction reads} */
    public int inputSize() {
        return inputSize;
    }

    /** {@return the width of its output} */
    public int outputSize() {
        return outputSize;
    }

    /** {@return 2 if it is bidirectional, else 1} */
    public int directionCount() {
        return directionCount;
    }

    /** {@return its number of hidden units} */
    public int hiddenSize() {
        return hiddenSize;
    }

    /** {@return the width of an LSTM's projection} */
    public int projectionSize() {
        return projectionSize;
    }

    /** {@return the width of its hidden state, per direction and row} */
    public int hiddenStateSize() {
        return hiddenStateSize;
    }

    /** {@return the width of its cell state, per direction and row} */
    public int cellStateSize() {
        return cellStateSize;
    }

    /** {@return the number of layers that a residual one goes round} */
    public int span() {
        return span;
    }
}
