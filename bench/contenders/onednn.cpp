// oneDNN as a contender: one primitive a layer, with its weights reordered ahead and a scratchpad
// of its own. The setting `layout` is "any", which lets it choose the weights' layout, or "plain".
#include "contender.hpp"

#include <oneapi/dnnl/dnnl.hpp>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;

memory::desc floats(const memory::dims &sizes, Tag tag) {
    return {sizes, memory::data_type::f32, tag};
}

std::span<float> values_of(const memory &array) {
    return {static_cast<float *>(array.get_data_handle()),
            array.get_desc().get_size() / sizeof(float)};
}

// A layer's arrays, by their DNNL_ARG_ keys.
using Arrays = std::map<int, memory>;

class OneDnn {
public:
    explicit OneDnn(const Problem &problem) : problem_(problem), layers_(problem.layers) {
        for (int layer = 0; layer < problem.layers; ++layer) {
            if (layer > 0)
                layers_[layer] = {
                    {DNNL_ARG_SRC_LAYER, layers_[layer - 1][DNNL_ARG_DST_LAYER]},
                    {DNNL_ARG_DIFF_SRC_LAYER, layers_[layer - 1][DNNL_ARG_DIFF_DST_LAYER]}};
            add_layer(layer);
        }
    }

    // Through the C API, which builds no list of arguments in a call.
    void call() {
        for (const auto &[primitive, arguments] : passes_)
            dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream_.get(),
                                                           static_cast<int>(arguments.size()),
                                                           arguments.data()),
                                    "execute");
    }

    void write_results() {
        // Calls add to the weights' gradients, and are not charged for clearing them.
        const memory gradient = layers_[0][DNNL_ARG_DIFF_WEIGHTS_ITER];
        if (problem_.trains) std::ranges::fill(values_of(gradient), 0.0F);
        call();
        problem_.write_result("output", values_of(layers_.back()[DNNL_ARG_DST_LAYER]));
        if (!problem_.trains) return;
        problem_.write_result("input_gradient", values_of(layers_[0][DNNL_ARG_DIFF_SRC_LAYER]));
        const memory::desc plain = floats(gradient.get_desc().get_dims(), Tag::ldigo);
        problem_.write_gradient("hidden_weights", 0, values_of(reordered(gradient, plain)));
    }

private:
    void add_layer(int layer) {
        const std::string &cell = problem_.cell;
        const int64_t directions = problem_.directions, gates = problem_.gates;
        const int64_t steps = problem_.steps, batch = problem_.batch, hidden = problem_.hidden;
        const Tag tag = problem_.setting("layout") == "any" ? Tag::any : Tag::ldigo;
        const memory::desc x = floats({steps, batch, problem_.inputs_of(layer)}, Tag::tnc);
        const memory::desc y = floats({steps, batch, directions * hidden}, Tag::tnc);
        const memory::desc h = floats({1, directions, batch, hidden}, Tag::ldnc);
        const memory::desc a = floats({steps, batch, 1}, Tag::tnc);
        const memory::desc b = floats({1, directions, bias_rows_, hidden}, Tag::ldgo);
        memory::desc w = floats({1, directions, problem_.inputs_of(layer), gates, hidden}, tag);
        memory::desc u = floats({1, directions, hidden, gates, hidden}, tag);
        using namespace dnnl;
        auto kind = problem_.trains ? prop_kind::forward_training : prop_kind::forward_inference;
        const auto way = directions == 2 ? rnn_direction::bidirectional_concat
                                         : rnn_direction::unidirectional_left2right;
        primitive_attr own;
        own.set_scratchpad_mode(scratchpad_mode::user);

        primitive_desc pass;
        if (cell == "lstm")
            pass = lstm_forward::primitive_desc(cpu_, kind, way, x, h, h, w, u, b, y, h, h, own);
        if (cell == "gru")
            pass = gru_forward::primitive_desc(cpu_, kind, way, x, h, w, u, b, y, h, own);
        if (cell == "lbr_gru")
            pass = lbr_gru_forward::primitive_desc(cpu_, kind, way, x, h, w, u, b, y, h, own);
        if (cell == "augru")
            pass = augru_forward::primitive_desc(cpu_, kind, way, x, h, a, w, u, b, y, h, own);
        if (cell == "vanilla")
            pass = vanilla_rnn_forward::primitive_desc(cpu_, kind, algorithm::eltwise_tanh, way, x,
                                                       h, w, u, b, y, h, own);
        add_pass(pass, layer, layer);
        if (!problem_.trains) return;

        kind = prop_kind::backward;
        w = floats(w.get_dims(), Tag::any);
        u = floats(u.get_dims(), Tag::any);
        dnnl_primitive_desc_t hint = nullptr;
        dnnl_primitive_desc_clone(&hint, pass.get());
        if (cell == "lstm")
            pass = lstm_backward::primitive_desc(cpu_, kind, way, x, h, h, w, u, b, y, h, h, x, h,
                                                 h, w, u, b, y, h, h,
                                                 lstm_forward::primitive_desc(hint), own);
        else
            pass = lbr_gru_backward::primitive_desc(cpu_, kind, way, x, h, w, u, b, y, h, x, h, w,
                                                    u, b, y, h,
                                                    lbr_gru_forward::primitive_desc(hint), own);
        add_pass(pass, layer, layer + 1); // between its forward pass and the backward passes below
    }

    // The pass gets each array that it asks for: the layer's own if that has the layout, or a new
    // one.
    void add_pass(const dnnl::primitive_desc &pass, int layer, int position) {
        std::vector<dnnl_exec_arg_t> arguments;
        for (int key = 1; key <= DNNL_ARG_DIFF_BIAS; ++key) {
            const memory::desc layout = pass.query_md(dnnl::query::exec_arg_md, key);
            if (layout.is_zero()) continue;
            memory &array = layers_[layer][key];
            if (!array || array.get_desc() != layout) array = first_values(key, layout, layer);
            arguments.push_back({key, array.get()});
        }
        passes_.emplace(passes_.begin() + position, dnnl::primitive(pass), arguments);
    }

    memory first_values(int key, const memory::desc &layout, int layer) {
        const auto weights = [&](const char *role) {
            const memory::desc plain = floats(layout.get_dims(), Tag::ldigo);
            return reordered(holding(plain, problem_.read(role, layer)), layout);
        };
        switch (key) {
        case DNNL_ARG_SRC_LAYER: return holding(layout, problem_.read("input"));
        case DNNL_ARG_SRC_ITER:
        case DNNL_ARG_SRC_ITER_C: return holding(layout, problem_.read("state"));
        case DNNL_ARG_AUGRU_ATTENTION: return holding(layout, problem_.read("attention"));
        case DNNL_ARG_WEIGHTS_LAYER: return weights("input_weights");
        case DNNL_ARG_WEIGHTS_ITER: return weights("hidden_weights");
        case DNNL_ARG_BIAS: return holding(layout, bias_of(layer));
        case DNNL_ARG_DIFF_DST_LAYER: return holding(layout, problem_.read("output_gradient"));
        default: return holding(layout, {});
        }
    }

    Floats bias_of(int layer) const {
        Floats bias;
        for (int direction = 0; direction < problem_.directions; ++direction) {
            std::ranges::copy(problem_.read("bias", layer, direction), std::back_inserter(bias));
            bias.resize((direction + 1) * bias_rows_ * problem_.hidden);
        }
        return bias;
    }

    memory holding(const memory::desc &layout, const Floats &values) {
        const memory &array = kept_.emplace_back(layout, cpu_);
        std::ranges::fill(values_of(array), 0.0F);
        std::ranges::copy(values, values_of(array).begin());
        return array;
    }

    memory reordered(memory source, const memory::desc &layout) {
        memory target = holding(layout, {});
        dnnl::reorder(source, target).execute(stream_, source, target);
        return target;
    }

    const Problem &problem_;
    // A linear-before-reset cell has a fourth row, which these problems leave at zero.
    const int64_t bias_rows_ = problem_.gates + (problem_.cell == "lbr_gru" ? 1 : 0);
    dnnl::engine cpu_{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream_{cpu_};
    std::vector<Arrays> layers_;
    std::vector<memory> kept_;
    std::vector<std::pair<dnnl::primitive, std::vector<dnnl_exec_arg_t>>> passes_;
};

} // namespace

int main(int argc, char **argv) { return serve<OneDnn>(argc, argv); }
