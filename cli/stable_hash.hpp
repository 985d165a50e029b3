// Checkpoints store these hashes, so they must not change with the compiler's library. The function
// is Austin Appleby's MurmurHash64A, with the seed that libstdc++ gives it in std::hash.
#pragma once

#include <cstdint>
#include <string_view>

inline uint64_t stable_hash(std::string_view bytes) {
    constexpr uint64_t factor = 0xc6a4a7935bd1e995;
    const auto fold = [](uint64_t bits) { return bits ^ bits >> 47; };
    uint64_t hash = 0xc70f6907 ^ bytes.size() * factor;
    for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
        uint64_t word = 0;
        const bool is_whole =
            bytes.copy(reinterpret_cast<char *>(&word), sizeof word, at) == sizeof word;
        hash = (hash ^ (is_whole ? fold(word * factor) * factor : word)) * factor;
    }
    return fold(fold(hash) * factor);
}
