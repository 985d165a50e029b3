// The part of Training that hands gradients in and out.
#include "model/constants.hpp"
#include "runtime/training.hpp"

#include <algorithm>

namespace rnnc {

void Training::check_differentiated() const {
    if (!has_differentiated_)
        fail(RNN_INVALID_STATE, "the session has no such gradient yet; call rnn_backward first");
}

WeightGradients &Training::gradients() const {
    if (!has_gradients_) check_differentiated();
    return *gradients_;
}

int64_t Training::checked_rows(int layer, StateGradient which, int64_t count) const {
    const Structure &structure = plan().structure();
    const int64_t width = structure.checked_state_size(layer, which.state);
    const int64_t directions = structure.layers[layer].direction_count();
    if (count == 0 || count % (directions * width) != 0)
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ",
             counted(directions, "direction"), " x the batch x ", width, " for the ",
             constant_name(which.constant), " of ", structure.mention(layer));
    return count / (directions * width);
}

void Training::set_state_gradient(int layer, StateGradient which, std::span<const float> data) {
    if (!which.is_final)
        fail(RNN_INVALID_ARGUMENT, "the ", constant_name(which.constant),
             " is a result of rnn_backward, and cannot be set");
    checked_rows(layer, which, std::ssize(data));
    final_states_[layer][plan().structure().layers[layer].state_index(which.state)].assign(
        data.begin(), data.end());
}

void Training::forget_final_gradients() {
    for (StateGradients &layer : final_states_)
        for (std::vector<float> &state : layer) state.clear();
}

void Training::get_state_gradient(int layer, StateGradient which, std::span<float> data) const {
    const int64_t rows = checked_rows(layer, which, std::ssize(data));
    if (!which.is_final) check_differentiated();
    const std::vector<float> &held =
        (which.is_final ? final_states_ : trainer_->call_gradients().initial_states)
            [layer][plan().structure().layers[layer].state_index(which.state)];
    if (!held.empty() && held.size() != data.size())
        fail(RNN_INVALID_ARGUMENT, "count is ", data.size(), "; expected ", held.size(),
             ", since the ", constant_name(which.constant), " has ",
             counted(std::ssize(held) / (std::ssize(data) / rows), "row"));
    std::fill(std::ranges::copy(held, data.begin()).out, data.end(), 0.0F);
}

void Training::get_attention_gradient(std::span<float> data) const {
    if (!plan().structure().uses_attention())
        fail(RNN_INVALID_STATE, "there is no attention: the plan has no AUGRU layer");
    check_differentiated();
    const std::vector<float> &held = trainer_->call_gradients().attention;
    if (data.size() != held.size())
        fail(RNN_INVALID_ARGUMENT, "count is ", data.size(), "; expected ", held.size(),
             ", the steps x batch of the call that was differentiated");
    std::ranges::copy(held, data.begin());
}

void Training::get_gradient(int layer, int direction_index, Role role, Convention convention,
                            std::span<float> data) const {
    plan().structure().checked_shape(layer, direction_index, role, std::ssize(data));
    const std::optional<size_t> entry = plan().table().find(layer, direction_index, role);
    if (!entry)
        fail(RNN_INVALID_STATE, "the ", name_of(role), " of ", plan().structure().mention(layer),
             " is not trained, since it was never set in the model");
    const Layer &own = plan().structure().layers[layer];
    if (is_own_layout(own, role, convention)) return gradients().read_gradient(*entry, data.data());
    std::vector<float> ours(data.size());
    gradients().read_gradient(*entry, ours.data());
    export_weights(own, role, convention, ours, data);
}

void Training::check_flat_count(size_t count) const {
    if (static_cast<int64_t>(count) != plan().table().element_count())
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ",
             plan().table().element_count(), ", the plan's RNN_PLAN_PARAMETER_COUNT");
}

void Training::get_flat_gradient(std::span<float> data) const {
    check_flat_count(data.size());
    const WeightGradients &trainer = gradients();
    const std::vector<WeightEntry> &table = plan().table().list();
    for (size_t index = 0; index < table.size(); ++index)
        trainer.read_gradient(index, &data[table[index].offset]);
}

void Training::set_flat_gradient(std::span<const float> data) {
    check_flat_count(data.size());
    const std::vector<WeightEntry> &table = plan().table().list();
    for (size_t index = 0; index < table.size(); ++index)
        gradients_->write_gradient(index, &data[table[index].offset]);
    has_gradients_ = true;
}

} // namespace rnnc
