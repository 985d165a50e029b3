#include "program/program.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace rnnc {
namespace {

void append_uses(std::vector<Use> &uses, const std::vector<Use> &more) {
    uses.insert(uses.end(), more.begin(), more.end());
}

template <class Enum>
const char *named(Enum value, std::initializer_list<const char *> names) {
    return std::data(names)[static_cast<size_t>(value)];
}

std::string title_of(const Stage &stage) {
    std::set<std::pair<View, int>> products;
    for (const Stage::Input &input : stage.inputs)
        if (const Sum *terms = std::get_if<Sum>(&input))
            for (const Term &term : *terms)
                products.emplace(term.is_transposed ? View{} : term.source, term.matrix.entry);
    return products.empty() ? "stage" : "stage of " + counted(std::ssize(products), "product");
}
std::string title_of(const Scan & /*scan*/) { return "scan"; }
std::string title_of(const Segments & /*segments*/) { return "segments"; }
std::string title_of(const Accumulate & /*accumulate*/) { return "accumulate"; }
std::string title_of(const Gather &gather) {
    return named(gather.index, {"copy", "pick", "spread", "look up", "zeros"});
}
std::string title_of(const RowFunction &function) {
    return named(function.kind,
                 {"softmax", "softmax gradient", "log softmax", "log softmax gradient", "drop out",
                  "normalize", "normalize gradient", "sum"});
}
std::string title_of(const Transfer &transfer) {
    return concat(transfer.loads() ? "load " : "store ",
                  named(transfer.port, {"input", "attention", "output gradient", "final gradients",
                                        "output", "scores", "input gradient", "attention gradient",
                                        "initial gradients", "watched"}));
}

// "%3[64] = stage of 1 product (%1.0)", where the last is one part of a value.
std::string equation(const Program &program, const std::string &title, std::span<const Use> uses) {
    std::map<std::pair<bool, ValueId>, View> views;
    for (const Use &use : uses) {
        View &view = views.try_emplace({use.writes, use.view.value}, use.view).first->second;
        if (view != use.view || program.values[view.value].parts.size() == 1)
            view.part = View::whole;
    }
    std::vector<std::string> results;
    std::vector<std::string> arguments;
    for (const auto &[key, view] : views) {
        const std::string name =
            concat("%", view.value, view.part != View::whole ? concat(".", view.part) : "");
        key.first ? results.push_back(concat(name, "[", program.width_of(view), "]"))
                  : arguments.push_back(name);
    }
    return concat(join(results, ", "), results.empty() ? "" : " = ", title,
                  arguments.empty() ? "" : concat(" (", join(arguments, ", "), ")"));
}

std::string listing(const Program &program, std::span<const Instruction> instructions,
                    const std::string &indent) {
    std::string text;
    for (const Instruction &instruction : instructions) {
        const auto *scan = std::get_if<Scan>(&instruction.work);
        const auto *segments = std::get_if<Segments>(&instruction.work);
        const std::string title = title_of(instruction);
        text += concat(indent,
                       scan != nullptr || segments != nullptr
                           ? concat(title, " of layer ", instruction.layer, ":")
                           : equation(program, title, uses_of(instruction)),
                       named(instruction.when,
                             {"", " for the last step", " for the final state", " for a loss",
                              " with dropout", " for the input's gradient", " without a state"}),
                       "\n");
        if (segments != nullptr) text += listing(program, segments->body, indent + "  ");
        if (scan == nullptr) continue;
        for (const Recurrence &direction : scan->directions)
            for (const Stage &stage : direction.stages)
                text += concat(indent, "  ", equation(program, title_of(stage), uses_of(stage)),
                               direction.reverse ? " in reverse\n" : "\n");
    }
    return text;
}

} // namespace

ValueId Program::add_value(Value value) {
    values.push_back(std::move(value));
    return static_cast<ValueId>(values.size()) - 1;
}

int64_t Program::width_of(View view) const {
    const std::vector<int64_t> &parts = values[view.value].parts;
    return view.part == View::whole ? std::reduce(parts.begin(), parts.end()) : parts[view.part];
}

const SessionState &Program::state_of(int layer, int direction_index) const {
    return std::ranges::lower_bound(states, layer, {}, &SessionState::layer)[direction_index];
}

std::vector<Use> uses_of(const Stage &stage) {
    std::vector<Use> uses;
    for (const Stage::Input &input : stage.inputs)
        std::visit(Overloaded{[&](const Sum &terms) {
                                  for (const Term &term : terms)
                                      uses.push_back({term.source, false, false, true});
                              },
                              [&](View view) {
                                  uses.push_back({view, false, true});
                              },
                              [&](Broadcast one) { uses.push_back({one.view}); },
                              [](WeightBlock) {}},
                   input);
    for (const auto &[view, adds] : stage.outputs) {
        if (adds) uses.push_back({view, false, true});
        uses.push_back({view, true, true});
    }
    return uses;
}

std::vector<Use> uses_of(const Instruction &instruction) {
    std::vector<Use> uses;
    std::visit(Overloaded{[&](const Stage &stage) { uses = uses_of(stage); },
                          [&](const Scan &scan) {
                              for (const Recurrence &direction : scan.directions)
                                  for (const Stage &stage : direction.stages)
                                      append_uses(uses, uses_of(stage));
                          },
                          [&](const Gather &each) {
                              uses = {{each.from}, {each.to, true}};
                          },
                          [&](const RowFunction &each) {
                              uses = {{each.from}, {each.saved}, {each.to, true}};
                          },
                          [&](const Accumulate &sums) {
                              const bool by_unit = sums.method == Accumulate::Method::products;
                              for (const Accumulate::Item &item : sums.items)
                                  append_uses(uses, {{item.deltas, false, by_unit},
                                                     {item.source, false, by_unit}});
                          },
                          [&](const Transfer &transfer) {
                              uses = {{transfer.view, transfer.loads()}};
                          },
                          [&](const Segments &segments) {
                              for (const Instruction &inner : segments.body)
                                  append_uses(uses, uses_of(inner));
                          }},
               instruction.work);
    std::erase_if(uses, [](const Use &use) { return !use.view.exists(); });
    return uses;
}

void check_states(const Program &program, const Recurrence &recurrence) {
    std::set<int> written;
    for (const Stage &stage : recurrence.stages)
        for (const Stage::Output &output : stage.outputs)
            if (output.view.value == recurrence.state) written.insert(output.view.part);
    if (written.size() != program.values[recurrence.state].parts.size())
        fail(RNN_UNSUPPORTED, "a step must write each of its states, or each of their gradients");
}

std::string title_of(const Instruction &instruction) {
    return std::visit([](const auto &work) { return title_of(work); }, instruction.work);
}

std::string describe(const Program &program) {
    if (program.backward.empty()) return "program:\n" + listing(program, program.forward, "  ");
    return concat("program that records:\n", listing(program, program.forward, "  "),
                  "program of backward:\n", listing(program, program.backward, "  "));
}

} // namespace rnnc
