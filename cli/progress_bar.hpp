// One line on standard error, redrawn in place. It stays silent unless that is a terminal.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

class ProgressBar {
public:
    // In steps.
    ProgressBar(int64_t done, int64_t total) : done_before_(done), total_(total) {}
    ProgressBar(const ProgressBar &) = delete;
    ProgressBar &operator=(const ProgressBar &) = delete;
    ~ProgressBar() { erase(); }

    void show(int64_t done, double loss) {
        if (!is_terminal_ || (is_shown_ && since_shown_.seconds() < 0.1)) return;
        const double share = static_cast<double>(done) / static_cast<double>(total_);
        const auto seconds_left =
            static_cast<long>(since_start_.seconds() * static_cast<double>(total_ - done) /
                              static_cast<double>(done - done_before_));
        constexpr int width = 30;
        std::fprintf(stderr, "\r[%-*s] %3.0f%%  loss %.4g  %ld:%02ld left\033[K", width,
                     std::string(static_cast<size_t>(share * width), '#').c_str(), 100 * share,
                     loss, seconds_left / 60, seconds_left % 60);
        is_shown_ = true;
        since_shown_ = {};
    }

    void erase() {
        if (std::exchange(is_shown_, false)) std::fputs("\r\033[K", stderr);
    }

private:
    int64_t done_before_;
    int64_t total_;
    bool is_terminal_ = isatty(STDERR_FILENO) != 0;
    bool is_shown_ = false;
    Stopwatch since_start_;
    Stopwatch since_shown_;
};
