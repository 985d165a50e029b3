// Times a call again and again.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

// Each call's microseconds, in order of size. A tenth as long again goes into warming up.
template <class Call>
std::vector<double> time_calls(const Call &call, double seconds, double pause_milliseconds = 0) {
    constexpr size_t most_calls = 10'000'000;
    std::vector<double> times;
    for (const double span : {seconds / 10, seconds}) {
        times.clear();
        const auto end = Clock::now() + std::chrono::duration<double>(span);
        do {
            std::this_thread::sleep_for(Microseconds(1000 * pause_milliseconds));
            const auto start = Clock::now();
            call();
            times.push_back(Microseconds(Clock::now() - start).count());
        } while (Clock::now() < end && times.size() < most_calls);
    }
    std::ranges::sort(times);
    return times;
}
