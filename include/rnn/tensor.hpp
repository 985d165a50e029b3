#ifndef RNN_TENSOR_HPP
#define RNN_TENSOR_HPP

#include "engine.hpp"

#include <ranges>
#include <vector>

namespace rnn {

// The bits of a bfloat16 and of an IEEE half. Tensor::copy_from converts them.
enum class Bf16 : uint16_t {};
enum class F16 : uint16_t {};

template <class Type>
concept Element =
    detail::OneOf<Type, float, Bf16, F16, uint8_t, int8_t, int16_t, int32_t, int64_t, bool>;

template <Element Type>
inline constexpr ElementType element_type_of = std::same_as<Type, float>     ? ElementType::f32
                                               : std::same_as<Type, Bf16>    ? ElementType::bf16
                                               : std::same_as<Type, F16>     ? ElementType::f16
                                               : std::same_as<Type, uint8_t> ? ElementType::u8
                                               : std::same_as<Type, int8_t>  ? ElementType::s8
                                               : std::same_as<Type, int16_t> ? ElementType::s16
                                               : std::same_as<Type, int32_t> ? ElementType::s32
                                               : std::same_as<Type, int64_t> ? ElementType::s64
                                                                             : ElementType::boolean;

// A span, or a container that is no temporary.
template <class Range>
concept Memory = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    std::ranges::borrowed_range<Range> && Element<std::ranges::range_value_t<Range>>;

// A code stands for (code - shift) / scale.
struct Quantization {
    double scale = 1;
    double shift = 0;

    bool operator==(const Quantization &) const = default;
};

namespace detail {

// The C API takes one rank for both.
inline const int64_t *strides_or_null(const std::vector<int64_t> &shape,
                                      const std::vector<int64_t> &strides) {
    if (strides.empty()) return nullptr;
    if (strides.size() != shape.size())
        throw Error(Status::invalid_argument,
                    "the strides have the rank " + std::to_string(strides.size()) +
                        ", but the shape has " + std::to_string(shape.size()));
    return strides.data();
}

template <Memory Range>
Handle<rnn_tensor> wrap(const Engine &engine, Range &&memory, const std::vector<int64_t> &shape,
                        const std::vector<int64_t> &strides) {
    using Type = std::ranges::range_value_t<Range>;
    return create<rnn_tensor>(rnn_tensor_wrap, engine.raw(), raw(element_type_of<Type>),
                              shape.data(), strides_or_null(shape, strides), std::ssize(shape),
                              const_cast<Type *>(std::ranges::data(memory)),
                              std::ranges::ssize(memory));
}

} // namespace detail

// An array of rank 0 to 8, in any type and layout. Threads may share it while none writes to it.
class Tensor {
public:
    // Dense, in the engine's memory, and filled with zero bits.
    Tensor(const Engine &engine, ElementType type, const std::vector<int64_t> &shape)
        : handle_(detail::create<rnn_tensor>(rnn_tensor_create, engine.raw(), detail::raw(type),
                                             shape.data(), std::ssize(shape))) {}
    explicit Tensor(detail::Handle<rnn_tensor> handle) : handle_(std::move(handle)) {}

    // Around your memory, which must outlive it; TensorView takes memory that is const. Strides
    // count elements, and without them it is dense. Axes may have gaps, but not overlap.
    template <Memory Range>
    requires std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
    static Tensor wrap(const Engine &engine, Range &&memory, const std::vector<int64_t> &shape,
                       const std::vector<int64_t> &strides = {}) {
        return Tensor(detail::wrap(engine, memory, shape, strides));
    }

    // Points a wrapped tensor at other memory of its type, also where it is bound. It is real time.
    template <Memory Range>
    requires std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
    void set_data(Range &&memory) { point_at(memory); }

    // From a tensor of the same shape, rounding to the nearest that this one can hold.
    void copy_from(const Tensor &source) { detail::check(rnn_tensor_copy(source.raw(), raw())); }

    // The codes of u8, s8 and s16 are no numbers without this.
    void set_quantization(Quantization quantization) {
        detail::check(rnn_tensor_set_quantization(raw(), quantization.scale, quantization.shift));
    }
    Quantization quantization() const {
        Quantization result;
        detail::check(rnn_tensor_get_quantization(raw(), &result.scale, &result.shift));
        return result;
    }

    ElementType type() const { return static_cast<ElementType>(query(RNN_TENSOR_TYPE)); }
    int64_t rank() const { return query(RNN_TENSOR_RANK); }
    // The number of elements.
    int64_t size() const { return query(RNN_TENSOR_COUNT); }
    std::vector<int64_t> shape() const { return axes(rnn_tensor_get_shape); }
    std::vector<int64_t> strides() const { return axes(rnn_tensor_get_strides); }

    // The first element. Device memory is refused: use copy_from.
    void *data() { return first_element(); }
    const void *data() const { return first_element(); }
    // The elements of a dense tensor of this type.
    template <Element Type>
    std::span<Type> as_span() {
        return dense_elements<Type>();
    }
    template <Element Type>
    std::span<const Type> as_span() const {
        return dense_elements<Type>();
    }

    rnn_tensor *raw() const noexcept { return handle_.get(); }

private:
    friend class TensorView;

    template <Memory Range>
    void point_at(Range &&memory) {
        using Type = std::ranges::range_value_t<Range>;
        check_holds<Type>();
        detail::check(rnn_tensor_set_data(raw(), const_cast<Type *>(std::ranges::data(memory)),
                                          std::ranges::ssize(memory)));
    }

    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_tensor_query, raw(), key);
    }
    void *first_element() const { return detail::output<void *>(rnn_tensor_get_data, raw()); }

    std::vector<int64_t> axes(decltype(rnn_tensor_get_shape) read) const {
        std::vector<int64_t> values(static_cast<size_t>(rank()));
        detail::check(read(raw(), values.data(), std::ssize(values)));
        return values;
    }

    bool is_dense() const {
        const std::vector<int64_t> sizes = shape();
        const std::vector<int64_t> steps = strides();
        int64_t dense_stride = 1;
        for (size_t axis = sizes.size(); axis-- > 0; dense_stride *= sizes[axis])
            if (sizes[axis] > 1 && steps[axis] != dense_stride) return size() == 0;
        return true;
    }

    template <Element Type>
    void check_holds() const {
        if (type() != element_type_of<Type>)
            throw Error(Status::invalid_argument, "the tensor holds " + std::string(name(type())) +
                                                      ", not " +
                                                      std::string(name(element_type_of<Type>)));
    }

    template <Element Type>
    std::span<Type> dense_elements() const {
        check_holds<Type>();
        if (!is_dense())
            throw Error(Status::invalid_argument,
                        "the tensor is not dense; copy it to one that is");
        return {static_cast<Type *>(first_element()), static_cast<size_t>(size())};
    }

    detail::Handle<rnn_tensor> handle_;
};

// A tensor around memory that is only read. It goes wherever a const Tensor does.
class TensorView {
public:
    template <Memory Range>
    static TensorView wrap(const Engine &engine, Range &&memory, const std::vector<int64_t> &shape,
                           const std::vector<int64_t> &strides = {}) {
        return TensorView(detail::wrap(engine, memory, shape, strides));
    }

    void set_quantization(Quantization quantization) { tensor_.set_quantization(quantization); }
    template <Memory Range>
    void set_data(Range &&memory) {
        tensor_.point_at(memory);
    }

    operator const Tensor &() const noexcept { return tensor_; }
    const Tensor *operator->() const noexcept { return &tensor_; }

private:
    explicit TensorView(detail::Handle<rnn_tensor> handle) : tensor_(std::move(handle)) {}

    Tensor tensor_;
};

} // namespace rnn

#endif
