// A hash of an array's bits, at the speed of memory, by which rnn_c.torch sees that weights have
// changed. PyTorch's version counters miss fused optimizers and writes through `.data`.
#pragma once

#include "os/openmp.hpp"
#include "os/threads.hpp"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>

// Every step is one-to-one in each of its arguments, so a change of one number is always seen.
#ifdef __x86_64__
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static uint64_t
hash_block(const void *data, int64_t count) {
    constexpr int lane_count = 128; // enough vectors at once to hide a multiplication's latency
    uint32_t lanes[lane_count] = {};
    const auto absorb = [&](int lane, int64_t index) {
        uint32_t word = 0;
        std::memcpy(&word, static_cast<const char *>(data) + (index * sizeof word), sizeof word);
        const uint32_t mixed = (lanes[lane] + word) * 0x9E3779B1U;
        lanes[lane] = mixed ^ (mixed >> 15);
    };
    int64_t first = 0;
    for (; first + lane_count <= count; first += lane_count)
        for (int lane = 0; lane < lane_count; ++lane) absorb(lane, first + lane);
    for (int lane = 0; first + lane < count; ++lane) absorb(lane, first + lane);

    uint64_t result = count;
    for (int lane = 0; lane < lane_count; lane += 2) {
        result = (result + lanes[lane] + (uint64_t{lanes[lane + 1]} << 32)) * 0x9E3779B97F4A7C15U;
        result ^= result >> 29;
    }
    return result;
}

// The same on any number of threads. Several read faster than one, and disturb less of its cache.
static unsigned long long fingerprint(const void *data, int64_t count, int threads) {
    constexpr int64_t block_size = 16384;
    const int64_t blocks = (count + block_size - 1) / block_size;
    std::atomic<uint64_t> result = 0;
    auto add_share = [&](int thread, int granted) {
        uint64_t sum = 0;
        const int64_t last = blocks * (thread + 1) / granted;
        for (int64_t block = blocks * thread / granted; block < last; ++block) {
            const int64_t first = block * block_size;
            sum += (2 * block + 1) * hash_block(static_cast<const float *>(data) + first,
                                                std::min(block_size, count - first));
        }
        result += sum;
    };
    const auto on_thread = [](void *share, int thread, int granted) {
        (*static_cast<decltype(add_share) *>(share))(thread, granted);
    };
    // After a fork, even one before this module was loaded, OpenMP would wait for lost threads.
    if (blocks < 4 || threads == 1 || rnnc::forks != 0)
        add_share(0, 1);
    else
        rnnc::run_on_openmp(threads, {on_thread, &add_share});
    return result;
}
