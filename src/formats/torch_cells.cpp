#include "formats/torch_cells.hpp"

#include <algorithm>

namespace rnnc {
namespace {

using Sizes = std::vector<int64_t>;
using Numbers = std::vector<float>;

// Without a model it only checks the tensors' shapes, and all that it reads is empty.
class Reader {
public:
    Reader(TorchModule &module, const TorchTensors &tensors, Model *model)
        : module_(module), tensors_(tensors), model_(model) {}

    bool has(const char *parameter) const { return tensors_.has(module_.key(parameter)); }

    const Sizes &shape(const char *parameter, size_t rank) const {
        const Sizes &sizes = tensors_.shape(module_.key(parameter));
        if (sizes.size() != rank || std::ranges::count(sizes, 0) != 0)
            fail(RNN_BAD_FILE, "tensor ", in_quotes(module_.key(parameter)), " is ",
                 shape_text(sizes), "; expected ", rank, " axes, none of them empty");
        return sizes;
    }

    void add_cell(int32_t cell, int64_t inputs, int64_t units,
                  std::initializer_list<std::pair<int32_t, int64_t>> options = {}) {
        module_.kind = TorchModule::Kind::recurrent;
        module_.cell = cell;
        module_.input_size = inputs;
        module_.hidden_size = module_.output_size = units;
        if (model_ == nullptr) return;
        layer_ = model_->add_recurrent(cell, units, 0, Direction::forward);
        for (const auto &[key, value] : options)
            model_->set_option(layer_, 0, key, static_cast<double>(value));
    }

    void add_dense(const char *parameter) {
        module_.output_size = shape(parameter, 2)[0];
        if (model_ != nullptr)
            layer_ = model_->add_dense(module_.output_size, ActivationKind::identity);
        take(Role::input_weights, parameter, {module_.output_size, module_.hidden_size});
    }

    Numbers read(const char *parameter, const Sizes &sizes) {
        use_tensor(module_, tensors_, module_.key(parameter), sizes);
        return model_ != nullptr ? tensors_.read(module_.key(parameter)) : Numbers();
    }
    void set(Role role, std::span<const float> values,
             Convention convention = Convention::pytorch) {
        if (model_ != nullptr) model_->set_weights(layer_, 0, role, convention, values);
    }
    void take(Role role, const char *parameter, const Sizes &sizes,
              Convention convention = Convention::pytorch) {
        set(role, read(parameter, sizes), convention);
    }
    void take_if_there(Role role, const char *parameter, int64_t size) {
        if (has(parameter)) take(role, parameter, {size});
    }

    void swap_middle_gates(Role role) {
        if (model_ == nullptr) return;
        const std::span<float> all = model_->weights_in_place(layer_, 0, role);
        std::ranges::swap_ranges(share_of(all, 1, 4), share_of(all, 2, 4));
    }

private:
    TorchModule &module_;
    const TorchTensors &tensors_;
    Model *model_;
    int layer_ = 0;
};

// Its matrices lie as Keras's do. So do a GRU's gates, but an LSTM has its candidate second.
void read_normalized(Reader &reader) {
    const bool is_lstm = reader.has("gamma_h");
    const int64_t inputs = reader.shape("kernel", 2)[0];
    const int64_t units = reader.shape("recurrent_kernel", 2)[0];
    const int64_t rows = (is_lstm ? 4 : 3) * units;
    reader.add_cell(is_lstm ? RNN_CELL_LN_LSTM : RNN_CELL_LN_GRU, inputs, units);
    reader.take(Role::input_weights, "kernel", {inputs, rows}, Convention::keras);
    reader.take(Role::hidden_weights, "recurrent_kernel", {units, rows}, Convention::keras);
    reader.take(Role::input_bias, "bias", {rows}, Convention::keras);
    const Numbers scales = reader.read("gamma", {2, rows});
    reader.set(Role::input_scale, share_of(std::span(scales), 0, 2), Convention::keras);
    reader.set(Role::hidden_scale, share_of(std::span(scales), 1, 2), Convention::keras);
    if (!is_lstm)
        return reader.take(Role::hidden_bias, "recurrent_bias", {rows}, Convention::keras);
    for (const Role role : {Role::input_weights, Role::hidden_weights, Role::input_bias,
                            Role::input_scale, Role::hidden_scale})
        reader.swap_middle_gates(role);
    reader.take(Role::normalization_weights, "gamma_h", {units});
    reader.take(Role::normalization_bias, "beta_h", {units});
}

constexpr const char *min_gru_key = "to_hidden_and_gate.weight";
constexpr const char *min_lstm_key = "to_hidden_and_f_i_gate.weight";

void read_minimal(Reader &reader) {
    const bool is_lstm = reader.has(min_lstm_key);
    const char *key = is_lstm ? min_lstm_key : min_gru_key;
    const int64_t gates = is_lstm ? 3 : 2;
    const Sizes &sizes = reader.shape(key, 2);
    reader.add_cell(is_lstm ? RNN_CELL_MIN_LSTM : RNN_CELL_MIN_GRU, sizes[1], sizes[0] / gates);
    reader.take(Role::input_weights, key, {sizes[0] / gates * gates, sizes[1]});
    if (reader.has("to_out.weight")) reader.add_dense("to_out.weight");
}

// The new axis i is the old axes[i].
Numbers permuted(const Numbers &values, const std::array<int64_t, 4> &sizes,
                 const std::array<size_t, 4> &axes) {
    const std::array<int64_t, 4> strides{sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3],
                                         sizes[3], 1};
    Numbers result(values.size());
    for (int64_t at = 0; at < std::ssize(result); ++at) {
        int64_t from = 0;
        for (int64_t place = 4, left = at; place-- > 0; left /= sizes[axes[place]])
            from += left % sizes[axes[place]] * strides[axes[place]];
        result[at] = values[from];
    }
    return result;
}

constexpr const char *slstm_key = "slstm_cell._recurrent_kernel_";

void read_slstm(Reader &reader) {
    const int64_t heads = reader.shape("zgate.weight", 3)[0];
    const int64_t size = reader.shape("zgate.weight", 3)[1];
    const int64_t units = heads * size;
    const int64_t taps =
        reader.has("conv1d.conv.weight") ? reader.shape("conv1d.conv.weight", 3)[2] : 0;
    reader.add_cell(RNN_CELL_SLSTM, units, units,
                    {{RNN_LAYER_TAPS, taps}, {RNN_LAYER_HEADS, heads}});
    if (taps != 0) reader.take(Role::convolution_weights, "conv1d.conv.weight", {units, 1, taps});
    if (taps != 0) reader.take_if_there(Role::convolution_bias, "conv1d.conv.bias", units);
    // The reference gives fgate's result to its input gate, and igate's to its forget gate.
    Numbers inputs;
    for (const char *gate : {"fgate.weight", "igate.weight", "zgate.weight", "ogate.weight"})
        std::ranges::copy(reader.read(gate, {heads, size, size}), std::back_inserter(inputs));
    reader.set(Role::input_weights, inputs);
    // Its two back ends each save a layout of their own.
    const Numbers bias = reader.read("slstm_cell._bias_", {4 * units});
    if (reader.shape(slstm_key, 3)[1] == size) {
        reader.set(Role::hidden_weights, permuted(reader.read(slstm_key, {heads, size, 4 * size}),
                                                  {heads, size, 4, size}, {2, 0, 3, 1}));
        reader.set(Role::input_bias, permuted(bias, {heads, 4, size, 1}, {1, 0, 2, 3}));
    } else {
        reader.set(Role::hidden_weights, permuted(reader.read(slstm_key, {heads, 4 * size, size}),
                                                  {heads, 4, size, size}, {1, 0, 2, 3}));
        reader.set(Role::input_bias, bias);
    }
    if (reader.has("group_norm.weight")) {
        Numbers scales = reader.read("group_norm.weight", {units});
        for (float &scale : scales) scale += 1;
        reader.set(Role::normalization_weights, scales);
    }
    reader.take_if_there(Role::normalization_bias, "group_norm.bias", units);
}

void read_mamba(Reader &reader) {
    const int64_t channels = reader.shape("A_log", 2)[0];
    const int64_t size = reader.shape("A_log", 2)[1];
    const int64_t inputs = reader.shape("in_proj.weight", 2)[1];
    const int64_t units = reader.shape("out_proj.weight", 2)[0];
    const int64_t taps = reader.shape("conv1d.weight", 3)[2];
    const int64_t rank = reader.shape("dt_proj.weight", 2)[1];
    if (channels % units != 0)
        fail(RNN_UNSUPPORTED, "a Mamba block has ", channels,
             " channels, which are no multiple of its ", counted(units, "unit"));
    reader.add_cell(RNN_CELL_MAMBA, inputs, units,
                    {{RNN_LAYER_TAPS, taps},
                     {RNN_LAYER_EXPANSION, channels / units},
                     {RNN_LAYER_STATE_SIZE, size},
                     {RNN_LAYER_RANK, rank}});
    reader.take(Role::input_weights, "in_proj.weight", {2 * channels, inputs});
    reader.take_if_there(Role::input_bias, "in_proj.bias", 2 * channels);
    reader.take(Role::convolution_weights, "conv1d.weight", {channels, 1, taps});
    reader.take_if_there(Role::convolution_bias, "conv1d.bias", channels);
    reader.take(Role::hidden_weights, "x_proj.weight", {rank + 2 * size, channels});
    reader.take(Role::step_weights, "dt_proj.weight", {channels, rank});
    reader.take(Role::step_bias, "dt_proj.bias", {channels});
    reader.take(Role::decay_weights, "A_log", {channels, size});
    reader.take(Role::skip_weights, "D", {channels});
    reader.take(Role::projection_weights, "out_proj.weight", {units, channels});
    reader.take_if_there(Role::hidden_bias, "out_proj.bias", units);
}

struct Reference {
    std::array<const char *, 2> marks; // a module that has both is one
    void (*read)(Reader &);
};
constexpr auto references = std::to_array<Reference>({
    {{"recurrent_kernel", "gamma"}, read_normalized},
    {{min_gru_key, min_gru_key}, read_minimal},
    {{min_lstm_key, min_lstm_key}, read_minimal},
    {{slstm_key, "zgate.weight"}, read_slstm},
    {{"A_log", "x_proj.weight"}, read_mamba},
});

const Reference *reference_of(const TorchModule &module, const TorchTensors &tensors) {
    for (const Reference &each : references)
        if (tensors.has(module.key(each.marks[0])) && tensors.has(module.key(each.marks[1])))
            return &each;
    return nullptr;
}

} // namespace

// No key of these cells has more than three parts.
std::optional<std::string> cell_around(const TorchTensors &tensors, std::string_view key) {
    for (int depth = 0; depth < 3 && !key.empty(); ++depth) {
        key = owner_of(key);
        if (reference_of({std::string(key)}, tensors) != nullptr) return std::string(key);
    }
    return std::nullopt;
}

bool read_reference_cell(TorchModule &module, const TorchTensors &tensors, Model *model) {
    const Reference *reference = reference_of(module, tensors);
    Reader reader(module, tensors, model);
    if (reference != nullptr) reference->read(reader);
    return reference != nullptr;
}

} // namespace rnnc
