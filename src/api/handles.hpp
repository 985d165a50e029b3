// What the header's opaque types hold. Children share ownership of their parents, so handles may
// be destroyed in any order.
#pragma once

#include "api/barrier.hpp"
#include "os/memory.hpp"
#include "runtime/optimizer.hpp"
#include "runtime/session.hpp"

#include <atomic>

struct rnn_engine {
    std::shared_ptr<const rnnc::Engine> engine;
};

struct rnn_model {
    rnnc::Model model;
};

struct rnn_options {
    rnnc::Options options;
};

struct rnn_plan {
    std::shared_ptr<rnnc::Plan> plan;
};

struct rnn_session {
    static constexpr const char *name = "session";
    rnnc::Session held;
    mutable std::atomic_flag in_use{};
};

struct rnn_tensor {
    std::shared_ptr<const rnnc::Engine> engine;
    rnnc::Tensor held;
    rnnc::AlignedBuffer memory{}; // unless it is the caller's
};

struct rnn_record {
    rnnc::Record record;
};

struct rnn_optimizer {
    static constexpr const char *name = "optimizer";
    rnnc::Optimizer held;
    mutable std::atomic_flag in_use{};
};

namespace rnnc {

// Holds a handle for one call, so that a second thread gets RNN_BUSY and corrupts nothing.
template <class Handle>
class Exclusive {
public:
    explicit Exclusive(Handle *handle) : handle_(required(handle, Handle::name)) {
        if (handle_.in_use.test_and_set(std::memory_order_acquire))
            fail(RNN_BUSY, "another thread is using the ", Handle::name,
                 "; give each thread its own");
    }
    Exclusive(const Exclusive &) = delete;
    Exclusive &operator=(const Exclusive &) = delete;
    ~Exclusive() { handle_.in_use.clear(std::memory_order_release); }

    auto *operator->() const { return &handle_.held; }

private:
    Handle &handle_;
};

} // namespace rnnc
