// The engine on devices that are not here, whose answers the spy gives.
#include "ways.hpp"

#include <CL/cl_ext.h>

using namespace rnnc::opencl;

namespace {

int stop_pretending(void ** /*unused*/) {
    spy.device_answers.clear();
    spy.most_items = nullptr;
    spy.at_launch = nullptr;
    spy.skips_launches = false;
    use_engine(nullptr);
    return 0;
}

// A small recurrent layer and a call of it.
struct Example {
    explicit Example(int steps, int batch = 2) {
        seed_random(1);
        add_recurrent(&network, RNN_CELL_VANILLA, 12, 0, RNN_FORWARD);
        model = build_model(&network);
        lesson = create_lesson(&network, steps, batch, 0);
    }
    Example(const Example &) = delete;
    Example &operator=(const Example &) = delete;
    ~Example() {
        free_lesson(&lesson);
        rnn_model_destroy(model);
        free_network(&network);
    }

    Network network{.inputs = 3, .layer_count = 0, .layers = {}};
    rnn_model *model;
    Lesson lesson{};
};

TEST(each_kernel_keeps_to_the_groups_that_its_driver_allows) {
    const std::map<std::string, size_t> limits{{"sequence", 63}, {"sliced_0", 128}};
    spy.most_items = [&](const std::string &kernel) {
        return limits.contains(kernel) ? limits.at(kernel) : 256;
    };
    std::map<std::string, size_t> items;
    spy.at_launch = [&](const Launch &launch) { items[launch.kernel] = launch.items; };
    const Example example(3);
    check_ways({ways_with(gpu_tuning).back()}, INFERENCE, example.model, example.lesson, 110);
    assert_int_equal(items["sequence"], 16);
    assert_int_equal(items["sliced_0"], 64);
    assert_int_equal(items["copy"], 256);
}

TEST(a_kernel_that_cannot_have_sixteen_items_is_refused) {
    spy.most_items = [](const std::string &) { return 15; };
    rnn_engine engine{create_engine(test_device())};
    rnn_plan *plan = nullptr;
    const Example example(1);
    assert_int_equal(rnn_plan_create(&engine, example.model, nullptr, &plan), RNN_UNSUPPORTED);
    assert_contains(rnn_last_error(), "groups of 15 items");
}

// (1 + 2^-13)^2 is 1 + 2^-12 + 2^-26, whose last term only a fused product keeps.
TEST(products_are_fused_only_where_the_device_can) {
    const float factor = 1 + 0x1p-13F;
    const std::array<float, 2> input{1, factor};
    const std::array<float, 2> weights{-(1 + 0x1p-12F), factor};
    rnn_model *model = nullptr;
    OK(rnn_model_create(2, &model));
    OK(rnn_model_add_dense(model, 1, RNN_IDENTITY));
    OK(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, weights.data(), 2));
    for (const bool has_fma : {false, true}) {
        pretend<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_ROUND_TO_NEAREST |
                                                                     CL_FP_INF_NAN |
                                                                     (has_fma ? CL_FP_FMA : 0));
        rnn_engine engine{create_engine(test_device())};
        use_engine(&engine);
        rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
        float output = 1;
        OK(rnn_execute(session, 1, 1, input.data(), 2, &output, 1, 0));
        assert_true(output == (has_fma ? 0x1p-26F : 0));
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

TEST(an_intel_gpus_compute_units_are_its_sub_slices) {
    const auto description = [](cl_device_type type, const char *extensions) {
        pretend(CL_DEVICE_TYPE, type);
        pretend(CL_DEVICE_EXTENSIONS, extensions);
        return create_engine(test_device())->description();
    };
    pretend<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS, 96);
    pretend<cl_uint>(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, 16);
    const char *recent = "cl_intel_subgroups cl_intel_device_attribute_query";
    assert_contains(description(CL_DEVICE_TYPE_GPU, recent).c_str(), " 6 compute units");
    assert_contains(description(CL_DEVICE_TYPE_GPU, "cl_intel_subgroups").c_str(),
                    " 12 compute units");
    assert_contains(description(CL_DEVICE_TYPE_CPU, recent).c_str(), " 96 compute units");
    assert_contains(description(CL_DEVICE_TYPE_GPU, "cl_khr_fp64").c_str(), " 96 compute units");
}

TEST(no_launch_grows_with_the_steps_or_the_rows) {
    pretend<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS, 1);
    rnn_engine engine{create_engine(test_device(), gpu_tuning)};
    use_engine(&engine);
    spy.skips_launches = true;
    struct Launches {
        int count;
        size_t most_groups;
    };
    const auto launches_of = [](int steps, int batch) {
        std::map<std::string, Launches> launches;
        spy.at_launch = [&](const Launch &launch) {
            Launches &own = launches[launch.kernel];
            own = {own.count + 1, std::max(own.most_groups, launch.groups)};
        };
        const Example example(steps, batch);
        rnn_plan *plan = create_plan_for(TRAINING, example.model, RNN_ISA_BEST, 1);
        rnn_session *session = session_on(plan);
        free(run_lesson(&example.lesson, session));
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
        return launches;
    };
    spy.calls.clear();
    // A step takes about a microsecond on the fastest GPU, and might take a hundred.
    auto launches = launches_of(300'000, 1);
    assert_true(launches["sequence"].count >= 2 * 300'000 / 20'000);
    assert_true(spy.calls["clFlush"] >= 300'000 / 20'000);
    for (const auto &[kernel, own] : launches_of(1, 300'000)) assert_true(own.most_groups < 22'000);
}

TEST(layers_too_wide_for_llvmpipes_loops_are_refused) {
    pretend(CL_DEVICE_NAME, "llvmpipe (LLVM 15.0.6, 256 bits)");
    spy.most_items = [](const std::string &) { return 32; };
    rnn_engine engine{create_engine(test_device())};
    rnn_model *model = nullptr;
    rnn_plan *plan = nullptr;
    OK(rnn_model_create(1 << 18, &model));
    OK(rnn_model_add_normalization(model, 0.01));
    assert_int_equal(rnn_plan_create(&engine, model, nullptr, &plan), RNN_LIMIT_EXCEEDED);
    assert_contains(rnn_last_error(), "width 262144 is too long for this driver");
    rnn_model_destroy(model);

    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 50'000, 1, RNN_FORWARD));
    OK(rnn_model_initialize_weights(model, 1));
    assert_int_equal(rnn_plan_create(&engine, model, nullptr, &plan), RNN_LIMIT_EXCEEDED);
    assert_contains(rnn_last_error(), "depth 50000 is too long for this driver");
    rnn_model_destroy(model);
}

} // namespace

int main() {
#define PRETENDING(test) cmocka_unit_test_teardown(test, stop_pretending)
    const struct CMUnitTest tests[] = {
        PRETENDING(each_kernel_keeps_to_the_groups_that_its_driver_allows),
        PRETENDING(a_kernel_that_cannot_have_sixteen_items_is_refused),
        PRETENDING(products_are_fused_only_where_the_device_can),
        PRETENDING(an_intel_gpus_compute_units_are_its_sub_slices),
        PRETENDING(no_launch_grows_with_the_steps_or_the_rows),
        PRETENDING(layers_too_wide_for_llvmpipes_loops_are_refused),
    };
    return cmocka_run_group_tests(tests, start_spying, nullptr);
}
