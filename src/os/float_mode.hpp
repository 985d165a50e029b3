// Within its scope this thread rounds to nearest, raises no floating-point trap, and flushes
// subnormals, which would otherwise slow a decaying state a hundredfold.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace rnnc {

class FloatMode {
public:
    // Writing the mode is slow, so a scope within another does not.
    FloatMode() {
        if (callers_ != ours(callers_)) write(ours(callers_));
    }
    FloatMode(const FloatMode &) = delete;
    FloatMode &operator=(const FloatMode &) = delete;
    ~FloatMode() {
        if (callers_ != ours(callers_)) write(callers_);
    }

private:
#if defined(__x86_64__)
    static uint64_t read() { return _mm_getcsr(); }
    static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
    static uint64_t ours(uint64_t callers) {
        constexpr uint64_t subnormals_are_zero = 1 << 6;
        return (callers & _MM_EXCEPT_MASK) | _MM_MASK_MASK | _MM_FLUSH_ZERO_ON |
               subnormals_are_zero;
    }
#elif defined(__aarch64__)
    static uint64_t read() {
        uint64_t mode = 0;
        asm volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
    static uint64_t ours(uint64_t /*callers*/) { return uint64_t{1} << 24; } // flush to zero
#elif defined(__wasm__)
    // It has one mode, which keeps subnormals.
    static uint64_t read() { return 0; }
    static void write(uint64_t /*mode*/) {}
    static uint64_t ours(uint64_t /*callers*/) { return 0; }
#else
#error "librnn_c runs on x86-64, AArch64 and WebAssembly"
#endif

    uint64_t callers_ = read();
};

} // namespace rnnc
