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
    Workload(const rnn::Plan &plan, int64_t steps, int64_t batch)
        : session(plan), steps_(steps), batch_(batch),
          flags_(plan.is_forward_only() ? rnn::CallFlags::continue_ : rnn::CallFlags::none) {
        const int64_t positions = steps * batch;
        const int64_t width = plan.input_size() + plan.output_size();
        if (static_cast<double>(positions) * static_cast<double>(width) > most_elements)
            fail("--steps x --batch would take more than 4 GiB of input and output");
        session.reserve(steps, batch);
        const bool has_one_step = rnn::has_any(plan.call_flags(), one_step_flags);
        output_.resize((has_one_step ? batch : positions) * plan.output_size());
        if (const auto vocabulary = static_cast<int32_t>(plan.vocabulary_size().value_or(0)))
            tokens_ = random_values(positions, std::uniform_int_distribution(0, vocabulary - 1));
        else
            input_ = random_values(positions * plan.input_size(),
                                   std::uniform_real_distribution(-1.0F, 1.0F));
        if (plan.uses_attention())
            session.set_attention(
                random_values(positions, std::uniform_real_distribution<float>()));
    }

    void call() {
        if (tokens_.empty())
            session.execute(steps_, batch_, input_, output_, flags_);
        else
            session.execute_tokens(steps_, batch_, tokens_, output_, flags_);
    }

    rnn::Session session;

private:
    int64_t steps_;
    int64_t batch_;
    rnn::CallFlags flags_;
    std::vector<float> input_;
    std::vector<int32_t> tokens_;
    std::vector<float> output_;
};

} // namespace

void bench_model(const ModelArguments &model, const PlanArguments &plan_arguments,
                 const BenchArguments &bench) {
    const auto start = Clock::now();
    const rnn::Plan plan = plan_arguments.compile(model.load());
    const double planning = Microseconds(Clock::now() - start).count();
    Workload workload(plan, bench.steps, bench.batch);

    const std::vector<double> times =
        time_calls([&] { workload.call(); }, bench.seconds, bench.pause_milliseconds);
    const auto percentile = [&](double share) {
        return times[static_cast<size_t>(share * static_cast<double>(times.size() - 1))];
    };
    std::printf("load and plan: %.2f ms\n", planning / 1000);
    std::printf("%zu calls of %ld steps x %ld rows", times.size(), bench.steps, bench.batch);
    if (plan_arguments.device.kind == rnn::EngineKind::cpu)
        std::printf("; %s, threads in the last call: %ld\n",
                    std::string(rnn::name(plan.isa())).c_str(), workload.session.last_threads());
    else
        std::puts("; opencl, with the copies to and from the device");
    std::printf(
        "microseconds a call: min %.2f, p50 %.2f, p90 %.2f, p99 %.2f, p99.9 %.2f, max %.2f\n",
        times.front(), percentile(0.5), percentile(0.9), percentile(0.99), percentile(0.999),
        times.back());
    std::printf("steps a second, over all rows: %.0f\n",
                static_cast<double>(bench.steps * bench.batch) * 1e6 / percentile(0.5));
}
