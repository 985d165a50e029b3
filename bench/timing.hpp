#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

inline double seconds_now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

inline double percentile(std::vector<double> samples, double share) {
    std::ranges::sort(samples);
    return samples[static_cast<size_t>(share * static_cast<double>(samples.size() - 1))];
}

// Short calls are timed in groups, so that the clock's own cost does not count.
// python_peers.py measures in the same way.
template <class Call>
double median_seconds(Call call, double duration = 0.25, size_t least_samples = 5) {
    constexpr double least_sample = 5e-4;
    std::vector<double> samples;
    int group = 1;
    for (const double end = seconds_now() + duration;
         samples.size() < least_samples || seconds_now() < end;) {
        const double start = seconds_now();
        for (int done = 0; done < group; ++done) call();
        const double taken = seconds_now() - start;
        samples.push_back(taken / group);
        if (taken < least_sample) group *= 2;
    }
    return percentile(samples, 0.5);
}
