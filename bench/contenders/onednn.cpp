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

class OneDnn {
public:
    explicit OneDnn(const Problem &problem) : problem_(problem) {
        const Tag weight_tag = problem.setting("layout") == "any" ? Tag::any : Tag::ldigo;
        output_ = holding(floats({problem_.steps, problem_.batch, problem_.inputs}, Tag::tnc),
                          problem.read("input"));
        if (trains_) input_gradient_ = output_gradient_ = holding(output_.get_desc());
        for (int layer = 0; layer < problem_.layers; ++layer) add_layer(layer, weight_tag);
        if (trains_)
            std::ranges::copy(problem.read("output_gradient"), values_of(output_gradient_).begin());
    }

    void call() {
        for (const auto &[primitive, arguments] : layers_)
            dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream_.get(),
                                                           static_cast<int>(arguments.size()),
                                                           arguments.data()),
                                    "execute");
    }

    void write_results() {
        if (trains_) std::ranges::fill(values_of(hidden_gradient_), 0.0F); // calls add to it
        call();
        problem_.write_result("output", values_of(output_));
        if (!trains_) return;
        problem_.write_result("input_gradient", values_of(input_gradient_));
        memory plain = holding(floats(hidden_gradient_.get_desc().get_dims(), Tag::ldigo));
        dnnl::reorder(hidden_gradient_, plain).execute(stream_, hidden_gradient_, plain);
        problem_.write_gradient("hidden_weights", 0, values_of(plain));
    }

private:
    memory holding(const memory::desc &layout, const Floats &values = {}) {
        const memory &made = kept_.emplace_back(layout, engine_);
        std::ranges::fill(values_of(made), 0.0F);
        std::ranges::copy(values, values_of(made).begin());
        return made;
    }

    memory reordered(const memory::desc &layout, const Floats &values) {
        memory plain = holding(floats(layout.get_dims(), Tag::ldigo), values);
        memory packed = holding(layout);
        dnnl::reorder(plain, packed).execute(stream_, plain, packed);
        return packed;
    }

    // A linear-before-reset cell has a fourth row, which these problems leave at zero.
    Floats bias_of(int layer, int64_t rows) const {
        Floats bias;
        for (int direction = 0; direction < problem_.directions; ++direction) {
            std::ranges::copy(problem_.read("bias", layer, direction), std::back_inserter(bias));
            bias.resize((direction + 1) * rows * problem_.hidden);
        }
        return bias;
    }

    void add_layer(int layer, Tag weight_tag) {
        const std::string &cell = problem_.cell;
        const int64_t directions = problem_.directions, gates = problem_.gates;
        const int64_t steps = problem_.steps, batch = problem_.batch, hidden = problem_.hidden;
        const int64_t bias_rows = gates + (cell == "lbr_gru" ? 1 : 0);
        const memory::desc x = output_.get_desc();
        const memory::desc y = floats({steps, batch, directions * hidden}, Tag::tnc);
        const memory::desc h = floats({1, directions, batch, hidden}, Tag::ldnc);
        const memory::desc a = floats({steps, batch, 1}, Tag::tnc);
        const memory::desc w =
            floats({1, directions, problem_.inputs_of(layer), gates, hidden}, weight_tag);
        const memory::desc u = floats({1, directions, hidden, gates, hidden}, weight_tag);
        const memory::desc b = floats({1, directions, bias_rows, hidden}, Tag::ldgo);
        const auto kind =
            trains_ ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
        const auto way = directions == 2 ? dnnl::rnn_direction::bidirectional_concat
                                         : dnnl::rnn_direction::unidirectional_left2right;
        dnnl::primitive_attr own;
        own.set_scratchpad_mode(dnnl::scratchpad_mode::user);

        dnnl::primitive_desc made;
        if (cell == "lstm")
            made = dnnl::lstm_forward::primitive_desc(engine_, kind, way, x, h, h, w, u, b, y, h, h,
                                                      own);
        if (cell == "gru")
            made = dnnl::gru_forward::primitive_desc(engine_, kind, way, x, h, w, u, b, y, h, own);
        if (cell == "lbr_gru")
            made =
                dnnl::lbr_gru_forward::primitive_desc(engine_, kind, way, x, h, w, u, b, y, h, own);
        if (cell == "augru")
            made = dnnl::augru_forward::primitive_desc(engine_, kind, way, x, h, a, w, u, b, y, h,
                                                       own);
        if (cell == "vanilla")
            made = dnnl::vanilla_rnn_forward::primitive_desc(
                engine_, kind, dnnl::algorithm::eltwise_tanh, way, x, h, w, u, b, y, h, own);

        std::vector<dnnl_exec_arg_t> arguments{
            {DNNL_ARG_SRC_LAYER, output_.get()},
            {DNNL_ARG_SRC_ITER, holding(h, problem_.read("state")).get()},
            {DNNL_ARG_DST_ITER, holding(h).get()},
            {DNNL_ARG_WEIGHTS_LAYER,
             reordered(made.weights_desc(0), problem_.read("input_weights", layer)).get()},
            {DNNL_ARG_WEIGHTS_ITER,
             reordered(made.weights_desc(1), problem_.read("hidden_weights", layer)).get()},
            {DNNL_ARG_BIAS, holding(b, bias_of(layer, bias_rows)).get()},
            {DNNL_ARG_SCRATCHPAD, holding(made.scratchpad_desc()).get()}};
        output_ = holding(y);
        arguments.push_back({DNNL_ARG_DST_LAYER, output_.get()});
        if (cell == "augru")
            arguments.push_back(
                {DNNL_ARG_AUGRU_ATTENTION, holding(a, problem_.read("attention")).get()});
        if (cell == "lstm") {
            arguments.push_back({DNNL_ARG_SRC_ITER_C, holding(h, problem_.read("state")).get()});
            arguments.push_back({DNNL_ARG_DST_ITER_C, holding(h).get()});
        }
        if (trains_)
            arguments.push_back({DNNL_ARG_WORKSPACE, holding(made.workspace_desc()).get()});
        layers_.emplace(layers_.begin() + layer, dnnl::primitive(made), arguments);
        if (!trains_) return;

        const auto any = [](const memory::desc &of) { return floats(of.get_dims(), Tag::any); };
        const auto back = dnnl::prop_kind::backward;
        dnnl_primitive_desc_t hint = nullptr;
        dnnl_primitive_desc_clone(&hint, made.get());
        if (cell == "lstm")
            made = dnnl::lstm_backward::primitive_desc(
                engine_, back, way, x, h, h, any(w), any(u), b, y, h, h, x, h, h, any(w), any(u), b,
                y, h, h, dnnl::lstm_forward::primitive_desc(hint), own);
        else
            made = dnnl::lbr_gru_backward::primitive_desc(
                engine_, back, way, x, h, any(w), any(u), b, y, h, x, h, any(w), any(u), b, y, h,
                dnnl::lbr_gru_forward::primitive_desc(hint), own);
        add_backward(layer, made, std::move(arguments));
    }

    // It adds to the weights' gradients, and is not charged for clearing them.
    void add_backward(int layer, const dnnl::primitive_desc &made,
                      std::vector<dnnl_exec_arg_t> arguments) {
        const auto layout = [&](int key) { return made.query_md(dnnl::query::exec_arg_md, key); };
        for (auto &[key, array] : arguments) {
            if (key == DNNL_ARG_SCRATCHPAD) array = holding(layout(key)).get();
            if (key == DNNL_ARG_WEIGHTS_LAYER)
                array = reordered(layout(key), problem_.read("input_weights", layer)).get();
            if (key == DNNL_ARG_WEIGHTS_ITER)
                array = reordered(layout(key), problem_.read("hidden_weights", layer)).get();
        }
        arguments.push_back({DNNL_ARG_DIFF_SRC_LAYER, output_gradient_.get()});
        for (const int key :
             {DNNL_ARG_DIFF_DST_LAYER, DNNL_ARG_DIFF_SRC_ITER, DNNL_ARG_DIFF_DST_ITER,
              DNNL_ARG_DIFF_SRC_ITER_C, DNNL_ARG_DIFF_DST_ITER_C, DNNL_ARG_DIFF_WEIGHTS_LAYER,
              DNNL_ARG_DIFF_WEIGHTS_ITER, DNNL_ARG_DIFF_BIAS}) {
            if (layout(key).is_zero()) continue;
            const memory array = holding(layout(key));
            arguments.push_back({key, array.get()});
            if (key == DNNL_ARG_DIFF_DST_LAYER) output_gradient_ = array;
            if (key == DNNL_ARG_DIFF_WEIGHTS_ITER && layer == 0) hidden_gradient_ = array;
        }
        layers_.emplace(layers_.begin() + layer + 1, dnnl::primitive(made), std::move(arguments));
    }

    const Problem &problem_;
    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream_{engine_};
    std::vector<memory> kept_;
    std::vector<std::pair<dnnl::primitive, std::vector<dnnl_exec_arg_t>>> layers_;
    bool trains_ = problem_.trains;
    memory output_;
    memory output_gradient_;
    memory input_gradient_;
    memory hidden_gradient_; // of the first layer
};

} // namespace

int main(int argc, char **argv) { return serve<OneDnn>(argc, argv); }
