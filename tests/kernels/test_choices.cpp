// What the cost model and the governor choose, on machines and in histories that are made up.
#include "cpu/engine.hpp"
#include "cpu/x64/kernels.hpp"
#include "internal_support.hpp"

using namespace rnnc::cpu;

namespace {

constexpr int64_t kib = 1024;
constexpr int64_t microsecond = 1000;
constexpr int64_t millisecond = 1000 * microsecond;

struct Shape {
    int cell;
    int direction;
    int steps;
    int batch;
    int width;
};

// The vector width bears on the choice, so it is always that of AVX2.
std::string choice_for(const Shape &shape, int threads) {
    Network network{.inputs = shape.width, .layer_count = 0, .layers = {}};
    add_recurrent(&network, shape.cell, shape.width, 0, shape.direction);
    rnn_model *model = build_model(&network);
    rnn_plan *plan = create_plan(model, RNN_ISA_AVX2, 1);
    const CompiledProgram &program = executable_of(plan).inference();
    Schedule schedule(program);
    choose_schedule(schedule, program, {threads, 32 * kib, 1024 * kib, 2048 * kib * threads},
                    shape.steps, shape.batch, threads);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
    return schedule.describe();
}

TEST(the_cost_model_uses_many_cores_only_where_they_help) {
    if (widest_isa() < RNN_ISA_AVX2) skip();
    // Of 16 threads, then of 64 where that differs.
    const std::vector<std::tuple<Shape, const char *, const char *>> table{
        {{RNN_CELL_LSTM, RNN_FORWARD, 64, 1, 32}, "1 thread", nullptr},
        {{RNN_CELL_LSTM, RNN_FORWARD, 1, 1, 64}, "1 thread", nullptr},
        {{RNN_CELL_LSTM, RNN_FORWARD, 1, 1, 512}, "16 threads splitting units by 16", nullptr},
        {{RNN_CELL_LSTM, RNN_FORWARD, 200, 1, 128}, "4 threads splitting units by 4", nullptr},
        {{RNN_CELL_LSTM, RNN_BIDIRECTIONAL_CONCAT, 200, 1, 32},
         "2 threads splitting directions",
         nullptr},
        {{RNN_CELL_LSTM, RNN_BIDIRECTIONAL_CONCAT, 50, 1, 512},
         "16 threads splitting directions and units by 8",
         "32 threads splitting directions and units by 16"},
        {{RNN_CELL_GRU, RNN_FORWARD, 100, 3, 32}, "3 threads splitting rows by 3", nullptr},
        {{RNN_CELL_GRU, RNN_FORWARD, 100, 512, 32},
         "16 threads splitting rows by 16",
         "64 threads splitting rows by 64"},
        {{RNN_CELL_LSTM, RNN_FORWARD, 16, 64, 1024},
         "16 threads splitting rows by 2 and units by 8",
         "64 threads splitting rows by 2 and units by 32"},
    };
    for (const auto &[shape, of_16, of_64] : table) {
        assert_string_equal(choice_for(shape, 16).c_str(), of_16);
        assert_string_equal(choice_for(shape, 64).c_str(), of_64 != nullptr ? of_64 : of_16);
    }
}

TEST(weights_in_a_cores_own_cache_are_not_widened_where_that_costs_time) {
    if (widest_isa() < RNN_ISA_AVX2) skip();
    using rnnc::Precision;
    const auto kernels = x64::create_kernels(rnnc::Isa::avx2, {});
    const auto is_narrow = [&](int layers, Precision wanted, bool forced, bool widening_costs) {
        rnnc::Model model(128);
        for (int layer = 0; layer < layers; ++layer) // of 512 KiB each
            model.add_recurrent(RNN_CELL_LSTM, 128, 0, rnnc::Direction::forward);
        const Machine machine{1, 48 * kib, 1280 * kib, 32768 * kib, widening_costs};
        return choose_precisions(model.structure(), wanted,
                                 {.precision = wanted, .force_precision = forced}, *kernels,
                                 machine)[0] == wanted;
    };
    for (const Precision widened : {Precision::f16, Precision::bf16}) {
        assert_false(is_narrow(1, widened, false, true));
        assert_true(is_narrow(2, widened, false, true));
        assert_true(is_narrow(1, widened, true, true));
        assert_true(is_narrow(1, widened, false, false));
    }
    assert_true(is_narrow(1, Precision::int16, false, true));
}

TEST(with_16_lanes_recurrent_weights_in_the_first_cache_are_not_widened) {
    if (widest_isa() < RNN_ISA_AVX2) skip();
    using rnnc::Precision;
    const auto is_narrow = [](rnnc::Isa isa, int64_t units) {
        rnnc::Model model(128);
        model.add_recurrent(RNN_CELL_GRU, units, 0, rnnc::Direction::forward);
        return choose_precisions(model.structure(), Precision::f16, {.precision = Precision::f16},
                                 *x64::create_kernels(isa, {}),
                                 {1, 48 * kib, 1024 * kib, 32768 * kib})[0] == Precision::f16;
    };
    assert_false(is_narrow(rnnc::Isa::avx512, 64));
    assert_true(is_narrow(rnnc::Isa::avx512, 65));
    assert_true(is_narrow(rnnc::Isa::avx2, 64));
}

// Calls a governor in made-up time, and counts what that costs.
struct Caller {
    // On several threads the call takes `stall` longer than it should.
    int call(int64_t work, int64_t pause, int64_t stall = 0, int callers = 1) {
        now += pause;
        if (governor.waves_through(work)) return now += work, ++waved_through, 1;
        const int threads = governor.allow(most_threads, now, work, callers);
        const int64_t end = now + work / threads + (threads > 1 ? stall : 0);
        governor.record({now, end, threads, work / threads});
        now = end;
        return threads;
    }

    int most_threads = 4;
    Governor governor{true};
    int64_t now = 0;
    int waved_through = 0;
};

TEST(calls_that_follow_closely_get_every_thread) {
    Caller caller;
    while (caller.now < 100 * millisecond) caller.call(50 * microsecond, microsecond / 2);
    assert_int_equal(caller.call(50 * microsecond, 0), 4);
    assert_int_equal(caller.call(50 * microsecond, 0, 0, 2), 2);
    assert_int_equal(caller.call(50 * microsecond, 0, 0, 8), 1);
}

TEST(short_calls_far_apart_get_one_thread_even_in_bursts) {
    Caller caller;
    for (int call = 0; call < 1000; ++call)
        assert_int_equal(caller.call(200 * microsecond, call % 5 == 0 ? 10 * millisecond : 0), 1);
}

TEST(frames_far_apart_skip_the_governor_until_they_close_up) {
    Caller caller;
    for (int call = 0; call < 1000; ++call) caller.call(20 * microsecond, 10 * millisecond);
    assert_in_range(caller.waved_through, 991, 999);
    for (const int64_t end = caller.now + 100 * millisecond; caller.now < end;)
        caller.call(20 * microsecond, 0);
    assert_int_equal(caller.call(20 * microsecond, 0), 4);
}

TEST(a_long_call_gets_threads_at_once) { assert_int_equal(Caller().call(200 * millisecond, 0), 4); }

TEST(a_named_thread_count_holds_through_pauses) {
    Caller caller{.governor = Governor(false)};
    for (int call = 0; call < 10; ++call)
        assert_int_equal(caller.call(200 * microsecond, 10 * millisecond), 4);
}

TEST(stalls_cost_a_few_percent_and_threads_return_after_them) {
    constexpr int64_t calls = 200'000;
    constexpr int64_t work = 50 * microsecond;
    Caller caller;
    for (int call = 0; call < calls; ++call) caller.call(work, 0, 8 * millisecond);
    assert_in_range(caller.now, calls * work, calls * work * 105 / 100);
    for (const int64_t end = caller.now + 1000 * millisecond; caller.now < end;)
        caller.call(work, 0);
    assert_int_equal(caller.call(work, 0), 4);
    caller.call(work, 0, 8 * millisecond); // one stall, after so much gain, changes nothing
    assert_int_equal(caller.call(work, 0), 4);
}

// Of so many calls of 20 microseconds, how many the contest gives to threads. Those are slow for
// their first two milliseconds.
int calls_on_threads(Contest &contest, int calls, int64_t percent_on_threads) {
    constexpr int64_t work = 20 * microsecond;
    int shared = 0;
    int64_t awake = 0;
    for (int call = 0; call < calls; ++call) {
        const bool wants_threads = contest.wants_threads();
        const int64_t percent = !wants_threads            ? 100
                                : awake < 2 * millisecond ? 150
                                                          : percent_on_threads;
        const int64_t taken = work * percent / 100 * (call % 11 == 0 ? 5 : 1);
        contest.record(taken, work);
        shared += wants_threads ? 1 : 0;
        awake = wants_threads ? awake + taken : 0;
    }
    return shared;
}

TEST(the_faster_side_takes_nearly_all_calls_and_loses_them_when_it_slows) {
    constexpr int calls = 200'000;
    Contest contest;
    assert_in_range(calls_on_threads(contest, calls, 60), calls - calls / 1000, calls);
    assert_in_range(calls_on_threads(contest, calls, 150), 1, calls / 200);
    assert_in_range(calls_on_threads(contest, calls, 100), 1, calls / 200);
    calls_on_threads(contest, calls, 90);
    assert_in_range(calls_on_threads(contest, calls, 90), calls - calls / 100, calls);
}

TEST(a_plan_holds_little_more_than_its_weights) {
    for (const int units : {27, 126, 200, 512}) {
        Network network{.inputs = units, .layer_count = 0, .layers = {}};
        for (int layer = 0; layer < 3; ++layer)
            add_recurrent(&network, RNN_CELL_LSTM, units, 0, RNN_BIDIRECTIONAL_SUM);
        rnn_model *model = build_model(&network);
        const int64_t weight_bytes = 4 * QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT);
        FOR_EACH_ISA(isa) {
            rnn_plan *plan = create_plan(model, isa, 1);
            const int64_t bytes = QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES);
            assert_in_range(bytes, weight_bytes * 9 / 10, weight_bytes * 11 / 10 + 256 * kib);
            rnn_plan_destroy(plan);
        }
        rnn_model_destroy(model);
        free_network(&network);
    }
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cost_model_uses_many_cores_only_where_they_help),
        cmocka_unit_test(weights_in_a_cores_own_cache_are_not_widened_where_that_costs_time),
        cmocka_unit_test(with_16_lanes_recurrent_weights_in_the_first_cache_are_not_widened),
        cmocka_unit_test(calls_that_follow_closely_get_every_thread),
        cmocka_unit_test(short_calls_far_apart_get_one_thread_even_in_bursts),
        cmocka_unit_test(frames_far_apart_skip_the_governor_until_they_close_up),
        cmocka_unit_test(a_long_call_gets_threads_at_once),
        cmocka_unit_test(a_named_thread_count_holds_through_pauses),
        cmocka_unit_test(stalls_cost_a_few_percent_and_threads_return_after_them),
        cmocka_unit_test(the_faster_side_takes_nearly_all_calls_and_loses_them_when_it_slows),
        cmocka_unit_test(a_plan_holds_little_more_than_its_weights),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
