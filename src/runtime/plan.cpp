#include "runtime/plan.hpp"

#include "base/clock.hpp"
#include "model/constants.hpp"

namespace rnnc {

Plan::Plan(std::shared_ptr<const Engine> engine, const Model &model, const Options &options)
    : engine_(std::move(engine)), structure_(model.structure()) {
    const int64_t start = now_in_nanoseconds();
    model.check_complete();
    program_ = engine_->compile(model, options);
    description_ = program_->describe();
    if (engine_->verbosity.plans)
        print_verbose("create",
                      concat(name_of(program_->isa()), ",layers:", structure_.layers.size(),
                             ",bytes:", program_->bytes(), ",", milliseconds_since(start))
                          .c_str());
}

int64_t Plan::query(int32_t key) const {
    switch (key) {
    case RNN_PLAN_INPUT_SIZE: return structure_.input_size;
    case RNN_PLAN_OUTPUT_SIZE: return structure_.output_size();
    case RNN_PLAN_ISA: return static_cast<int32_t>(program_->isa());
    case RNN_PLAN_LAYER_COUNT: return std::ssize(structure_.layers);
    case RNN_PLAN_VOCABULARY_SIZE: return structure_.vocabulary_size();
    case RNN_PLAN_USES_ATTENTION: return structure_.uses_attention() ? 1 : 0;
    case RNN_PLAN_FORWARD_ONLY: return structure_.is_forward_only() ? 1 : 0;
    case RNN_PLAN_THREADS: return program_->threads();
    case RNN_PLAN_PRECISION: return RNN_F32;
    case RNN_PLAN_BYTES: return program_->bytes();
    default: fail_unknown_key(key, "an RNN_PLAN_* constant");
    }
}

} // namespace rnnc
