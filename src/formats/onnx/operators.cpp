#include "formats/onnx/operators.hpp"

namespace rnnc::onnx {

const Operator *find_operator(const Node &node) {
    for (const Operators family :
         {reshaping_operators(), slicing_operators(), folding_operators(), arithmetic_operators(),
          feed_forward_operators(), recurrent_operators()})
        for (const Operator &each : family)
            if (node.is(each.name)) return &each;
    return nullptr;
}

} // namespace rnnc::onnx
