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
    // Those that have been handed out, which must last as long as the handle.
    mutable std::set<std::string> weight_names{};
    mutable std::mutex names_mutex{};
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

// A session to which it is bound keeps the owner.
struct rnn_tensor {
    struct Owner {
        std::shared_ptr<const rnnc::Engine> engine;
        rnnc::Tensor tensor;
        rnnc::AlignedBuffer memory{}; // unless it is the caller's, or a device's
    };

    rnn_tensor(std::shared_ptr<const rnnc::Engine> engine, rnnc::Tensor tensor)
        : owner(std::make_shared<Owner>(Owner{std::move(engine), std::move(tensor)})) {}
    // With memory of its own.
    static rnn_tensor on_host(std::shared_ptr<const rnnc::Engine> engine, rnnc::Tensor tensor);

    std::shared_ptr<Owner> owner;
    const std::shared_ptr<const rnnc::Engine> &engine = owner->engine;
    rnnc::Tensor &held = owner->tensor;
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

inline std::shared_ptr<const Tensor> shared(const rnn_tensor *tensor) {
    return tensor != nullptr ? std::shared_ptr<const Tensor>(tensor->owner, &tensor->held)
                             : nullptr;
}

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
