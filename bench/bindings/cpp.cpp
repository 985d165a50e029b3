// Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given.
#include <rnn.hpp>

#include <array>
#include <chrono>
#include <cstdio>

int main(int argc, char **argv) try {
    if (argc != 2) return 2;
    rnn::Model model(1);
    model.add_recurrent(rnn::Cell::lstm, 1);
    model.initialize_weights(1);
    rnn::Session session(rnn::Plan(rnn::Engine(), model, {.threads = 1}));

    constexpr int calls = 1000;
    constexpr auto now = std::chrono::steady_clock::now;
    const std::array input{0.25F};
    std::array output{0.0F};
    for (const auto end = now() + std::chrono::duration<double>(std::stod(argv[1])); now() < end;) {
        const auto start = now();
        for (int call = 0; call < calls; ++call)
            session.execute(1, 1, input, output, rnn::CallFlags::continue_);
        std::printf("%f\n",
                    std::chrono::duration<double, std::nano>(now() - start).count() / calls);
    }
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
