// A run that resumes must take its batches in the order that it began with, on any system. The C++
// standard fixes the bits of mt19937_64 and seed_seq, but not what std::shuffle makes of them. This
// gives the order that version 1.0 had from libstdc++ 12.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <utility>

// Daniel Lemire's method: the high half of a product, drawn again where it would be biased.
inline uint64_t draw_below(uint64_t bound, std::mt19937_64 &generator) {
    for (;;) {
        const __uint128_t product = __uint128_t{generator()} * bound;
        if (static_cast<uint64_t>(product) >= -bound % bound)
            return static_cast<uint64_t>(product >> 64);
    }
}

// Fisher and Yates' shuffle, from the front. One draw serves two places, if their product fits.
inline void stable_shuffle(std::span<int64_t> order, int64_t seed, int64_t epoch) {
    std::seed_seq seeds{static_cast<uint32_t>(seed), static_cast<uint32_t>(epoch)};
    std::mt19937_64 generator(seeds);
    const uint64_t count = order.size();
    for (uint64_t place = 1; place < count; ++place) {
        if (count > UINT32_MAX || (count - place) % 2 != 0) {
            std::swap(order[place], order[draw_below(place + 1, generator)]);
            continue;
        }
        const uint64_t choices_of_next = place + 2;
        const uint64_t both = draw_below((place + 1) * choices_of_next, generator);
        std::swap(order[place], order[both / choices_of_next]);
        std::swap(order[++place], order[both % choices_of_next]);
    }
}
