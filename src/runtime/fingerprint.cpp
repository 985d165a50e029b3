#include "runtime/fingerprint.hpp"

#include "base/random.hpp"

#include <bit>

namespace rnnc {
namespace {

// size_t is narrower in WebAssembly, so its largest value cannot stand for none.
uint64_t number_of(std::optional<size_t> axis) { return axis ? *axis : UINT64_MAX; }

struct Fingerprint {
    template <class... Numbers>
    void add(Numbers... numbers) {
        key = random_key(key, numbers...);
    }
    void add_text(std::string_view text) { add(digest_of(std::as_bytes(std::span(text)))); }
    void add_integers(std::span<const int64_t> all) { add(digest_of(std::as_bytes(all))); }

    // Every plan pays for this, so of a large array it takes an even sample.
    void add_numbers(std::span<const float> numbers) {
        const size_t step = numbers.size() / 4096 | 1;
        uint64_t sum = 0;
        for (size_t at = 0; at < numbers.size(); at += step)
            sum += random_bits(std::bit_cast<uint32_t>(numbers[at]), at);
        add(sum, numbers.size());
    }

    void add_constant(const graph::Constant &constant) {
        add_integers(constant.shape);
        if (!constant.block) return;
        constant.block->holds_integers ? add_integers(constant.block->elements<int64_t>())
                                       : add_numbers(constant.block->elements<float>());
    }

    void add_network(const graph::Network &network) {
        for (const graph::Port &port : network.inputs)
            add(port.type, number_of(port.step_axis), number_of(port.row_axis));
        for (const graph::Initializer &each : network.initializers) add_constant(each.tensor);
        for (const graph::Node &node : network.nodes) {
            add_text(node.operator_name);
            for (const std::string &input : node.inputs) add_text(input);
            for (const std::string &output : node.outputs) add_text(output);
            for (const graph::Attribute &attribute : node.attributes) {
                add_text(attribute.name);
                add_integers(attribute.integers);
                add_numbers(attribute.numbers);
                add_constant(attribute.tensor);
                for (const std::string &text : attribute.texts) add_text(text);
                for (const graph::Network &inner : attribute.graphs) add_network(inner);
            }
        }
    }

    uint64_t key = 0;
};

} // namespace

uint64_t fingerprint_of(const Model &model, Precision precision) {
    Fingerprint print;
    print.add(precision);
    if (model.has_graph()) {
        print.add_network(model.ports()->network);
        for (const auto &[output, input] : model.ports()->carried) print.add(output, input);
    }
    const std::vector<Layer> &layers = model.structure().layers;
    for (int layer = 0; layer < std::ssize(layers); ++layer) {
        print.add(query_layer(layers[layer], RNN_LAYER_KIND), layers[layer].unit_count);
        for (const int earlier : layers[layer].more_inputs) print.add(earlier);
        if (layers[layer].is_recurrent())
            print.add(query_layer(layers[layer], RNN_LAYER_CELL),
                      query_layer(layers[layer], RNN_LAYER_DIRECTION));
        for (int direction = 0; direction < layers[layer].direction_count(); ++direction) {
            for (const int32_t key : model.option_keys(layer, direction))
                print.add(std::bit_cast<uint64_t>(model.option(layer, direction, key)));
            for (const auto &[role, weights] : model.parameters(layer, direction).weights)
                print.add_numbers(weights);
        }
    }
    return print.key;
}

} // namespace rnnc
