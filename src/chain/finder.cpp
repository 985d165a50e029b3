#include "chain/finder.hpp"

#include "chain/follower.hpp"
#include "os/float_mode.hpp"

#include <algorithm>

namespace rnnc::chain {
namespace {

using graph::PlanMemory, graph::ResolvedGraph;

// What the attempts on one graph may take together, beside so much for each of its weights.
constexpr int64_t least_budget = int64_t{1} << 24;
constexpr int64_t budget_per_weight = 16;

struct Chain {
    graph::ChainLinks links;
    std::vector<LayerDraft> layers;
    std::vector<double> witnesses;
};

// The input port from whose values the first recurrent node's sequence is computed.
size_t find_sequence(const PlanMemory &plan) {
    constexpr int none = -1;
    constexpr int several = -2;
    const ResolvedGraph &graph = plan.resolved.graph;
    std::vector<int> ports(plan.resolved.readers.size(), none);
    for (int index = 0; index < std::ssize(graph.inputs); ++index)
        ports[graph.inputs[index]] = index;
    for (const ResolvedGraph::Step &step : graph.steps)
        if (!step.graphs.empty()) refuse("it has the ", step.node->mention());
    for (const auto &[node, op, inputs, outputs, graphs] : graph.steps) {
        int port = none;
        for (const int input :
             std::span(inputs).first(node->is("Shape")      ? 0
                                     : node->is_recurrent() ? std::min<size_t>(inputs.size(), 1)
                                                            : inputs.size()))
            if (input != ResolvedGraph::left_out && ports[input] != none)
                port = port == none || port == ports[input] ? ports[input] : several;
        if (node->is_recurrent()) {
            if (port < 0)
                refuse("the first recurrent node does not read just one of the graph's inputs");
            return port;
        }
        for (const int output : outputs)
            if (output != ResolvedGraph::left_out) ports[output] = port;
    }
    refuse("no output depends on an RNN, GRU or LSTM node");
}

// With 2 in place of each prime. A file that has one step and takes its states is one frame of a
// stream, whose step is left as it is. So is one row, since each is run alone.
std::vector<Guess> guesses_for(size_t sequence, const graph::Port &port) {
    std::vector<Guess> guesses;
    const Shape shape = port.shape.value_or(Shape());
    // Keras declares token ids as floats, and casts them.
    for (const bool takes_tokens : {false, true}) {
        const int64_t leading = std::ssize(shape) - (takes_tokens ? 0 : 1);
        if (leading < 1 || leading > 2 ||
            (!takes_tokens &&
             (!is_floating(port.type) || shape.back() == 0 || shape.back() > max_width)))
            continue;
        for (const bool is_batch_first : {false, true}) {
            std::array<int64_t, 2> declared{shape[0], leading == 2 ? shape[1] : 1};
            if (is_batch_first) std::swap(declared[0], declared[1]);
            const bool are_alike = leading == 2 && declared == std::array<int64_t, 2>{1, 1};
            const auto guess = [&](bool frees_steps, bool frees_rows) {
                const Probe probe{{{{frees_steps ? 2 : 1, declared[steps]},
                                    {frees_rows ? 2 : 1, declared[rows]}}}};
                guesses.push_back({sequence, takes_tokens, is_batch_first, probe,
                                   are_alike && frees_steps && !frees_rows});
            };
            if (declared[steps] == 1) guess(false, declared[rows] != 1);
            if (are_alike) guess(true, true);
            if (leading == 2 || !is_batch_first) guess(true, declared[rows] != 1);
        }
    }
    if (guesses.empty())
        refuse("the input ", in_quotes(port.name),
               " is not declared as steps and rows, in either order, and then a fixed number of "
               "features");
    return guesses;
}

class Finder {
public:
    explicit Finder(std::shared_ptr<const graph::PortModel> model)
        : plan_{std::move(model)},
          allowance_(least_budget + budget_per_weight * count_of_weights(plan_.model->network)) {}

    // Refuses the graph for the reason of the guess that came furthest.
    Chain find() {
        const size_t sequence = find_sequence(plan_);
        const auto [first, second] = unused_primes(plan_.model->network);
        std::pair<int64_t, std::string> furthest{-1, ""};
        for (const Guess &guess : guesses_for(sequence, plan_.model->network.inputs[sequence])) {
            try {
                Chain chain = follow(guess, {first, second});
                // What holds only by chance for these sizes does not hold for others.
                const Chain again = follow(guess, {second, first});
                if (again.witnesses != chain.witnesses ||
                    again.links.call_flags != chain.links.call_flags)
                    refuse("it computes with the number of steps or rows");
                return chain;
            } catch (const Error &error) {
                if (error.status() != RNN_UNSUPPORTED) throw;
                if (nodes_followed_ > furthest.first) furthest = {nodes_followed_, error.what()};
            }
        }
        refuse(furthest.second);
    }

private:
    Chain follow(Guess guess, std::array<int64_t, 2> primes) {
        for (const Free free : {steps, rows})
            if (guess.probe.axes[free].prime != 1) guess.probe.axes[free].prime = primes[free];
        Tracer tracer(guess.probe, budget_, guess.takes_tokens);
        tracer.most_folded_bytes = std::min(allowance_ * 4, graph::max_folded_bytes);
        Follower follower(plan_, tracer, guess);
        try {
            graph::ChainLinks links = follower.follow();
            nodes_followed_ = follower.nodes_followed;
            return {std::move(links), std::move(tracer.layers), std::move(tracer.witnesses)};
        } catch (const Error &) {
            nodes_followed_ = follower.nodes_followed;
            throw;
        }
    }

    PlanMemory plan_;
    int64_t allowance_;
    Budget budget_{allowance_};
    int64_t nodes_followed_ = 0;
};

} // namespace

Model model_with(graph::PortModel ports) {
    const auto shared = std::make_shared<graph::PortModel>(std::move(ports));
    const FloatMode mode;
    std::vector<LayerDraft> layers;
    try {
        Chain chain = Finder(shared).find();
        layers = std::move(chain.layers);
        shared->chain = std::move(chain.links);
    } catch (const Error &error) {
        if (error.status() != RNN_UNSUPPORTED && error.status() != RNN_LIMIT_EXCEEDED) throw;
        shared->why_no_chain = error.what();
    }
    Model model;
    if (const std::optional<graph::ChainLinks> &links = shared->chain) {
        // A chain's graph needs only those numbers from which a shape might be computed.
        for_each_constant(shared->network, [](graph::Constant &constant, const std::string &) {
            if (is_floating(constant.type) && constant.block->count > graph::max_rank)
                constant.block = nullptr;
        });
        model = model_of(std::move(layers));
        model.set_call_flags(links->call_flags);
    }
    model.set_ports(std::move(*shared));
    return model;
}

} // namespace rnnc::chain
