
#include "runtime/session.hpp"

#include <cmath>
#include <mutex>

namespace rnnc {
namespace {

// The engine's threads add to it.
class SeenRange {
public:
    void cover(std::span<const float> values) {
        if (values.empty()) return;
        const auto [low, high] = std::ranges::minmax(values);
        const auto bad =
            std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
        const std::lock_guard lock(mutex_);
        least = std::min<double>(least, low);
        most = std::max<double>(most, high);
        if (bad != values.end() && !not_finite) not_finite = *bad;
    }

    double least = 0;
    double most = 0;
    std::optional<float> not_finite;

private:
    std::mutex mutex_;
};

// Watches the sequences that static int8 would encode: those that a product reads, and the hidden
// states, which a Scan writes.
void add_watchers(Program &program) {
    std::vector<Instruction> watched;
    std::set<View> seen;
    for (const Instruction &instruction : program.forward) {
        const bool is_scan = std::holds_alternative<Scan>(instruction.work);
        watched.push_back(instruction);
        for (const Use &use : uses_of(instruction)) {
            const Rows rows = program.values[use.view.value].rows;
            if ((rows == Rows::positions || rows == Rows::outputs) &&
                (use.is_multiplied || (is_scan && use.writes)) && seen.insert(use.view).second)
                watched.push_back(
                    {Transfer{Port::watcher, use.view}, instruction.layer, instruction.rows});
        }
    }
    program.forward = std::move(watched);
}

void run_sample(const Model &model, const std::shared_ptr<const Engine> &engine,
                const Tensor &input, SeenRange &seen) {
    const Structure &structure = model.structure();
    const bool takes_tokens = structure.vocabulary_size() != 0;
    if (input.shape().size() != (takes_tokens ? 2 : 3) || input.count() == 0)
        fail(RNN_INVALID_ARGUMENT, "input is ", shape_text(input.shape()),
             "; expected [steps, batch", takes_tokens ? "" : ", input size",
             "], with at least one step");
    const std::array shape{input.shape()[0], input.shape()[1], structure.output_size()};
    Session session(std::make_shared<Plan>(
        engine, model, Options{.precision = Precision::f32}, [&](Program &program) {
            add_watchers(program);
            program.watch = [&](std::span<const float> row) { seen.cover(row); };
        }));
    if (structure.uses_attention()) session.set_attention(std::vector<float>(shape[0] * shape[1]));
    Tensor output(ElementType::f32, shape);
    std::vector<float> unused(output.count());
    output.place_at(unused.data(), output.count());
    session.execute(input, output, 0);
}

} // namespace

Coding calibrate(const Model &model, const std::shared_ptr<const Engine> &engine,
                 const Tensor &input, ElementType type) {
    model.check_complete();
    SeenRange seen;
    run_sample(model, engine, input, seen);
    for (int index = 0; index < std::ssize(model.structure().layers); ++index) {
        const Layer &layer = model.structure().layers[index];
        // What a projection reads lives within a step, but the usual activations bound it.
        if (layer.projection_size != 0) seen.cover(std::array{-1.0F, 1.0F});
        for (int direction_index = 0; direction_index < layer.direction_count(); ++direction_index)
            seen.cover(model.parameters(index, direction_index).find(Role::initial_hidden));
    }
    if (seen.not_finite)
        fail(RNN_NOT_FINITE, "the input, or what the model makes of it, holds ", *seen.not_finite);
    if (seen.least == seen.most)
        fail(RNN_INVALID_ARGUMENT,
             "the input gives every product zeros alone, so it shows no range");
    if (type != ElementType::u8)
        return checked_coding(type, INT8_MAX / std::max(seen.most, -seen.least), 0);
    // One code is left over for the rounding of the shift.
    const double scale = (UINT8_MAX - 1) / (seen.most - seen.least);
    return checked_coding(type, scale, std::ceil(-seen.least * scale));
}

} // namespace rnnc
