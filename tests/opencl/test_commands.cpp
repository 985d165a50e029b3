// What the engine asks of its driver, and what it does when the driver fails.
#include "spy.hpp"

#include <fstream>

using namespace rnnc::opencl;

namespace {

constexpr int64_t width = 16;

// A session of a bidirectional LSTM, with its tensors on the device. Its calls return their status.
class Job {
public:
    Job() {
        OK(rnn_model_create(width, &model_));
        OK(rnn_model_add_recurrent(model_, RNN_CELL_LSTM, width / 2, 0, RNN_BIDIRECTIONAL_CONCAT));
        OK(rnn_model_initialize_weights(model_, 1));
        OK(rnn_options_create(&options_));
        OK(rnn_options_set(options_, RNN_OPTION_TRAINING, 1));
    }
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;
    ~Job() {
        for (rnn_tensor *tensor : {input, output, state}) rnn_tensor_destroy(tensor);
        rnn_optimizer_destroy(optimizer);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan_);
        rnn_options_destroy(options_);
        rnn_model_destroy(model_);
    }

    rnn_status start(rnn_engine *engine, int64_t steps) {
        const std::array<int64_t, 3> sequence{steps, 3, width};
        const std::array<int64_t, 3> states{2, 3, width / 2};
        return in_turn(
            [&] { return rnn_plan_create(engine, model_, options_, &plan_); },
            [&] { return rnn_session_create(plan_, &session); },
            [&] { return rnn_optimizer_create(plan_, RNN_ADAMW, &optimizer); },
            [&] { return rnn_tensor_create(engine, RNN_TYPE_F32, sequence.data(), 3, &input); },
            [&] { return rnn_tensor_create(engine, RNN_TYPE_F16, sequence.data(), 3, &output); },
            [&] { return rnn_tensor_create(engine, RNN_TYPE_F32, states.data(), 3, &state); });
    }

    rnn_status train() const {
        return in_turn([&] { return rnn_session_set_state_tensor(session, 0, RNN_CELL, state); },
                       [&] {
                           return rnn_execute_tensors(session, input, output,
                                                      RNN_CONTINUE | RNN_NO_RECORD);
                       },
                       [&] { return rnn_execute_tensors(session, input, output, 0); },
                       [&] { return rnn_backward_tensors(session, nullptr, output, input, 0); },
                       [&] { return rnn_session_get_state_tensor(session, 0, RNN_HIDDEN, state); });
    }

    rnn_session *session = nullptr;
    rnn_optimizer *optimizer = nullptr;
    rnn_tensor *input = nullptr;
    rnn_tensor *output = nullptr;
    rnn_tensor *state = nullptr;

private:
    template <class... Calls>
    static rnn_status in_turn(Calls... calls) {
        rnn_status status = RNN_OK;
        ((status = status == RNN_OK ? calls() : status), ...);
        return status;
    }

    rnn_model *model_ = nullptr;
    rnn_options *options_ = nullptr;
    rnn_plan *plan_ = nullptr;
};

void assert_device_error(rnn_status status, const char *text) {
    assert_int_equal(status, RNN_DEVICE_ERROR);
    assert_contains(rnn_last_error(), text);
}

template <class Call>
std::map<std::string, int> calls_made_by(Call call) {
    spy.calls.clear();
    call();
    return spy.calls;
}

TEST(a_small_layer_takes_many_steps_in_one_launch_and_transfers_nothing) {
    rnn_engine engine{create_engine(test_device(), gpu_tuning)};
    std::vector<std::map<std::string, int>> calls;
    for (const int64_t steps : {2, 40}) {
        Job job;
        OK(job.start(&engine, steps));
        OK(job.train());
        calls.push_back(calls_made_by([&] { OK(job.train()); }));
        for (const char *name : {"clEnqueueReadBuffer", "clEnqueueWriteBuffer", "clCreateBuffer"})
            assert_false(calls.back().contains(name));

        // Two input products, the steps of both directions, and the conversion to f16.
        auto inference = calls_made_by([&] {
            OK(rnn_execute_tensors(job.session, job.input, job.output,
                                   RNN_CONTINUE | RNN_NO_RECORD));
        });
        assert_true((inference ==
                     std::map<std::string, int>{{"clEnqueueNDRangeKernel", 4}, {"clFinish", 1}}));
        // A first step is tried out. After that the norm's partial sums alone come to the host.
        OK(rnn_optimizer_step(job.optimizer, job.session));
        auto step = calls_made_by([&] { OK(rnn_optimizer_step(job.optimizer, job.session)); });
        assert_true(step["clEnqueueReadBuffer"] == 1 && step["clEnqueueWriteBuffer"] == 0);
    }
    assert_true(calls[0] == calls[1]);
}

TEST(lengths_are_sent_only_when_they_change) {
    Job job;
    OK(job.start(test_engine(), 2));
    for (const int round : {0, 1, 2}) {
        const std::array<int32_t, 3> lengths{2, 1, round / 2};
        OK(rnn_session_set_lengths(job.session, lengths.data(), 3));
        auto calls = calls_made_by([&] {
            OK(rnn_execute_tensors(job.session, job.input, job.output,
                                   RNN_USE_LENGTHS | RNN_NO_RECORD));
        });
        if (round != 0) assert_int_equal(calls["clCreateBuffer"], round - 1);
    }
}

TEST(a_device_lost_at_any_call_is_an_error_and_leaks_nothing) {
    const auto work = [] {
        Job job;
        rnn_status status = job.start(test_engine(), 2);
        if (status == RNN_OK) status = job.train();
        return status == RNN_OK ? rnn_optimizer_step(job.optimizer, job.session) : status;
    };
    OK(work()); // the engine keeps its programs
    const int objects = spy.objects;
    int calls = 0;
    for (rnn_status status = RNN_DEVICE_ERROR; status != RNN_OK; ++calls) {
        spy.calls_until_loss = calls;
        status = work();
        spy.calls_until_loss = -1;
        if (status != RNN_OK) assert_device_error(status, "CL_OUT_OF_RESOURCES");
        assert_int_equal(spy.objects, objects);
    }
    assert_true(calls > 50);
}

TEST(an_engine_that_cannot_start_leaks_nothing) {
    const int objects = spy.objects;
    rnn_engine *engine = nullptr;
    for (int calls = 0; engine == nullptr; ++calls) {
        assert_int_equal(spy.objects, objects);
        spy.calls_until_loss = calls;
        const rnn_status status = rnn_engine_create(RNN_ENGINE_OPENCL, test_device(), &engine);
        spy.calls_until_loss = -1;
        assert_true(status == (engine != nullptr ? RNN_OK : RNN_DEVICE_ERROR));
    }
    rnn_engine_destroy(engine);
    assert_int_equal(spy.objects, objects);
}

TEST(a_failed_build_reports_its_log) {
    const auto engine = create_engine(test_device());
    assert_device_error(rnnc::guarded([&] {
                            engine->device.kernel("KERNEL broken() { no_such_name = 1; }",
                                                  "broken");
                        }),
                        "no_such_name");
}

TEST(a_program_is_built_once_and_again_only_if_its_file_is_damaged) {
    std::string folder = std::filesystem::temp_directory_path() / "rnn-cache-XXXXXX";
    assert_non_null(mkdtemp(folder.data()));
    setenv("RNN_CACHE_DIR", (folder + "/new").c_str(), 1);
    const auto builds = [](const char *source = "KERNEL mark(global int *to) { *to = 1; }") {
        return calls_made_by([&] {
            // No driver has this built again for smaller groups.
            const auto engine = create_engine(test_device(), small_gpu_tuning.narrowed());
            for (int round = 0; round < 2; ++round) engine->device.kernel(source, "mark");
        })["clCreateProgramWithSource"];
    };
    assert_int_equal(builds(), 1);
    assert_int_equal(builds(), 0);
    const std::filesystem::path file = std::filesystem::directory_iterator(folder + "/new")->path();
    std::fstream(file).seekp(-9, std::ios::end) << "damage";
    assert_int_equal(builds(), 1);
    std::filesystem::resize_file(file, 10);
    assert_int_equal(builds(), 1);
    assert_int_equal(builds(), 0);
    assert_int_equal(builds("KERNEL mark(global int *to) { *to = 2; }"), 1);
    setenv("RNN_CACHE_DIR", (file / "within a file").c_str(), 1);
    assert_int_equal(builds(), 1);
    setenv("RNN_CACHE_DIR", "", 1);
    std::filesystem::remove_all(folder);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_layer_takes_many_steps_in_one_launch_and_transfers_nothing),
        cmocka_unit_test(lengths_are_sent_only_when_they_change),
        cmocka_unit_test(a_device_lost_at_any_call_is_an_error_and_leaks_nothing),
        cmocka_unit_test(an_engine_that_cannot_start_leaks_nothing),
        cmocka_unit_test(a_failed_build_reports_its_log),
        cmocka_unit_test(a_program_is_built_once_and_again_only_if_its_file_is_damaged),
    };
    return cmocka_run_group_tests(tests, start_spying, nullptr);
}
