#include "graph/gradient_blocks.hpp"

#include "base/sort_few.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// A sum over many positions is taken in parts of about this depth, which stay in the L2 cache.
constexpr int64_t best_depth = 384;
// With so many units, a dense copy of a product's source repays itself.
constexpr int64_t many_units = 128;

using Share = GradientBlocks::Share;

template <class Change>
Share changed(Share share, Change change) {
    for (Value *value : {&share.place, &share.left, &share.right})
        if (value->exists()) *value = change(*value);
    return share;
}

bool moves_along(const Value &value, size_t axis) {
    return std::ranges::any_of(value.operands,
                               [&](const View &view) { return view.strides[axis] != 0; });
}

// Calls visit(the place of each element in its block).
template <class Visit>
void for_each_element(const Value &place, Visit visit) {
    Shape shape = place.shape;
    Shape strides = place.view().strides;
    merge_loops(shape, place.order(), std::array{&strides});
    for_each_index<1>(shape, shape.size() - 1, {strides.data()}, [&](const auto &start) {
        const int64_t first = place.view().offset + start[0];
        for (int64_t at = 0; at < shape.back(); ++at) visit(first + at * strides.back());
    });
}

Value added(Builder &builder, const Value &left, const Value &right) {
    return arithmetic(builder, Map::Function::add, left, right);
}

} // namespace

Value value_at(const View &view, const Shape &shape, const Shape &more, const Shape &more_strides) {
    Value value;
    value.type = view.block->holds_integers ? DataType::s64 : DataType::f32;
    value.shape = shape;
    value.shape.insert(value.shape.end(), more.begin(), more.end());
    Shape &strides = value.operands.emplace_back(view).strides;
    strides.insert(strides.end(), more_strides.begin(), more_strides.end());
    strides.resize(value.rank());
    for (size_t axis = 0; axis < value.rank(); ++axis)
        if (value.shape[axis] == 1) strides[axis] = 0;
    return value;
}

void GradientBlocks::alias(const Block &copy, const std::shared_ptr<Block> &original) {
    originals_[&copy] = original;
}

GradientBlocks::Gradient &GradientBlocks::gradient_of(const std::shared_ptr<Block> &block) {
    if (const auto found = originals_.find(block.get()); found != originals_.end())
        return gradient_of(found->second);
    const auto [entry, is_new] = indices_.try_emplace(block.get(), gradients_.size());
    if (!is_new) return gradients_[entry->second];
    const auto twin = std::make_shared<Block>(DataType::f32, block->count);
    twin->turn_size = block->turn_size;
    return gradients_.emplace_back(Gradient{twin, builder_.instructions.size(), block->count});
}

Value GradientBlocks::twin_of(Value place, const Gradient &gradient) {
    place.operands.front().block = gradient.block;
    return place;
}

// Clearing the block first does no harm to what has been written since.
void GradientBlocks::complete(Gradient &gradient) {
    gradient.needs_zeros |= gradient.written != gradient.size;
    gradient.written = gradient.size;
    gradient.is_written = {};
}

bool GradientBlocks::has_written(Gradient &gradient, const Value &place, bool writes_now) {
    if (gradient.written == gradient.size) return true;
    if (gradient.written == 0 && (!writes_now || place.count() == gradient.size)) {
        gradient.written = writes_now ? gradient.size : 0;
        return false;
    }
    gradient.is_written.resize(gradient.size);
    int64_t found = 0;
    for_each_element(place, [&](int64_t at) {
        found += gradient.is_written[at];
        gradient.is_written[at] |= writes_now ? 1 : 0;
    });
    if (found == 0 && writes_now) gradient.written += place.count();
    if (found != 0 && found != place.count()) complete(gradient);
    return found != 0;
}

Value GradientBlocks::of(const Value &place) {
    const std::shared_ptr<Block> &block = place.view().block;
    if (!indices_.contains(block.get()) && !originals_.contains(block.get())) return {};
    Gradient &gradient = gradient_of(block);
    return has_written(gradient, place, false) ? twin_of(place, gradient) : Value();
}

Value GradientBlocks::whole(const std::shared_ptr<Block> &block) {
    Gradient &gradient = gradient_of(block);
    complete(gradient);
    return {DataType::f32, {block->count}, gradient.block};
}

// Where windows overlap, every so many of them do not, and each such set is added by itself.
void GradientBlocks::add(Share share) {
    const std::shared_ptr<Block> block = share.place.view().block;
    if (loop_ && !((indices_.contains(block.get()) || originals_.contains(block.get())) &&
                   gradient_of(block).is_of_open_loop))
        return put_off(std::move(share));
    if (share.offsets.exists()) {
        complete(gradient_of(block));
        return builder_.scatter(Indexed::Kind::scatter_add, share.left,
                                twin_of(share.place, gradient_of(block)), share.offsets);
    }
    const Shape &shape = share.place.shape;
    const Shape &strides = share.place.view().strides;
    Axes axes = in_order(shape.size());
    sort_few(axes, [&](size_t axis) { return std::pair(std::abs(strides[axis]), -shape[axis]); });
    for (int64_t extent = 1; const size_t axis : axes) {
        const int64_t stride = shape[axis] > 1 ? std::abs(strides[axis]) : 0;
        if (stride != 0 && stride < extent) {
            const int64_t period = std::min(divide_up(extent, stride), shape[axis]);
            for (int64_t first = 0; first < period; ++first)
                add(changed(share, [&](const Value &value) {
                    return value.sliced(axis, first, divide_up(shape[axis] - first, period),
                                        period);
                }));
            return;
        }
        extent += stride * (shape[axis] - 1);
    }
    add_without_overlap(share);
}

// A product is best taken over all the turns at once. Any other share of a place that stands still
// is added up turn by turn, so that it need not be kept for each.
void GradientBlocks::put_off(Share share) {
    if (share.right.exists() || share.offsets.exists() || share.place.view().turn_step != 0)
        return put_off_.push_back(std::move(share));
    const Value total(DataType::f32, share.left.shape,
                      std::make_shared<Block>(DataType::f32, share.left.count()));
    gradients_.push_back({.block = total.view().block,
                          .first_instruction = before_loop_,
                          .size = 0,
                          .needs_zeros = true});
    builder_.store(added(builder_, total, share.left), total);
    totals_.push_back({share.place, total});
}

void GradientBlocks::add_without_overlap(const Share &given) {
    // The axes that the place keeps come first, as they lie, and those of size 1 go.
    Axes axes = in_order(given.place.rank());
    const Shape &strides = given.place.view().strides;
    const Shape &leading = given.left.view().strides;
    sort_few(axes, [&](size_t axis) {
        return given.place.shape[axis] == 1 ? std::pair(2, int64_t{0})
               : strides[axis] != 0         ? std::pair(0, -std::abs(strides[axis]))
                                            : std::pair(1, -std::abs(leading[axis]));
    });
    const Share share = changed(given, [&](Value value) {
        value = value.transposed(axes);
        while (value.rank() != 0 && value.shape.back() == 1)
            value = value.picked(value.rank() - 1, 0);
        return value;
    });
    Value place = share.place;
    while (place.rank() != 0 && place.view().strides.back() == 0)
        place = place.picked(place.rank() - 1, 0);

    Value total = summed(share, place.rank());
    Gradient &gradient = gradient_of(place.view().block);
    const Value target = twin_of(place, gradient);
    if (has_written(gradient, place, true)) {
        // An engine may take a product into the stage's output, before that has been read.
        if (total.product) builder_.settle(total);
        total = added(builder_, target, total);
    }
    builder_.store(total, target);
}

Value GradientBlocks::summed(const Share &share, size_t kept_rank) {
    const auto &[place, left, right, offsets] = share;
    // A product's units are the place's innermost axis, along which its source stands still.
    if (right.exists() && kept_rank != 0 && kept_rank != place.rank()) {
        if (!moves_along(left, kept_rank - 1)) return summed_products(left, right, kept_rank);
        if (!moves_along(right, kept_rank - 1)) return summed_products(right, left, kept_rank);
    }
    Value total =
        right.exists() ? arithmetic(builder_, Map::Function::multiply, left, right) : left;
    if (kept_rank == place.rank()) return total;
    Axes depth = in_order(place.rank());
    depth.erase(depth.begin(), depth.begin() + static_cast<int64_t>(kept_rank));
    total = reduced(builder_, Reduce::Kind::sum, total, depth);
    while (total.rank() != kept_rank) total = total.picked(kept_rank, 0);
    return total;
}

// The gradient of weights sums over positions, whose rows lie far apart in both sides.
Value GradientBlocks::summed_products(const Value &source, const Value &weights, size_t kept_rank) {
    const size_t depth_rank = source.rank() - kept_rank;
    const int64_t depth = count_of(std::span(source.shape).last(depth_rank), max_stored_elements);
    if (source.view().strides.back() == 1 || source.is_constant() || weights.is_constant())
        return builder_.contract(source, weights, depth_rank);
    if (depth <= best_depth * 3 / 2) {
        if (depth < best_depth / 8 || weights.shape[kept_rank - 1] < many_units)
            return builder_.contract(source, weights, depth_rank);
        Value own = source;
        for (size_t axis = 0; axis < kept_rank; ++axis)
            if (!moves_along(own, axis)) own.shape[axis] = 1;
        return builder_.contract(builder_.copied(own, {}), weights, depth_rank);
    }
    size_t axis = kept_rank;
    while (source.shape[axis] == 1) ++axis;
    const int64_t size = source.shape[axis];
    const int64_t parts = std::min(divide_up(depth, best_depth), size);
    Value total;
    for (int64_t part = 0; part < parts; ++part) {
        const Range own = share_of(size, part, parts);
        const Value sum = summed_products(source.sliced(axis, own.first, own.size()),
                                          weights.sliced(axis, own.first, own.size()), kept_rank);
        total = part == 0 ? sum : added(builder_, sum, builder_.stored(total));
    }
    return total;
}

void GradientBlocks::open_loop(const Instruction &forward) {
    const int64_t turns = forward.shape.front();
    forward.for_each_view([&](const View &view, bool is_written) {
        if (!is_written || view.block->holds_integers) return;
        Gradient &gradient = gradient_of(view.block);
        if (std::exchange(gradient.is_of_open_loop, true)) return;
        if (gradient.written != 0 || holds_state(*view.block, turns))
            complete(gradient);
        else
            gradient.size = view.block->turn_size;
    });
    before_loop_ = builder_.instructions.size();
    loop_.emplace(builder_, turns);
}

void GradientBlocks::close_loop() {
    std::vector<Value *> values;
    for (Share &share : put_off_)
        // NOLINTNEXTLINE(misc-const-correctness): closing the loop changes them
        for (Value *value : {&share.place, &share.left, &share.right, &share.offsets})
            if (value->exists()) values.push_back(value);
    loop_->close(true, values); // NOLINT(*-optional-access): it has been opened
    loop_.reset();
    for (Gradient &gradient : gradients_) gradient.is_of_open_loop = false;
    for (std::vector<Share> *shares : {&totals_, &put_off_})
        for (Share &share : std::exchange(*shares, {})) add(std::move(share));
}

void GradientBlocks::finish() {
    std::vector<Instruction> written = std::exchange(builder_.instructions, {});
    size_t done = 0;
    const auto go_on_to = [&](size_t end) {
        for (; done < end; ++done) builder_.instructions.push_back(std::move(written[done]));
    };
    for (const Gradient &gradient : gradients_) {
        if (!gradient.needs_zeros) continue;
        go_on_to(gradient.first_instruction);
        builder_.store(scalar(0), {DataType::f32, {gradient.block->count}, gradient.block});
    }
    go_on_to(written.size());
}

} // namespace rnnc::graph
