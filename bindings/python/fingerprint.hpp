// A hash of an array's bits, at the speed of memory, by which rnn_c.torch sees that weights have
// changed. PyTorch's version counters miss fused optimizers and writes through `.data`.
#pragma once

#include "os/threads.hpp"

#include <algorithm>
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
    uint64_t result = 0;
    const auto hash_of = [&](int64_t block) {
        const int64_t first = block * block_size;
        return (2 * block + 1) * hash_block(static_cast<const float *>(data) + first,
                                            std::min(block_size, count - first));
    };
    // After a fork, even one before this module was loaded, OpenMP would wait for lost threads.
    if (blocks < 4 || threads == 1 || rnnc::cpu::forks != 0) {
        for (int64_t block = 0; block < blocks; ++block) result += hash_of(block);
        return result;
    }
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : result)
    for (int64_t block = 0; block < blocks; ++block) result += hash_of(block);
    return result;
}
