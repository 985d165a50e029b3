#include "runtime/recent_programs.hpp"

#include <cstring>

namespace rnnc {
namespace {

// Beside the current one.
constexpr int64_t most_programs = 512;
constexpr int64_t most_program_bytes = int64_t{16} << 20;
// Most sessions meet one shape, or in a stream another for the first or the last call.
constexpr int64_t tailored_programs = 2;

} // namespace

bool RecentPrograms::find(Inputs inputs, int64_t variant, const graph::Wishes *wishes) {
    const auto found = std::ranges::find_if(entries_, [&](const Entry &entry) {
        return entry.variant == variant &&
               (wishes != nullptr ? entry.wishes == *wishes : !entry.wishes) &&
               std::ranges::equal(entry.inputs, inputs, [](const Input &own, const auto *given) {
                   return own.shape == given->shape && own.address == given->start() &&
                          (own.elements.empty() ||
                           std::memcmp(own.elements.data(), own.address, own.elements.size()) == 0);
               });
    });
    if (found == entries_.end()) return false;
    entries_.splice(entries_.begin(), entries_, found);
    return true;
}

void RecentPrograms::drop_all() {
    entries_.clear();
    bytes_ = spare_count_ = spare_bytes_ = 0;
}

void RecentPrograms::drop_oldest() {
    auto oldest = std::prev(entries_.end());
    while (oldest->is_kept) --oldest;
    --spare_count_;
    spare_bytes_ -= oldest->bytes;
    bytes_ -= oldest->bytes;
    entries_.erase(oldest);
}

void RecentPrograms::keep_current() {
    if (std::exchange(entries_.front().is_kept, true)) return;
    --spare_count_;
    spare_bytes_ -= entries_.front().bytes;
}

// What forward keeps, and the seeds, lie outside the arena, which every other run overwrites.
void RecentPrograms::bind_backward(graph::Passes &passes, Entry &entry) {
    std::vector<std::pair<graph::Block *, int64_t>> offsets;
    const auto place = [&](graph::Block &block) {
        offsets.emplace_back(&block, entry.kept_bytes);
        entry.kept_bytes += round_up(block.bytes(), cache_line_bytes);
    };
    for (const graph::PortValue &output : passes.forward.outputs)
        if (std::exchange(output.block->number, -1) >= 0) place(*output.block);
    for (const std::shared_ptr<graph::Block> &seed : passes.seeds)
        if (seed) place(*seed);
    const int64_t bytes = entry.kept_bytes + graph::Block::slack_bytes;
    check_size("the memory for a graph's record, in bytes,", bytes, 0, max_graph_bytes);
    ++tape_changes_;
    if (bytes > tape_.bytes()) drop_all();
    make_room(tape_, bytes);
    for (const auto &[block, offset] : offsets)
        block->address = reinterpret_cast<std::byte *>(tape_.data()) + offset;
    executor_.make_room_for(passes.forward, [&] { drop_all(); });
    if (passes.backward)
        entry.backward = executor_.bind(std::move(*passes.backward), [&] { drop_all(); });
    entry.seeds = std::move(passes.seeds);
}

void RecentPrograms::provide(Inputs inputs, int64_t variant, const graph::Wishes *wishes) {
    if (find(inputs, variant, wishes)) return;
    while (spare_count_ > most_programs || spare_bytes_ > most_program_bytes) drop_oldest();
    std::vector<graph::PortValue> values;
    for (const graph::PortValue *input : inputs) values.push_back(*input);
    graph::Passes passes = lower_(values, variant, wishes);
    graph::FixedProgram &program = passes.forward;
    known_ports_ |= program.known_ports;

    Entry entry{{}, variant};
    entry.inputs.reserve(values.size());
    for (const graph::PortValue &value : values) {
        const bool is_known = (program.known_ports & value.block->ports) != 0;
        entry.inputs.push_back(
            {value.shape,
             value.start(),
             {value.start(), value.start() + (is_known ? value.block->bytes() : 0)}});
    }
#ifndef RNN_WITHOUT_TRAINING
    if (wishes != nullptr) {
        entry.wishes = *wishes;
        bind_backward(passes, entry);
    }
#endif
    entry.forward = executor_.bind(std::move(program), [&] { drop_all(); });
    entry.bytes = entry.forward.bytes() + entry.backward.bytes();
    ++spare_count_;
    spare_bytes_ += entry.bytes;
    bytes_ += entries_.emplace_front(std::move(entry)).bytes;
    if (++added_ == tailored_programs) executor_.expect_many_shapes();
    if (is_verbose_)
        print_verbose("prepare",
                      concat("\n", current().program.describe(),
                             wishes != nullptr ? "backward:\n" : "", backward().program.describe())
                          .c_str());
}

graph::PortValue RecentPrograms::seed(size_t output) const {
    return {graph::DataType::f32, current().program.outputs[output].shape,
            entries_.front().seeds[output]};
}

} // namespace rnnc
