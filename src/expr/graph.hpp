// A straight-line program of element-wise f32 operations. Cells record one by doing ordinary
// arithmetic on Exprs, and every engine turns it into its own code. The operations are few and
// primitive, so that an engine knows no activation and all engines round alike.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace rnnc {

enum class Operation : uint8_t {
    input,
    constant,
    add,
    subtract,
    multiply,
    divide,
    multiply_add,      // a * b + c
    multiply_subtract, // c - a * b
    minimum,           // a < b ? a : b, so a NaN in b survives
    maximum,           // a > b ? a : b
    if_at_most,        // a <= b ? c : d
    square_root,
    power_of_two, // 2^n, from a = n + power_of_two_offset: a's bits, shifted left by 23
};

// Adding this rounds to an integer and leaves that integer's biased exponent in the low bits.
inline constexpr float power_of_two_offset = 0x1.8p23F + 127;

// A function whose derivative does not follow from the operations that compute it: they round, or
// choose the other side at a corner than PyTorch does.
enum class Curve : uint8_t {
    none,
    flat,
    rectified,
    magnitude,
    sigmoid,
    tanh,
    softplus,
    exponential,
    exponential_minus_one,
    error_function,
};

struct Node {
    Operation operation{};
    Curve curve = Curve::none; // of which this node is the result
    int operand_count = 0;
    std::array<int, 4> operands{}; // earlier nodes
    int input = 0;                 // an input's number, or the node that is a curve's argument
    float constant = 0;

    bool operator==(const Node &) const = default;
};

class Expr;

class Graph {
public:
    // Inputs and outputs are numbered in the order made.
    Expr add_input();
    void add_output(Expr value);
    Expr add_constant(float constant);
    Expr add_node(Operation operation, std::initializer_list<Expr> operands);

    // Adds the nodes of another graph, with these for its inputs. Returns what each has become.
    std::vector<Expr> add_graph(const Graph &other, std::span<const Expr> inputs);

    void remove_output(int index) { outputs_.erase(outputs_.begin() + index); }

    // Turns a constant into an input, and returns its number. The later inputs move up by one.
    int make_input(int node);
    // Drops the nodes that no output needs. Returns the old numbers of the inputs that are left.
    std::vector<int> prune();

    const std::vector<Node> &nodes() const { return nodes_; }
    const std::vector<int> &outputs() const { return outputs_; }

    bool operator==(const Graph &) const = default;

private:
    friend class Expr;

    int add(const Node &node);
    int find_or_add(const Node &node);
    int node_of(Expr value);

    std::vector<Node> nodes_;
    std::vector<int> outputs_;
    int input_count_ = 0;
};

// A node of a graph, or a plain number that joins the graph of whatever it is combined with.
class Expr {
public:
    Expr(float number) : number_(number) {} // NOLINT(google-explicit-constructor)
    Expr(Graph &graph, int node) : graph_(&graph), node_(node) {}

    static Expr apply(Operation operation, std::initializer_list<Expr> operands);

    // The same, but a sum never takes in its multiplication.
    Expr rounded() const {
        Expr result = *this;
        result.is_rounded_ = true;
        return result;
    }

    // The same, known from now on as the result of that curve.
    Expr as(Curve curve, Expr argument) const;
    // Null for a plain number.
    Graph *graph() const { return graph_; }

    friend Expr operator+(Expr left, Expr right);

private:
    friend class Graph;

    Graph *graph_ = nullptr;
    int node_ = 0;
    float number_ = 0;
    bool is_rounded_ = false;
};

inline Expr operator-(Expr left, Expr right) {
    return Expr::apply(Operation::subtract, {left, right});
}
inline Expr operator*(Expr left, Expr right) {
    return Expr::apply(Operation::multiply, {left, right});
}
inline Expr operator/(Expr left, Expr right) {
    return Expr::apply(Operation::divide, {left, right});
}

// minuend - left * right, with one rounding.
inline Expr minus_product(Expr minuend, Expr left, Expr right) {
    return Expr::apply(Operation::multiply_subtract, {left, right, minuend});
}

inline Expr square_root(Expr x) { return Expr::apply(Operation::square_root, {x}); }

// These pass on a NaN in x.
inline Expr at_most(Expr bound, Expr x) { return Expr::apply(Operation::minimum, {bound, x}); }
inline Expr at_least(Expr bound, Expr x) { return Expr::apply(Operation::maximum, {bound, x}); }
inline Expr clamp(Expr x, float least, float most) { return at_most(most, at_least(least, x)); }
inline Expr magnitude(Expr x) { return at_least(0 - x, x).as(Curve::magnitude, x); }
inline Expr if_at_most(Expr x, Expr bound, Expr then, Expr otherwise) {
    return Expr::apply(Operation::if_at_most, {x, bound, then, otherwise});
}

} // namespace rnnc
