package rnnc;

import java.nio.FloatBuffer;

/**
 * One array of a model's weights, in one convention, from {@link Model#weights}. Data is copied in,
 * and comes back out unchanged. A vector never set reads as zeros; a matrix never set is refused.
 */
public final class Weights {
    private final Model model;
    private final int layer;
    private final int directionIndex;
    private final int role;
    private final int convention;

    Weights(Model model, int layer, int directionIndex, Role role, Convention convention) {
        this.model = model;
        this.layer = layer;
        this.directionIndex = directionIndex;
        this.role = role.code();
        this.convention = convention.code();
    }

    /** {@return how many numbers it has; 0 if the layer has no such role} */
    public long count() {
        return query(Native.RNN_WEIGHTS_COUNT);
    }

    /** {@return whether it has been given values} */
    public boolean isSet() {
        return query(Native.RNN_WEIGHTS_ARE_SET) != 0;
    }

    /** Copies {@code data} in. */
    public void set(float[] data) {
        Native.rnn_model_set_weights(model, layer, directionIndex, role, convention, data);
    }

    /** Copies {@code data} in. */
    public void set(FloatBuffer data) {
        Native.rnn_model_set_weights(
                model, layer, directionIndex, role, convention, Buffers.read(data, "data"));
    }

    /**
     * Copies {@code data} in. In a static int8 model, an s8 tensor with no quantization of its own
     * holds a matrix's codes, under the scales; set those first.
     */
    public void set(Tensor data) {
        Native.rnn_model_set_weights_tensor(model, layer, directionIndex, role, convention, data);
    }

    /** {@return a copy of the values} */
    public float[] get() {
        float[] data = Buffers.floats(count());
        Native.rnn_model_get_weights(model, layer, directionIndex, role, convention, data);
        return data;
    }

    /** Copies the values into {@code data}. */
    public void get(FloatBuffer data) {
        Native.rnn_model_get_weights(
                model, layer, directionIndex, role, convention, Buffers.written(data, "data"));
    }

    /** Copies the values into {@code data}. */
    public void get(Tensor data) {
        Native.rnn_model_get_weights_tensor(model, layer, directionIndex, role, convention, data);
    }

    /**
     * Sets a matrix's scales for static int8: one for each output channel, or one for all. Until
     * then, each channel's largest weight gets the code 127.
     */
    public void setScales(float... scales) {
        Native.rnn_model_set_weight_scales(model, layer, directionIndex, role, convention, scales);
    }

    /** Fills {@code scales} with the static int8 scale of each output channel. */
    public void getScales(float[] scales) {
        Native.rnn_model_get_weight_scales(model, layer, directionIndex, role, convention, scales);
    }

    private long query(int key) {
        return Native.rnn_model_query_weights(model, layer, directionIndex, role, key);
    }
}
