#include <rnn.hpp>

#include <cstdio>

int main() try {
    const rnn::Plan plan(rnn::Engine(), rnn::Model::load("pronounce.safetensors"), {.threads = 1});
    const std::vector<int32_t> tokens{10, 13, 8, 6, 7, 19};
    for (const float score : rnn::Session(plan).run_tokens(6, 1, tokens))
        std::printf("%.9g\n", score);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
