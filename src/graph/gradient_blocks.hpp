// The gradients of a program's blocks, while its backward program is written. Each is a block of
// the same size, so the gradient of a view is the same view of that block, whatever layout an
// operator chose. A view may repeat elements or overlap itself, and then their gradients add up.
#pragma once

#include "graph/loops.hpp"

#include <deque>
#include <unordered_map>

namespace rnnc::graph {

// The elements of a view over these loops, and then over those further ones.
Value value_at(const View &view, const Shape &shape, const Shape &more = {},
               const Shape &more_strides = {});

class GradientBlocks {
public:
    // What is added to the gradient of `place`: `left`, times `right` if there is one. All have one
    // shape. With `offsets`, the place's elements lie so much further.
    struct Share {
        Value place;
        Value left;
        Value right{};
        Value offsets{};
    };

    explicit GradientBlocks(Builder &builder) : builder_(builder) {}

    void add(Share share);
    // All that has been added there. It does not exist if that is nothing.
    Value of(const Value &place);
    // The same for a whole block, with zeros where nothing has been added.
    Value whole(const std::shared_ptr<Block> &block);
    // From now on the first stands for the second.
    void alias(const Block &copy, const std::shared_ptr<Block> &original);

    // Between these two the builder writes the turn of a loop that undoes this one. What a turn
    // adds to a block from outside the loop is added only afterwards.
    void open_loop(const Instruction &forward);
    void close_loop();

    // Puts the instructions that clear blocks before the first that writes each.
    void finish();

private:
    struct Gradient {
        std::shared_ptr<Block> block;
        size_t first_instruction;          // that may write it
        int64_t size;                      // of the block, or within its loop of one turn's part
        int64_t written = 0;               // how many of those elements have been
        std::vector<uint8_t> is_written{}; // for each of them, if that is some but not all
        bool needs_zeros = false;
        bool is_of_open_loop = false;
    };

    Gradient &gradient_of(const std::shared_ptr<Block> &block);
    static Value twin_of(Value place, const Gradient &gradient);
    static void complete(Gradient &gradient);
    // Whether all the place's elements have been written. Otherwise none has.
    static bool has_written(Gradient &gradient, const Value &place, bool writes_now);

    void put_off(Share share);
    void add_without_overlap(const Share &share);
    Value summed(const Share &share, size_t kept_rank);
    Value summed_products(const Value &source, const Value &weights, size_t kept_rank);

    Builder &builder_;
    std::unordered_map<const Block *, std::shared_ptr<Block>> originals_;
    std::unordered_map<const Block *, size_t> indices_;
    std::deque<Gradient> gradients_;
    std::optional<LoopWriter> loop_;
    size_t before_loop_ = 0; // the number of instructions
    std::vector<Share> put_off_;
    std::vector<Share> totals_;
};

} // namespace rnnc::graph
