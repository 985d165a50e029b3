#if defined(__AVX2__)
#include "decode/vector/loops.hpp"

constinit const rnnc::decode::Passes rnnc::decode::avx2_passes = own_passes;
#endif
