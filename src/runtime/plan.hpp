// A backend's program, with what sessions need to check calls against it.
#pragma once

#include "runtime/backend.hpp"

namespace rnnc {

class Plan {
public:
    Plan(std::shared_ptr<const Engine> engine, const Model &model, const Options &options);

    const Engine &engine() const { return *engine_; }
    const Structure &structure() const { return structure_; }
    const Program &program() const { return *program_; }
    const std::string &description() const { return description_; }
    int64_t query(int32_t key) const;

private:
    std::shared_ptr<const Engine> engine_;
    Structure structure_;
    std::unique_ptr<Program> program_;
    std::string description_;
};

} // namespace rnnc
