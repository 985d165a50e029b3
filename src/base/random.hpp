// Random numbers that are a function of a key and an index, so that they are the same in any order
// of drawing, on any number of threads and on any engine.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>

namespace rnnc {

// The index-th number of the SplitMix64 sequence that starts at `key`.
constexpr uint64_t random_bits(uint64_t key, uint64_t index) {
    uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

// The key of an independent sequence for each list of indices.
template <class... Indices>
constexpr uint64_t random_key(uint64_t seed, Indices... indices) {
    uint64_t key = random_bits(seed, 0);
    ((key = random_bits(key, static_cast<uint64_t>(indices))), ...);
    return key;
}

// It finds damage, and is no defence against forgery.
inline uint64_t digest_of(std::span<const std::byte> bytes) {
    uint64_t sum = random_bits(bytes.size(), 0);
    for (size_t at = 0; at < bytes.size(); at += sizeof sum) {
        uint64_t word = 0;
        std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
        sum += random_bits(word, at);
    }
    return sum;
}

// Strictly between 0 and 1.
constexpr double random_fraction(uint64_t key, uint64_t index) {
    return (static_cast<double>(random_bits(key, index) >> 12) + 0.5) * 0x1p-52;
}

} // namespace rnnc
