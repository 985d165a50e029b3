#ifndef RNN_TENSOR_HPP
#define RNN_TENSOR_HPP

#include "engine.hpp"

#include <vector>

namespace rnn {

// The bits of a bfloat16 and of an IEEE half. Tensor::copy_from converts them.
enum class Bf16 : uint16_t {};
enum class F16 : uint16_t {};

namespace detail {

template <class Type>
inline constexpr bool is_element =
    is_one_of<Type, float, Bf16, F16, uint8_t, int8_t, int16_t, int32_t, int64_t, bool>;
template <class Type>
using IfElement = std::enable_if_t<is_element<Type>, int>;
// A span of elements, or a container of them that is no temporary.
template <class Range>
using IfMemory = IfElement<std::remove_const_t<ElementOf<Range>>>;
template <class Range>
using IfWritableMemory = IfElement<ElementOf<Range>>;

} // namespace detail

#ifdef RNN_CPP20
template <class Type>
concept Element = detail::is_element<Type>;
template <class Range>
concept Memory = requires {
    typename detail::IfMemory<Range>;
};
#endif

template <class Type, detail::IfElement<Type> = 0>
inline constexpr ElementType element_type_of =
    std::is_same_v<Type, float>     ? ElementType::f32
    : std::is_same_v<Type, Bf16>    ? ElementType::bf16
    : std::is_same_v<Type, F16>     ? ElementType::f16
    : std::is_same_v<Type, uint8_t> ? ElementType::u8
    : std::is_same_v<Type, int8_t>  ? ElementType::s8
    : std::is_same_v<Type, int16_t> ? ElementType::s16
    : std::is_same_v<Type, int32_t> ? ElementType::s32
    : std::is_same_v<Type, int64_t> ? ElementType::s64
                                    : ElementType::boolean;

// A code stands for (code - shift) / scale.
struct Quantization {
    double scale = 1;
    double shift = 0;

    constexpr bool operator==(const Quantization &other) const {
        return scale == other.scale && shift == other.shift;
    }
    constexpr bool operator!=(const Quantization &other) const { return !(*this == other); }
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

template <class Type>
Handle<rnn_tensor> wrap(const Engine &engine, Span<Type> memory, const std::vector<int64_t> &shape,
                        const std::vector<int64_t> &strides) {
    using Plain = std::remove_const_t<Type>;
    return create<rnn_tensor>(rnn_tensor_wrap, engine.raw(), raw(element_type_of<Plain>),
                              shape.data(), strides_or_null(shape, strides),
                              detail::count_of(shape), const_cast<Plain *>(memory.data()),
                              detail::count_of(memory));
}

} // namespace detail

// An array of rank 0 to 8, in any type and layout. Threads may share it while none writes to it.
class Tensor {
public:
    // Dense, in the engine's memory, and filled with zero bits.
    Tensor(const Engine &engine, ElementType type, const std::vector<int64_t> &shape)
        : handle_(detail::create<rnn_tensor>(rnn_tensor_create, engine.raw(), detail::raw(type),
                                             shape.data(), detail::count_of(shape))) {}
    explicit Tensor(detail::Handle<rnn_tensor> handle) : handle_(std::move(handle)) {}

    // Around your memory, which must outlive it; TensorView takes memory that is const. Strides
    // count elements, and without them it is dense. Axes may have gaps, but not overlap.
    template <class Range, detail::IfWritableMemory<Range> = 0>
    static Tensor wrap(const Engine &engine, Range &&memory, const std::vector<int64_t> &shape,
                       const std::vector<int64_t> &strides = {}) {
        return Tensor(detail::wrap(engine, detail::elements_of(memory), shape, strides));
    }

    // Points a wrapped tensor at other memory of its type, also where it is bound. It is real time.
    template <class Range, detail::IfWritableMemory<Range> = 0>
    void set_data(Range &&memory) {
        point_at(detail::elements_of(memory));
    }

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
    template <class Type, detail::IfElement<Type> = 0>
    Span<Type> as_span() {
        return dense_elements<Type>();
    }
    template <class Type, detail::IfElement<Type> = 0>
    Span<const Type> as_span() const {
        return dense_elements<Type>();
    }

    rnn_tensor *raw() const noexcept { return handle_.get(); }

private:
    friend class TensorView;

    template <class Type>
    void point_at(Span<Type> memory) {
        using Plain = std::remove_const_t<Type>;
        check_holds<Plain>();
        detail::check(rnn_tensor_set_data(raw(), const_cast<Plain *>(memory.data()),
                                          detail::count_of(memory)));
    }

    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_tensor_query, raw(), key);
    }
    void *first_element() const { return detail::output<void *>(rnn_tensor_get_data, raw()); }

    std::vector<int64_t> axes(decltype(rnn_tensor_get_shape) read) const {
        std::vector<int64_t> values(static_cast<size_t>(rank()));
        detail::check(read(raw(), values.data(), detail::count_of(values)));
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

    template <class Type>
    void check_holds() const {
        if (type() != element_type_of<Type>)
            throw Error(Status::invalid_argument, "the tensor holds " + std::string(name(type())) +
                                                      ", not " +
                                                      std::string(name(element_type_of<Type>)));
    }

    template <class Type>
    Span<Type> dense_elements() const {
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
    template <class Range, detail::IfMemory<Range> = 0>
    static TensorView wrap(const Engine &engine, Range &&memory, const std::vector<int64_t> &shape,
                           const std::vector<int64_t> &strides = {}) {
        return TensorView(detail::wrap(engine, detail::elements_of(memory), shape, strides));
    }

    void set_quantization(Quantization quantization) { tensor_.set_quantization(quantization); }
    template <class Range, detail::IfMemory<Range> = 0>
    void set_data(Range &&memory) {
        tensor_.point_at(detail::elements_of(memory));
    }

    operator const Tensor &() const noexcept { return tensor_; }
    const Tensor *operator->() const noexcept { return &tensor_; }

private:
    explicit TensorView(detail::Handle<rnn_tensor> handle) : tensor_(std::move(handle)) {}

    Tensor tensor_;
};

} // namespace rnn

#endif
