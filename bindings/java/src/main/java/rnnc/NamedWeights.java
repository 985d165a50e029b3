package rnnc;

import java.util.ArrayList;
import java.util.List;

/**
 * What one of a model's arrays of weights was when it was asked.
 *
 * @param name a graph's own, or in a chain one such as "layers.0.0.input_weights"
 * @param shape in PyTorch's convention for a chain
 * @param isFrozen whether training leaves them alone; see {@link Model#freeze}
 */
public record NamedWeights(String name, List<Long> shape, boolean isFrozen) {
    @SuppressWarnings("try")
    static List<NamedWeights> list(Model model) {
        List<NamedWeights> all = new ArrayList<>();
        try (Lease unchanging = Resource.lease(model)) {
            for (Port port : Port.list(model, PortSide.WEIGHT_PORT)) {
                long isFrozen = Native.rnn_model_query_port(
                        model, port.side().code(), all.size(), Native.RNN_PORT_IS_FROZEN);
                all.add(new NamedWeights(port.name(), port.shape().orElseThrow(), isFrozen != 0));
            }
        }
        return List.copyOf(all);
    }
}
