#include "runtime/warm_up.hpp"

#include "os/memory.hpp"

namespace rnnc {
namespace {

// Makes each kind of call once, on states of its own, for what it runs of other libraries.
void rehearse(const Plan &plan) {
    constexpr int64_t most_steps = 2;
    const std::vector<float> zeros(most_steps * plan.structure().input_size);
    const std::array<int32_t, most_steps> tokens{};
    const int32_t length = 1;
    std::vector<float> output(most_steps * plan.structure().output_size());
    const std::unique_ptr<Executor> executor = plan.program().create_executor();
    executor->reserve(most_steps, 1);
    executor->reset_states({0, 1});

    Call call{.batch = 1, .attention = zeros.data(), .output = output.data()};
    if (plan.structure().vocabulary_size() != 0)
        call.tokens = tokens.data();
    else
        call.input = zeros.data();
    for (call.steps = 1; call.steps <= most_steps; ++call.steps) executor->run(call);
    call.steps = most_steps;
    call.lengths = &length;
    call.result = Result::last_step;
    executor->run(call);
}

} // namespace

void bring_in_code(const Plan &plan) {
    bring_in_own_code();
    rehearse(plan);
}

} // namespace rnnc
