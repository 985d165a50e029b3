// What every call into the library shares. None of it is for users.
#ifndef RNN_DETAIL_HPP
#define RNN_DETAIL_HPP

#include "error.hpp"
#include "span.hpp"

#include <cstdint>
#include <memory>

namespace rnn::detail {

inline void check(rnn_status status) {
    if (status != RNN_OK) throw Error(static_cast<Status>(status), rnn_last_error());
}

// The value that a function stores through its last argument.
template <class Value, class Function, class... Arguments>
Value output(Function function, Arguments... arguments) {
    Value value{};
    check(function(arguments..., &value));
    return value;
}

struct Destroy {
    void operator()(rnn_engine *engine) const { rnn_engine_destroy(engine); }
    void operator()(rnn_model *model) const { rnn_model_destroy(model); }
    void operator()(rnn_options *options) const { rnn_options_destroy(options); }
    void operator()(rnn_plan *plan) const { rnn_plan_destroy(plan); }
    void operator()(rnn_session *session) const { rnn_session_destroy(session); }
    void operator()(rnn_record *record) const { rnn_record_destroy(record); }
    void operator()(rnn_tensor *tensor) const { rnn_tensor_destroy(tensor); }
    void operator()(rnn_optimizer *optimizer) const { rnn_optimizer_destroy(optimizer); }
};

// A moved-from one is null, which the library refuses by name.
template <class Raw>
using Handle = std::unique_ptr<Raw, Destroy>;

template <class Raw, class Function, class... Arguments>
Handle<Raw> create(Function function, Arguments... arguments) {
    return Handle<Raw>(output<Raw *>(function, arguments...));
}

inline const char *c_text(const char *name, const std::string &text) {
    if (const size_t at = text.find('\0'); at != std::string::npos)
        throw Error(Status::invalid_argument,
                    std::string(name) + " has a NUL character at byte " + std::to_string(at));
    return text.c_str();
}

} // namespace rnn::detail

#endif
