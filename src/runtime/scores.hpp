// What the last layer's softmax was given in a training session's last call. A probability may
// underflow to 0, and only these scores then tell its logarithm, which is the cross-entropy. They
// stay on the engine's device until that happens.
#pragma once

#include "os/memory.hpp"
#include "runtime/plan.hpp"

namespace rnnc {

class Scores {
public:
    explicit Scores(const Plan &plan);

    // False unless the model ends in a softmax. The rest then do nothing.
    bool are_kept() const { return width_ != 0; }

    // For so many rows of output. The last call's scores stay.
    void reserve(int64_t rows);
    // Where a call within that size writes them, laid out as its output.
    OutputRows place_for(const Call &call);
    std::vector<float> read() const { return array_.read_all(); }

    int64_t bytes() const { return reserved_.count * float_bytes; }

private:
    struct Memory {
        int64_t count = 0;
        std::shared_ptr<const DeviceMemory> on_device;
        std::shared_ptr<AlignedBuffer> on_host;
    };

    const Engine &engine_;
    int64_t width_;
    Memory reserved_;
    Memory used_; // by the array
    Array array_;
};

} // namespace rnnc
