// Where a session's calls spend their time. It works like the lap button of a stopwatch: each lap
// is charged with all the time since the one before, so the lines add up to the whole call. With
// threads it is the view of the caller's own, whose waits count for the kernel that follows them.
#pragma once

#include "base/clock.hpp"

#include <new>
#include <string>
#include <unordered_map>
#include <vector>

namespace rnnc {

class Profile {
public:
    struct Work {
        int64_t multiply_adds = 0;
        int64_t bytes = 0; // read or written, each counted once
        int threads = 1;
    };

    // Stands for one call while it lives, unless it is within another. Null does nothing.
    class Call {
    public:
        explicit Call(Profile *profile) : profile_(profile) {
            if (profile_ != nullptr) profile_->enter();
        }
        Call(const Call &) = delete;
        Call &operator=(const Call &) = delete;
        ~Call() {
            if (profile_ != nullptr) profile_->leave();
        }

    private:
        Profile *profile_;
    };

    Profile();

    // Laps with one key share a line. Only the first calls describe(), for its title.
    template <class Measure, class Describe>
    void lap(const void *key, Measure measure, Describe describe) noexcept {
        if (depth_ == 0) return;
        const int64_t elapsed = now_in_nanoseconds() - last_;
        try {
            Line &line = line_of(key);
            if (line.title.empty()) line.title = describe();
            add(line, elapsed, measure());
        } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch)
            // Other threads may be waiting for this one, so it must go on without its line.
        }
        last_ = now_in_nanoseconds();
    }
    // For the time around the kernels.
    void lap() noexcept;

    // Drops the earlier calls, whose keys may come to mean something else.
    void restart();
    // A table of the calls since the last one. It is valid until the next.
    const std::string &take();

private:
    struct Line {
        std::string title;
        int64_t nanoseconds = 0;
        Work work;
    };

    void enter();
    void leave();
    Line &line_of(const void *key);
    void add(Line &line, int64_t elapsed, const Work &work) const;

    int64_t clock_nanoseconds_ = INT64_MAX; // that one reading takes
    int depth_ = 0;
    int64_t calls_ = 0;
    int64_t last_ = 0;
    std::vector<Line> lines_; // in the order of the first call
    std::unordered_map<const void *, size_t> places_;
    std::string table_;
};

} // namespace rnnc
