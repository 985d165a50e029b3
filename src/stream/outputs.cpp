// The part of Follower that checks what reaches the outputs, and gives them their delay.
#include "stream/follower.hpp"

#include <numeric>

namespace rnnc::stream {

using Kind = Fact::Kind;

// A state must come back as it left, or the result would depend on where the chunks are cut.
void Follower::check_carried(size_t output, size_t input) const {
    const Fact &fact = facts_[plan_.resolved.graph.outputs[output]];
    const auto fed = fed_states_.find(input);
    if (fact.kind != Kind::summary || !fact.is_rearranged || fed == fed_states_.end() ||
        !std::ranges::includes(fact.final_states, fed->second.first) ||
        fed->second.second != graph::count_of(form_.inputs[input].shape))
        graph::refuse("the model cannot stream, since its output ",
                      in_quotes(plan_.model->network.outputs[output].name),
                      " is carried, but is not the final state of just the nodes that start from "
                      "it; a model that "
                      "keeps its own past needs no step axis");
}

// All the outputs get one delay, which is a whole number of steps of each.
void Follower::take_outputs() {
    const graph::PortModel &model = *plan_.model;
    const std::vector<int> &tensors = plan_.resolved.graph.outputs;
    for (const auto &[output, input] : model.carried) check_carried(output, input);
    int64_t multiple = 1;
    for (size_t index = 0; index < tensors.size(); ++index) {
        const Fact &fact = facts_[tensors[index]];
        const auto refuse = [&](const auto &...why) {
            graph::refuse("the model cannot stream, since its output ",
                          in_quotes(model.network.outputs[index].name), why...);
        };
        if (fact.kind == Kind::length || fact.follows_length)
            refuse(" depends on the number of steps, which the ", fact.origin->mention(),
                   " has taken");
        if (fact.kind == Kind::summary && !fact.is_current)
            refuse(" needs the last step of the ", fact.origin->mention(), ", which comes late");
        if (!fact.timing) continue;
        const auto &[axis, outer, rate, delay, extra] = *fact.timing;
        if (outer != 1 || (fact.rows && fact.rows->axis == axis && form_.rows > 1))
            refuse(" has its steps and its rows or features along one axis");
        check_has_rows(fact, concat("output ", in_quotes(model.network.outputs[index].name)));
        multiple = std::lcm(multiple, form_.period / std::gcd(form_.period, rate));
        const int64_t steps = divide_up(std::max<int64_t>(delay, 0) * form_.period, rate);
        if (steps > form_.delay)
            std::tie(form_.delay, form_.late_node) = std::pair(steps, fact.origin);
    }
    form_.delay = round_up(form_.delay, multiple);
    for (size_t index = 0; index < tensors.size(); ++index) {
        Track track{facts_[tensors[index]]};
        const graph::PortValue &value = probes_.shorter.outputs[index];
        track.fact.type = value.type;
        if (track.fact.timing) {
            lag(track, form_.delay * track.timing().rate / form_.period - track.timing().delay);
            mask(track, 0);
        } else {
            track.fact.shape = value.shape;
        }
        if (track.fact.rows && track.fact.rows->outer == 0) track.fact.rows.reset();
        form_.outputs.push_back(track.fact);
        form_.endings.emplace_back(std::move(track));
    }
}

} // namespace rnnc::stream
