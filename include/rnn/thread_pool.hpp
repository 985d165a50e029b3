#ifndef RNN_THREAD_POOL_HPP
#define RNN_THREAD_POOL_HPP

#include "../rnn_c.h"

#include <functional>

namespace rnn {

// A share of a call's work. It may be copied to any thread, and is valid until the pool returns.
class Task {
public:
    Task(rnn_task_function function, void *argument) : function_(function), argument_(argument) {}

    void operator()() const noexcept { function_(argument_); }

private:
    rnn_task_function function_;
    void *argument_;
};

// Calls task() `count` times, on as many threads as it has free, and returns or throws only when
// those calls have returned. It may make them one after another, or leave out any that has not
// begun. An exception is dropped, and costs the call nothing but threads.
using ThreadPool = std::function<void(int32_t count, Task task)>;

namespace detail {

inline void run_on_pool(void *pool, int32_t count, rnn_task_function task,
                        void *argument) noexcept {
    try {
        (*static_cast<ThreadPool *>(pool))(count, Task(task, argument));
    } catch (...) { // NOLINT(bugprone-empty-catch): the library does the work that was left out
    }
}

} // namespace detail
} // namespace rnn

#endif
