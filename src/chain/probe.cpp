#include "chain/probe.hpp"

#include <algorithm>

namespace rnnc::chain {
namespace {

[[noreturn]] void refuse_mixing() {
    graph::refuse("its shape mixes the steps or the rows with the features");
}

// Hands the runs out to the new axes, in order.
class Dealer {
public:
    Dealer(const Probe &probe, Shape &runs) : probe_(probe), runs_(runs) {}

    // A free axis of one step or row, or 1 if none is next.
    int64_t take_single() {
        return next_ < runs_.size() && is_single(runs_[next_]) ? runs_[next_++] : 1;
    }
    int64_t take_singles() {
        int64_t size = 1;
        for (int64_t more = take_single(); more != 1; more = take_single()) size *= more;
        return size;
    }
    void drop_singles() {
        for (; next_ < runs_.size() && is_single(runs_[next_]); ++next_) runs_[next_] *= -1;
    }

    int64_t take(int64_t exported) {
        int64_t size = 1;
        while (exported != 1) {
            const auto run =
                std::find_if_not(runs_.begin() + static_cast<int64_t>(next_), runs_.end(),
                                 [&](int64_t each) { return is_single(each); });
            if (run == runs_.end()) refuse_mixing();
            if (probe_.is_free(*run)) {
                if (exported % probe_.as_exported(*run) != 0 || taken_ != 1) refuse_mixing();
                exported /= probe_.as_exported(*run);
                size *= take_singles();
                size *= runs_[next_++];
                continue;
            }
            drop_singles();
            const int64_t part = std::min(exported, *run / taken_);
            if (std::max(exported, *run / taken_) % part != 0) refuse_mixing();
            exported /= part;
            size *= part;
            taken_ *= part;
            if (taken_ == *run) taken_ = 1, ++next_;
        }
        return size;
    }

private:
    bool is_single(int64_t run) const { return probe_.as_exported(run) == 1; }

    const Probe &probe_;
    Shape &runs_;
    size_t next_ = 0;
    int64_t taken_ = 1; // of the next run
};

} // namespace

int64_t Probe::as_exported(int64_t size) const {
    int64_t others = size;
    int64_t declared = 1;
    for (const FreeAxis &axis : axes) {
        if (!axis.is_in(size) || axis.declared == 0) continue;
        others /= axis.prime;
        declared *= axis.declared;
    }
    return checked_product(others, declared);
}

Value Probe::as_exported(Value value, graph::Builder &builder) const {
    if (!value.exists() || value.is_static) return value;
    if (value.is_constant() && is_wide_integer(value.type) && value.rank() <= 1 &&
        value.count() <= graph::max_rank) {
        Shape sizes = builder.known_integers(value);
        for (int64_t &size : sizes)
            if (size <= graph::max_tensor_elements) size = as_exported(size);
        Value result = builder.reshaped(graph::integer_constant(sizes), value.shape);
        result.type = value.type;
        return result;
    }
    for (size_t axis = 0; axis < value.rank(); ++axis) {
        if (!is_free(value.shape[axis])) continue;
        if (value.view().strides[axis] != 0) refuse_mixing();
        value.shape[axis] = as_exported(value.shape[axis]);
    }
    return value;
}

// Axes of one step or row go to the next new axes of size 1. Where none is left before the
// features, they stay with the free axis beside them, from which a later node may part them. Those
// that come after features are dropped.
Shape Probe::stretched(Shape exported, Shape &runs, bool ends_in_features) const {
    if (std::ranges::count(exported, 0) != 0) refuse_mixing();
    auto heirs_end = exported.end() - (ends_in_features && !exported.empty() ? 1 : 0);
    Dealer dealer(*this, runs);
    for (auto size = exported.begin(); size != exported.end(); ++size) {
        *size = *size != 1 ? dealer.take(*size) : size < heirs_end ? dealer.take_single() : 1;
        if (*size != 1 && !is_free(*size)) heirs_end = size;
        if (is_free(*size) && (size + 1 >= heirs_end || size[1] != 1))
            *size *= dealer.take_singles();
    }
    dealer.drop_singles();
    return exported;
}

std::array<int64_t, 2> unused_primes(const graph::Network &network) {
    // Any larger, and a wide layer's tensors would be past their limit.
    std::vector<int64_t> primes{5,  7,  11, 13, 17, 19, 23, 29, 31, 37,
                                41, 43, 47, 53, 59, 61, 67, 71, 73, 79};
    const auto avoid = [&](std::span<const int64_t> numbers) {
        for (const int64_t number : numbers)
            if (number != 0 && number > -max_width && number <= max_width)
                std::erase_if(primes, [&](int64_t prime) {
                    return number % prime == 0 || std::abs(number) + 1 == prime;
                });
    };
    const auto avoid_constant = [&](const graph::Constant &constant) {
        avoid(constant.shape);
        if (constant.block && constant.block->holds_integers &&
            constant.block->count <= graph::max_rank)
            avoid(constant.block->elements<const int64_t>());
    };
    for (const graph::Port &port : network.inputs) avoid(port.shape.value_or(Shape()));
    for (const graph::Initializer &each : network.initializers) avoid_constant(each.tensor);
    for (const graph::Node &node : network.nodes) {
        for (const graph::Attribute &attribute : node.attributes) {
            avoid(attribute.integers);
            avoid_constant(attribute.tensor);
        }
    }
    if (primes.size() < 2) graph::refuse("its sizes cannot be told from its steps and its rows");
    return {primes[0], primes[1]};
}

} // namespace rnnc::chain
