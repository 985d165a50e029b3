#include "decode/vector/loops.hpp"

constinit const rnnc::decode::Passes rnnc::decode::baseline_passes = own_passes;
