// Keeps a change of a training plan's weights apart from the calls that read them. Nobody waits:
// whoever comes second gets RNN_BUSY.
#pragma once

#include "base/error.hpp"

#include <atomic>

namespace rnnc {

class WeightsLock {
public:
    // Of a null lock, which is an inference plan's, this does nothing.
    class Reading {
    public:
        explicit Reading(WeightsLock *lock) : lock_(lock) {
            if (lock_ == nullptr || lock_->holders_.fetch_add(1) >= 0) return;
            --lock_->holders_;
            fail(RNN_BUSY, "another thread is changing the plan's weights");
        }
        Reading(const Reading &) = delete;
        Reading &operator=(const Reading &) = delete;
        ~Reading() {
            if (lock_ != nullptr) --lock_->holders_;
        }

    private:
        WeightsLock *lock_;
    };

    class Changing {
    public:
        explicit Changing(WeightsLock &lock) : lock_(lock) {
            if (int64_t none = 0; !lock_.holders_.compare_exchange_strong(none, changer))
                fail(RNN_BUSY, "the weights cannot change while a call runs on the plan");
        }
        Changing(const Changing &) = delete;
        Changing &operator=(const Changing &) = delete;
        ~Changing() { lock_.holders_ -= changer; }

    private:
        WeightsLock &lock_;
    };

private:
    static constexpr int64_t changer = INT64_MIN / 2;
    std::atomic<int64_t> holders_{0};
};

} // namespace rnnc
