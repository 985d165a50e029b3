// The names of the header's constants, for messages, files and rnn_constant_name.
// Saved models hold these names, so none may ever change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rnnc {

// Each enumeration owns the hundred values from here on.
enum class Family : int32_t {
    engine_kind = 100,
    cell = 200,
    direction = 300,
    activation = 400,
    convention = 500,
    role = 600,
    isa = 800,
    precision = 900,
    state = 1100,
    layer_kind = 1200,
    layer_option = 1300,
    optimizer = 2000,
    optimizer_key = 2100,
    element_type = 2200,
    port_side = 2400,
    loss = 2700,
};

// Null for a value without a name.
const char *constant_name(int32_t constant);

template <class Enum>
const char *name_of(Enum value) {
    return constant_name(static_cast<int32_t>(value));
}

std::vector<int32_t> constants_of(Family family);
std::optional<int32_t> find_constant(Family family, std::string_view name);

// Refuses a value from outside the family, naming the argument and what it may be.
int32_t check_constant(Family family, const char *argument, int64_t value);

template <class Enum>
Enum checked(Family family, const char *argument, int64_t value) {
    return static_cast<Enum>(check_constant(family, argument, value));
}

[[noreturn]] void fail_unknown_key(int32_t key, const char *expected);

} // namespace rnnc
