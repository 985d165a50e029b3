// The programs that a session has bound for the shapes that it met last. Lowering costs more than a
// small model's run, and lengths tend to come again.
#pragma once

#include "runtime/plan.hpp"

#include <list>

namespace rnnc {

class RecentPrograms {
public:
    using Inputs = std::span<const graph::PortValue *const>;
    using Check = std::function<void(const graph::FixedProgram &)>;

    RecentPrograms(const Plan &plan, GraphExecutor &executor) : plan_(plan), executor_(executor) {}

    // Makes one for these inputs the current one, and allocates nothing if it is there already.
    bool find(Inputs inputs);
    // The same with a new one. `check` may refuse it before it is bound.
    void add(Inputs inputs, const Check &check);
    const GraphExecutor::Bound &current() const { return entries_.front().bound; }

    // The inputs whose elements find() may look at.
    uint64_t known_ports() const { return known_ports_; }
    int64_t bytes() const { return bytes_; }

private:
    struct Input {
        graph::Shape shape;
        const std::byte *address;
        std::vector<std::byte> elements; // if the program depends on them
    };
    struct Entry {
        GraphExecutor::Bound bound;
        std::vector<Input> inputs;
        int64_t bytes;
    };

    const Plan &plan_;
    GraphExecutor &executor_;
    std::list<Entry> entries_; // from the most recent on
    int64_t bytes_ = 0;
    int64_t added_ = 0;
    uint64_t known_ports_ = 0;
};

} // namespace rnnc
