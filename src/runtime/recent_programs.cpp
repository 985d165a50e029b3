#include "runtime/recent_programs.hpp"

#include <cstring>

namespace rnnc {
namespace {

// Beside the current one.
constexpr size_t most_programs = 512;
constexpr int64_t most_program_bytes = int64_t{16} << 20;
// Most sessions meet one shape, or in a stream another for the first or the last call.
constexpr int64_t tailored_programs = 2;

} // namespace

bool RecentPrograms::find(Inputs inputs) {
    const auto found = std::ranges::find_if(entries_, [&](const Entry &entry) {
        return std::ranges::equal(entry.inputs, inputs, [](const Input &own, const auto *given) {
            return own.shape == given->shape && own.address == given->start() &&
                   (own.elements.empty() ||
                    std::memcmp(own.elements.data(), own.address, own.elements.size()) == 0);
        });
    });
    if (found == entries_.end()) return false;
    entries_.splice(entries_.begin(), entries_, found);
    return true;
}

void RecentPrograms::add(Inputs inputs, const Check &check) {
    for (; entries_.size() > most_programs || bytes_ > most_program_bytes; entries_.pop_back())
        bytes_ -= entries_.back().bytes;
    std::vector<graph::PortValue> values;
    for (const graph::PortValue *input : inputs) values.push_back(*input);
    graph::FixedProgram program = plan_.lower(values);
    check(program);
    known_ports_ |= program.known_ports;
    if (executor_.follows_moved_ports()) program.find_movable_ports(values);

    std::vector<Input> own;
    own.reserve(values.size());
    for (const graph::PortValue &value : values) {
        const bool is_known = (program.known_ports & value.block->ports) != 0;
        own.push_back({value.shape,
                       value.start(),
                       {value.start(), value.start() + (is_known ? value.block->bytes() : 0)}});
    }
    GraphExecutor::Bound bound = executor_.bind(std::move(program), [&] {
        entries_.clear();
        bytes_ = 0;
    });
    const int64_t bytes = bound.bytes();
    entries_.push_front({std::move(bound), std::move(own), bytes});
    bytes_ += bytes;
    if (++added_ == tailored_programs) executor_.expect_many_shapes();
    if (plan_.engine().verbosity.plans)
        print_verbose("prepare", concat("\n", current().program.describe()).c_str());
}

} // namespace rnnc
