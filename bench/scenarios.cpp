// How the library behaves in the conditions of real programs, as Markdown. Most figures compare two
// plans that take turns in this one process, so this is no contender. FOLDER holds a problem for
// each scenario of shapes.tsv, by its name.
#include "contenders/ours.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <functional>
#include <thread>

namespace {

using Measure = std::function<double()>;

std::filesystem::path folder;
double turn_seconds = 0;
int rounds = 0;

struct Scenario : Problem {
    explicit Scenario(const char *name) : Problem(folder / name) {}
    rnn::Plan plan(const rnn::Options &options = {}) const {
        return {rnn::Engine(), make_model(*this), options};
    }
    Stream stream(const rnn::Options &options = {}) const { return {*this, plan(options)}; }
};

void print_row(const std::string &title, int digits, const std::vector<double> &figures) {
    std::printf("| %s |", title.c_str());
    for (const double figure : figures) std::printf(" %.*f |", digits, figure);
    std::puts("");
}

double percentile(std::vector<double> samples, double share) {
    std::ranges::sort(samples);
    return samples[static_cast<size_t>(share * static_cast<double>(samples.size() - 1))];
}

Measure median_of(const auto &call) {
    return [call] { return percentile(take_samples(call, turn_seconds), 0.5); };
}

Measure forward(Stream &stream) {
    return median_of([&stream] { stream.forward(); });
}

// The measures take turns, and each keeps its best round, as contenders do in harness.py.
std::vector<double> best_of(const std::vector<Measure> &measures) {
    std::vector<double> best(measures.size(), INFINITY);
    for (int round = 0; round < rounds; ++round)
        for (size_t at = 0; at < best.size(); ++at) best[at] = std::min(best[at], measures[at]());
    return best;
}

double ratio(const Measure &first, const Measure &second) {
    const std::vector<double> best = best_of({first, second});
    return best[0] / best[1];
}

void append_microseconds(auto &stream, double calls, std::chrono::milliseconds pause,
                         std::vector<double> &times) {
    for (int call = 0; call < calls; ++call) {
        std::this_thread::sleep_for(pause);
        const double start = seconds_now();
        stream.forward();
        times.push_back((seconds_now() - start) * 1e6);
    }
}

// It touches no memory, so whatever spread its times have is the machine's own.
struct BareLoop {
    static void forward() {
        uint64_t number = 3;
        for (int turn = 0; turn < 20'000; ++turn) {
            number *= number;
            asm volatile("" : "+r"(number));
        }
    }
};

void show_percentiles(const std::string &title, auto stream) {
    std::vector<double> times;
    append_microseconds(stream, 200'000 * turn_seconds, {}, times);
    print_row(title, 1,
              {percentile(times, 0.5), percentile(times, 0.99), percentile(times, 0.999)});
}

void show_latency() {
    std::puts("| One thread, µs a call | p50 | p99 | p99.9 |\n|---|--:|--:|--:|");
    for (const char *name : {"block", "frame", "large_frame"}) {
        const Scenario scenario(name);
        show_percentiles(scenario.setting("sizes"), scenario.stream({.threads = 1}));
    }
    show_percentiles("A loop of multiplies, without the library", BareLoop());
}

// The mean of a long turn, because a median would hide the stalls that this looks for.
double mean_seconds(const Scenario &scenario, const rnn::Plan &plan, int callers) {
    std::vector<Stream> streams;
    while (std::ssize(streams) < callers) streams.emplace_back(scenario, plan);
    std::atomic<int64_t> calls = 0;
    const double start = seconds_now();
    std::vector<std::jthread> threads(callers);
    for (int caller = 0; caller < callers; ++caller)
        threads[caller] = std::jthread([&, caller] {
            for (; seconds_now() < start + 6 * turn_seconds; ++calls) streams[caller].forward();
        });
    threads.clear();
    return (seconds_now() - start) / static_cast<double>(calls);
}

double with_cores_busy(int64_t cores, const Measure &measure) {
    const pid_t parent = getpid();
    std::vector<pid_t> jobs(cores);
    for (pid_t &job : jobs) {
        job = fork();
        if (job < 0) throw std::runtime_error("cannot start a process");
        if (job > 0) continue;
        while (getppid() == parent) seconds_now(); // so it also ends if this program fails
        _exit(0);
    }
    const double result = measure();
    for (const pid_t job : jobs) kill(job, SIGKILL), waitpid(job, nullptr, 0);
    return result;
}

// The plans were made with every core at hand, so they can learn of this only from their stalls.
double on_one_core(const Measure &measure) {
    double result = 0;
    std::jthread([&] {
        cpu_set_t one{};
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
        result = measure();
    }).join();
    return result;
}

// The default plan's p50, p99 and CPU time, over those of one thread.
std::array<double, 3> with_pauses(const Scenario &scenario) {
    std::array<std::vector<double>, 2> times;
    std::array<double, 2> cpu{};
    std::array streams{scenario.stream(), scenario.stream({.threads = 1})};
    for (int turn = 0; turn < 20; ++turn) {
        const std::clock_t start = std::clock();
        append_microseconds(streams.at(turn % 2), 200 * turn_seconds, std::chrono::milliseconds(10),
                            times.at(turn % 2));
        cpu.at(turn % 2) += static_cast<double>(std::clock() - start);
    }
    return {percentile(times[0], 0.5) / percentile(times[1], 0.5),
            percentile(times[0], 0.99) / percentile(times[1], 0.99), cpu[0] / cpu[1]};
}

void show_threading() {
    std::puts("\n| Default threads ÷ one thread, in time | Idle machine | Other cores busy | "
              "Confined to one core | Eight callers | 10 ms apart: p50 | p99 | CPU time "
              "|\n|---|--:|--:|--:|--:|--:|--:|--:|");
    for (const char *name : {"frame", "large_frame", "sequence", "batch"}) {
        const Scenario scenario(name);
        const rnn::Plan plan = scenario.plan(), single = scenario.plan({.threads = 1});
        const auto with_callers = [&](int callers) {
            return ratio([&] { return mean_seconds(scenario, plan, callers); },
                         [&] { return mean_seconds(scenario, single, callers); });
        };
        const Measure alone = [&] { return with_callers(1); };
        std::vector figures{alone(), with_cores_busy(plan.threads() - 1, alone), on_one_core(alone),
                            with_callers(8)};
        for (const double figure : with_pauses(scenario)) figures.push_back(figure);
        print_row(scenario.setting("sizes"), 2, figures);
    }
}

double spread_lengths_over_full(const Scenario &scenario) {
    Stream full = scenario.stream(), ragged(scenario, full.session.plan());
    std::vector<int32_t> lengths(scenario.batch);
    for (int64_t row = 0; row < scenario.batch; ++row)
        lengths[row * 7 % scenario.batch] =
            static_cast<int32_t>((2 * row + 1) * scenario.steps / (2 * scenario.batch) + row % 2);
    ragged.session.set_lengths(lengths);
    ragged.flags = ragged.flags | rnn::CallFlags::use_lengths;
    return ratio(forward(ragged), forward(full));
}

double larger_over_usual(const Scenario &larger, const Scenario &usual) {
    Stream first = larger.stream(), second = usual.stream();
    return ratio(forward(first), forward(second));
}

// Scenarios have no biases, so the state then decays through the subnormal range as well.
double subnormal_over_ordinary_input(const Scenario &scenario) {
    Stream ordinary = scenario.stream({.threads = 1}), silent(scenario, ordinary.session.plan());
    silent.forward();
    std::ranges::fill(silent.input, 1e-40F);
    return ratio(forward(silent), forward(ordinary));
}

double subnormal_over_ordinary_gradient(const Scenario &scenario) {
    Stream stream = scenario.stream({.threads = 1, .training = true});
    stream.forward();
    const auto backward_with = [&](float value) {
        return median_of([&stream, gradient = Floats(stream.output.size(), value)] {
            stream.session.backward(gradient, stream.input_gradient);
        });
    };
    return ratio(backward_with(1e-37F), backward_with(0.25F));
}

// Each in a new process, where no page is warm yet. main has the other half.
double start_up_seconds() {
    std::vector<double> times(21);
    for (double &time : times) {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) != 0) throw std::runtime_error("cannot open a pipe");
        if (fork() == 0) {
            dup2(ends[1], STDOUT_FILENO);
            _exit(execl("/proc/self/exe", "scenarios", "demo/pronounce.safetensors", nullptr));
        }
        close(ends[1]);
        if (read(ends[0], &time, sizeof time) != sizeof time)
            throw std::runtime_error("the demo's model did not load");
        close(ends[0]);
        wait(nullptr);
    }
    return percentile(times, 0.5);
}

void show_costs() {
    const Scenario batch("batch");
    Stream smallest = Scenario("smallest").stream();
    std::puts("\n| Measure | Result |\n|---|--:|");
    print_row("A whole call of an LSTM with one unit, checks included, ns", 0,
              {best_of({forward(smallest)})[0] * 1e9});
    print_row("Loading and planning the demo's model in a new process, ms", 1,
              {start_up_seconds() * 1e3});
    print_row("Lengths spread evenly from 0 to T ÷ full rows (" + batch.setting("sizes") + ")", 2,
              {spread_lengths_over_full(batch)});
    print_row("Ten times the steps ÷ that shape", 1,
              {larger_over_usual(Scenario("tenfold_steps"), batch)});
    print_row("Ten times the rows ÷ that shape", 1,
              {larger_over_usual(Scenario("tenfold_rows"), batch)});
    print_row("Subnormal input and a decaying state ÷ ordinary input", 2,
              {subnormal_over_ordinary_input(Scenario("block"))});
    print_row("Backward, with gradients that fade to subnormals ÷ ordinary ones", 2,
              {subnormal_over_ordinary_gradient(batch)});
}

void show_recomputing() {
    std::puts("\n| Recomputing | Record, MB | Without it | Time of both passes ÷ without "
              "|\n|---|--:|--:|--:|");
    for (const char *name : {"batch", "wide_record", "long_record"}) {
        const Scenario scenario(name);
        Stream lean = scenario.stream({.training = true, .recompute = true});
        Stream full = scenario.stream({.training = true});
        const double price = ratio(median_of([&] { lean.forward(), lean.backward(); }),
                                   median_of([&] { full.forward(), full.backward(); }));
        print_row(scenario.setting("sizes"), 2,
                  {lean.session.record_bytes() / 1e6, full.session.record_bytes() / 1e6, price});
    }
}

} // namespace

int main(int argc, char **argv) try {
    if (argc == 2) {
        const double start = seconds_now();
        const rnn::Plan plan(rnn::Engine(), rnn::Model::load(argv[1]));
        const double seconds = seconds_now() - start;
        return std::fwrite(&seconds, sizeof seconds, 1, stdout) == 1 ? 0 : 1;
    }
    if (argc != 3) throw std::invalid_argument("expected FOLDER SECONDS; run it through bench/run");
    folder = argv[1];
    turn_seconds = std::stod(argv[2]);
    rounds = Scenario("smallest").number("rounds");
    show_latency();
    show_costs();
    show_threading();
    show_recomputing();
} catch (const std::exception &error) {
    std::cerr << "scenarios: " << error.what() << '\n';
    return 1;
}
