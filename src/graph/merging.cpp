// Merges stages over the same elements into one with several outputs. A product whose result is
// read in equal parts gets a sum for each part. So a cell that is spelled out in operators becomes
// the one kernel that a built-in cell has. No operation changes, and so no bit of a result.
#include "graph/loops.hpp"

#include <algorithm>
#include <numeric>

namespace rnnc::graph {
namespace {

constexpr int64_t most_parts = 6;
constexpr size_t most_nodes = 400;
constexpr size_t most_inputs = 40;
// So many instructions that do not merge may lie between two that do.
constexpr size_t most_passed = 12;

// A copy is a stage too, where its views suit one.
std::optional<Instruction> as_stage(const Instruction &instruction) {
    if (std::holds_alternative<Stage>(instruction.work)) return instruction;
    const auto *map = std::get_if<Map>(&instruction.work);
    if (map == nullptr || map->function != Map::Function::copy ||
        map->first.block->holds_integers || map->output.block->holds_integers ||
        map->output.strides.back() != 1 ||
        (map->first.strides.back() != 1 &&
         (map->first.strides.back() != 0 || map->first.block->is_constant())))
        return std::nullopt;
    Stage stage{{}, {map->first}, {}, map->output};
    stage.graph.add_output(stage.graph.add_input());
    return Instruction{std::move(stage), instruction.shape, instruction.node};
}

bool reshape(Instruction &instruction, const Shape &shape) {
    if (instruction.shape == shape) return true;
    if (std::get<Stage>(instruction.work).product) return false;
    bool fits = true;
    instruction.for_each_view([&](View &view, bool is_written) {
        const std::optional<Shape> strides = strides_as(instruction.shape, view.strides, shape);
        fits = fits && strides && (strides->back() == 1 || (strides->back() == 0 && !is_written));
        if (fits) view.strides = *strides;
    });
    instruction.shape = shape;
    return fits;
}

// Whether two views over one shape have no element in common, within a turn.
bool lie_apart(const View &left, const View &right, const Shape &shape) {
    if (left.block != right.block) return true;
    if (!share_a_pointer(left, right)) return false;
    int64_t reach = 0;
    int64_t period = 0; // of the rows
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        reach += std::abs(left.strides[axis]) * (shape[axis] - 1);
        if (axis + 1 < shape.size()) period = std::gcd(period, left.strides[axis]);
    }
    const int64_t distance = std::abs(left.offset - right.offset);
    return distance > reach || (period != 0 && distance % period >= shape.back() &&
                                period - distance % period >= shape.back());
}

// The same for a product's source, where that is a state and the other view is its next.
bool lie_in_other_turns(const View &left, const View &right) {
    const int64_t size = left.block->turn_size;
    return left.block != right.block ||
           (size != 0 && left.turn_step == size && right.turn_step == size &&
            left.offset / size != right.offset / size);
}

// Whether one writes a block that the other touches.
bool must_keep_order(const Instruction &left, const Instruction &right) {
    bool conflicts = false;
    left.for_each_view([&](const View &own, bool writes) {
        right.for_each_view([&](const View &other, bool is_written) {
            conflicts |= (writes || is_written) && !lie_in_other_turns(own, other);
        });
    });
    return conflicts;
}

// Stages that have been merged so far, with every output that any of them has.
class Group {
public:
    explicit Group(Instruction first) : whole_(std::move(first)) {}

    // Changes nothing unless it succeeds.
    bool try_add(Instruction next) {
        if (std::get<Stage>(next.work).product || !is_related(next)) return false;
        Group grown = *this;
        const int64_t own = count_of(whole_.shape);
        const int64_t other = count_of(next.shape);
        const bool lines_up = own > other   ? cut_to(grown.whole_, next.shape)
                              : own < other ? cut_to(next, whole_.shape)
                              : next.shape.size() > whole_.shape.size() && !stage().product
                                  ? reshape(grown.whole_, next.shape)
                                  : reshape(next, whole_.shape);
        if (!lines_up || !grown.append(next, other > own ? other / own : 1)) return false;
        *this = std::move(grown);
        return true;
    }

    // Without the outputs that only its own members read. There is none if no kernel could take it.
    std::optional<Instruction> finished(const std::vector<int64_t> &reads) const {
        Instruction result = whole_;
        auto &own = std::get<Stage>(result.work);
        std::vector<View> outputs = outputs_of(own);
        for (size_t index = outputs.size(); index-- > 0;) {
            const Block *block = outputs[index].block.get();
            if (outputs.size() == 1 || reads[block->number] != std::ranges::count(passed_on, block))
                continue;
            outputs.erase(outputs.begin() + static_cast<int64_t>(index));
            own.graph.remove_output(static_cast<int>(index));
        }
        set_outputs(own, outputs);
        std::vector<View> inputs;
        for (const int kept : own.graph.prune()) inputs.push_back(own.inputs[kept]);
        own.inputs = std::move(inputs);
        if (!has_few_pointers(result) || !reads_before_it_writes(own)) return std::nullopt;
        return result;
    }

    // A block for each read of it that now takes its value from within the stage.
    std::vector<const Block *> passed_on;

private:
    const Stage &stage() const { return std::get<Stage>(whole_.work); }

    static std::vector<View> outputs_of(const Stage &stage) {
        std::vector<View> all{stage.output};
        all.insert(all.end(), stage.more_outputs.begin(), stage.more_outputs.end());
        return all;
    }
    static void set_outputs(Stage &stage, const std::vector<View> &all) {
        stage.output = all.front();
        stage.more_outputs.assign(all.begin() + 1, all.end());
    }

    // Only stages that have a tensor in common save anything.
    bool is_related(const Instruction &next) const {
        bool shares = false;
        whole_.for_each_view([&](const View &own, bool) {
            next.for_each_view([&](const View &other, bool) {
                shares |= own.block == other.block && !own.block->is_constant();
            });
        });
        return shares;
    }

    static Expr input_for(Stage &stage, const View &view) {
        const auto number = std::ranges::find(stage.inputs, view) - stage.inputs.begin();
        const std::vector<rnnc::Node> &nodes = stage.graph.nodes();
        for (int node = 0; node < std::ssize(nodes); ++node)
            if (nodes[node].operation == Operation::input && nodes[node].input == number)
                return {stage.graph, node};
        stage.inputs.push_back(view);
        return stage.graph.add_input();
    }

    // Its units become equal parts, which the graph computes side by side.
    static bool cut_to(Instruction &instruction, const Shape &shape) {
        const int64_t parts = count_of(instruction.shape) / count_of(shape);
        Shape wide = shape;
        wide.back() *= parts;
        if (parts > most_parts || shape.back() == 1 ||
            count_of(wide) != count_of(instruction.shape) || !reshape(instruction, wide))
            return false;
        auto &old = std::get<Stage>(instruction.work);
        Stage cut{{}, {}, old.product, {}, old.nodes};
        if (std::optional<Product> &product = cut.product) {
            if (std::exchange(product->sum_count, parts) != 1 ||
                !(product->weights.block->is_constant() || product->has_steady_weights))
                return false;
        }
        std::vector<View> outputs;
        for (int64_t part = 0; part < parts; ++part) {
            const auto moved = [&](View view) {
                view.offset += view.exists() ? part * shape.back() * view.strides.back() : part;
                return view;
            };
            std::vector<Expr> inputs;
            inputs.reserve(old.inputs.size());
            for (const View &input : old.inputs) inputs.push_back(input_for(cut, moved(input)));
            const std::vector<Expr> nodes = cut.graph.add_graph(old.graph, inputs);
            for (const int node : old.graph.outputs()) cut.graph.add_output(nodes[node]);
            for (const View &output : outputs_of(old)) outputs.push_back(moved(output));
        }
        set_outputs(cut, outputs);
        old = std::move(cut);
        instruction.shape = shape;
        return true;
    }

    bool is_same_or_apart(const View &view, std::span<const View> others) const {
        return std::ranges::all_of(others, [&](const View &other) {
            return view == other || lie_apart(view, other, whole_.shape) ||
                   lie_in_other_turns(view, other);
        });
    }

    // The parts of a read count as one, and only if none of a block's is left.
    bool count_passed(std::vector<const Block *> passed, const Stage &reader, int64_t parts) {
        for (const Block *block : passed) {
            const auto all = std::ranges::count_if(
                reader.inputs, [&](const View &input) { return input.block.get() == block; });
            if (parts != 1 && std::ranges::count(passed, block) != all) return false;
        }
        std::ranges::sort(passed);
        for (size_t at = 0; at < passed.size(); at += parts) passed_on.push_back(passed[at]);
        return true;
    }

    // The next has its shape, and has been cut into so many parts for that.
    bool append(const Instruction &next, int64_t parts) {
        auto &own = std::get<Stage>(whole_.work);
        const auto &added = std::get<Stage>(next.work);
        std::vector<View> outputs = outputs_of(own);
        std::vector<Expr> inputs;
        std::vector<const Block *> passed;
        for (const View &input : added.inputs) {
            if (!is_same_or_apart(input, outputs)) return false;
            const auto at = std::ranges::find(outputs, input) - outputs.begin();
            const bool is_passed = at < std::ssize(outputs);
            if (is_passed) passed.push_back(input.block.get());
            inputs.push_back(is_passed ? Expr(own.graph, own.graph.outputs()[at])
                                       : input_for(own, input));
        }
        if (!count_passed(std::move(passed), added, parts)) return false;

        const std::vector<Expr> nodes = own.graph.add_graph(added.graph, inputs);
        for (size_t index = 0; const View &written : outputs_of(added)) {
            if (own.product && !(lie_in_other_turns(written, own.product->source) &&
                                 lie_in_other_turns(written, own.product->weights)))
                return false;
            if (!is_same_or_apart(written, own.inputs) || !is_same_or_apart(written, outputs))
                return false;
            if (const auto old = std::ranges::find(outputs, written); old != outputs.end()) {
                own.graph.remove_output(static_cast<int>(old - outputs.begin()));
                outputs.erase(old);
            }
            outputs.push_back(written);
            own.graph.add_output(nodes[added.graph.outputs()[index++]]);
        }
        set_outputs(own, outputs);
        for (const Node *node : added.nodes)
            if (std::ranges::count(own.nodes, node) == 0) own.nodes.push_back(node);
        return own.graph.nodes().size() <= most_nodes && own.inputs.size() <= most_inputs;
    }

    static bool has_few_pointers(const Instruction &instruction) {
        const std::optional<Product> &product = std::get<Stage>(instruction.work).product;
        SmallVector<const View *, 8> distinct;
        instruction.for_each_view([&](const View &view, bool) {
            const bool is_factor =
                product && (&view == &product->source || &view == &product->weights);
            if (!is_factor && !is_unit_vector(view) &&
                std::ranges::none_of(
                    distinct, [&](const View *each) { return share_a_pointer(*each, view); }))
                distinct.push_back(&view);
        });
        return distinct.size() + (product ? 1 : 0) <= Stage::max_pointers;
    }

    // What it changes in place may be read only on the way to its new value.
    static bool reads_before_it_writes(const Stage &stage) {
        const std::vector<rnnc::Node> &nodes = stage.graph.nodes();
        for (size_t index = 0; const View &output : outputs_of(stage)) {
            std::vector<bool> leads_there(nodes.size());
            leads_there[stage.graph.outputs()[index++]] = true;
            const auto is_old = [&](int node) {
                return nodes[node].operation == Operation::input &&
                       stage.inputs[nodes[node].input] == output;
            };
            if (std::ranges::any_of(stage.graph.outputs(), is_old)) return false;
            for (size_t at = nodes.size(); at-- > 0;) {
                for (const int operand :
                     std::span(nodes[at].operands).first(nodes[at].operand_count)) {
                    if (leads_there[at]) leads_there[operand] = true;
                    if (!leads_there[at] && is_old(operand)) return false;
                }
            }
        }
        return true;
    }

    Instruction whole_;
};

// The stage at `first` takes in the later ones that can move up to it, and marks them. On the way a
// group may have too many pointers, until the last reader of an output has joined.
std::optional<Instruction> grown(const std::vector<Instruction> &list, size_t first,
                                 std::vector<bool> &is_taken, std::vector<int64_t> &reads) {
    std::optional<Instruction> start = as_stage(list[first]);
    if (!start) return std::nullopt;
    Group group(std::move(*start));
    std::optional<Instruction> largest;
    std::vector<size_t> members;
    std::vector<size_t> passed;
    size_t counted_reads = 0;
    std::vector<const Block *> saved_reads;
    for (size_t at = first + 1; at < list.size() && passed.size() < most_passed; ++at) {
        if (is_taken[at]) continue;
        const auto blocks_it = [&](size_t other) { return must_keep_order(list[other], list[at]); };
        std::optional<Instruction> next = as_stage(list[at]);
        if (!next || std::ranges::any_of(passed, blocks_it) || !group.try_add(std::move(*next))) {
            passed.push_back(at);
            continue;
        }
        members.push_back(at);
        // A copy names what it reads twice.
        if (const auto *map = std::get_if<Map>(&list[at].work);
            map != nullptr && group.passed_on.size() != counted_reads)
            group.passed_on.push_back(map->first.block.get());
        counted_reads = group.passed_on.size();
        std::optional<Instruction> result = group.finished(reads);
        if (!result) continue;
        largest = std::move(result);
        saved_reads = group.passed_on;
        for (const size_t member : members) is_taken[member] = true;
    }
    for (const Block *block : saved_reads) --reads[block->number];
    return largest;
}

void merge_within(std::vector<Instruction> &list, std::vector<int64_t> &reads) {
    std::vector<Instruction> merged;
    std::vector<bool> is_taken(list.size());
    for (size_t first = 0; first < list.size(); ++first) {
        if (is_taken[first]) continue;
        std::optional<Instruction> larger = grown(list, first, is_taken, reads);
        merged.push_back(std::move(larger ? *larger : list[first]));
    }
    list = std::move(merged);
}

} // namespace

void merge_stages(FixedProgram &program, bool outside_loops_too) {
    std::vector<int64_t> reads(program.written_blocks);
    const auto count = [&](const Block &block) {
        if (block.number >= 0) ++reads[block.number];
    };
    for (const PortValue &output : program.outputs) count(*output.block);
    for (const Instruction &instruction : program.instructions)
        instruction.for_each_view([&](const View &view, bool is_written) {
            if (!is_written) count(*view.block);
        });
    for (Instruction &instruction : program.instructions)
        if (auto *loop = std::get_if<Loop>(&instruction.work)) merge_within(loop->body, reads);
    if (outside_loops_too) merge_within(program.instructions, reads);
}

} // namespace rnnc::graph
