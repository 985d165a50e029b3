// The CPU backend's door: it finds what the machine has, and chooses each plan's instruction set.
#pragma once

#include "runtime/backend.hpp"

namespace rnnc::cpu {

std::shared_ptr<const Engine> create_engine();

} // namespace rnnc::cpu
