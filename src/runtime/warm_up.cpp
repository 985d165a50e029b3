#include "runtime/warm_up.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace rnnc {
namespace {

// The code and constants near this function, which may be part of a far larger program.
int bring_in_own_segments(dl_phdr_info *object, size_t /*size*/, void * /*data*/) {
    constexpr uintptr_t most_library_bytes = 2 << 20;
    const auto here = reinterpret_cast<uintptr_t>(&bring_in_own_segments);
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto holds_us = [&](const ElfW(Phdr) & segment) {
        return here - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_us)) return 0;
    for (const ElfW(Phdr) & segment : segments) {
        const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
        const uintptr_t first = std::max(start, here - most_library_bytes) & -getpagesize();
        const uintptr_t last = std::min(start + segment.p_memsz, here + most_library_bytes);
        if (segment.p_type == PT_LOAD && first < last)
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
            madvise(reinterpret_cast<void *>(first), last - first, MADV_POPULATE_READ);
    }
    return 1;
}

// Makes each kind of call once, on states of its own, for what it runs of other libraries.
void rehearse(const Plan &plan) {
    constexpr int64_t most_steps = 2;
    const std::vector<float> zeros(most_steps * plan.structure().input_size);
    const std::array<int32_t, most_steps> tokens{};
    const int32_t length = 1;
    std::vector<float> output(most_steps * plan.structure().output_size());
    const std::unique_ptr<Executor> executor = plan.program().create_executor();
    executor->reserve(most_steps, 1);
    executor->reset_states({0, 1});

    Call call{.batch = 1, .attention = zeros.data(), .output = output.data()};
    if (plan.structure().vocabulary_size() != 0)
        call.tokens = tokens.data();
    else
        call.input = zeros.data();
    for (call.steps = 1; call.steps <= most_steps; ++call.steps) executor->run(call);
    call.steps = most_steps;
    call.lengths = &length;
    call.result = Result::last_step;
    executor->run(call);
}

} // namespace

void bring_in_code(const Plan &plan) {
    dl_iterate_phdr(bring_in_own_segments, nullptr);
    rehearse(plan);
}

} // namespace rnnc
