// What the header's opaque types hold. Children share ownership of their parents, so handles may
// be destroyed in any order.
#pragma once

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
    std::shared_ptr<const rnnc::Plan> plan;
};

struct rnn_session {
    rnnc::Session session;
    mutable std::atomic_flag in_use{};
};
