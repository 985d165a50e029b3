// A graph's constants on a device, which the sessions of a plan share.
#pragma once

#include "graph/program.hpp"
#include "model/precision.hpp"
#include "opencl/buffer.hpp"

namespace rnnc::opencl {

struct Constant {
    std::shared_ptr<const graph::Block> source; // so that no other block takes its address
    Buffer elements;
    Precision precision = Precision::f32;
    Buffer code_values{}; // of integer weights: [matrices][units]
};

// It holds no memory itself. A constant is sent unless a session still holds it.
class GraphConstants {
public:
    explicit GraphConstants(const Device &device) : device_(device) {}

    // A dense copy of a view.
    std::shared_ptr<const Constant> plain(const graph::View &view, const graph::Shape &shape);
    // The same for matrices whose last axis has the units, in f32 if the precision cannot hold
    // them.
    std::shared_ptr<const Constant> weights(const graph::View &view, const graph::Shape &shape,
                                            int64_t depth, Precision precision);
    // The same for whole numbers, as s16.
    std::shared_ptr<const Constant> codes(const graph::View &view, const graph::Shape &shape);

    int64_t bytes() const;

private:
    using Sender = std::function<Constant(const graph::Block &dense)>;

    std::shared_ptr<const Constant> find_or_send(const graph::View &view, const graph::Shape &shape,
                                                 ElementType type, int64_t depth,
                                                 const Sender &send);

    const Device &device_;
    mutable std::mutex mutex_;
    // By the block's address, the type, the depth, the offset, the strides and the shape.
    std::map<graph::Shape, std::weak_ptr<const Constant>> constants_;
    size_t sweep_size_ = 0; // at which those that have gone are next forgotten
};

} // namespace rnnc::opencl
