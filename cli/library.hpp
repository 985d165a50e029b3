// The library's handles with owners, and the options that every command has for making them.
#pragma once

#include "failure.hpp"

#include <rnn_c.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

inline void check(rnn_status status) {
    if (status != RNN_OK) fail(rnn_last_error());
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

// create(rnn_session_create, rnn_session_destroy, plan)
template <class Handle, class Create, class... Arguments>
Owned<Handle> create(Create function, void (*destroy)(Handle *), Arguments... arguments) {
    Handle *handle = nullptr;
    check(function(arguments..., &handle));
    return {handle, destroy};
}

// query(rnn_plan_query, plan, RNN_PLAN_ISA)
template <class Function, class Handle, class... Keys>
int64_t query(Function function, const Owned<Handle> &handle, Keys... keys) {
    int64_t value = 0;
    check(function(handle.get(), keys..., &value));
    return value;
}

// The constants of one enumeration by name, from `first` on.
std::map<std::string, int32_t> constants_from(int32_t first);

struct ModelArguments {
    std::string path;
    std::string selection;
};

struct PlanArguments {
    int threads = 0;
    int32_t isa = RNN_ISA_BEST;
    bool training = false;
    bool recompute = false;
};

Owned<rnn_engine> create_engine();
Owned<rnn_model> load_model(const ModelArguments &arguments);
// Each entry is KEY=TEXT.
void set_metadata(const Owned<rnn_model> &model, const std::vector<std::string> &entries);
Owned<rnn_plan> create_plan(const Owned<rnn_model> &model, const PlanArguments &arguments);
Owned<rnn_session> create_session(const Owned<rnn_plan> &plan);
