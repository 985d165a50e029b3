// The entry points for tensors.
#include "api/arguments.hpp"
#include "api/handles.hpp"

using namespace rnnc;

namespace {

const Tensor &tensor_of(const rnn_tensor *handle) { return required(handle, "tensor").held; }

void copy_axes(std::span<const int64_t> axes, int64_t *to, const char *name, int64_t rank) {
    if (rank != std::ssize(axes))
        fail(RNN_INVALID_ARGUMENT, "rank is ", rank, "; expected ", axes.size());
    if (rank != 0) std::ranges::copy(axes, &required(to, name));
}

} // namespace

rnn_tensor rnn_tensor::on_host(std::shared_ptr<const Engine> engine, Tensor tensor) {
    rnn_tensor made(std::move(engine), std::move(tensor));
    made.owner->memory = AlignedBuffer(divide_up(made.held.extent_bytes(), float_bytes));
    made.held.place_at(made.owner->memory.data(), made.held.count());
    return made;
}

rnn_status rnn_tensor_create(rnn_engine *engine, int32_t type, const int64_t *shape, int64_t rank,
                             rnn_tensor **tensor) {
    return create(tensor, "tensor", [&] {
        Tensor numbers = as_tensor(type, shape, nullptr, rank);
        std::shared_ptr<const DeviceMemory> memory =
            required(engine, "engine").engine->allocate(numbers);
        if (!memory) return rnn_tensor::on_host(engine->engine, std::move(numbers));
        numbers.place_on(std::move(memory));
        return rnn_tensor(engine->engine, std::move(numbers));
    });
}

rnn_status rnn_tensor_wrap(rnn_engine *engine, int32_t type, const int64_t *shape,
                           const int64_t *strides, int64_t rank, void *data, int64_t count,
                           rnn_tensor **tensor) {
    return create(tensor, "tensor", [&] {
        rnn_tensor made{required(engine, "engine").engine, as_tensor(type, shape, strides, rank)};
        made.held.place_at(buffer(static_cast<char *>(data), "data", count, "count").data(), count);
        return made;
    });
}

rnn_status rnn_tensor_set_quantization(rnn_tensor *tensor, double scale, double shift) {
    return guarded([&] { required(tensor, "tensor").held.set_quantization(scale, shift); });
}

rnn_status rnn_tensor_get_quantization(const rnn_tensor *tensor, double *scale, double *shift) {
    return guarded([&] {
        const Tensor &numbers = tensor_of(tensor);
        numbers.check_holds_numbers("tensor");
        std::tie(required(scale, "scale"), required(shift, "shift")) =
            std::pair(numbers.coding().scale, numbers.coding().shift);
    });
}

rnn_status rnn_tensor_query(const rnn_tensor *tensor, int32_t key, int64_t *value) {
    return guarded([&] {
        const Tensor &numbers = tensor_of(tensor);
        int64_t &result = required(value, "value");
        switch (key) {
        case RNN_TENSOR_TYPE: result = static_cast<int32_t>(numbers.type()); break;
        case RNN_TENSOR_RANK: result = std::ssize(numbers.shape()); break;
        case RNN_TENSOR_COUNT: result = numbers.count(); break;
        default: fail_unknown_key(key, "an RNN_TENSOR_* constant");
        }
    });
}

rnn_status rnn_tensor_get_shape(const rnn_tensor *tensor, int64_t *shape, int64_t rank) {
    return guarded([&] { copy_axes(tensor_of(tensor).shape(), shape, "shape", rank); });
}

rnn_status rnn_tensor_get_strides(const rnn_tensor *tensor, int64_t *strides, int64_t rank) {
    return guarded([&] { copy_axes(tensor_of(tensor).strides(), strides, "strides", rank); });
}

rnn_status rnn_tensor_get_data(const rnn_tensor *tensor, void **data) {
    return guarded([&] {
        if (tensor_of(tensor).device() != nullptr)
            fail(RNN_INVALID_STATE,
                 "the tensor is in a device's memory; read and write it with rnn_tensor_copy");
        required(data, "data") = tensor_of(tensor).data();
    });
}

rnn_status rnn_tensor_set_data(rnn_tensor *tensor, void *data, int64_t count) {
    return guarded([&] {
        if (tensor_of(tensor).device() != nullptr || tensor->owner->memory.data() != nullptr)
            fail(RNN_INVALID_STATE, "the tensor has memory of its own; only one from "
                                    "rnn_tensor_wrap can be pointed elsewhere");
        tensor->held.place_at(buffer(static_cast<char *>(data), "data", count, "count").data(),
                              count);
    });
}

rnn_status rnn_tensor_copy(const rnn_tensor *source, rnn_tensor *target) {
    return guarded(
        [&] { required(target, "target").held.copy_from(required(source, "source").held); });
}

void rnn_tensor_destroy(rnn_tensor *tensor) { delete tensor; }
