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
    // Of the sweep's.
    std::span<const int> buffers_in_use() const { return buffers_; }
    std::byte *constants() const {
        return reinterpret_cast<std::byte *>(const_cast<float *>(constants_.data()));
    }

    // The block's rows are a multiple of the height.
    void run(const Block &block, Size height, Size first_vector, Size vectors) const {
        for (const Multiplication &multiplication : multiplications_) {
            const Passes::Pass *pass = passes_.of_height[height - 1];
            const Size count = vectors * multiplication.gates;
            Size column = 0;
            do {
                while (pass->width > count - column) ++pass;
                pass->function(multiplication, block, column,
                               first_vector * multiplication.gates + column);
            } while ((column += pass->width) < count);
        }
        for (const auto &[formula, operands] : calls_) formula(operands, block);
    }

private:
    class Writer;

    struct Call {
        Formula *formula;
        const Operand *operands;
    };

    const Passes &passes_;
    Size vectors_ = 0;
    Size rows_ = 0;
    SmallVector<int, buffer_count> buffers_;
    std::vector<Multiplication> multiplications_;
    std::vector<Call> calls_;
    // What those two point into.
    std::vector<Factors> products_;
    std::vector<Operand> columns_;
    std::vector<Operand> operands_;
    std::vector<float> constants_; // each as wide as a block
};

} // namespace rnnc::cpu::portable
