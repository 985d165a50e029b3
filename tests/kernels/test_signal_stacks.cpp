// A plan for AMX on a thread with a small signal stack. This process never asks Linux for AMX, so
// any instruction of it would end the test, and a CPU without AMX can run it too.
#include "cpu/x64/kernels.hpp"
#include "model/lowering.hpp"

#include "internal_support.hpp"

#include <csignal>

using namespace rnnc;
using namespace rnnc::cpu;

namespace {

constexpr int steps = 3;
constexpr int rows = 40;

std::vector<float> output_of(const Model &model, const float *input, Isa isa) {
    const KernelChoice choice{isa, "", model.precision(),
                              std::vector(model.structure().layers.size(), model.precision()),
                              isa == Isa::amx};
    Options options;
    options.threads = choice.minds_signal_stacks && model.precision() == Precision::bf16 ? 2 : 1;
    const CpuExecutable executable(model.rounded(), lower(model, model.precision(), false),
                                   *x64::create_kernels(isa, {}, choice.minds_signal_stacks),
                                   choice, Machine::detect(), options);
    CpuExecutor executor(executable);
    executor.reserve(steps, rows);
    executor.reset_states({0, rows});
    std::vector<float> output(model.structure().output_size() * steps * rows, NAN);
    executor.run({.steps = steps, .batch = rows, .input = input, .output = output.data()});
    return output;
}

TEST(such_a_thread_takes_the_vector_unit) {
    static std::array<char, 16 << 10> room;
    const stack_t small{.ss_sp = room.data(), .ss_flags = 0, .ss_size = room.size()};
    assert_int_equal(sigaltstack(&small, nullptr), 0);
    Network network{};
    network.inputs = 130;
    add_recurrent(&network, RNN_CELL_GRU, 200, 0, RNN_BIDIRECTIONAL_CONCAT);
    add_dense(&network, 70, RNN_IDENTITY);
    float *input = random_input(&network, int64_t{steps} * rows);
    for (const int precision : std::initializer_list<int>{RNN_BF16, RNN_INT8, RNN_STATIC_INT8}) {
        rnn_model *model = build_model_in(precision, &network);
        const std::vector<float> got = output_of(model->model, input, Isa::amx);
        const std::vector<float> wanted = output_of(model->model, input, Isa::avx512);
        // Intel's CPUs leave the source in f32 on AVX-512.
        assert_true(got == wanted || (precision == RNN_BF16 &&
                                      decibels(got.data(), wanted.data(), std::ssize(got)) >= 40));
        rnn_model_destroy(model);
    }
    free(input);
    free_network(&network);
}

bool has_what_amx_comes_with() {
#if defined(__x86_64__)
    return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

} // namespace

int main() {
    if (!has_what_amx_comes_with()) return 77;
    const CMUnitTest tests[] = {cmocka_unit_test(such_a_thread_takes_the_vector_unit)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
