// The terms for a cell that a Step cannot hold, since it sums across its units or has a matrix as
// its state. Such a cell is only the equations of one step for one row. graph/cell_loop.cpp turns
// them into a Loop, which gives them their kernels and their gradient.
#pragma once

#include "expr/graph.hpp"
#include "program/declaration.hpp"

#include <functional>

namespace rnnc {

class Algebra {
public:
    using Sizes = std::initializer_list<int64_t>;
    using Numbers = std::span<const Expr>;

    // Some numbers of a row, with one axis or two.
    struct Array {
        size_t number;
    };

    // Some gates' blocks of a matrix. With several heads, each reads only its own part of the
    // source.
    struct Blocks {
        int64_t first = 0;
        int64_t count = 0; // 0 for all
        int64_t heads = 1;
    };

    virtual ~Algebra() = default;

    virtual Array input() = 0;
    // These two count the declared parts of the states. The first is also the output, unless that
    // is set.
    virtual Array state(size_t part) = 0;
    virtual void set_state(size_t part, Array next) = 0;
    virtual void set_output(Array output) = 0;
    // All of a vector, with its neutral value if it is not set.
    virtual Array weights(Role role) = 0;

    virtual Array product(Array source, Role matrix, Blocks blocks) = 0;
    Array product(Array source, Role matrix) { return product(source, matrix, {}); }
    // The sum of the matrix's rows, each times its own number.
    virtual Array mixed_rows(Array matrix, Array numbers) = 0;
    // Element by element. Arrays with as many axes broadcast.
    virtual Array each(std::initializer_list<Array> arrays,
                       std::function<Expr(Numbers)> formula) = 0;
    // Less its mean, over its deviation, along its last axis.
    virtual Array standardized(Array array, float epsilon) = 0;

    // One size may be -1, for what is left.
    virtual Array shaped(Array array, Sizes sizes) = 0;
    virtual Array transposed(Array matrix) = 0;
    // These two work along the first axis.
    virtual Array part(Array array, int64_t first, int64_t count) = 0;
    virtual Array joined(Array first, Array second) = 0;

    Array sum(Array left, Array right) {
        return each({left, right}, [](Numbers x) { return x[0] + x[1]; });
    }
    // The latest steps of an array as [taps][its size], of which that part of the states keeps all
    // but the last.
    Array window(Array latest, size_t past, int64_t taps);
    // A causal convolution of each channel by itself, with the roles of one, and then x sigmoid(x).
    Array convolved(Array latest, size_t past, int64_t taps);
};

} // namespace rnnc
