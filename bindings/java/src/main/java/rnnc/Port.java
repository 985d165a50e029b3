package rnnc;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.LongStream;

/**
 * What one of a model's named inputs or outputs was when it was asked.
 *
 * @param name by which a tensor is bound to it
 * @param side whether it is an input or an output
 * @param type what holds its elements; F32 for an f64 port
 * @param shape as declared, with -1 for an open size; empty if even the rank is open. An input must
 *     have it, but an output has the shape that is computed.
 * @param carriedWith the name of its partner on the other side, after {@link Model#carry}
 * @param stepAxis from {@link Model#setStepAxis}
 * @param rowAxis from {@link Model#setRowAxis}
 */
public record Port(String name, PortSide side, ElementType type, Optional<List<Long>> shape,
        Optional<String> carriedWith, OptionalInt stepAxis, OptionalInt rowAxis) {
    /** Describes a port that has no axis of steps or rows. */
    public Port(String name, PortSide side, ElementType type, Optional<List<Long>> shape,
            Optional<String> carriedWith) {
        this(name, side, type, shape, carriedWith, OptionalInt.empty(), OptionalInt.empty());
    }

    /** {@return its name, type and shape, such as "audio f32 [-1, 512]"} */
    @Override
    public String toString() {
        String escaped = name.codePoints().mapToObj(letter -> Character.isISOControl(letter)
                ? "\\x%02x".formatted(letter) : Character.toString(letter)).collect(joining());
        return escaped + " " + type.shortName() + shape.map(sizes -> " " + sizes).orElse("");
    }

    @SuppressWarnings("try")
    static List<Port> list(Model model, PortSide side) {
        try (Lease unchanging = Resource.lease(model)) {
            return LongStream.range(0, Native.rnn_model_get_port_count(model, side.code()))
                    .mapToObj(index -> read(model, side, index)).toList();
        }
    }

    static OptionalInt axis(long answer) {
        return answer < 0 ? OptionalInt.empty() : OptionalInt.of((int) answer);
    }

    private static Port read(Model model, PortSide side, long index) {
        long type = Native.rnn_model_query_port(model, side.code(), index, Native.RNN_PORT_TYPE);
        long partner =
                Native.rnn_model_query_port(model, side.code(), index, Native.RNN_PORT_CARRIED_WITH);
        PortSide other = side == PortSide.INPUT_PORT ? PortSide.OUTPUT_PORT : PortSide.INPUT_PORT;
        return new Port(nameOf(model, side, index), side, Codes.find(ElementType.values(), type),
                shapeOf(model, side, index),
                partner < 0 ? Optional.empty() : Optional.of(nameOf(model, other, partner)),
                axis(Native.rnn_model_query_port(model, side.code(), index, Native.RNN_PORT_STEP_AXIS)),
                axis(Native.rnn_model_query_port(model, side.code(), index, Native.RNN_PORT_ROW_AXIS)));
    }

    private static String nameOf(Model model, PortSide side, long index) {
        byte[][] name = new byte[1][];
        Native.rnn_model_get_port_name(model, side.code(), index, name);
        return Text.decode(name[0]);
    }

    private static Optional<List<Long>> shapeOf(Model model, PortSide side, long index) {
        long rank = Native.rnn_model_query_port(model, side.code(), index, Native.RNN_PORT_RANK);
        if (rank < 0) return Optional.empty();
        long[] shape = new long[(int) rank];
        Native.rnn_model_get_port_shape(model, side.code(), index, shape);
        return Optional.of(LongStream.of(shape).boxed().toList());
    }
}
