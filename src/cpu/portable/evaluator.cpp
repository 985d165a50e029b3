#include "cpu/portable/evaluator.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rnnc::cpu::portable {
namespace {

using Bits = uint32_t __attribute__((vector_size(sizeof(Lanes))));

struct Operand {
    const Lanes *values;
    int64_t stride; // 0 for a constant
};

template <class Function>
void for_each_vector(Lanes *results, const std::array<Operand, 4> &operands, int vectors,
                     Function function) {
    const auto [a, b, c, d] = operands;
    for (int at = 0; at < vectors; ++at)
        results[at] = function(a.values[at * a.stride], b.values[at * b.stride],
                               c.values[at * c.stride], d.values[at * d.stride]);
}

void apply(Operation operation, Lanes *results, const std::array<Operand, 4> &operands,
           int vectors) {
    const auto each = [&](auto function) { for_each_vector(results, operands, vectors, function); };
    switch (operation) {
    case Operation::input:
    case Operation::constant: return;
    case Operation::add: return each([](Lanes a, Lanes b, auto...) { return a + b; });
    case Operation::subtract: return each([](Lanes a, Lanes b, auto...) { return a - b; });
    case Operation::multiply: return each([](Lanes a, Lanes b, auto...) { return a * b; });
    case Operation::divide: return each([](Lanes a, Lanes b, auto...) { return a / b; });
    case Operation::multiply_add:
        return each([](Lanes a, Lanes b, Lanes c, auto...) { return a * b + c; });
    case Operation::multiply_subtract:
        return each([](Lanes a, Lanes b, Lanes c, auto...) { return c - a * b; });
    case Operation::minimum: return each([](Lanes a, Lanes b, auto...) { return a < b ? a : b; });
    case Operation::maximum: return each([](Lanes a, Lanes b, auto...) { return a > b ? a : b; });
    case Operation::if_at_most:
        return each([](Lanes a, Lanes b, Lanes c, Lanes d) { return a <= b ? c : d; });
    case Operation::square_root:
        return each([](Lanes a, auto...) {
            return Lanes{std::sqrt(a[0]), std::sqrt(a[1]), std::sqrt(a[2]), std::sqrt(a[3])};
        });
    case Operation::power_of_two:
        return each(
            [](Lanes a, auto...) { return std::bit_cast<Lanes>(std::bit_cast<Bits>(a) << 23); });
    }
}

} // namespace

Evaluator::Evaluator(const Graph &graph)
    : nodes_(graph.nodes()), strip_of_(nodes_.size()), constants_(nodes_.size()) {
    const auto count = static_cast<int>(nodes_.size());
    std::vector<int> last_use(count);
    for (int index = 0; index < count; ++index)
        for (int at = 0; at < nodes_[index].operand_count; ++at)
            last_use[nodes_[index].operands.at(at)] = index;
    for (const int output : graph.outputs()) last_use[output] = count;

    std::array<int, std::tuple_size_v<Strips>> busy_until{};
    busy_until.fill(-1);
    const auto allocate = [&](int node, int from) {
        const auto free = // NOLINT(readability-qualified-auto): not a pointer everywhere
            std::ranges::find_if(busy_until, [&](int until) { return until < from; });
        if (free == busy_until.end())
            fail(RNN_UNSUPPORTED, "a stage has too many live values for the portable kernels");
        *free = last_use[node];
        strip_of_[node] = static_cast<int>(free - busy_until.begin());
    };
    for (int index = 0; index < count; ++index)
        if (nodes_[index].operation == Operation::input) allocate(index, 0);
    for (int index = 0; index < count; ++index) {
        const bool is_constant_output =
            nodes_[index].operation == Operation::constant && last_use[index] == count;
        if (is_constant_output) constant_outputs_.push_back(index);
        if (nodes_[index].operand_count != 0 || is_constant_output) allocate(index, index);
        constants_[index] = broadcast(nodes_[index].constant);
    }
}

void Evaluator::evaluate(Strips &strips, int vectors) const {
    for (size_t index = 0; index < nodes_.size(); ++index) {
        const Node &node = nodes_[index];
        if (node.operand_count == 0) continue;
        const auto operand = [&](int at) {
            const int source = node.operands[at];
            if (nodes_[source].operation == Operation::constant)
                return Operand{&constants_[source], 0};
            return Operand{strips[strip_of_[source]].data(), 1};
        };
        const std::array operands{operand(0), operand(1), operand(2), operand(3)};
        apply(node.operation, strips[strip_of_[index]].data(), operands, vectors);
    }
    for (const int node : constant_outputs_)
        std::fill_n(strips[strip_of_[node]].data(), vectors, constants_[node]);
}

} // namespace rnnc::cpu::portable
