// The programs that a session has bound for the shapes that it met last. Lowering costs more than a
// small model's run, and lengths tend to come again.
#pragma once

#include "graph/differentiating.hpp"
#include "runtime/graph_executor.hpp"

#include <list>

namespace rnnc {

class RecentPrograms {
public:
    using Inputs = std::span<const graph::PortValue *const>;
    // The variant is whatever else its owner's programs depend on. Wishes ask for a backward
    // program too.
    using Lower = std::function<graph::Passes(std::span<const graph::PortValue>, int64_t variant,
                                              const graph::Wishes *)>;

    RecentPrograms(GraphExecutor &executor, Lower lower, bool is_verbose)
        : executor_(executor), lower_(std::move(lower)), is_verbose_(is_verbose) {}

    // Makes one for these the current one, and allocates nothing if it is there already.
    bool find(Inputs inputs, int64_t variant = 0, const graph::Wishes *wishes = nullptr);
    // The same, but it lowers one if it must.
    void provide(Inputs inputs, int64_t variant = 0, const graph::Wishes *wishes = nullptr);
    // The current one is then not dropped for want of room, and takes none from the others.
    void keep_current();
    const GraphExecutor::Bound &current() const { return entries_.front().forward; }

    // These three are of a current one that was asked for with wishes.
    const GraphExecutor::Bound &backward() const { return entries_.front().backward; }
    // Where backward reads an output's gradient.
    graph::PortValue seed(size_t output) const;
    int64_t kept_bytes() const { return entries_.front().kept_bytes; }
    // All forward programs keep their values in one place. This counts how often it was laid out.
    int64_t tape_changes() const { return tape_changes_; }

    // The inputs whose elements find() may look at.
    uint64_t known_ports() const { return known_ports_; }
    int64_t bytes() const { return bytes_ + tape_.bytes(); }

private:
    struct Input {
        graph::Shape shape;
        const std::byte *address;
        std::vector<std::byte> elements; // if the program depends on them
    };
    struct Entry {
        std::vector<Input> inputs;
        int64_t variant;
        std::optional<graph::Wishes> wishes{};
        GraphExecutor::Bound forward{};
        GraphExecutor::Bound backward{};
        std::vector<std::shared_ptr<graph::Block>> seeds{};
        int64_t kept_bytes = 0;
        int64_t bytes = 0;
        bool is_kept = false;
    };

    void drop_all();
    void drop_oldest();
    void bind_backward(graph::Passes &passes, Entry &entry);

    GraphExecutor &executor_;
    Lower lower_;
    bool is_verbose_;
    std::list<Entry> entries_; // from the most recent on
    AlignedBuffer tape_;
    int64_t tape_changes_ = 0;
    int64_t bytes_ = 0;
    int64_t spare_count_ = 0; // these two are of those that are not kept
    int64_t spare_bytes_ = 0;
    int64_t added_ = 0;
    uint64_t known_ports_ = 0;
};

} // namespace rnnc
