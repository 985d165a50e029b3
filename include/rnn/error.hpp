#ifndef RNN_ERROR_HPP
#define RNN_ERROR_HPP

#include "constants.hpp"

#include <stdexcept>
#include <string>

namespace rnn {

// A refusal. what() names the argument, what was given and what was expected.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string &message) : runtime_error(message), kind_(kind) {}

    ErrorKind kind() const noexcept { return kind_; }

private:
    ErrorKind kind_;
};

} // namespace rnn

#endif
