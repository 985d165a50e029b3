// Compares oneDNN's other primitives with the graphs that docs/from-onednn.md gives for them, which
// are written here in that page's notation.
#include "from-onednn_2.inc"

#include <oneapi/dnnl/dnnl.hpp>

#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>

extern "C" {
#include "graph.h"
}

namespace {

using dnnl::memory;
using Algorithm = dnnl::algorithm;
using Dims = memory::dims;
using Flags = dnnl::normalization_flags;

// oneDNN's own operator does the same, but the analyzer objects to it where it cannot be told not
// to.
Flags operator+(Flags left, Flags right) {
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): they are bits
    return static_cast<Flags>(static_cast<unsigned>(left) | static_cast<unsigned>(right));
}
using Tag = memory::format_tag;
using Type = memory::data_type;
using Arguments = std::unordered_map<int, memory>;
// Of operands that the graph sees in another shape than oneDNN, or that oneDNN does not describe.
using Shapes = std::map<std::string, Dims>;

constexpr auto inference = dnnl::prop_kind::forward_inference;
const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);

memory::desc dense(const Dims &shape, Type type = Type::f32) {
    return {shape, type, static_cast<Tag>(dnnl_a + shape.size() - 1)};
}

// Floats lie on a grid, so that some are equal and some are ties. Scales are powers of two and zero
// points are even, so that codes must agree exactly. Small codes saturate no kernel of oneDNN's.
double any(Type type) {
    return type == Type::f32 ? (random_below(129) - 64) / 32.0
                             : random_below(101) - (type == Type::u8 ? 0 : 50);
}
double positive(Type /*type*/) { return (1 + random_below(64)) / 32.0; }
double small_scale(Type /*type*/) { return std::ldexp(1, -4 - random_below(3)); }
double output_scale(Type /*type*/) { return 0.125; }
double zero_point(Type /*type*/) { return 20 + 2 * random_below(15); }
double truth(Type /*type*/) { return random_below(2); }
double no_number(Type /*type*/) { return NAN; }

struct Role {
    int argument;
    double (*draw)(Type) = any;
};
const std::map<std::string, Role> roles{
    {"x", {DNNL_ARG_SRC}},
    {"positive", {DNNL_ARG_SRC, positive}},
    {"z", {DNNL_ARG_SRC_1}},
    {"divisor", {DNNL_ARG_SRC_1, positive}},
    {"condition", {DNNL_ARG_SRC_2, truth}},
    {"x0", {DNNL_ARG_MULTIPLE_SRC}},
    {"x1", {DNNL_ARG_MULTIPLE_SRC + 1}},
    {"x2", {DNNL_ARG_MULTIPLE_SRC + 2}},
    {"w", {DNNL_ARG_WEIGHTS}},
    {"b", {DNNL_ARG_BIAS}},
    {"old", {DNNL_ARG_DST}},
    {"unread", {DNNL_ARG_DST, no_number}},
    {"scale", {DNNL_ARG_SCALE}},
    {"shift", {DNNL_ARG_SHIFT}},
    {"mean", {DNNL_ARG_MEAN}},
    {"variance", {DNNL_ARG_VARIANCE, positive}},
    {"factor", {DNNL_ARG_ATTR_MULTIPLE_POST_OP(2) | DNNL_ARG_SRC_1}},
    {"slope", {DNNL_ARG_ATTR_MULTIPLE_POST_OP(3) | DNNL_ARG_WEIGHTS}},
    {"dw_w", {DNNL_ARG_ATTR_POST_OP_DW | DNNL_ARG_WEIGHTS}},
    {"dw_b", {DNNL_ARG_ATTR_POST_OP_DW | DNNL_ARG_BIAS}},
    {"x_scale", {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, small_scale}},
    {"w_scale", {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, small_scale}},
    {"y_scale", {DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, output_scale}},
    {"x_zero", {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC, zero_point}},
    {"w_zero", {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_WEIGHTS, zero_point}},
    {"y_zero", {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, zero_point}},
};

const std::map<Type, int> own_types{{Type::f32, RNN_TYPE_F32},   {Type::f16, RNN_TYPE_F16},
                                    {Type::bf16, RNN_TYPE_BF16}, {Type::s32, RNN_TYPE_S32},
                                    {Type::u8, RNN_TYPE_U8},     {Type::s8, RNN_TYPE_S8}};

struct Array {
    Array(const memory::desc &description, const Dims &sizes)
        : held(description, cpu), type(description.get_data_type()), shape{std::ssize(sizes), {}} {
        std::copy(sizes.begin(), sizes.end(), shape.sizes);
    }

    int own_type() const { return own_types.at(type); }
    void *data() const { return held.get_data_handle(); }
    template <class Visit>
    void for_each(Visit visit) const {
        for (int64_t at = 0; at < count_of(shape); ++at) {
            if (type == Type::f32) visit(static_cast<float *>(data())[at]);
            if (type == Type::s32) visit(static_cast<int32_t *>(data())[at]);
            if (type == Type::u8) visit(static_cast<uint8_t *>(data())[at]);
            if (type == Type::s8) visit(static_cast<int8_t *>(data())[at]);
        }
    }
    template <class Number>
    std::vector<Number> numbers() const {
        std::vector<Number> all;
        for_each([&](auto element) { all.push_back(static_cast<Number>(element)); });
        return all;
    }
    Array copy() const {
        Array twin = *this;
        twin.held = memory(held.get_desc(), cpu);
        memcpy(twin.data(), data(), held.get_desc().get_size());
        return twin;
    }

    memory held;
    Type type;
    Shape shape;
};

// Adds the nodes and constants of `Operator(inputs; attributes)` to a model. `#1` after a node
// takes its second output.
class Notation {
public:
    Notation(rnn_model *model, const char *text) : model_(model), rest_(text) { result = term(); }

    std::set<std::string> operands;
    std::string result;

private:
    bool skips(char wanted) {
        if (*rest_ != wanted) return false;
        ++rest_;
        return true;
    }

    std::string take_until(const char *ends) {
        const char *first = rest_ + strspn(rest_, " ");
        rest_ = first + (*first == '[' ? strcspn(first, "]") + 1 : strcspn(first, ends));
        return {first, rest_};
    }

    void add_literal(std::string text, const std::string &name) {
        if (text[0] != '[') {
            const float number = std::stof(text);
            add_constant(model_, name.c_str(), RNN_TYPE_F32, &number, {});
            return;
        }
        Dims list;
        for (char *at = text.data(); *at != ']';) list.push_back(strtol(at + 1, &at, 10));
        add_constant(model_, name.c_str(), RNN_TYPE_S64, list.data(), {1, {std::ssize(list)}});
    }

    // Returns the name of its tensor.
    std::string term() {
        std::string head = take_until("(,;)");
        if (roles.contains(head)) operands.insert(head);
        if (roles.contains(head) || head.empty()) return head;
        std::string name = std::to_string(count_++);
        if (!skips('(')) {
            add_literal(head, name);
            return name;
        }
        std::string inputs = term();
        while (skips(',')) inputs.append(",").append(term());
        const std::string attributes = skips(';') ? take_until(")") : "";
        assert_true(skips(')'));
        const std::string outputs = std::string(skips('#') ? *rest_++ - '0' : 0, ',') + name;
        OK(rnn_model_add_node(model_, head.c_str(), inputs.c_str(), outputs.c_str(),
                              attributes.c_str()));
        return name;
    }

    rnn_model *model_;
    const char *rest_;
    int count_ = 0;
};

// oneDNN's side of a comparison.
struct Peer {
    std::function<memory::desc(int argument)> describe;
    std::function<void(Arguments &)> execute;
    int result = DNNL_ARG_DST;
};

Array random_operand(const Peer &peer, const std::string &name, const Shapes &shapes) {
    const Role &role = roles.at(name);
    memory::desc description = peer.describe(role.argument);
    const Dims shape = shapes.contains(name) ? shapes.at(name) : description.get_dims();
    if (description.is_zero())
        description =
            dense(shape.empty() ? Dims{1} : shape, name.ends_with("zero") ? Type::s32 : Type::f32);
    Array array(description, shape);
    array.for_each([&]<class Element>(Element &element) {
        element = static_cast<Element>(role.draw(array.type));
    });
    return array;
}

// Every operand is a port, or else all but the source and the destination are constants.
void compare(const Peer &peer, const std::string &graph, const Shapes &shapes, bool has_constants) {
    rnn_model *model = create_graph();
    const Notation notation(model, graph.c_str());
    const Array wanted(peer.describe(peer.result), peer.describe(peer.result).get_dims());
    Arguments arguments{{peer.result, wanted.held}};
    for (const int written : {DNNL_ARG_DST, DNNL_ARG_MEAN, DNNL_ARG_VARIANCE})
        if (!peer.describe(written).is_zero())
            arguments.try_emplace(written, peer.describe(written), cpu);
    std::map<std::string, Array> ports;
    for (const std::string &name : notation.operands) {
        const Array array = random_operand(peer, name, shapes);
        const int argument = roles.at(name).argument;
        if (argument == peer.result)
            memcpy(wanted.data(), array.data(), array.held.get_desc().get_size());
        else
            arguments[argument] = array.held;
        if (has_constants && argument != DNNL_ARG_SRC && argument != DNNL_ARG_DST) {
            add_constant(model, name.c_str(), array.own_type(), array.data(), array.shape);
        } else {
            add_input(model, name.c_str(), array.own_type(), array.shape);
            ports.emplace(name, array);
        }
    }
    add_output(model, notation.result.c_str(), wanted.own_type(), wanted.shape);
    peer.execute(arguments);

    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(model, isa, 0);
        const Array got = (ports.contains("old") ? ports.at("old") : wanted).copy();
        if (!ports.contains("old")) memset(got.data(), 0xFF, got.held.get_desc().get_size());
        for (const auto &[name, array] : ports)
            bind_input(session, name.c_str(), array.own_type(),
                       (name == "old" ? got : array).data(), array.shape);
        bind_output(session, notation.result.c_str(), got.own_type(), got.data(), got.shape);
        if (rnn_session_run(session, 0) != RNN_OK)
            fail_msg("%s: %s", graph.c_str(), rnn_last_error());
        if (got.type == Type::f32)
            assert_close(graph.c_str(), got.numbers<float>().data(),
                         wanted.numbers<double>().data(), count_of(got.shape));
        else if (got.numbers<double>() != wanted.numbers<double>())
            fail_msg("%s gives other integers", graph.c_str());
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

void check(const Peer &peer, const std::string &graph, const Shapes &shapes = {}) {
    for (const bool has_constants : {false, true}) compare(peer, graph, shapes, has_constants);
}

template <class Primitive, class... Parts>
Peer peer(const Parts &...parts) {
    const typename Primitive::primitive_desc description(cpu, parts...);
    return {[=](int argument) {
                const bool is_attribute =
                    (argument & (DNNL_ARG_ATTR_SCALES | DNNL_ARG_ATTR_ZERO_POINTS)) != 0;
                return is_attribute ? memory::desc()
                                    : description.query_md(dnnl::query::exec_arg_md, argument);
            },
            [=](Arguments &arguments) {
                dnnl::stream stream(cpu);
                Primitive(description).execute(stream, arguments);
                stream.wait();
            }};
}

const memory::desc image = dense({2, 6, 9, 11});
const memory::desc by_channel = dense({1, 6, 1, 1});

// Its strides and dilations are oneDNN's, and its padding is left and then right.
template <class Primitive>
Peer convolution(const memory::desc &source, const memory::desc &weights,
                 const memory::desc &result, const std::array<Dims, 4> &window,
                 const dnnl::primitive_attr &attributes = {}) {
    const Algorithm algorithm = std::is_same_v<Primitive, dnnl::convolution_forward>
                                    ? Algorithm::convolution_auto
                                    : Algorithm::deconvolution_direct;
    return peer<Primitive>(inference, algorithm, source, weights, dense({result.get_dims()[1]}),
                           result, window[0], window[1], window[2], window[3], attributes);
}

TEST(convolutions) {
    const auto forward = [](const Dims &x, const Dims &w, const Dims &y,
                            const std::array<Dims, 4> &window) {
        return convolution<dnnl::convolution_forward>(dense(x), dense(w), dense(y), window);
    };
    check(forward({2, 5, 20}, {19, 5, 3}, {2, 19, 9}, {{{2}, {1}, {2}, {0}}}),
          "Conv(x, w, b; strides=[2], dilations=[2], pads=[2, 0])");
    check(
        forward({2, 6, 9, 11}, {2, 4, 3, 3, 2}, {2, 8, 5, 10}, {{{2, 1}, {0, 2}, {1, 0}, {1, 2}}}),
        "Conv(x, w, b; strides=[2, 1], dilations=[1, 3], pads=[1, 0, 1, 2], group=2)",
        {{"w", {8, 3, 3, 2}}});
    check(forward({1, 4, 5, 6, 7}, {4, 1, 1, 2, 3, 3}, {1, 4, 4, 6, 5},
                  {{{1, 1, 1}, {0, 0, 0}, {0, 1, 0}, {0, 1, 0}}}),
          "Conv(x, w, b; pads=[0, 1, 0, 0, 1, 0], group=4)", {{"w", {4, 1, 2, 3, 3}}});
    check(peer<dnnl::convolution_forward>(inference, Algorithm::convolution_direct, image,
                                          dense({4, 6, 3, 3}), dense({2, 4, 7, 9}), Dims{1, 1},
                                          Dims{0, 0}, Dims{0, 0}),
          "Conv(x, w)");
}

TEST(deconvolutions) {
    const auto backward = [](const Dims &x, const Dims &w, Tag order, const Dims &y,
                             const std::array<Dims, 4> &window) {
        return convolution<dnnl::deconvolution_forward>(dense(x), {w, Type::f32, order}, dense(y),
                                                        window);
    };
    check(backward({2, 5, 7}, {9, 5, 3}, Tag::bac, {2, 9, 21}, {{{3}, {0}, {1}, {-1}}}),
          "ConvTranspose(x, w, b; strides=[3], pads=[1, 0], output_padding=[1])",
          {{"w", {5, 9, 3}}});
    check(backward({2, 6, 4, 5}, {2, 4, 3, 3, 2}, Tag::giohw, {2, 8, 7, 6},
                   {{{2, 1}, {0, 1}, {1, 0}, {1, 1}}}),
          "ConvTranspose(x, w, b; strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 1], group=2)",
          {{"w", {6, 4, 3, 2}}});
    check(backward({1, 3, 2, 3, 4}, {5, 3, 2, 2, 2}, Tag::iodhw, {1, 5, 4, 4, 8},
                   {{{2, 1, 2}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0}}}),
          "ConvTranspose(x, w, b; strides=[2, 1, 2])", {{"w", {3, 5, 2, 2, 2}}});
}

TEST(products) {
    check(peer<dnnl::inner_product_forward>(inference, image, dense({21, 6, 9, 11}), dense({21}),
                                            dense({2, 21})),
          "Gemm(Flatten(x), Flatten(w), b; transB=1)");
    check(peer<dnnl::inner_product_forward>(inference, dense({5, 37}), dense({21, 37}), dense({21}),
                                            dense({5, 21})),
          "Gemm(x, w, b; transB=1)");
    check(peer<dnnl::matmul>(dense({3, 1, 7, 37}), dense({1, 2, 37, 19}), dense({1, 1, 1, 19}),
                             dense({3, 2, 7, 19})),
          "Add(MatMul(x, w), b)");
}

// The depth is past what f32 would sum exactly for any codes.
constexpr int64_t rows = 13, columns = 35, depth = 300;

// oneDNN's gemm functions are no primitives, and describe nothing.
Peer blas(const std::map<int, memory::desc> &operands,
          const std::function<dnnl::status(std::map<int, void *> &)> &call) {
    return {[=](int argument) {
                return operands.contains(argument) ? operands.at(argument) : memory::desc();
            },
            [=](Arguments &arguments) {
                std::map<int, void *> data;
                for (const auto &[argument, held] : arguments)
                    data[argument] = held.get_data_handle();
                assert_true(call(data) == dnnl::status::success);
            }};
}

Peer sgemm(bool turns_a, bool turns_b, float alpha, float beta) {
    const Dims a = turns_a ? Dims{depth, rows} : Dims{rows, depth};
    const Dims b = turns_b ? Dims{columns, depth} : Dims{depth, columns};
    return blas({{DNNL_ARG_SRC, dense(a)},
                 {DNNL_ARG_WEIGHTS, dense(b)},
                 {DNNL_ARG_DST, dense({rows, columns})}},
                [=](std::map<int, void *> &data) {
                    return dnnl::sgemm(turns_a ? 'T' : 'N', turns_b ? 'T' : 'N', rows, columns,
                                       depth, alpha, static_cast<float *>(data[DNNL_ARG_SRC]), a[1],
                                       static_cast<float *>(data[DNNL_ARG_WEIGHTS]), b[1], beta,
                                       static_cast<float *>(data[DNNL_ARG_DST]), columns);
                });
}

// B is transposed, and C is added.
template <class Code, class Function>
Peer int8_gemm(Function function, char offset_kind, const Dims &offsets) {
    return blas({{DNNL_ARG_SRC, dense({rows, depth}, std::is_signed_v<Code> ? Type::s8 : Type::u8)},
                 {DNNL_ARG_WEIGHTS, dense({columns, depth}, Type::s8)},
                 {DNNL_ARG_BIAS, dense(offsets, Type::s32)},
                 {DNNL_ARG_DST, dense({rows, columns}, Type::s32)}},
                [=](std::map<int, void *> &data) {
                    const auto integers = [&](int argument) {
                        return static_cast<int32_t *>(data[argument]);
                    };
                    return function('N', 'T', offset_kind, rows, columns, depth, 1,
                                    static_cast<Code *>(data[DNNL_ARG_SRC]), depth,
                                    static_cast<Code>(*integers(roles.at("x_zero").argument)),
                                    static_cast<int8_t *>(data[DNNL_ARG_WEIGHTS]), depth,
                                    static_cast<int8_t>(*integers(roles.at("w_zero").argument)), 1,
                                    integers(DNNL_ARG_DST), columns, integers(DNNL_ARG_BIAS));
                });
}

TEST(gemm_functions) {
    check(sgemm(false, false, 1, 0), "Gemm(x, w, unread; beta=0)");
    check(sgemm(true, false, 1, 1), "Gemm(x, w, old; transA=1)");
    check(sgemm(true, true, 0.5F, -3), "Gemm(x, w, old; alpha=0.5, beta=-3, transA=1, transB=1)");
    for (const auto &[kind, offsets] :
         std::map<char, Dims>{{'F', {1}}, {'C', {rows, 1}}, {'R', {columns}}}) {
        check(int8_gemm<uint8_t>(dnnl::gemm_u8s8s32, kind, offsets),
              "Add(Add(MatMulInteger(x, Transpose(w), Cast(x_zero; to=2), Cast(w_zero; to=3)), b), "
              "old)");
        check(int8_gemm<int8_t>(dnnl::gemm_s8s8s32, kind, offsets),
              "Add(Add(MatMulInteger(x, Transpose(w), Cast(x_zero; to=3), Cast(w_zero; to=3)), b), "
              "old)");
    }
}

TEST(the_manuals_sgemm_takes_leading_dimensions) {
    constexpr int64_t leading = depth + 3, count = columns * leading;
    const std::array<Dims, 3> shapes{{{rows, depth}, {columns, depth}, {rows, columns}}};
    std::array<float *, 3> data{};
    std::array<rnn_tensor *, 3> tensors{};
    for (size_t at = 0; at < data.size(); ++at)
        OK(rnn_tensor_wrap(test_engine(), RNN_TYPE_F32, shapes.at(at).data(),
                           Dims{leading, 1}.data(), 2, data.at(at) = random_floats(count, 1), count,
                           &tensors.at(at)));
    std::vector<float> wanted(data[2], data[2] + count);
    dnnl::sgemm('N', 'T', rows, columns, depth, 2, data[0], leading, data[1], leading, 1,
                wanted.data(), leading);
    rnn_model *model = nullptr;
    OK(describe_gemm(&model));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 0);
    OK(gemm(session, tensors[0], tensors[1], tensors[2]));
    assert_close("c", data[2], std::vector<double>(wanted.begin(), wanted.end()).data(), count);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    for (rnn_tensor *tensor : tensors) rnn_tensor_destroy(tensor);
    for (float *numbers : data) free(numbers);
}

struct Row {
    Algorithm algorithm;
    const char *graph;
    float alpha = 0;
    float beta = 0;
};
using Rows = std::initializer_list<Row>;
using enum dnnl::algorithm;

TEST(pooling) {
    for (const Row &row :
         Rows{{pooling_max, "MaxPool(x; "},
              {pooling_avg_exclude_padding, "AveragePool(x; "},
              {pooling_avg_include_padding, "AveragePool(x; count_include_pad=1, "}}) {
        const auto pool = [&](const memory::desc &x, const Dims &y,
                              const std::array<Dims, 5> &window, const char *attributes) {
            check(peer<dnnl::pooling_forward>(inference, row.algorithm, x, dense(y), window[0],
                                              window[1], window[2], window[3], window[4]),
                  std::string(row.graph).append(attributes));
        };
        pool(dense({2, 3, 20}), {2, 3, 7}, {{{3}, {4}, {0}, {2}, {1}}},
             "strides=[3], kernel_shape=[4], pads=[2, 1])");
        pool(image, {2, 6, 5, 10}, {{{2, 1}, {3, 2}, {0, 1}, {1, 1}, {1, 0}}},
             "strides=[2, 1], kernel_shape=[3, 2], dilations=[1, 2], pads=[1, 1, 1, 0])");
        pool(dense({1, 2, 4, 5, 6}), {1, 2, 4, 4, 5},
             {{{1, 1, 1}, {2, 2, 2}, {0, 0, 0}, {1, 0, 0}, {0, 0, 0}}},
             "kernel_shape=[2, 2, 2], pads=[1, 0, 0, 0, 0, 0])");
    }
}

TEST(resampling_and_layout) {
    const auto resampled = [](Algorithm algorithm, const Dims &x, const Dims &y) {
        return peer<dnnl::resampling_forward>(inference, algorithm, dense(x), dense(y));
    };
    check(resampled(resampling_nearest, {2, 3, 8, 5}, {2, 3, 4, 13}),
          "Resize(x, , , [2, 3, 4, 13]; nearest_mode=round_prefer_ceil)");
    check(resampled(resampling_linear, {2, 3, 8}, {2, 3, 19}),
          "Resize(x, , , [2, 3, 19]; mode=linear)");
    check(resampled(resampling_linear, {1, 2, 3, 8, 5}, {1, 2, 6, 3, 7}),
          "Resize(x, , , [1, 2, 6, 3, 7]; mode=linear)");
    check(peer<dnnl::concat>(dense({2, 13, 9, 11}), 1,
                             std::vector{image, dense({2, 1, 9, 11}), image}),
          "Concat(x0, x1, x2; axis=1)");
    check(peer<dnnl::shuffle_forward>(inference, image, image, 1, 2),
          "Reshape(Transpose(Reshape(x, [0, 3, 2, -1]); perm=[0, 2, 1, 3]), Shape(x))");
}

// oneDNN has fuse_norm_add_relu only on GPUs, so here its primitives take the steps that the flag
// stands for.
Peer with_add_and_relu(const Peer &normalization) {
    dnnl::post_ops operations;
    operations.append_eltwise(eltwise_relu, 0, 0);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(operations);
    const Peer addition = peer<dnnl::binary>(binary_add, image, image, image, attributes);
    return {[=](int argument) {
                return (argument == DNNL_ARG_SRC_1 ? addition : normalization).describe(argument);
            },
            [=](Arguments &arguments) {
                normalization.execute(arguments);
                arguments[DNNL_ARG_SRC] = arguments.at(DNNL_ARG_DST);
                addition.execute(arguments);
            }};
}

TEST(normalizations) {
    const Flags affine = Flags::use_scale + Flags::use_shift;
    const auto batch = [&](dnnl::prop_kind kind, Flags flags) {
        return peer<dnnl::batch_normalization_forward>(kind, image, image, 0.01F, affine + flags);
    };
    check(batch(inference, Flags::use_global_stats),
          "BatchNormalization(x, scale, shift, mean, variance; epsilon=0.01)");
    check(batch(inference, Flags::use_global_stats + Flags::fuse_norm_relu),
          "Relu(BatchNormalization(x, scale, shift, mean, variance; epsilon=0.01))");
    check(with_add_and_relu(batch(inference, Flags::use_global_stats)),
          "Relu(Add(BatchNormalization(x, scale, shift, mean, variance; epsilon=0.01), z))");
    Peer training = batch(dnnl::prop_kind::forward_training, Flags::none);
    for (const auto &[result, output] : std::map<int, const char *>{
             {DNNL_ARG_DST, ""}, {DNNL_ARG_MEAN, "#1"}, {DNNL_ARG_VARIANCE, "#2"}}) {
        training.result = result;
        check(training, std::string("BatchNormalization(x, scale, shift, shift, shift; "
                                    "epsilon=0.01, training_mode=1, momentum=0)")
                            .append(output));
    }

    const auto layer = [](Flags flags) {
        return peer<dnnl::layer_normalization_forward>(inference, image, image, 0.01F, flags);
    };
    check(layer(affine), "LayerNormalization(x, scale, shift; epsilon=0.01)");
    check(layer(Flags::use_scale + Flags::rms_norm), "RMSNormalization(x, scale; epsilon=0.01)");
    check(layer(Flags::use_global_stats), "Div(Sub(x, mean), Sqrt(Add(variance, 0.01)))",
          {{"mean", {2, 6, 9, 1}}, {"variance", {2, 6, 9, 1}}});
    check(layer(affine + Flags::use_global_stats),
          "Add(Mul(Div(Sub(x, mean), Sqrt(Add(variance, 0.01))), scale), shift)",
          {{"mean", {2, 6, 9, 1}}, {"variance", {2, 6, 9, 1}}});
    check(layer(Flags::none),
          "LayerNormalization(x, Expand(1, [11]), Expand(0, [11]); epsilon=0.01)");
    check(peer<dnnl::batch_normalization_forward>(inference, image, image, 0.01F,
                                                  Flags::use_global_stats),
          "BatchNormalization(x, Expand(1, [6]), Expand(0, [6]), mean, variance; epsilon=0.01)");

    const auto group = [](Flags flags) {
        return peer<dnnl::group_normalization_forward>(inference, image, image, 3, 0.01F, flags);
    };
    check(group(affine), "GroupNormalization(x, scale, shift; num_groups=3, epsilon=0.01)");
    check(group(Flags::none),
          "GroupNormalization(x, Expand(1, [6]), Expand(0, [6]); num_groups=3, epsilon=0.01)");
    check(
        group(affine + Flags::use_global_stats),
        "Add(Mul(Reshape(Div(Sub(Reshape(x, [0, 3, -1]), mean), Sqrt(Add(variance, 0.01))), "
        "Shape(x)), scale), shift)",
        {{"mean", {2, 3, 1}}, {"variance", {2, 3, 1}}, {"scale", {6, 1, 1}}, {"shift", {6, 1, 1}}});
    for (const Row &row :
         Rows{{lrn_across_channels, "LRN(x; size=3, alpha=0.5, beta=0.6, bias=2)"},
              {lrn_within_channel,
               "Div(x, Pow(Affine(AveragePool(Mul(x, x); kernel_shape=[3, 3], "
               "pads=[1, 1, 1, 1], count_include_pad=1); alpha=0.5, beta=2), 0.6))"}})
        check(peer<dnnl::lrn_forward>(inference, row.algorithm, image, image, 3, 0.5F, 0.6F, 2.0F),
              row.graph);
    check(peer<dnnl::softmax_forward>(inference, softmax_accurate, image, image, 1),
          "Softmax(x; axis=1)");
    check(peer<dnnl::softmax_forward>(inference, softmax_log, image, image, 3),
          "LogSoftmax(x; axis=3)");
}

TEST(eltwise) {
    for (const Row &row : Rows{
             {eltwise_abs, "Abs(x)"},
             {eltwise_clip, "Clip(x, -0.5, 1)", -0.5F, 1},
             {eltwise_clip_v2, "Clip(x, -0.5, 1)", -0.5F, 1},
             {eltwise_elu, "Elu(x; alpha=0.7)", 0.7F},
             {eltwise_exp, "Exp(x)"},
             {eltwise_gelu_erf, "Gelu(x)"},
             {eltwise_gelu_tanh, "Gelu(x; approximate=tanh)"},
             {eltwise_hardsigmoid, "HardSigmoid(x; alpha=0.4, beta=0.6)", 0.4F, 0.6F},
             {eltwise_hardswish, "Mul(x, HardSigmoid(x; alpha=0.4, beta=0.6))", 0.4F, 0.6F},
             {eltwise_linear, "Affine(x; alpha=0.4, beta=0.6)", 0.4F, 0.6F},
             {eltwise_log, "Log(positive)"},
             {eltwise_logistic, "Sigmoid(x)"},
             {eltwise_mish, "Mish(x)"},
             {eltwise_pow, "Mul(Pow(positive, 1.3), 0.4)", 0.4F, 1.3F},
             {eltwise_relu, "Relu(x)"},
             {eltwise_relu, "LeakyRelu(x; alpha=0.3)", 0.3F},
             {eltwise_round, "Round(x)"},
             {eltwise_soft_relu, "Div(Softplus(Mul(x, -1.5)), -1.5)", -1.5F},
             {eltwise_sqrt, "Sqrt(positive)"},
             {eltwise_square, "Mul(x, x)"},
             {eltwise_swish, "Mul(x, Sigmoid(Mul(x, 1.7)))", 1.7F},
             {eltwise_tanh, "Tanh(x)"},
             {eltwise_clip_v2_use_dst_for_bwd, "Clip(x, -0.5, 1)", -0.5F, 1},
             {eltwise_elu_use_dst_for_bwd, "Elu(x; alpha=0.7)", 0.7F},
             {eltwise_exp_use_dst_for_bwd, "Exp(x)"},
             {eltwise_logistic_use_dst_for_bwd, "Sigmoid(x)"},
             {eltwise_relu_use_dst_for_bwd, "LeakyRelu(x; alpha=0.3)", 0.3F},
             {eltwise_sqrt_use_dst_for_bwd, "Sqrt(positive)"},
             {eltwise_tanh_use_dst_for_bwd, "Tanh(x)"},
         })
        check(peer<dnnl::eltwise_forward>(inference, row.algorithm, image, image, row.alpha,
                                          row.beta),
              row.graph);
}

TEST(binary_and_sum) {
    for (const Row &row : Rows{
             {binary_add, "Add(x, z)"},
             {binary_sub, "Sub(x, z)"},
             {binary_mul, "Mul(x, z)"},
             {binary_div, "Div(x, divisor)"},
             {binary_min, "Min(x, z)"},
             {binary_max, "Max(x, z)"},
             {binary_eq, "Cast(Equal(x, z); to=1)"},
             {binary_ne, "Cast(Not(Equal(x, z)); to=1)"},
             {binary_lt, "Cast(Less(x, z); to=1)"},
             {binary_le, "Cast(LessOrEqual(x, z); to=1)"},
             {binary_gt, "Cast(Greater(x, z); to=1)"},
             {binary_ge, "Cast(GreaterOrEqual(x, z); to=1)"},
         })
        for (const memory::desc &second : {image, by_channel})
            check(peer<dnnl::binary>(row.algorithm, image, second, image), row.graph);
    check(peer<dnnl::binary>(binary_sub, dense({2, 1, 9, 11}), by_channel, image), "Sub(x, z)");
    check(peer<dnnl::binary>(binary_select, image, image, dense(image.get_dims(), Type::s8), image),
          "Where(Cast(condition; to=9), x, z)");
    check(peer<dnnl::sum>(image, std::vector{0.5F, -2.0F, 1.0F}, std::vector{image, image, image}),
          "Sum(Mul(x0, 0.5), Mul(x1, -2), x2)");
    check(peer<dnnl::prelu_forward>(inference, image, by_channel, image), "PRelu(x, w)");
}

TEST(reductions) {
    for (const Row &row : Rows{
             {reduction_sum, "ReduceSum(x, [0, 2])"},
             {reduction_mean, "ReduceMean(x, [0, 2])"},
             {reduction_mul, "ReduceProd(x, [0, 2])"},
             {reduction_min, "ReduceMin(x, [0, 2])"},
             {reduction_max, "ReduceMax(x, [0, 2])"},
             {reduction_norm_lp_power_p_sum, "Add(ReduceSum(Pow(Abs(x), 3), [0, 2]), 35)", 3, 35},
             {reduction_norm_lp_power_p_max, "Max(ReduceSum(Pow(Abs(x), 3), [0, 2]), 35)", 3, 35},
             {reduction_norm_lp_sum, "Pow(Add(ReduceSum(Pow(Abs(x), 4), [0, 2]), 55), 0.25)", 4,
              55},
             {reduction_norm_lp_max, "Pow(Max(ReduceSum(Pow(Abs(x), 4), [0, 2]), 55), 0.25)", 4,
              55},
         })
        check(
            peer<dnnl::reduction>(row.algorithm, image, dense({1, 6, 1, 11}), row.alpha, row.beta),
            row.graph);
}

const std::array<Dims, 4> same_size{{{1, 1}, {0, 0}, {1, 1}, {1, 1}}};

TEST(post_ops) {
    dnnl::post_ops operations;
    operations.append_sum(0.5F);
    operations.append_eltwise(eltwise_elu, 0.7F, 0);
    operations.append_binary(binary_mul, by_channel);
    operations.append_prelu(1 << 1);
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(operations);
    check(convolution<dnnl::convolution_forward>(image, dense({6, 6, 3, 3}), image, same_size,
                                                 attributes),
          "PRelu(Mul(Elu(Add(Conv(x, w, b; pads=[1, 1, 1, 1]), Mul(old, 0.5)); alpha=0.7), "
          "factor), slope)",
          {{"slope", {6, 1, 1}}});
}

memory reordered(const memory &source, const memory::desc &description) {
    const memory target(description, cpu);
    Arguments arguments{{DNNL_ARG_SRC, source}, {DNNL_ARG_DST, target}};
    peer<dnnl::reorder>(source.get_desc(), cpu, description).execute(arguments);
    return target;
}

// For a primitive that runs only in formats of its own choice.
Peer behind_reorders(const Peer &inner) {
    return {[=](int argument) {
                const memory::desc own = inner.describe(argument);
                return own.is_zero() ? own : dense(own.get_dims());
            },
            [=](Arguments &arguments) {
                Arguments own;
                for (const auto &[argument, held] : arguments)
                    own[argument] = reordered(held, inner.describe(argument));
                inner.execute(own);
                const memory::desc plain = arguments.at(DNNL_ARG_DST).get_desc();
                memcpy(arguments.at(DNNL_ARG_DST).get_data_handle(),
                       reordered(own.at(DNNL_ARG_DST), plain).get_data_handle(), plain.get_size());
            }};
}

TEST(depthwise_post_op) {
    const auto chosen = [](const Dims &shape) { return memory::desc(shape, Type::f32, Tag::any); };
    for (const auto &[stride, padding, pads] :
         {std::tuple(1, 1, "strides=[1, 1], pads=[1, 1, 1, 1])"),
          std::tuple(2, 1, "strides=[2, 2], pads=[1, 1, 1, 0])"),
          std::tuple(2, 0, "strides=[2, 2], pads=[0, 0, 2, 1])")}) {
        dnnl::post_ops operations;
        operations.append_dw(Type::f32, Type::f32, Type::f32, 3, stride, padding);
        dnnl::primitive_attr attributes;
        attributes.set_post_ops(operations);
        check(behind_reorders(convolution<dnnl::convolution_forward>(
                  chosen({2, 16, 9, 10}), chosen({32, 16, 1, 1}), chosen({2, 32, 9, 10}),
                  {{{1, 1}, {0, 0}, {0, 0}, {0, 0}}}, attributes)),
              std::string("Conv(Conv(x, w, b), dw_w, dw_b; group=32, ").append(pads),
              {{"dw_w", {32, 1, 3, 3}}});
    }
}

TEST(scales_and_zero_points) {
    const auto scaled = [](std::initializer_list<int> scales, std::initializer_list<int> zeros,
                           int mask_of_weights = 0) {
        dnnl::primitive_attr attributes;
        for (const int argument : scales)
            attributes.set_scales_mask(argument,
                                       argument == DNNL_ARG_WEIGHTS ? mask_of_weights : 0);
        for (const int argument : zeros) attributes.set_zero_points_mask(argument, 0);
        return attributes;
    };
    constexpr int x = DNNL_ARG_SRC, w = DNNL_ARG_WEIGHTS, y = DNNL_ARG_DST;
    const memory::desc codes = dense(image.get_dims(), Type::u8);
    const memory::desc matrix = dense({depth, columns}, Type::s8);
    check(convolution<dnnl::convolution_forward>(codes, dense({6, 6, 3, 3}, Type::s8), codes,
                                                 same_size, scaled({x, w, y}, {x, y}, 1 << 0)),
          "QuantizeLinear(Add(Mul(Cast(ConvInteger(x, w, Cast(x_zero; to=2); pads=[1, 1, 1, 1]); "
          "to=1), "
          "Mul(x_scale, w_scale)), b), y_scale, Cast(y_zero; to=2))",
          {{"w_scale", {6, 1, 1}}, {"b", {6, 1, 1}}});
    check(peer<dnnl::matmul>(dense({rows, depth}, Type::u8), matrix, dense({rows, columns}),
                             scaled({x, w}, {x, w}, 1 << 1)),
          "Mul(Cast(MatMulInteger(x, w, Cast(x_zero; to=2), Cast(w_zero; to=3)); to=1), "
          "Mul(x_scale, w_scale))",
          {{"w_scale", {columns}}});
    check(peer<dnnl::binary>(binary_add, image, image, image, scaled({x}, {})),
          "Add(Mul(x, x_scale), z)");
    check(peer<dnnl::softmax_forward>(inference, softmax_accurate, codes, image, 1,
                                      dnnl::primitive_attr()),
          "Softmax(DequantizeLinear(x, 1); axis=1)");
    check(peer<dnnl::reorder>(image, cpu, codes, scaled({y}, {y})),
          "QuantizeLinear(x, y_scale, Cast(y_zero; to=2))");
    check(peer<dnnl::reorder>(codes, cpu, image, scaled({x}, {x})),
          "DequantizeLinear(x, x_scale, Cast(x_zero; to=2))");

    dnnl::primitive_attr grouped;
    grouped.set_scales(w, (1 << 0) | (1 << 1), {32, 1});
    grouped.set_fpmath_mode(dnnl::fpmath_mode::strict, true);
    check(peer<dnnl::matmul>(dense({rows, 96}), dense({96, columns}, Type::s8),
                             dense({rows, columns}), grouped),
          "MatMul(x, DequantizeLinear(w, w_scale; axis=0, block_size=32))",
          {{"w_scale", {3, columns}}});
}

memory random_memory(const memory::desc &description) {
    const Array numbers(dense(description.get_dims()), description.get_dims());
    numbers.for_each(
        []<class Element>(Element &element) { element = static_cast<Element>(any(Type::f32)); });
    return reordered(numbers.held, description);
}

memory unwritten_memory(const memory::desc &description) {
    const memory held(description, cpu);
    memset(held.get_data_handle(), 0xFF, description.get_size());
    return held;
}

int64_t element_count(const memory &held) {
    return static_cast<int64_t>(held.get_desc().get_size() /
                                memory::data_type_size(held.get_desc().get_data_type()));
}

using Tensor = std::unique_ptr<rnn_tensor, void (*)(rnn_tensor *)>;

Tensor tensor_around(const memory &held) {
    const memory::desc description = held.get_desc();
    rnn_tensor *tensor = nullptr;
    OK(rnn_tensor_wrap(test_engine(), own_types.at(description.get_data_type()),
                       description.get_dims().data(), description.get_strides().data(),
                       description.get_ndims(), held.get_data_handle(), element_count(held),
                       &tensor));
    return {tensor, rnn_tensor_destroy};
}

void assert_same_bits(const memory &got, const memory &wanted) {
    assert_memory_equal(got.get_data_handle(), wanted.get_data_handle(),
                        wanted.get_desc().get_size());
}

constexpr std::array float_types{Type::f32, Type::f16, Type::bf16};

TEST(a_tensors_copy_is_a_reorder) {
    const auto check_copy = [](const memory &source, const memory::desc &description) {
        const memory got = unwritten_memory(description);
        const Tensor from = tensor_around(source), to = tensor_around(got);
        if (description.get_data_type() == Type::s8 || description.get_data_type() == Type::u8)
            OK(rnn_tensor_set_quantization(to.get(), 1, 0));
        OK(rnn_tensor_copy(from.get(), to.get()));
        assert_same_bits(got, reordered(source, description));
    };
    // These numbers need rounding, and some are past what a code holds.
    const Array numbers(image, image.get_dims());
    numbers.for_each([]<class Element>(Element &element) {
        element = static_cast<Element>(random_between(-300, 300));
    });
    for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::s8, Type::u8})
        check_copy(numbers.held, {image.get_dims(), type, Tag::nhwc});
    for (const Type type : float_types)
        check_copy(reordered(numbers.held, {image.get_dims(), type, Tag::nhwc}), image);
}

// On the grid, bf16 holds the operands and f32 the sums, so every mode gives the same bits.
TEST(one_session_takes_any_sizes_format_type_and_memory) {
    const Array weights(dense({5, 6, 3, 3}), {5, 6, 3, 3});
    weights.for_each(
        []<class Element>(Element &element) { element = static_cast<Element>(any(Type::f32)); });
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, {4, {-1, 6, -1, -1}});
    add_constant(model, "w", RNN_TYPE_F32, weights.data(), weights.shape);
    OK(rnn_model_add_node(model, "Conv", "x, w", "y", "pads=[1, 1, 1, 1]"));
    add_output(model, "y", RNN_TYPE_F32, {4, {-1, 5, -1, -1}});

    for (const auto &[mode, precision] :
         std::map<dnnl::fpmath_mode, int>{{dnnl::fpmath_mode::strict, RNN_F32},
                                          {dnnl::fpmath_mode::bf16, RNN_BF16},
                                          {dnnl::fpmath_mode::f16, RNN_F16}}) {
        dnnl::primitive_attr attributes;
        attributes.set_fpmath_mode(mode);
        OK(rnn_model_set_precision(model, precision));
        rnn_session *session = create_session(model, RNN_ISA_BEST, 0);
        for (int64_t count = 1; const Type type : float_types) {
            const Dims x{count, 6, 4 + count, 7}, y{count, 5, 4 + count, 7};
            ++count;
            const memory first = unwritten_memory({x, type, Tag::nhwc});
            const memory source = random_memory(first.get_desc());
            const memory got = unwritten_memory({y, type, Tag::nhwc});
            const Tensor input = tensor_around(first);
            OK(rnn_session_bind_input(session, "x", input.get()));
            OK(rnn_session_bind_output(session, "y", tensor_around(got).get()));
            OK(rnn_session_prepare(session));
            OK(rnn_tensor_set_data(input.get(), source.get_data_handle(), element_count(source)));
            OK(rnn_session_run(session, 0));

            Arguments arguments{{DNNL_ARG_SRC, reordered(source, dense(x))},
                                {DNNL_ARG_WEIGHTS, weights.held},
                                {DNNL_ARG_DST, memory(dense(y), cpu)}};
            peer<dnnl::convolution_forward>(inference, convolution_direct, dense(x),
                                            weights.held.get_desc(), dense(y), same_size[0],
                                            same_size[2], same_size[3], attributes)
                .execute(arguments);
            assert_same_bits(got, reordered(arguments.at(DNNL_ARG_DST), got.get_desc()));
        }
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions),
        cmocka_unit_test(deconvolutions),
        cmocka_unit_test(products),
        cmocka_unit_test(gemm_functions),
        cmocka_unit_test(the_manuals_sgemm_takes_leading_dimensions),
        cmocka_unit_test(pooling),
        cmocka_unit_test(resampling_and_layout),
        cmocka_unit_test(normalizations),
        cmocka_unit_test(eltwise),
        cmocka_unit_test(binary_and_sum),
        cmocka_unit_test(reductions),
        cmocka_unit_test(post_ops),
        cmocka_unit_test(depthwise_post_op),
        cmocka_unit_test(scales_and_zero_points),
        cmocka_unit_test(a_tensors_copy_is_a_reorder),
        cmocka_unit_test(one_session_takes_any_sizes_format_type_and_memory),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
