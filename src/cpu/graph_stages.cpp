// Binds one Stage of a graph to a kernel, and shares its work between threads.
#include "cpu/graph_tasks.hpp"
#include "cpu/panels.hpp"
#include "cpu/steady_weights.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace rnnc::cpu {
namespace {

using graph::Shape;

// A tile's addresses are 32-bit displacements of some rows, or of some steps of the depth.
constexpr int64_t longest_stride = int64_t{1} << 24;
// A long row without a product is cut into rows of this many, so that its kernel serves any length.
constexpr int64_t cut_row = 64;
// A kernel is made for its sizes and strides, which takes tens of microseconds. Once a session has
// met a few shapes, a stage this small gives up some nanoseconds for kernels that others can share.
constexpr int64_t few_rows = 6;
constexpr int64_t few_multiplies = 1 << 13;
constexpr int64_t few_vector_operations = 1 << 11;
constexpr int64_t widest_divisor = 1024;
constexpr int64_t longest_looped_turn = 1000; // in nanoseconds
constexpr size_t pointer_count = weight_buffer + 1;

using BoundViews = SmallVector<const graph::View *, pointer_count>; // by buffer

bool lies_along_units(const graph::View &input) { return input.exists() && is_unit_vector(input); }

bool reads_own_output(const graph::Instruction &instruction) {
    const auto &stage = std::get<graph::Stage>(instruction.work);
    return std::ranges::any_of(stage.inputs, [&](const graph::View &input) {
        return input.block == stage.output.block ||
               std::ranges::count(stage.more_outputs, input.block, &graph::View::block) != 0;
    });
}

// A mean divides by a size, and a kernel that held that constant would serve only one shape.
const Node *constant_divisor(const graph::Stage &stage) {
    if (stage.inputs.size() >= graph::Stage::max_inputs) return nullptr;
    const std::vector<Node> &nodes = stage.graph.nodes();
    for (const Node &node : nodes)
        if (node.operation == Operation::divide &&
            nodes[node.operands[1]].operation == Operation::constant)
            return &nodes[node.operands[1]];
    return nullptr;
}

// Some of a stage's elements, with a kernel of their own.
class BoundPart {
public:
    // The loops before `first_row_axis` go around the kernel.
    BoundPart(const StageContext &context, const graph::Stage &stage, const Shape &shape,
              size_t first_row_axis, bool shares_kernels)
        : lanes_(context.kernels.factory->lanes()) {
        CpuGraphKernels &kernels = context.kernels;
        const int64_t units = shape.back();
        choose_rows(stage, shape, first_row_axis);
        KernelSpec spec;
        spec.vector_count = divide_up(units, lanes_);
        spec.last_lanes = static_cast<int>(units % lanes_);
        spec.graph = stage.graph;
        // The first buffer has the constant vectors, after zeros for a product to start from.
        const int64_t width = spec.vector_count * lanes_;
        const Node *divisor =
            shares_kernels && width <= widest_divisor ? constant_divisor(stage) : nullptr;
        const int64_t vectors =
            std::ranges::count_if(stage.inputs, lies_along_units) + (divisor != nullptr ? 1 : 0);
        const bool needs_zeros = stage.product && !stage.product->weights.block->is_constant();
        if (vectors != 0 || needs_zeros) vectors_ = AlignedBuffer((vectors + 1) * width);
        sweep_.buffers[0] = vectors_.data();
        BoundViews bound{nullptr};
        spec.inputs.reserve(stage.inputs.size());
        for (int64_t filled = 0; const graph::View &input : stage.inputs) {
            if (!input.exists()) {
                spec.inputs.push_back({GraphInput::Kind::sum, static_cast<int>(input.offset)});
            } else if (is_unit_vector(input)) {
                std::copy_n(input.start<float>(), units, vectors_.data() + ++filled * width);
                spec.inputs.push_back({GraphInput::Kind::per_unit, 0, {Buffer{0}, filled * width}});
            } else {
                spec.inputs.push_back({input.strides.back() == 0 ? GraphInput::Kind::per_row
                                                                 : GraphInput::Kind::per_unit,
                                       0, place_of(input, bound, true)});
            }
        }
        if (divisor != nullptr) {
            std::fill_n(vectors_.data() + vectors * width, width, divisor->constant);
            const auto node = static_cast<int>(divisor - stage.graph.nodes().data());
            spec.inputs.insert(spec.inputs.begin() + spec.graph.make_input(node),
                               {GraphInput::Kind::per_unit, 0, {Buffer{0}, vectors * width}});
        }
        add_stores(stage, bound, spec);
        if (stage.product)
            add_products(kernels, *stage.product, units,
                         place_of(stage.product->source, bound, false), spec);
        spec.row_strides = row_strides_;
        // A small cell's kernel takes its turns without returning.
        estimate_time(spec);
        takes_turns_ = may_take_turns();
        if (takes_turns_) spec.step_strides = turn_steps_;
        spec.known_rows = shares_kernels && may_go_row_by_row(spec)
                              ? 1
                              : kernels.factory->fewest_rows_alike(rows_);
        kernel_ = kernels.kernel_for(spec);
        sweep_.rows = rows_;
        sweep_.vectors = {0, spec.vector_count};
        blocks_ = fewest_blocks();
        const int64_t depth = stage.product ? graph::count_of(stage.product->depth) : 0;
        const int64_t columns = units * (stage.product ? stage.product->sum_count : 1);
        has_few_weights_ = (!panels_ && depth * columns <= turns_ * rows_ * (depth + columns)) ||
                           (packed_ && packed_->memory.size() > packed_->group_size);
    }

    int64_t nanoseconds() const { return nanoseconds_; }
    int64_t encoded_size() const {
        return panels_ ? panels_->size()
                       : kernel_->encoded_stride() * std::min(rows_, max_group_rows);
    }

    // Threads take turns of the outer loops and blocks of rows, or else units. Rows keep the data
    // in a core's own cache, and units the weights. Returns the largest share of the work.
    double share_between(int64_t threads) {
        const auto largest = [&](int64_t pieces) {
            return static_cast<double>(divide_up(pieces, threads)) / static_cast<double>(pieces);
        };
        blocks_ = fewest_blocks();
        for (int64_t more = blocks_ + 1; rows_ >= more * many_rows && more < blocks_ + threads;
             ++more)
            if (largest(turns_ * more) < largest(turns_ * blocks_)) blocks_ = more;
        const double by_rows = largest(turns_ * blocks_);
        const double by_units = static_cast<double>(units_of(0, threads).size()) /
                                static_cast<double>(sweep_.vectors.last);
        constexpr double locality = 1.3;
        shares_rows_ =
            has_few_weights_ ? by_rows <= locality * by_units : locality * by_rows < by_units;
        if (!shares_rows_) blocks_ = fewest_blocks();
        return shares_rows_ ? by_rows : by_units;
    }

    void run(int64_t thread, int64_t threads, float *encoded, bool backward,
             int64_t turn = 0) const {
        Sweep first = at_turn(turn, encoded);
        first.backward = backward && (packed_ || steady_);
        if (turns_ == 1 && blocks_ == 1 && !panels_ && (threads == 1 || !shares_rows_)) {
            if (threads != 1) first.vectors = units_of(thread, threads);
            if (!first.vectors.empty()) kernel_->run(first);
            return;
        }
        run_blocks(first, thread, threads);
    }

    void follow_blocks() {
        for (size_t buffer = 0; buffer < pointer_count; ++buffer)
            if (const auto [block, offset] = origins_[buffer]; block != nullptr)
                sweep_.buffers[buffer] = block->elements<float>().data() + offset;
    }

    void run_alone(float *encoded, bool backward) {
        if (turns_ != 1 || rows_ > max_group_rows || panels_) return run(0, 1, encoded, backward);
        sweep_.buffers[encoded_buffer] = encoded;
        sweep_.backward = backward && packed_;
        kernel_->run(sweep_);
    }

    // Returns false if it must be called for each.
    bool run_turns(int64_t first, Steps turns, float *encoded) const {
        if (!takes_turns_) return false;
        Sweep sweep = at_turn(first, encoded);
        kernel_->run_steps(sweep, turns);
        return true;
    }

    const std::optional<SteadyWeights> &steady_weights() const { return steady_; }

private:
    void run_blocks(const Sweep &first, int64_t thread, int64_t threads) const {
        const int64_t blocks = blocks_;
        Sweep sweep = first;
        Range own{0, turns_ * blocks};
        if (shares_rows_)
            own = share_of(own.last, thread, threads);
        else
            sweep.vectors = units_of(thread, threads);
        if (sweep.vectors.empty()) return;
        std::array<const int64_t *, pointer_count> strides{};
        for (size_t buffer = 0; buffer < pointer_count; ++buffer)
            strides[buffer] = outer_strides_.data() + buffer * outer_.size();
        int64_t task = 0;
        graph::for_each_index(outer_, outer_.size(), strides, [&](const auto &offsets) {
            for (int64_t block = 0; block < blocks; ++block, ++task) {
                if (task < own.first || task >= own.last) continue;
                const Range rows = share_of(rows_, block, blocks);
                for (size_t buffer = 0; buffer < pointer_count; ++buffer)
                    if (first.buffers[buffer] != nullptr)
                        sweep.buffers[buffer] = first.buffers[buffer] + offsets[buffer] +
                                                rows.first * row_strides_[buffer];
                sweep.rows = rows.size();
                panels_ ? panels_->run(*kernel_, sweep) : kernel_->run(sweep);
            }
        });
    }

    bool may_take_turns() const {
        return turns_ == 1 && rows_ <= max_looped_rows && nanoseconds_ <= longest_looped_turn &&
               turn_steps_[weight_buffer] == 0 &&
               std::ranges::all_of(turn_steps_,
                                   [](int64_t step) { return std::abs(step) <= longest_stride; });
    }

    Sweep at_turn(int64_t turn, float *encoded) const {
        Sweep sweep = sweep_;
        for (size_t buffer = 0; buffer < pointer_count; ++buffer)
            sweep.buffers[buffer] += turn * turn_steps_[buffer];
        sweep.buffers[encoded_buffer] = encoded;
        return sweep;
    }

    int64_t fewest_blocks() const { return panels_ ? 1 : divide_up(rows_, max_group_rows); }

    Range units_of(int64_t thread, int64_t threads) const {
        return vector_share(
            {.vector_count = sweep_.vectors.last, .vector_grain = kernel_->vector_grain()}, thread,
            threads);
    }

    // The longest loop along which the weights stand still.
    void choose_rows(const graph::Stage &stage, const Shape &shape, size_t first_row_axis) {
        for (size_t axis = first_row_axis; axis + 1 < shape.size(); ++axis) {
            const auto is_near = [&](const graph::View &view) {
                return !view.exists() || std::abs(view.strides[axis]) <= longest_stride;
            };
            if (shape[axis] < rows_ || !is_near(stage.output) ||
                !std::ranges::all_of(stage.inputs, is_near) ||
                !std::ranges::all_of(stage.more_outputs, is_near))
                continue;
            if (stage.product &&
                (stage.product->weights.strides[axis] != 0 || !is_near(stage.product->source)))
                continue;
            rows_ = shape[axis];
            row_axis_ = axis;
        }
        for (size_t axis = 0; axis + 1 < shape.size(); ++axis)
            if (axis != row_axis_) outer_.push_back(shape[axis]);
        turns_ = graph::count_of(outer_);
        outer_strides_.resize(pointer_count * outer_.size());
    }

    void point(Buffer buffer, const graph::View &view) {
        sweep_.buffers[buffer] = view.start<float>();
        turn_steps_[buffer] = view.turn_step;
        if (!view.block->is_constant()) origins_[buffer] = {view.block.get(), view.offset};
        for (size_t axis = 0, loop = 0; axis + 1 < view.strides.size(); ++axis)
            (axis == row_axis_ ? row_strides_[buffer]
                               : outer_strides_[buffer * outer_.size() + loop++]) =
                view.strides[axis];
    }

    // Views that move alike through one block share a pointer.
    Place place_of(const graph::View &view, BoundViews &bound, bool may_share) {
        for (size_t buffer = 0; may_share && buffer < bound.size(); ++buffer)
            if (const graph::View *other = bound[buffer];
                other != nullptr && share_a_pointer(*other, view))
                return {static_cast<Buffer>(buffer), view.offset - other->offset};
        static_assert(graph::Stage::max_pointers + 1 <= weight_buffer);
        const auto buffer = static_cast<Buffer>(bound.size());
        if (buffer == weight_buffer) fail(RNN_INTERNAL_ERROR, "a stage has too many views");
        bound.push_back(&view);
        point(buffer, view);
        return {buffer};
    }

    void add_stores(const graph::Stage &stage, BoundViews &bound, KernelSpec &spec) {
        for (size_t index = 0; const int node : stage.graph.outputs()) {
            const graph::View &output = index == 0 ? stage.output : stage.more_outputs[index - 1];
            spec.stores.push_back({node, place_of(output, bound, true)});
            ++index;
        }
    }

    void add_products(CpuGraphKernels &kernels, const graph::Product &product, int64_t units,
                      Place source, KernelSpec &spec) {
        point(weight_buffer, product.weights);
        const std::vector<std::array<int64_t, 2>> runs = product.runs();
        if (product.weights.block->is_constant()) {
            const std::span strides = std::span(outer_strides_).last(outer_.size());
            Shape groups;
            Shape group_strides;
            for (size_t loop = 0; loop < outer_.size(); ++loop) {
                if (strides[loop] == 0) continue;
                groups.push_back(outer_[loop]);
                group_strides.push_back(strides[loop]);
            }
            packed_ = kernels.packed(product, units, groups, group_strides);
            sweep_.buffers[weight_buffer] = packed_->memory.data();
            for (int64_t loop = std::ssize(outer_), stride = packed_->group_size; loop-- > 0;)
                if (strides[loop] != 0)
                    strides[loop] = std::exchange(stride, stride * outer_[loop]);
            spec.products = packed_->products;
        } else if (product.has_steady_weights) {
            spec.products = {steady_.emplace(product, units, lanes_).columns()};
            sweep_.buffers[weight_buffer] = steady_->data();
            origins_[weight_buffer] = {nullptr, 0};
        }
        for (size_t run = 0; run < runs.size(); ++run) {
            if (!packed_ && !steady_)
                spec.products.push_back({.source = {},
                                         .depth = product.depth.back(),
                                         .sums = {0},
                                         .first_column = runs[run][1],
                                         .column_stride = lanes_,
                                         .column_step = product.weight_steps.back()});
            spec.products[run].source = {source.buffer, runs[run][0]};
            spec.products[run].source_step =
                product.depth.back() == 1 ? 1 : product.source_steps.back();
        }
        if (!packed_ && !steady_ && runs.size() == 1)
            panels_ = Panels::if_worthwhile(spec, *kernels.factory, rows_, units);
        spec.sum_starts.assign(product.sum_count, packed_ ? packed_->zeros : Place{Buffer{0}});
    }

    // One kernel then serves any number of rows, and is the shortest to generate.
    bool may_go_row_by_row(const KernelSpec &spec) const {
        int64_t operations = std::ssize(spec.graph.nodes());
        for (const Product &product : spec.products) {
            if (product.format.encodes_source()) return false;
            operations += product.multiplies();
        }
        return turns_ * rows_ * spec.vector_count <= few_vector_operations / operations;
    }

    // With few rows the time goes into reading the weights.
    void estimate_time(const KernelSpec &spec) {
        constexpr int64_t operations_per_nanosecond = 6;
        int64_t depth = 0;
        for (const Product &product : spec.products)
            depth += product.multiplies() * std::ssize(product.sums);
        nanoseconds_ =
            turns_ * spec.vector_count *
            (depth * std::max<int64_t>(rows_, 3) + rows_ * (std::ssize(spec.graph.nodes()) + 4)) /
            operations_per_nanosecond;
    }

    int64_t lanes_;
    int64_t rows_ = 1;
    size_t row_axis_ = SIZE_MAX;
    Shape outer_;
    int64_t turns_ = 1;
    int64_t blocks_ = 1;           // of rows, in each turn
    bool has_few_weights_ = false; // for its data, or each turn has its own
    bool shares_rows_ = true;
    SmallVector<int64_t, pointer_count> outer_strides_; // [buffer][loop]
    RowStrides row_strides_{};
    RowStrides turn_steps_{}; // of the Loop around it
    bool takes_turns_ = false;
    Sweep sweep_;
    std::array<std::pair<const graph::Block *, int64_t>, pointer_count> origins_{}; // by buffer
    AlignedBuffer vectors_;
    std::shared_ptr<const PackedWeights> packed_;
    std::optional<Panels> panels_;
    std::optional<SteadyWeights> steady_;
    std::shared_ptr<const Kernel> kernel_;
    int64_t nanoseconds_ = 0;
};

class BoundStage final : public Task {
public:
    BoundStage(StageContext &context, const graph::Instruction &instruction, bool is_in_loop)
        : context_(context), parts_overlap_(!is_in_loop && !reads_own_output(instruction)),
          expects_many_shapes_(context.expects_many_shapes && !is_in_loop) {
        const auto &stage = std::get<graph::Stage>(instruction.work);
        const Shape &shape = instruction.shape;
        const int64_t units = shape.back();
        const int64_t rows = graph::count_of(shape) / units;
        const int64_t depth = stage.product ? graph::count_of(stage.product->depth) : 0;
        const bool shares_kernels =
            expects_many_shapes_ && rows <= few_rows && rows * units * depth <= few_multiplies;
        const bool may_cut = !stage.product && std::ranges::none_of(stage.inputs, lies_along_units);
        if (may_cut && (shares_kernels || shape.size() == 1) && units >= many_rows * cut_row)
            add_cut_parts(instruction, cut_row);
        else if (may_cut && shares_kernels)
            add_cut_parts(instruction, std::min<int64_t>(std::bit_floor<uint64_t>(units),
                                                         context.kernels.factory->lanes()));
        else
            parts_.emplace_back(context, stage, shape, shares_kernels ? shape.size() : 0,
                                expects_many_shapes_);
        const int64_t encoded =
            in_whole_lines(parts_.front().encoded_size()) * context.kernels.threads();
        if (encoded > context.encoded.size()) context.encoded = AlignedBuffer(encoded);
    }

    void run(bool backward) override {
        for (BoundPart &part : parts_) part.run_alone(context_.encoded.data(), backward);
    }

    void follow_blocks() override {
        for (BoundPart &part : parts_) part.follow_blocks();
    }

    Sharing share_between(int most_threads) override {
        BoundPart &first = parts_.front();
        const int threads = evenly(first.nanoseconds(), most_threads).threads;
        const double share = threads > 1 ? first.share_between(threads) : 1;
        return {share < 1 ? threads : 1,
                static_cast<int64_t>(share * static_cast<double>(first.nanoseconds()))};
    }

    void run_share(const Share &share, bool backward) const override {
        float *encoded = context_.encoded_for(share.thread);
        parts_.front().run(share.thread, share.threads, encoded, backward);
        if (parts_.size() == 1) return;
        if (parts_overlap_) share.barrier.wait_for({0, share.threads});
        if (share.thread == 0) parts_.back().run(0, 1, encoded, backward);
    }

    bool needs_beginning() const override { return parts_.front().steady_weights().has_value(); }
    void begin_loop(int member, int members) const override {
        if (const auto &weights = parts_.front().steady_weights()) weights->pack(member, members);
    }

    void run_turn(int64_t turn, int member, int members, int thread) const override {
        float *encoded = context_.encoded_for(thread);
        parts_.front().run(member, members, encoded, turn % 2 != 0, turn);
        if (parts_.size() > 1 && member == 0) parts_.back().run(0, 1, encoded, false, turn);
    }

    void run_turns(int64_t first, Steps turns, int thread) const override {
        if (parts_.size() > 1 ||
            !parts_.front().run_turns(first, turns, context_.encoded_for(thread)))
            Task::run_turns(first, turns, thread);
    }

private:
    // The kernel's rows are pieces of the units. What is left over may be the end of one more
    // piece, whose other elements are written a second time.
    void add_cut_parts(graph::Instruction instruction, int64_t piece) {
        const auto &stage = std::get<graph::Stage>(instruction.work);
        Shape &shape = instruction.shape;
        const size_t axis = shape.size() - 1;
        const int64_t units = shape[axis];
        shape[axis] /= piece;
        shape.push_back(piece);
        instruction.for_each_view([&](graph::View &view, bool) {
            view.strides.push_back(view.strides[axis]);
            view.strides[axis] *= piece;
        });
        parts_.reserve(units % piece == 0 ? 1 : 2);
        parts_.emplace_back(context_, stage, shape, axis, expects_many_shapes_);
        if (units % piece == 0) return;
        shape[axis] = 1;
        if (!parts_overlap_) shape.back() = units % piece;
        instruction.for_each_view([&](graph::View &view, bool) {
            view.offset += view.strides.back() * (units - shape.back());
        });
        parts_.emplace_back(context_, stage, shape, axis, expects_many_shapes_);
    }

    StageContext &context_;
    bool parts_overlap_;
    bool expects_many_shapes_;
    SmallVector<BoundPart, 1> parts_;
};

} // namespace

std::unique_ptr<Task> bind_stage(StageContext &context, const graph::Instruction &instruction,
                                 bool is_in_loop) {
    if (const std::optional<graph::Product> &product =
            std::get<graph::Stage>(instruction.work).product) {
        const int64_t run = product->run_length();
        if (product->source_steps.back() > longest_stride || run > longest_stride / 16 ||
            (!product->weights.block->is_constant() &&
             std::abs(product->weight_steps.back()) > longest_stride))
            return nullptr;
    }
    return std::make_unique<BoundStage>(context, instruction, is_in_loop);
}

} // namespace rnnc::cpu
