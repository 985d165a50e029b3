// The host's memory for a port's elements, and the runs of it that belong to a row.
#pragma once

#include "runtime/graph_executor.hpp"
#include "stream/form.hpp"

#include <cstring>

namespace rnnc {

// The dense elements of one port.
class PortMemory {
public:
    explicit PortMemory(graph::DataType type) : value{type, {}, nullptr} {}

    // A change loses the elements.
    void take_shape(std::span<const int64_t> shape) {
        if (value.block && std::ranges::equal(value.shape, shape)) return;
        graph::Shape own(shape.begin(), shape.end());
        auto block = std::make_shared<graph::Block>(value.type, graph::count_of(shape));
        make_room(memory_, block->bytes() + graph::Block::slack_bytes);
        block->address = reinterpret_cast<std::byte *>(memory_.data());
        value = {value.type, std::move(own), std::move(block)};
    }
    std::span<std::byte> elements() const {
        return {value.start(), static_cast<size_t>(value.block->bytes())};
    }
    void copy_from(const graph::PortValue &source) {
        take_shape(source.shape);
        std::memcpy(value.start(), source.start(), value.block->bytes());
    }
    int64_t bytes() const { return memory_.bytes(); }

    graph::PortValue value;

private:
    AlignedBuffer memory_;
};

// The same for a port whose shape changes in real time, and to which no program is bound.
class StagedPort {
public:
    explicit StagedPort(graph::DataType type = graph::DataType::f32) : value{type, {}, nullptr} {}

    void take_shape(const graph::Shape &shape) {
        const int64_t count = graph::count_of(shape);
        if (!value.block || value.block->count < count)
            value.block = graph::Block::constant(value.type, count);
        value.shape = shape;
    }
    int64_t bytes() const { return value.block ? value.block->bytes() : 0; }

    graph::PortValue value;
};

inline int64_t bytes_of(graph::DataType type, std::span<const int64_t> shape) {
    return graph::Block(type, graph::count_of(shape)).bytes();
}

// A dense tensor as [runs][rows][a run's bytes].
struct RowRuns {
    // Without a place, it is all one row.
    RowRuns(graph::DataType type, const graph::Shape &shape,
            const std::optional<stream::RowPlace> &place, int64_t row_count)
        : count(place ? graph::count_of(std::span(shape).first(place->axis)) * place->outer : 1),
          rows(place ? row_count : 1),
          bytes(bytes_of(type, shape) / std::max<int64_t>(count * rows, 1)) {}

    // Calls visit(the offset of each run).
    template <class Visit>
    void for_each(int64_t row, Visit visit) const {
        for (int64_t run = 0; run < count; ++run) visit((run * rows + row % rows) * bytes);
    }
    void copy(int64_t row, const std::byte *from, std::byte *to) const {
        for_each(row, [&](int64_t at) { std::memcpy(to + at, from + at, bytes); });
    }
    void clear(int64_t row, std::byte *start) const {
        for_each(row, [&](int64_t at) { std::memset(start + at, 0, bytes); });
    }

    int64_t count;
    int64_t rows;
    int64_t bytes;
};

} // namespace rnnc
