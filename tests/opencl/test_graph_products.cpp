// The large products of a graph, by every method and in every precision, against the CPU engine.
#include "ways.hpp"

extern "C" {
#include "graph.h"
}

using namespace rnnc::opencl;

namespace {

struct Array {
    const char *name;
    Shape shape;
    bool is_constant;
    int type = RNN_TYPE_F32;
    std::vector<float> numbers = take(random_floats(count_of(shape), 1), count_of(shape));
    std::vector<uint8_t> codes{};

    const void *data() const {
        return type == RNN_TYPE_F32 ? static_cast<const void *>(numbers.data()) : codes.data();
    }
};

// Nearly the largest, so that their sums are past what f32 holds exactly.
Array large_codes(const char *name, Shape shape, bool is_constant) {
    Array array{name, shape, is_constant, RNN_TYPE_U8};
    for (int64_t at = 0; at < count_of(shape); ++at) array.codes.push_back(255 - random_below(9));
    return array;
}

// Its nodes write "y".
struct Example {
    std::vector<Array> arrays;
    std::vector<std::array<const char *, 4>> nodes;
    Shape result;
};

std::vector<float> run_on(rnn_engine *engine, const Example &example, int precision) {
    use_engine(engine);
    rnn_model *model = create_graph();
    for (const Array &array : example.arrays) {
        if (array.is_constant)
            add_constant(model, array.name, array.type, array.data(), array.shape);
        else
            add_input(model, array.name, array.type, array.shape);
    }
    add_output(model, "y", RNN_TYPE_F32, example.result);
    for (const auto &[kind, inputs, outputs, attributes] : example.nodes)
        OK(rnn_model_add_node(model, kind, inputs, outputs, attributes));
    OK(rnn_model_set_precision(model, precision));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    for (const Array &array : example.arrays)
        if (!array.is_constant)
            bind_input(session, array.name, array.type, array.data(), array.shape);
    std::vector<float> result(count_of(example.result));
    bind_output(session, "y", RNN_TYPE_F32, result.data(), example.result);
    OK(rnn_session_run(session, 0));
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    use_engine(nullptr);
    return result;
}

// Every method must give the same bits. Returns their decibels against the CPU's f32.
double decibels_of(const Example &example, int precision = RNN_F32) {
    rnn_engine *cpu = nullptr;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &cpu));
    const std::vector<float> wanted = run_on(cpu, example, RNN_F32);
    rnn_engine_destroy(cpu);
    std::vector<float> first;
    for (const Method method : methods) {
        rnn_engine engine{create_engine(test_device(), forced(small_gpu_tuning, method, 0))};
        spy.launched.clear();
        const std::vector<float> got = run_on(&engine, example, precision);
        assert_true(spy.launched.contains(rnnc::concat(method_names.at(size_t(method)), "_0")));
        if (first.empty()) first = got;
        assert_true(got == first);
    }
    return first == wanted ? INFINITY : decibels(first.data(), wanted.data(), std::ssize(first));
}

// Two groups, each with three runs of 25 along the depth, and then a bias and an activation.
Example convolution(bool has_constant_weights) {
    return {{{"x", {3, {2, 50, 23}}, false},
             {"w", {3, {34, 25, 3}}, has_constant_weights},
             {"b", {1, {34}}, true}},
            {{"Conv", "x,w,b", "sum", "group=2, dilations=[2]"}, {"Relu", "sum", "y", ""}},
            {3, {2, 34, 19}}};
}

TEST(a_convolution_has_groups_and_runs) {
    seed_random(1);
    for (const bool is_constant : {true, false})
        assert_true(decibels_of(convolution(is_constant)) > 120);
}

TEST(both_sides_may_be_inputs_that_are_broadcast_and_reversed) {
    seed_random(2);
    const Example example{{{"a", {4, {2, 1, 35, 70}}, false}, {"b", {3, {3, 70, 33}}, false}},
                          {{"Constant", "", "last", "value_ints=[-1, -1]"},
                           {"Constant", "", "before", "value_ints=[-99, -99]"},
                           {"Constant", "", "axes", "value_ints=[2, 3]"},
                           {"Slice", "a,last,before,axes,last", "reversed", ""},
                           {"MatMul", "reversed,b", "y", ""}},
                          {4, {2, 3, 35, 33}}};
    assert_true(decibels_of(example) > 120);
}

TEST(constant_weights_take_each_precision) {
    seed_random(3);
    const Example example = convolution(true);
    for (const auto &[precision, least] :
         std::map<int, double>{{RNN_BF16, 47}, {RNN_F16, 67}, {RNN_INT8, 38}, {RNN_INT16, 70}}) {
        const double kept = decibels_of(example, precision);
        assert_true(kept > least && kept < 110);
    }
}

TEST(weights_that_a_precision_cannot_hold_stay_f32) {
    seed_random(4);
    Example example = convolution(true);
    example.arrays[1].numbers[7] = 1000;
    example.nodes.front()[1] = "x,squares,b";
    example.nodes.push_back({"Mul", "w,w", "squares", ""});
    assert_true(decibels_of(example, RNN_F16) > 120);
}

TEST(codes_are_summed_exactly) {
    seed_random(5);
    for (const bool is_constant : {true, false}) {
        const Example example{
            {large_codes("a", {2, {5, 700}}, false), large_codes("b", {2, {700, 17}}, is_constant)},
            {{"MatMulInteger", "a,b", "sums", ""}, {"Cast", "sums", "y", "to=1"}},
            {2, {5, 17}}};
        assert_true(decibels_of(example) == INFINITY);
    }
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_convolution_has_groups_and_runs),
        cmocka_unit_test(both_sides_may_be_inputs_that_are_broadcast_and_reversed),
        cmocka_unit_test(constant_weights_take_each_precision),
        cmocka_unit_test(weights_that_a_precision_cannot_hold_stay_f32),
        cmocka_unit_test(codes_are_summed_exactly),
    };
    return cmocka_run_group_tests(tests, start_spying, nullptr);
}
