#include "ops/operator.hpp"

#include <algorithm>

namespace rnnc {

int Layer::state_index(State state) const {
    return static_cast<int>(std::ranges::find(declared.states, state, &StateShape::name) -
                            declared.states.begin());
}

int64_t Layer::state_size(State state) const {
    const int index = state_index(state);
    return index < std::ssize(declared.states) ? declared.states[index].size : 0;
}

WeightShape Layer::weight_shape(Role role) const {
    const auto found = declared.weights.find(role);
    return found != declared.weights.end() ? found->second : WeightShape{};
}

int64_t Layer::multiplied_count() const {
    int64_t count = 0;
    for (const auto &[role, shape] : declared.weights)
        if (shape.is_multiplied()) count += shape.count();
    return count;
}

View LayerWriter::apply(Equations equations, int64_t width) {
    const View output = equations.output = add_value({width});
    equations.weights = directions.front().weights;
    Stage stage = bind_forward(program, equations, {}, rows).stages.front();
    stage.equations = std::make_shared<Equations>(std::move(equations));
    emit(std::move(stage));
    return output;
}

View LayerWriter::attention() {
    for (const Instruction &instruction : program.forward)
        if (const auto *transfer = std::get_if<Transfer>(&instruction.work);
            transfer != nullptr && transfer->port == Port::attention)
            return transfer->view;
    const View view = add_value({1});
    emit(Transfer{Port::attention, view});
    return view;
}

} // namespace rnnc
