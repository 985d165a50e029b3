// Recorded runs of a graph's programs, and their backward passes. A tape holds only its run's
// inputs. What forward keeps for backward stays in the session, so any run but the latest is first
// run again.
#pragma once

#include "runtime/port_memory.hpp"
#include "runtime/recent_programs.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc {

class Recorder {
public:
    explicit Recorder(RecentPrograms &programs) : programs_(programs) {}

    // Copies the inputs, and makes the forward program for them the current one. Until a backward
    // call has had wishes of its own, it keeps what these need.
    void prepare(RecentPrograms::Inputs inputs, int64_t variant, const graph::Wishes &likely);
    // Once that program has run.
    void keep(Tape &tape);
    // Makes one, unless this is one already.
    static void provide(std::unique_ptr<Tape> &tape);

    // Makes the tape's programs the current ones, with all that backward reads but its seeds.
    void recall(const Tape &tape, const graph::Wishes &wishes);
    // The shape that the tape's run had at that input.
    static const graph::Shape &input_shape(const Tape &tape, size_t input);

    int64_t bytes() const;

private:
    void take_inputs(RecentPrograms::Inputs inputs);

    RecentPrograms &programs_;
    std::vector<PortMemory> inputs_;
    std::vector<const graph::PortValue *> values_;
    int64_t variant_ = 0;
    std::optional<graph::Wishes> wishes_;
    std::shared_ptr<const void> latest_; // the mark of the tape whose values are still there
    int64_t changes_ = 0;                // that the programs had counted by then
};

} // namespace rnnc
