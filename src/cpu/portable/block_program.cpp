#include "cpu/portable/block_program.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace rnnc::cpu::portable {
namespace {

// Enough for the widest passes, yet so few that a block has many rows to use their weights on.
constexpr Size block_columns = widest_pass;
constexpr Size block_vectors_without_products = 32;

const Passes &passes_for(const KernelSpec &spec, const Routines &routines) {
    const ProductFormat format = spec.products.empty() ? ProductFormat{} : spec.products[0].format;
    switch (format.weights) {
    case ElementType::f16: return *routines.f16;
    case ElementType::bf16: return *routines.bf16;
    case ElementType::s16: return *routines.s16;
    case ElementType::s8:
        return *(format.source == ElementType::s8 ? routines.s8_by_s8 : routines.s8);
    default: return *routines.f32;
    }
}

} // namespace

// The block's size follows from the number of strips, so until all calls are written, the offset of
// a strip or a constant is only its number.
class BlockProgram::Writer {
public:
    Writer(BlockProgram &program, const KernelSpec &spec, std::span<const Piece> pieces,
           bool is_hoisted, const Routines &routines)
        : program_(program), spec_(spec), routines_(routines),
          products_(std::span(spec.products).subspan(is_hoisted ? 1 : 0)),
          homes_(spec.graph.nodes().size()), reads_left_(homes_.size()),
          is_stored_(spec.stores.size()) {
        for (const Piece &piece : pieces)
            for (const int input : piece.inputs) ++reads_left_[input];
        for (const GraphStore &store : spec.stores) ++reads_left_[store.node];

        place_sums(is_hoisted);
        for (const Piece &piece : pieces) add_piece(piece);
        for (size_t index = 0; index < spec.stores.size(); ++index)
            if (!is_stored_[index])
                add_call(routines.store,
                         {home_of(spec.stores[index].node), operand_at(spec.stores[index].place)});
        choose_block();
        add_products();
        finish_calls();
    }

private:
    using Operands = SmallVector<Operand, 10>;

    Operand operand_at(Place place) const {
        return {place.buffer, static_cast<Size>(place.offset * float_bytes),
                static_cast<Size>(spec_.row_strides[place.buffer] * float_bytes)};
    }

    Operand take_strip() {
        const auto free = std::ranges::find(is_strip_busy_, false) - is_strip_busy_.begin();
        if (free == std::ssize(is_strip_busy_)) is_strip_busy_.push_back(true);
        is_strip_busy_[free] = true;
        return {strip_buffer, free};
    }

    // A result goes straight to where it is stored, if whole vectors may be written there.
    std::optional<Operand> take_store_of(int node) {
        for (size_t index = 0; spec_.last_lanes == 0 && index < spec_.stores.size(); ++index) {
            if (spec_.stores[index].node != node || is_stored_[index]) continue;
            is_stored_[index] = true;
            return operand_at(spec_.stores[index].place);
        }
        return std::nullopt;
    }

    Operand place_result(int node) {
        const std::optional<Operand> store = take_store_of(node);
        return homes_[node].emplace(store ? *store : take_strip());
    }

    // A sum that no product adds to stays where it starts.
    void place_sums(bool is_hoisted) {
        for (const Place start : spec_.sum_starts) starts_.push_back(operand_at(start));
        for (size_t gate = 0; is_hoisted && gate < spec_.hoisted_sums.size(); ++gate)
            starts_[spec_.products.front().sums[gate]] = operand_at(spec_.hoisted_sums[gate]);
        sums_ = starts_;
        std::vector<bool> is_read(sums_.size());
        for (int node = 0; node < std::ssize(homes_); ++node) {
            const Node &input = spec_.graph.nodes()[node];
            if (input.operation != Operation::input ||
                spec_.inputs[input.input].kind != GraphInput::Kind::sum)
                continue;
            const int sum = spec_.inputs[input.input].sum;
            const bool grows = std::ranges::any_of(products_, [&](const Product &product) {
                return std::ranges::count(product.sums, sum) != 0;
            });
            homes_[node] = sums_[sum] = grows ? place_result(node) : starts_[sum];
            is_read[sum] = true;
        }
        // A gate that the graph does not need is multiplied all the same.
        for (size_t sum = 0; sum < sums_.size(); ++sum)
            if (!is_read[sum]) sums_[sum] = take_strip();
    }

    // Constants and the other inputs get theirs when they are first read.
    Operand home_of(int node) {
        if (const std::optional<Operand> &home = homes_[node]) return *home;
        const Node &leaf = spec_.graph.nodes()[node];
        if (leaf.operation == Operation::constant) {
            constants_.push_back(leaf.constant);
            return homes_[node].emplace(Operand{constant_buffer, std::ssize(constants_) - 1});
        }
        const GraphInput &input = spec_.inputs[leaf.input];
        if (input.kind == GraphInput::Kind::per_unit)
            return homes_[node].emplace(operand_at(input.place));
        const Operand strip = homes_[node].emplace(take_strip());
        add_call(routines_.spread, {operand_at(input.place), strip});
        return strip;
    }

    void add_piece(const Piece &piece) {
        Operands operands;
        for (const int input : piece.inputs) operands.push_back(home_of(input));
        for (size_t at = 0; at < piece.inputs.size(); ++at)
            if (--reads_left_[piece.inputs[at]] == 0 && operands[at].buffer == strip_buffer)
                is_strip_busy_[operands[at].offset] = false;
        for (const int result : piece.results) operands.push_back(place_result(result));
        if (const int first = piece.results.front(); piece.repeats_first_result)
            operands.push_back(take_store_of(first).value_or(home_of(first)));
        add_call(routines_.formulas[piece.formula], operands);
    }

    void add_call(Formula *formula, const Operands &operands) {
        calls_.emplace_back(formula, program_.operands_.size());
        program_.operands_.insert(program_.operands_.end(), operands.begin(), operands.end());
    }

    void choose_block() {
        Size gates = 0;
        for (const Product &product : products_) gates = std::max(gates, std::ssize(product.sums));
        const Size strips = std::max<Size>(std::ssize(is_strip_busy_), 1);
        const Size room = strip_memory_floats / routines_.lanes / strips;
        if (room < program_.tallest())
            fail(RNN_UNSUPPORTED, "a stage has too many live values for the static kernels");
        // Three gates get four vectors, since passes of 4 and 12 columns are faster than odd ones.
        const Size wanted = gates == 0
                                ? block_vectors_without_products
                                : std::max<Size>(block_columns / std::bit_ceil<size_t>(gates), 1);
        // A short second block would be all overhead and latency.
        const auto count = static_cast<Size>(spec_.vector_count);
        program_.vectors_ =
            std::min(count < 2 * wanted ? count : wanted, room / program_.tallest());
        program_.rows_ = room / program_.vectors_;
    }

    Operand settled(Operand operand, Size vector = 0) {
        const Size vector_bytes = routines_.lanes * Size{sizeof(float)};
        const Size width = program_.vectors_ * vector_bytes;
        if (operand.buffer == constant_buffer)
            operand.offset *= width;
        else if (operand.buffer == strip_buffer)
            operand = {strip_buffer, operand.offset * width, std::ssize(is_strip_busy_) * width};
        else if (std::ranges::count(program_.buffers_, operand.buffer) == 0)
            program_.buffers_.push_back(static_cast<int>(operand.buffer));
        operand.offset += vector * vector_bytes;
        return operand;
    }

    void add_products() {
        size_t columns = 0;
        for (const Product &product : products_) columns += product.sums.size() * program_.vectors_;
        program_.columns_.reserve(3 * columns); // so that pointers into it stay good
        program_.products_.reserve(products_.size());
        for (const Product &product : products_) {
            const auto size = [](int64_t floats) { return static_cast<Size>(floats); };
            const Factors *factors = &program_.products_.emplace_back(
                Factors{settled(operand_at(product.source)), size(product.source_step),
                        size(product.depth), size(product.first_column),
                        size(product.column_stride), size(product.column_step)});
            // Each product of integers has code values of its own.
            if (&product == products_.data() || (&product - 1)->sums != product.sums ||
                product.format.sums_integers())
                start_multiplication(product, factors);
            program_.multiplications_.back().last_product = factors + 1;
        }
    }

    const Operand *add_columns(size_t gates, const std::function<Operand(size_t)> &of_gate) {
        const size_t first = program_.columns_.size();
        for (Size vector = 0; vector < program_.vectors_; ++vector)
            for (size_t gate = 0; gate < gates; ++gate)
                program_.columns_.push_back(settled(of_gate(gate), vector));
        return program_.columns_.data() + first;
    }

    void start_multiplication(const Product &product, const Factors *factors) {
        const std::vector<int> &sums = product.sums;
        program_.multiplications_.push_back(
            {factors, factors,
             add_columns(sums.size(), [&](size_t gate) { return starts_[sums[gate]]; }),
             add_columns(sums.size(), [&](size_t gate) { return sums_[sums[gate]]; }),
             add_columns(product.code_values.size(),
                         [&](size_t gate) { return operand_at(product.code_values[gate]); }),
             std::ssize(sums), static_cast<Size>(product.format.block_depth())});
        for (const int sum : product.sums) starts_[sum] = sums_[sum];
    }

    void finish_calls() {
        for (Operand &operand : program_.operands_) operand = settled(operand);
        for (const auto &[formula, first] : calls_)
            program_.calls_.push_back({formula, &program_.operands_[first]});
        for (const float constant : constants_)
            program_.constants_.insert(program_.constants_.end(),
                                       program_.vectors_ * routines_.lanes, constant);
    }

    BlockProgram &program_;
    const KernelSpec &spec_;
    const Routines &routines_;
    std::span<const Product> products_;
    std::vector<std::optional<Operand>> homes_; // by node
    std::vector<int> reads_left_;               // by node
    std::vector<bool> is_stored_;
    std::vector<bool> is_strip_busy_;
    std::vector<Operand> starts_; // for each sum, of its next product
    std::vector<Operand> sums_;
    std::vector<float> constants_;
    std::vector<std::pair<Formula *, size_t>> calls_; // with its first operand
};

BlockProgram::BlockProgram(const KernelSpec &spec, std::span<const Piece> pieces, bool is_hoisted,
                           const Routines &routines)
    : passes_(passes_for(spec, routines)) {
    const Writer writer(*this, spec, pieces, is_hoisted, routines);
}

int64_t BlockProgram::bytes() const {
    return static_cast<int64_t>(std::span(columns_).size_bytes() +
                                std::span(operands_).size_bytes() +
                                std::span(constants_).size_bytes());
}

} // namespace rnnc::cpu::portable
