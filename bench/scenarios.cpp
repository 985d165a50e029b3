// How the library behaves in the conditions of real programs. Prints Markdown.
// usage: scenarios DEMO_MODEL
#include "stream.hpp"
#include "timing.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <ctime>
#include <functional>
#include <random>
#include <thread>

namespace {

constexpr int default_threads = 0;

struct Named {
    const char *name;
    Shape shape;
};

const Named block{"LSTM 1→32, T=64", {"lstm", 1, 1, 64, 1, 1, 32}};
const Named frame{"LSTM 128→128, T=1", {"lstm", 1, 1, 1, 1, 128, 128}};
const Named large_frame{"2× GRU 256→256, T=1", {"lbr_gru", 2, 1, 1, 1, 256, 256}};
const Named sequence{"LSTM 256→256, T=100", {"lstm", 1, 1, 100, 1, 256, 256}};
const Named batch{"bi-LSTM 128→128, T=50, N=32", {"lstm", 1, 2, 50, 32, 128, 128}};

Owned<rnn_plan> random_plan(const Shape &shape, int threads, bool training = false,
                            bool recompute = false) {
    const Owned<rnn_model> model = create_model(shape);
    std::mt19937 generator(1);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (int at = 0; at < shape.layers * shape.directions; ++at) {
        const int layer = at / shape.directions;
        const int side = at % shape.directions;
        for (const int32_t role : {RNN_INPUT_WEIGHTS, RNN_HIDDEN_WEIGHTS}) {
            std::vector<float> weights(
                query(rnn_model_query_weights, model, layer, side, role, RNN_WEIGHTS_COUNT));
            for (float &weight : weights)
                weight = uniform(generator) / std::sqrt(static_cast<float>(shape.hidden));
            check(rnn_model_set_weights(model.get(), layer, side, role, RNN_ONNX, weights.data(),
                                        std::ssize(weights)));
        }
    }
    return create_plan(model, {threads, RNN_ISA_BEST, training, recompute});
}

// Takes turns, so that a noisy moment falls on both, and compares the best of each.
double ratio(const std::function<double()> &first, const std::function<double()> &second,
             int rounds = 5) {
    double best_first = INFINITY;
    double best_second = INFINITY;
    for (int round = 0; round < rounds; ++round) {
        best_first = std::min(best_first, first());
        best_second = std::min(best_second, second());
    }
    return best_first / best_second;
}

double seconds_of(Stream &stream) {
    return median_seconds([&] { stream.call(); }, 0.1);
}

double ratio(Stream &first, Stream &second) {
    return ratio([&] { return seconds_of(first); }, [&] { return seconds_of(second); });
}

std::vector<double> microseconds_of_each(Stream &stream, int calls,
                                         std::chrono::milliseconds pause) {
    std::vector<double> times(calls);
    for (double &time : times) {
        std::this_thread::sleep_for(pause);
        const double start = seconds_now();
        stream.call();
        time = (seconds_now() - start) * 1e6;
    }
    return times;
}

void show_latency() {
    std::puts("| One thread, µs a call | p50 | p99 | p99.9 |\n|---|--:|--:|--:|");
    for (const auto &[name, shape] : {block, frame, large_frame}) {
        Stream stream(random_plan(shape, 1), shape);
        const std::vector<double> times = microseconds_of_each(stream, 50'000, {});
        std::printf("| %s | %.1f | %.1f | %.1f |\n", name, percentile(times, 0.5),
                    percentile(times, 0.99), percentile(times, 0.999));
    }
}

// The mean, since stalls are the point.
double mean_seconds(const Owned<rnn_plan> &plan, const Shape &shape, int callers) {
    std::atomic<int64_t> calls = 0;
    const double start = seconds_now();
    std::vector<std::jthread> threads(callers);
    for (std::jthread &thread : threads)
        thread = std::jthread([&] {
            for (Stream stream(plan, shape); seconds_now() < start + 1.5; ++calls) stream.call();
        });
    threads.clear();
    return (seconds_now() - start) / static_cast<double>(calls);
}

double default_over_one_thread(const Owned<rnn_plan> &default_plan, const Shape &shape,
                               int callers) {
    const Owned<rnn_plan> single = random_plan(shape, 1);
    return ratio([&] { return mean_seconds(default_plan, shape, callers); },
                 [&] { return mean_seconds(single, shape, callers); }, 3);
}

double with_other_cores_busy(const Owned<rnn_plan> &plan, const Shape &shape) {
    std::vector<pid_t> jobs(query(rnn_plan_query, plan, RNN_PLAN_THREADS) - 1);
    for (pid_t &job : jobs) {
        job = fork();
        if (job == 0)
            for (alarm(60);;) seconds_now();
    }
    const double result = default_over_one_thread(plan, shape, 1);
    for (const pid_t job : jobs) kill(job, SIGKILL), waitpid(job, nullptr, 0);
    return result;
}

// The plan was made when there were more, so only its stalls can tell it.
double confined_to_one_core(const Owned<rnn_plan> &plan, const Shape &shape) {
    double result = 0;
    std::jthread([&] {
        cpu_set_t one{};
        CPU_SET(sched_getcpu(), &one);
        sched_setaffinity(0, sizeof one, &one);
        result = default_over_one_thread(plan, shape, 1);
    }).join();
    return result;
}

// p50, p99 and CPU time, over those of one thread.
std::array<double, 3> with_pauses(const Shape &shape) {
    std::array<std::vector<double>, 2> times;
    std::array<double, 2> cpu{};
    std::array streams{Stream(random_plan(shape, default_threads), shape),
                       Stream(random_plan(shape, 1), shape)};
    for (int turn = 0; turn < 20; ++turn) {
        const std::clock_t start = std::clock();
        for (const double time :
             microseconds_of_each(streams.at(turn % 2), 50, std::chrono::milliseconds(10)))
            times.at(turn % 2).push_back(time);
        cpu.at(turn % 2) += static_cast<double>(std::clock() - start);
    }
    return {percentile(times[0], 0.5) / percentile(times[1], 0.5),
            percentile(times[0], 0.99) / percentile(times[1], 0.99), cpu[0] / cpu[1]};
}

void show_threading() {
    std::puts("\n| Default threads ÷ one thread, in time | Idle machine | Other cores busy | "
              "Confined to one core | Eight callers | 10 ms apart: p50 | p99 | CPU time "
              "|\n|---|--:|--:|--:|--:|--:|--:|--:|");
    for (const auto &[name, shape] : {frame, large_frame, sequence, batch}) {
        const Owned<rnn_plan> plan = random_plan(shape, default_threads);
        std::printf("| %s | %.2f", name, default_over_one_thread(plan, shape, 1));
        std::printf(" | %.2f", with_other_cores_busy(plan, shape));
        std::printf(" | %.2f", confined_to_one_core(plan, shape));
        std::printf(" | %.2f", default_over_one_thread(plan, shape, 8));
        for (const double figure : with_pauses(shape)) std::printf(" | %.2f", figure);
        std::puts(" |");
        std::fflush(stdout);
    }
}

double half_lengths_over_full() {
    const Owned<rnn_plan> plan = random_plan(batch.shape, default_threads);
    Stream full(plan, batch.shape);
    Stream ragged(plan, batch.shape);
    std::vector<int32_t> lengths(batch.shape.batch);
    for (int64_t row = 0; row < batch.shape.batch; ++row)
        lengths[row * 7 % batch.shape.batch] = static_cast<int32_t>(
            (2 * row + 1) * batch.shape.steps / (2 * batch.shape.batch) + row % 2);
    check(rnn_session_set_lengths(ragged.session.get(), lengths.data(), std::ssize(lengths)));
    ragged.flags |= RNN_USE_LENGTHS;
    return ratio(ragged, full);
}

// Without biases, the state then decays through the subnormal range as well.
double subnormal_over_ordinary() {
    const Owned<rnn_plan> plan = random_plan(block.shape, 1);
    Stream ordinary(plan, block.shape);
    Stream silent(plan, block.shape);
    silent.call();
    std::ranges::fill(silent.input, 1e-40F);
    return ratio(silent, ordinary);
}

double subnormal_over_ordinary_gradient() {
    Stream stream(random_plan(batch.shape, 1, true), batch.shape);
    stream.call();
    const auto seconds_with = [&](float value) {
        const std::vector<float> gradient(stream.output.size(), value);
        return median_seconds([&] { stream.backward(gradient); });
    };
    return ratio([&] { return seconds_with(1e-37F); }, [&] { return seconds_with(0.25F); });
}

double tenfold_over_usual(int64_t Shape::*size) {
    Shape larger = batch.shape;
    larger.*size *= 10;
    const Owned<rnn_plan> plan = random_plan(larger, default_threads);
    Stream usual(plan, batch.shape);
    Stream tenfold(plan, larger);
    return ratio(tenfold, usual);
}

// Each in a new process, where no page is warm yet.
double start_up_milliseconds(const char *program, const char *model) {
    std::vector<double> times(21);
    for (double &time : times) {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) != 0) fail("no pipe");
        if (fork() == 0) {
            dup2(ends[1], STDOUT_FILENO);
            _exit(execl(program, program, model, "once", nullptr));
        }
        close(ends[1]);
        if (read(ends[0], &time, sizeof time) != sizeof time) fail("the model did not load");
        close(ends[0]);
        wait(nullptr);
    }
    return percentile(times, 0.5);
}

void show_costs(const char *program, const char *model) {
    const Shape least{"lstm"};
    Stream stream(random_plan(least, default_threads), least);
    double call = INFINITY;
    for (int round = 0; round < 20; ++round) call = std::min(call, seconds_of(stream));
    std::printf("\n| Measure | Result |\n|---|--:|\n");
    std::printf("| A whole call of an LSTM with one unit, checks included | %.0f ns |\n",
                call * 1e9);
    std::printf("| Loading and planning the demo's model in a new process | %.1f ms |\n",
                start_up_milliseconds(program, model));
    std::printf("| Lengths spread evenly from 0 to T ÷ full rows (%s) | %.2f |\n", batch.name,
                half_lengths_over_full());
    std::printf("| Ten times the steps ÷ that shape | %.1f |\n", tenfold_over_usual(&Shape::steps));
    std::printf("| Ten times the rows ÷ that shape | %.1f |\n", tenfold_over_usual(&Shape::batch));
    std::printf("| Subnormal input and a decaying state ÷ ordinary input | %.2f |\n",
                subnormal_over_ordinary());
    std::printf("| Backward, with gradients that fade to subnormals ÷ ordinary ones | %.2f |\n",
                subnormal_over_ordinary_gradient());
}

void show_recomputing() {
    std::puts("\n| Recomputing | Record, MB | Without it | Time of both passes ÷ without "
              "|\n|---|--:|--:|--:|");
    for (const auto &[name, shape] :
         {batch, Named{"2× LSTM 512→512, T=200, N=16", {"lstm", 2, 1, 200, 16, 512, 512}},
          Named{"GRU 64→64, T=1000, N=32", {"lbr_gru", 1, 1, 1000, 32, 64, 64}}}) {
        Stream lean(random_plan(shape, default_threads, true, true), shape);
        Stream full(random_plan(shape, default_threads, true), shape);
        const auto both_passes = [](Stream &stream) {
            return median_seconds([&] { stream.call(), stream.backward(stream.output); });
        };
        const double price =
            ratio([&] { return both_passes(lean); }, [&] { return both_passes(full); });
        const auto megabytes = [](const Stream &stream) {
            return static_cast<double>(
                       query(rnn_session_query, stream.session, RNN_SESSION_RECORD_BYTES)) /
                   1e6;
        };
        std::printf("| %s | %.1f | %.1f | %.2f |\n", name, megabytes(lean), megabytes(full), price);
    }
}

} // namespace

int main(int argc, char **argv) { // NOLINT(bugprone-exception-escape): that ends the run
    if (argc == 3) {
        const double start = seconds_now();
        const Owned<rnn_plan> plan = create_plan(load_model({argv[1], ""}), {});
        const double milliseconds = (seconds_now() - start) * 1e3;
        return std::fwrite(&milliseconds, sizeof milliseconds, 1, stdout) == 1 ? 0 : 1;
    }
    show_latency();
    show_costs(argv[0], argv[1]);
    show_threading();
    show_recomputing();
}
