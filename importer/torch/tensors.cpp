#include "importer/torch/tensors.hpp"

#include "base/sizes.hpp"

#include <algorithm>

namespace rnnc::importer::torch {
namespace {

struct StorageClass {
    std::string_view name;
    std::string_view dtype;
    int64_t element_bytes;
};

// The rest are of one byte: quantized, or untyped.
constexpr auto storage_classes = std::to_array<StorageClass>({
    {"FloatStorage", "F32", 4},
    {"DoubleStorage", "F64", 8},
    {"HalfStorage", "F16", 2},
    {"BFloat16Storage", "BF16", 2},
    {"LongStorage", "I64", 8},
    {"IntStorage", "I32", 4},
    {"ShortStorage", "I16", 2},
    {"CharStorage", "I8", 1},
    {"ByteStorage", "U8", 1},
    {"BoolStorage", "BOOL", 1},
    {"QInt32Storage", "I32", 4},
    {"ComplexFloatStorage", "C64", 8},
    {"ComplexDoubleStorage", "C128", 16},
});

int64_t size_from(const Object &object) {
    if (!object.is(Object::Kind::integer) || object.integer < 0 || object.integer > max_elements)
        fail(RNN_BAD_FILE, "its pickle has a tensor with an impossible size, stride or offset");
    return object.integer;
}

std::vector<int64_t> sizes_from(const Object &object) {
    constexpr int64_t max_dimensions = 16;
    // An old file may have a call of torch.Size.
    const Object &tuple = object.is(Object::Kind::call) ? object.argument(0) : object;
    check_size("the rank of a tensor", std::ssize(tuple.items), 0, max_dimensions);
    std::vector<int64_t> sizes(tuple.items.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = size_from(tuple.item(axis));
    return sizes;
}

Tensor unreadable(std::string_view why) { return {{"", why, 0, 0, 0}}; }

Tensor view_from(const Object &arguments) {
    const std::optional<Storage> storage = as_storage(arguments.item(0));
    if (!storage) fail(RNN_BAD_FILE, "its pickle has a tensor without a storage");
    // The seventh says that the values are to be negated or conjugated.
    if (!arguments.item(6).items.empty()) return unreadable("a lazy negation");
    Tensor tensor{*storage, size_from(arguments.item(1)) + storage->first,
                  sizes_from(arguments.item(2)), sizes_from(arguments.item(3))};
    if (tensor.shape.size() != tensor.strides.size())
        fail(RNN_BAD_FILE, "its pickle has a tensor with more or fewer strides than sizes");
    return tensor;
}

std::optional<Tensor> rebuilt(const Object &function, const Object &arguments, int wrappers_left) {
    const std::string name = function.full_name();
    if (name == "torch._utils._rebuild_tensor_v2" || name == "torch._utils._rebuild_tensor")
        return view_from(arguments);
    if (name == "torch._utils._rebuild_qtensor") return quantized_tensor();
    const Object &first = arguments.item(0);
    const bool wraps_first = name.starts_with("torch._utils._rebuild_parameter") ||
                             name == "torch._utils._rebuild_device_tensor_from_cpu_tensor" ||
                             name == "torch.nn.parameter.Parameter";
    if (wraps_first && wrappers_left > 0 && first.is(Object::Kind::call))
        return rebuilt(*first.callable, *first.arguments, wrappers_left - 1);
    // A tensor with attributes, or of a subclass, which may compute anything.
    if (name.starts_with("torch._tensor._rebuild_from_type") && wrappers_left > 0)
        return arguments.item(1).full_name().starts_with("torch.")
                   ? rebuilt(first, arguments.item(2), wrappers_left - 1)
                   : unreadable("a subclass of Tensor");
    if (!name.starts_with("torch._utils._rebuild_")) return std::nullopt;
    return unreadable(name.find("sparse") != std::string::npos ? "sparse"
                      : name.find("meta") != std::string::npos ? "meta, without values"
                                                               : "other than a plain one");
}

} // namespace

std::optional<Storage> as_storage(const Object &object) {
    if (!object.is(Object::Kind::persistent) || object.argument(0).text != "storage")
        return std::nullopt;
    const auto *found =
        std::ranges::find(storage_classes, object.argument(1).item(1).text, &StorageClass::name);
    const StorageClass kind = found != storage_classes.end() ? *found : StorageClass{"", "U8", 1};
    const Object &view = object.argument(5);
    constexpr int64_t longest_key = 64;
    check_size("the length of a storage's key", std::ssize(object.argument(2).text), 1,
               longest_key);
    return Storage{object.argument(2).text, kind.dtype, kind.element_bytes,
                   size_from(object.argument(4)), view.items.empty() ? 0 : size_from(view.item(1))};
}

std::optional<Tensor> as_tensor(const Object &object) {
    if (!object.is(Object::Kind::call)) return std::nullopt;
    return rebuilt(*object.callable, *object.arguments, 3);
}

Tensor quantized_tensor() { return unreadable("I8"); }

int64_t Tensor::byte_count() const {
    int64_t bytes = storage.element_bytes;
    for (const int64_t size : shape) bytes = checked_product(bytes, size);
    return bytes;
}

void Tensor::copy(std::string_view storage_bytes, bool is_big_endian, std::span<char> into) const {
    if (into.empty()) return;
    const int64_t width = storage.element_bytes;
    if (std::ssize(storage_bytes) != storage.count * width)
        fail(RNN_BAD_FILE, "its storage has ", counted(std::ssize(storage_bytes), "byte"),
             ", but the pickle says ", storage.count * width);
    int64_t last = offset;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        last += checked_product(shape[axis] - 1, strides[axis]);
    if (last >= storage.count)
        fail(RNN_BAD_FILE, "it reaches element ", last, " of a storage that has ", storage.count);

    std::vector<int64_t> index(shape.size());
    int64_t from = offset;
    for (char *to = into.data(); to != into.data() + into.size(); to += width) {
        std::copy_n(&storage_bytes[from * width], width, to);
        if (is_big_endian) std::reverse(to, to + width);
        for (size_t axis = shape.size(); axis-- > 0;) {
            from += strides[axis];
            if (++index[axis] < shape[axis]) break;
            from -= strides[axis] * shape[axis];
            index[axis] = 0;
        }
    }
}

} // namespace rnnc::importer::torch
