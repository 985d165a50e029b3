#include "cpu/kernel.hpp"

namespace rnnc::cpu {
namespace {

class EncodingKernel final : public Kernel {
public:
    EncodingKernel(const KernelFactory &factory, KernelSpec spec, const std::string &name)
        : encode_(factory.row_encoder()), can_hoist_(!spec.hoisted_sums.empty()),
          step_strides_(spec.step_strides) {
        int64_t size = 0;
        for (Product &product : spec.products) {
            const ProductFormat &format = product.format;
            if (format.for_matrix_unit && format.sums_integers())
                size += cache_line_floats - format.words_before_codes();
            sources_.push_back({product.source, product.depth, format, size});
            product.source = {encoded_buffer, size};
            size = in_whole_lines(size + format.encoded_size(product.depth));
        }
        spec.row_strides[encoded_buffer] = in_odd_lines(size);
        strides_ = spec.row_strides;
        inner_ = factory.create(spec, name);
    }

    void run(const Sweep &sweep) const override {
        for (const auto &[place, depth, format, offset] :
             std::span(sources_).subspan(sweep.hoisted && can_hoist_ ? 1 : 0))
            encode_(format, {sweep.buffers[place.buffer] + place.offset, strides_[place.buffer],
                             sweep.buffers[encoded_buffer] + offset, strides_[encoded_buffer],
                             sweep.rows, depth});
        inner_->run(sweep);
    }

    void run_steps(Sweep &sweep, Steps steps) const override {
        run_each_step(sweep, steps, step_strides_);
    }

    int64_t vector_grain() const override { return inner_->vector_grain(); }
    int64_t code_bytes() const override { return inner_->code_bytes(); }
    int64_t encoded_stride() const override {
        return strides_[encoded_buffer] + inner_->encoded_stride();
    }

private:
    struct Source {
        Place place;
        int64_t depth;
        ProductFormat format;
        int64_t encoded_offset;
    };

    RowEncoder *encode_;
    bool can_hoist_;
    RowStrides step_strides_;
    std::vector<Source> sources_;
    RowStrides strides_{};
    std::unique_ptr<Kernel> inner_;
};

} // namespace

std::unique_ptr<Kernel> create_encoding_kernel(const KernelFactory &factory, KernelSpec spec,
                                               const std::string &name) {
    return std::make_unique<EncodingKernel>(factory, std::move(spec), name);
}

} // namespace rnnc::cpu
