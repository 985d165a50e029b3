#include "runtime/recorder.hpp"

namespace rnnc {
namespace {

struct InputTape final : Tape {
    int64_t bytes() const override {
        int64_t total = kept_bytes;
        for (const PortMemory &input : inputs) total += input.bytes();
        return total;
    }

    std::vector<PortMemory> inputs;
    int64_t variant = 0;
    int64_t kept_bytes = 0; // in the session
    std::shared_ptr<const void> mark;
};

void copy_all(RecentPrograms::Inputs from, std::vector<PortMemory> &to) {
    for (size_t index = 0; index < from.size(); ++index) {
        if (index == to.size()) to.emplace_back(from[index]->type);
        to[index].copy_from(*from[index]);
    }
}

} // namespace

void Recorder::provide(std::unique_ptr<Tape> &tape) {
    if (!tape) tape = std::make_unique<InputTape>();
}

const graph::Shape &Recorder::input_shape(const Tape &tape, size_t input) {
    return dynamic_cast<const InputTape &>(tape).inputs[input].value.shape;
}

void Recorder::take_inputs(RecentPrograms::Inputs inputs) {
    latest_ = nullptr;
    copy_all(inputs, inputs_);
    values_.clear();
    for (const PortMemory &input : inputs_) values_.push_back(&input.value);
}

void Recorder::prepare(RecentPrograms::Inputs inputs, int64_t variant,
                       const graph::Wishes &likely) {
    take_inputs(inputs);
    variant_ = variant;
    if (!wishes_) wishes_ = likely;
    programs_.provide(values_, variant, &*wishes_);
}

void Recorder::keep(Tape &tape) {
    auto &own = dynamic_cast<InputTape &>(tape);
    std::shared_ptr<const void> mark = std::make_shared<char>();
    copy_all(values_, own.inputs);
    own.variant = variant_;
    own.kept_bytes = programs_.kept_bytes();
    latest_ = own.mark = std::move(mark);
    changes_ = programs_.tape_changes();
}

void Recorder::recall(const Tape &tape, const graph::Wishes &wishes) {
    const auto &own = dynamic_cast<const InputTape &>(tape);
    if (latest_ != own.mark || wishes_ != wishes) {
        std::vector<const graph::PortValue *> inputs;
        inputs.reserve(own.inputs.size());
        for (const PortMemory &input : own.inputs) inputs.push_back(&input.value);
        take_inputs(inputs);
    }
    wishes_ = wishes;
    programs_.provide(values_, own.variant, &wishes);
    if (latest_ != nullptr && changes_ == programs_.tape_changes()) return;
    latest_ = nullptr;
    programs_.current().run();
    latest_ = own.mark;
    changes_ = programs_.tape_changes();
}

int64_t Recorder::bytes() const {
    int64_t total = 0;
    for (const PortMemory &input : inputs_) total += input.bytes();
    return total;
}

} // namespace rnnc
