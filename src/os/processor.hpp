// What the system knows of the processor, and lets this process use of it.
#pragma once

#include <cstdint>

namespace rnnc {

// Of the data cache of level 1, 2 or 3, or `typical` where the system does not say.
int64_t cache_bytes(int level, int64_t typical);

// A quota does not show in the affinity mask, and threads past it only stall.
int64_t cores_in_quota();

// For the whole process, and for good. Linux refuses if a thread's signal stack is too small.
bool request_amx();

} // namespace rnnc
