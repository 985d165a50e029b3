// The calls that take one block through a stage, with a place for every value between them.
#pragma once

#include "cpu/portable/cover.hpp"
#include "cpu/portable/routines.hpp"

namespace rnnc::cpu::portable {

// The strips of a block lie on the stack.
inline constexpr Size strip_memory_floats = 4096;

class BlockProgram {
public:
    // A hoisted one starts from the spec's hoisted sums.
    BlockProgram(const KernelSpec &spec, std::span<const Piece> pieces, bool is_hoisted,
                 const Routines &routines);
    BlockProgram(const BlockProgram &) = delete;
    BlockProgram &operator=(const BlockProgram &) = delete;

    Size most_vectors() const { return vectors_; }
    Size most_rows() const { return rows_; }
    Size tallest() const { return passes_.tallest; }
    int64_t bytes() const;

    // The block's rows are a multiple of the height. This sets its strips and constants.
    void run(Block &block, Size height, Size first_vector, Size vectors, float *strips) const {
        block.buffers[strip_buffer] = strips - block.first_unit;
        block.buffers[constant_buffer] = const_cast<float *>(constants_.data()) - block.first_unit;
        for (const auto &[multiplication, columns] : groups_) {
            const Passes::Pass *pass = passes_.of_height[height - 1];
            const Size count = vectors * multiplication.gates;
            for (Size column = 0; column < count; column += pass->width) {
                while (pass->width > count - column) ++pass;
                pass->function(multiplication, block, columns + column,
                               first_vector * multiplication.gates + column);
            }
        }
        for (const auto &[formula, operands] : calls_) formula(operands, block);
    }

private:
    class Writer;

    struct Group {
        Multiplication multiplication;
        const Column *columns;
    };
    struct Call {
        Formula *formula;
        const Operand *operands;
    };

    const Passes &passes_;
    Size vectors_ = 0;
    Size rows_ = 0;
    std::vector<Group> groups_;
    std::vector<Call> calls_;
    // What those two point into.
    std::vector<Factors> products_;
    std::vector<Column> columns_;
    std::vector<Operand> operands_;
    std::vector<float> constants_; // each as wide as a block
};

} // namespace rnnc::cpu::portable
