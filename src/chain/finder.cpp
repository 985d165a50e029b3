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

constexpr int no_port = -1;
constexpr int several_ports = -2;

// On whose values these tensors depend.
int common_port(std::span<const int> tensors, std::span<const int> ports) {
    int port = no_port;
    for (const int tensor : tensors)
        if (tensor != ResolvedGraph::left_out && ports[tensor] != no_port)
            port = port == no_port || port == ports[tensor] ? ports[tensor] : several_ports;
    return port;
}

// The input port from whose values the first recurrent node's sequence is computed.
size_t find_sequence(const PlanMemory &plan) {
    const ResolvedGraph &graph = plan.resolved.graph;
    std::vector<int> ports(plan.resolved.readers.size(), no_port);
    for (int index = 0; index < std::ssize(graph.inputs); ++index)
        ports[graph.inputs[index]] = index;
    for (const ResolvedGraph::Step &step : graph.steps)
        if (!step.graphs.empty()) refuse("it has the ", step.node->mention());
    for (const auto &[node, op, inputs, outputs, graphs] : graph.steps) {
        if (node->is_recurrent()) {
            const int port = common_port(std::span(inputs).first(inputs.empty() ? 0 : 1), ports);
            if (port < 0)
                refuse("the first recurrent node does not read just one of the graph's inputs");
            return port;
        }
        const int port = node->is("Shape") ? no_port : common_port(inputs, ports);
        for (const int output : outputs)
            if (output != ResolvedGraph::left_out) ports[output] = port;
    }
    refuse("no output depends on an RNN, GRU or LSTM node");
}

// With 2 in place of each prime. One step that goes on from given states is a frame of a stream,
// and is left as it is. So is one row, since each is run alone. `leading` are the input's sizes
// before its features.
void add_guesses(std::vector<Guess> &guesses, Guess guess, std::span<const int64_t> leading) {
    std::array<int64_t, 2> declared{leading[0], leading.size() == 2 ? leading[1] : 1};
    if (guess.is_batch_first) std::swap(declared[0], declared[1]);
    const bool are_alike = leading.size() == 2 && declared == std::array<int64_t, 2>{1, 1};
    const auto add = [&](bool frees_steps, bool frees_rows) {
        guess.probe.axes[steps] = {frees_steps ? 2 : 1, declared[steps]};
        guess.probe.axes[rows] = {frees_rows ? 2 : 1, declared[rows]};
        guess.may_confuse_axes = are_alike && frees_steps && !frees_rows;
        guesses.push_back(guess);
    };
    if (declared[steps] == 1) add(false, declared[rows] != 1);
    if (are_alike) add(true, true);
    if (leading.size() == 2 || !guess.is_batch_first) add(true, declared[rows] != 1);
}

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
        for (const bool is_batch_first : {false, true})
            add_guesses(guesses, {sequence, takes_tokens, is_batch_first, {}, false},
                        std::span(shape).first(leading));
    }
    if (guesses.empty())
        refuse("the input ", in_quotes(port.name),
               " is not declared as steps and rows, in either order, and then a fixed number of "
               "features");
    // These come last, since they learn less of the layout from the graph.
    for (Guess guess : std::vector(guesses)) {
        const FreeAxis &of_steps = guess.probe.axes[steps];
        guess.recovers_step = of_steps.is_single() && of_steps.prime != 1;
        if (guess.recovers_step) guesses.push_back(guess);
    }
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
