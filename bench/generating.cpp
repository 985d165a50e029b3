// What a generated token costs beside the bare step, as Markdown. Both take turns on one session.
#include "contenders/contender.hpp"

#include <rnn.hpp>

#include <array>
#include <cstdio>

namespace {

struct Sizes {
    int64_t vocabulary;
    int64_t units;
    int layers;
};

// The head is scaled up, so that a few dozen tokens are likely, as in a trained model.
rnn::Model token_model(const Sizes &sizes) {
    rnn::Model model(1);
    model.add_embedding(sizes.vocabulary, sizes.units);
    for (int layer = 0; layer < sizes.layers; ++layer)
        model.add_recurrent(rnn::Cell::lstm, sizes.units);
    model.add_dense(sizes.vocabulary);
    model.initialize_weights(0);
    const auto role = rnn::Role::input_weights;
    std::vector<float> head = model.weights(sizes.layers + 1, 0, role, rnn::Convention::pytorch);
    for (float &weight : head) weight *= 30;
    model.set_weights(sizes.layers + 1, 0, role, rnn::Convention::pytorch, head);
    return model;
}

double median_of(std::vector<double> samples) {
    std::ranges::sort(samples);
    return samples[samples.size() / 2];
}

void show(const Sizes &sizes, int64_t threads, double seconds) {
    constexpr std::array<rnn::Sampling, 5> samplings{
        {{0}, {0.8}, {0.8, 40}, {0.8, 0, 0.9}, {0.8, 40, 0.9}}};
    rnn::Session session(rnn::Plan(rnn::Engine(), token_model(sizes), {.threads = threads}));
    std::vector<int32_t> tokens(64);
    std::vector<float> scores(sizes.vocabulary);
    const std::array<int32_t, 1> prompt{};
    const auto time_of = [&](const auto &work) {
        const double start = seconds_now();
        work();
        return (seconds_now() - start) / static_cast<double>(tokens.size());
    };
    const auto run_bare = [&] {
        for (const int32_t &token : tokens)
            session.execute_tokens(1, 1, {&token, 1}, scores, rnn::CallFlags::continue_);
    };
    std::vector<double> steps;
    std::vector<double> ratios;
    for (const rnn::Sampling &sampling : samplings) {
        session.set_sampling(sampling);
        std::vector<double> turns;
        for (const double end = seconds_now() + seconds; seconds_now() < end;) {
            const double token = time_of([&] { session.generate(prompt, tokens); });
            steps.push_back(time_of(run_bare));
            turns.push_back(token / steps.back());
        }
        ratios.push_back(median_of(turns));
    }
    std::printf("| %d × LSTM %d, %d tokens | %.1f |", sizes.layers, static_cast<int>(sizes.units),
                static_cast<int>(sizes.vocabulary), median_of(steps) * 1e6);
    for (const double ratio : ratios) std::printf(" %.2f |", ratio);
    std::puts("");
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 3)
        throw std::invalid_argument("expected THREADS SECONDS; run it through bench/run");
    std::puts("| A token ÷ the bare step | Step, µs | Likeliest | Temperature | Top-k 40 | "
              "Top-p 0.9 | Both |\n|---|--:|--:|--:|--:|--:|--:|");
    for (const Sizes &sizes : std::to_array<Sizes>({{27, 32, 1},
                                                    {65, 64, 1},
                                                    {65, 128, 1},
                                                    {256, 256, 2},
                                                    {1000, 128, 1},
                                                    {10000, 64, 1},
                                                    {10000, 200, 2},
                                                    {33278, 256, 1}}))
        show(sizes, std::stoi(argv[1]), std::stod(argv[2]));
} catch (const std::exception &error) {
    std::cerr << "generating: " << error.what() << '\n';
    return 1;
}
