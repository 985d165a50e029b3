// Kernels in plain C++, for any CPU and for processes that may not generate code.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::portable {

class Kernels final : public KernelFactory {
public:
    int64_t lanes() const override;
    RowEncoder *row_encoder() const override;
    std::unique_ptr<Kernel> create(const KernelSpec &spec, const std::string &name) const override;
};

} // namespace rnnc::cpu::portable
