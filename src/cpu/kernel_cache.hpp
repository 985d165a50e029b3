// Owns a program's kernels. Directions and layers of one shape share theirs.
#pragma once

#include "cpu/encoding_kernel.hpp"

#include <algorithm>

namespace rnnc::cpu {

class KernelCache {
public:
    explicit KernelCache(const KernelFactory &factory) : factory_(factory) {}

    const KernelFactory &factory() const { return factory_; }
    int64_t lanes() const { return factory_.lanes(); }

    const Kernel *find_or_create(const KernelSpec &spec, const std::string &name) {
        const auto found = std::ranges::find(specs_, spec);
        if (found != specs_.end()) return kernels_[found - specs_.begin()].get();
        specs_.push_back(spec);
        const bool encodes =
            !spec.products.empty() && spec.products.front().format.encodes_source();
        kernels_.push_back(encodes ? create_encoding_kernel(factory_, spec, name)
                                   : factory_.create(spec, name));
        return kernels_.back().get();
    }

    std::vector<std::unique_ptr<Kernel>> release() && { return std::move(kernels_); }

private:
    const KernelFactory &factory_;
    std::vector<KernelSpec> specs_;
    std::vector<std::unique_ptr<Kernel>> kernels_;
};

} // namespace rnnc::cpu
