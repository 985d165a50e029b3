#include "port_execution.hpp"
#include "step_axes.hpp"
#include "stopwatch.hpp"
#include "stream_execution.hpp"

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

// `what` follows the number of calls. Returns the median.
double report(const std::vector<double> &times, const std::string &what, rnn::Session &session,
              const PlanArguments &plan) {
    if (plan.options.profile) std::puts(session.take_profile().c_str());
    const auto percentile = [&](double share) {
        return times[static_cast<size_t>(share * static_cast<double>(times.size() - 1))];
    };
    std::printf("%zu calls of %s", times.size(), what.c_str());
    if (plan.device.kind == rnn::EngineKind::cpu)
        std::printf("; %s, threads in the last call: %d\n",
                    std::string(rnn::name(session.plan().isa())).c_str(),
                    static_cast<int>(session.last_threads()));
    else
        std::puts("; opencl, with the copies to and from the device");
    std::printf(
        "microseconds a call: min %.2f, p50 %.2f, p90 %.2f, p99 %.2f, p99.9 %.2f, max %.2f\n",
        times.front(), percentile(0.5), percentile(0.9), percentile(0.99), percentile(0.999),
        times.back());
    return percentile(0.5);
}

void bench_chain(const rnn::Plan &plan, const BenchArguments &bench, const PlanArguments &arguments,
                 double planning) {
    const int64_t steps = bench.chunk != 0 ? bench.chunk : bench.steps;
    Workload workload(plan, steps, bench.batch);
    const std::vector<double> times =
        time_calls([&] { workload.call(); }, bench.seconds, bench.pause_milliseconds);
    std::printf("load and plan: %.2f ms\n", planning / 1000);
    const double median = report(times, rnnc::concat(steps, " steps x ", bench.batch, " rows"),
                                 workload.session, arguments);
    std::printf("steps a second, over all rows: %.0f\n",
                static_cast<double>(steps * bench.batch) * 1e6 / median);
}

// Times next_call, whose first use makes a graph's code. Returns the median.
template <class Call>
double time_ports(const rnn::Model &model, rnn::Session &session, const Call &next_call,
                  const std::string &what, const BenchArguments &bench,
                  const PlanArguments &arguments, double planning, Clock::time_point start) {
    next_call();
    const double first_call = Microseconds(Clock::now() - start).count();
    for (const rnn::Port &port : model.outputs()) {
        if (port.carried_with) continue;
        rnn::Tensor result = session.copy_output(port.name);
        session.bind_output(port.name, result);
    }
    const std::vector<double> times =
        time_calls(next_call, bench.seconds, bench.pause_milliseconds);
    std::printf("load and plan: %.2f ms; first call: %.2f ms\n", planning / 1000,
                first_call / 1000);
    const double median = report(times, what, session, arguments);
    std::printf("calls a second: %.0f\n", 1e6 / median);
    return median;
}

std::string call_shapes(const PortInput &input, int64_t chunk) {
    std::vector<std::string> shapes;
    for (const Feed &feed : input.feeds) {
        std::vector<int64_t> shape = feed.call_shape();
        if (feed.port.step_axis) shape[*feed.port.step_axis] = chunk;
        shapes.push_back(rnnc::escaped(feed.port.name) + " " + rnnc::shape_text(shape));
    }
    return shapes.empty() ? "no input" : rnnc::join(shapes, ", ");
}

void report_guesses(const PortInput &input) {
    if (std::ranges::any_of(input.feeds, &Feed::is_guessed))
        std::puts("sizes that the model leaves open are 1 here; --shape NAME=SIZES sets them");
}

void bench_ports(const rnn::Model &model, const rnn::Plan &plan, const BenchArguments &bench,
                 const PlanArguments &arguments, double planning) {
    const PortInput input = read_port_input(model, bench.input, bench.ports, Missing::random);
    const auto start = Clock::now();
    PortExecution execution(plan, input);
    int64_t calls = 0;
    const int64_t frames = input.frames.value_or(1);
    time_ports(
        model, execution.session, [&] { execution.call(calls++ % frames); }, call_shapes(input, 0),
        bench, arguments, planning, start);
    report_guesses(input);
}

// One endless stream, which goes round and round the input's whole chunks.
void bench_stream(const rnn::Model &model, const rnn::Plan &plan, const BenchArguments &bench,
                  const PlanArguments &arguments, double planning) {
    PortInput input =
        read_port_input(model, bench.input, bench.ports, Missing::random, bench.chunk);
    // If nothing gives the steps, a chunk is the shortest that there is.
    if (input.steps == 0 && std::ranges::count(input.files, "-") == 0)
        input = read_port_input(model, bench.input, bench.ports, Missing::random,
                                StreamExecution(plan, input, 0).session.step_multiple());
    const auto start = Clock::now();
    StreamExecution execution(plan, input, bench.chunk);
    const int64_t multiple = execution.session.step_multiple();
    const int64_t steps = input.steps.value_or(0);
    const int64_t chunk =
        bench.chunk != 0 ? bench.chunk : std::max(steps - steps % multiple, multiple);
    if (steps < chunk)
        fail("the input has ", rnnc::counted(steps, "step"), ", and a chunk needs ", chunk);
    int64_t calls = 0;
    const double median = time_ports(
        model, execution.session, [&] { execution.call(calls++ % (steps / chunk) * chunk, chunk); },
        call_shapes(input, chunk), bench, arguments, planning, start);
    std::printf("steps a second, in each row: %.0f\nit streams %s\n",
                static_cast<double>(chunk) * 1e6 / median,
                timing_text(multiple, execution.session.delay()).c_str());
    report_guesses(input);
}

} // namespace

void bench_model(const ModelArguments &model_arguments, const PlanArguments &plan_arguments,
                 const BenchArguments &bench) {
    const auto start = Clock::now();
    const rnn::Model model = model_arguments.load();
    const rnn::Plan plan = plan_arguments.compile(model);
    const double planning = Microseconds(Clock::now() - start).count();
    const bool through_ports = !bench.input.empty() || uses_ports(model, bench.input, bench.ports);
    if (bench.chunk != 0) require_chunks(model_arguments, model, through_ports);
    if (has_step_axis(model.inputs()))
        bench_stream(model, plan, bench, plan_arguments, planning);
    else if (through_ports)
        bench_ports(model, plan, bench, plan_arguments, planning);
    else
        bench_chain(plan, bench, plan_arguments, planning);
}
