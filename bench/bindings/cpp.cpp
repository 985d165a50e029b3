// Prints the nanoseconds of the smallest streaming call: the best of many medians.
#include <rnn.hpp>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>

namespace {

constexpr int rounds = 200;
constexpr int groups = 21;
constexpr int calls = 1000;

double time_group(rnn::Session &session) {
    const std::array input{0.25F};
    std::array output{0.0F};
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call)
        session.execute(1, 1, input, output, rnn::CallFlags::continue_);
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / calls;
}

} // namespace

int main() try {
    rnn::Model model(1);
    model.add_recurrent(rnn::Cell::lstm, 1);
    model.initialize_weights(1);
    rnn::Session session(rnn::Plan(rnn::Engine(), model, {.threads = 1}));

    double best = INFINITY;
    for (int round = 0; round < rounds; ++round) {
        std::array<double, groups> times{};
        for (double &time : times) time = time_group(session);
        std::ranges::sort(times);
        best = std::min(best, times[groups / 2]);
    }
    std::printf("%.0f\n", best);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
