#ifndef RNN_ERROR_HPP
#define RNN_ERROR_HPP

#include "constants.hpp"

#include <stdexcept>
#include <string>

namespace rnn {

// A refusal. what() names the argument, what was given and what was expected.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string &message) : runtime_error(message), status_(status) {}

    Status status() const noexcept { return status_; }

private:
    Status status_;
};

} // namespace rnn

#endif
