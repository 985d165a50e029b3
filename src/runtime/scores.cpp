#include "runtime/scores.hpp"

namespace rnnc {
namespace {

bool ends_in_softmax(const Plan &plan) {
    const auto last = static_cast<int>(plan.structure().layers.size()) - 1;
    return plan.weights().design().parameters(last, 0).options.output.kind ==
           ActivationKind::softmax;
}

} // namespace

Scores::Scores(const Plan &plan)
    : engine_(plan.engine()), width_(ends_in_softmax(plan) ? plan.structure().output_size() : 0),
      array_(ElementType::f32, std::array<int64_t, 1>{0}) {}

void Scores::reserve(int64_t rows) {
    const int64_t count = checked_product(std::max<int64_t>(rows, 1), width_);
    if (count <= reserved_.count) return;
    auto on_device = engine_.allocate(Array(ElementType::f32, std::array{count}));
    auto on_host = on_device ? nullptr : std::make_shared<AlignedBuffer>(count);
    reserved_ = {count, std::move(on_device), std::move(on_host)};
}

OutputRows Scores::place_for(const Call &call) {
    if (!are_kept()) return {};
    std::array shape{call.output_steps(), call.batch, width_};
    if (call.batch_first && call.result == Result::every_step) std::swap(shape[0], shape[1]);
    used_ = reserved_;
    array_ = Array(ElementType::f32, shape);
    if (used_.on_device)
        array_.place_on(used_.on_device);
    else
        array_.place_at(used_.on_host->data(), used_.count);
    return OutputRows(array_);
}

} // namespace rnnc
