#include "commands.hpp"
#include "stopwatch.hpp"

#include <algorithm>
#include <cstdio>
#include <random>

namespace {

constexpr double most_elements = 1 << 30;

template <class Distribution>
auto random_values(int64_t count, Distribution distribution) {
    std::mt19937 generator(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the same input in every run
    std::vector<typename Distribution::result_type> values(count);
    std::ranges::generate(values, [&] { return distribution(generator); });
    return values;
}

// One call's arguments, made once.
class Workload {
public:
    Workload(const Owned<rnn_plan> &plan, int64_t steps, int64_t batch)
        : session(create_session(plan)), steps_(steps), batch_(batch) {
        const auto ask = [&](int32_t key) { return query(rnn_plan_query, plan, key); };
        const int64_t positions = steps * batch;
        const int64_t width = ask(RNN_PLAN_INPUT_SIZE) + ask(RNN_PLAN_OUTPUT_SIZE);
        if (static_cast<double>(positions) * static_cast<double>(width) > most_elements)
            fail("--steps x --batch would take more than 4 GiB of input and output");
        check(rnn_session_reserve(session.get(), steps, batch));
        flags_ = static_cast<int32_t>(ask(RNN_PLAN_CALL_FLAGS));
        const bool has_one_step = (flags_ & (RNN_LAST_STEP | RNN_FINAL_STATE)) != 0;
        output_.resize((has_one_step ? batch : positions) * ask(RNN_PLAN_OUTPUT_SIZE));
        if (const auto vocabulary = static_cast<int32_t>(ask(RNN_PLAN_VOCABULARY_SIZE)))
            tokens_ = random_values(positions, std::uniform_int_distribution(0, vocabulary - 1));
        else
            input_ = random_values(positions * ask(RNN_PLAN_INPUT_SIZE),
                                   std::uniform_real_distribution(-1.0F, 1.0F));
        if (ask(RNN_PLAN_USES_ATTENTION) != 0)
            check(rnn_session_set_attention(
                session.get(),
                random_values(positions, std::uniform_real_distribution<float>()).data(),
                positions));
        if (ask(RNN_PLAN_FORWARD_ONLY) != 0) flags_ |= RNN_CONTINUE;
    }

    void call() { execute(session, {steps_, batch_, input_, tokens_}, output_, flags_); }

    const Owned<rnn_session> session;

private:
    int64_t steps_;
    int64_t batch_;
    int32_t flags_ = 0;
    std::vector<float> input_;
    std::vector<int32_t> tokens_;
    std::vector<float> output_;
};

} // namespace

void bench_model(const ModelArguments &model, const PlanArguments &plan_arguments,
                 const BenchArguments &bench) {
    const auto start = Clock::now();
    const Owned<rnn_plan> plan = create_plan(load_model(model), plan_arguments);
    const double planning = Microseconds(Clock::now() - start).count();
    Workload workload(plan, bench.steps, bench.batch);

    const std::vector<double> times =
        time_calls([&] { workload.call(); }, bench.seconds, bench.pause_milliseconds);
    const auto percentile = [&](double share) {
        return times[static_cast<size_t>(share * static_cast<double>(times.size() - 1))];
    };
    std::printf("load and plan: %.2f ms\n", planning / 1000);
    std::printf("%zu calls of %ld steps x %ld rows", times.size(), bench.steps, bench.batch);
    if (plan_arguments.device.kind == RNN_ENGINE_CPU)
        std::printf(
            "; %s, threads in the last call: %ld\n",
            rnn_constant_name(static_cast<int32_t>(query(rnn_plan_query, plan, RNN_PLAN_ISA))),
            query(rnn_session_query, workload.session, RNN_SESSION_LAST_THREADS));
    else
        std::puts("; opencl, with the copies to and from the device");
    std::printf(
        "microseconds a call: min %.2f, p50 %.2f, p90 %.2f, p99 %.2f, p99.9 %.2f, max %.2f\n",
        times.front(), percentile(0.5), percentile(0.9), percentile(0.99), percentile(0.999),
        times.back());
    std::printf("steps a second, over all rows: %.0f\n",
                static_cast<double>(bench.steps * bench.batch) * 1e6 / percentile(0.5));
}
