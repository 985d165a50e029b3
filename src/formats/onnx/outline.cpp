#include "formats/onnx/outline.hpp"

#include "formats/onnx/limits.hpp"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace rnnc::onnx {
namespace {

// The messages on the way to a tensor's numbers.
enum class Content { model, graph, node, attribute, tensor, numbers, other };

Content content_of(Content parent, uint64_t field) {
    using enum Content;
    switch (parent) {
    case model: return field == 7 ? graph : other;
    case graph: return field == 1 ? node : field == 5 ? tensor : other;
    case node: return field == 5 ? attribute : other;
    case attribute: return field == 5 ? tensor : field == 6 || field == 11 ? graph : other;
    default: return field == 4 || field == 9 || field == 10 ? numbers : other;
    }
}

class Outliner {
public:
    explicit Outliner(const Source &source) : source_(source) {}

    std::string outline(Content content, Range bytes, int64_t depth) {
        if (content == Content::graph)
            check_size("the depth of nested graphs", ++depth, 0, max_nesting);
        std::string copy;
        int64_t copied = bytes.first;
        for (int64_t at = bytes.first; at < bytes.last;) {
            const int64_t start = at;
            const uint64_t key = take_varint(at, bytes.last);
            const Range value = take_value(key, at, bytes.last);
            const auto field = static_cast<uint32_t>(key >> 3);
            const Content inner = content_of(content, field);
            if (value.size() < least_left_out || inner == Content::other) continue;

            copy += source_.text(copied, start - copied);
            copied = at;
            protozero::pbf_writer writer(copy);
            if (inner == Content::numbers) {
                protozero::pbf_writer extent(writer, extent_field);
                extent.add_int64(extent_offset_field, value.first);
                extent.add_int64(extent_size_field, value.size());
            } else {
                writer.add_bytes(field, outline(inner, value, depth));
            }
        }
        return copy += source_.text(copied, bytes.last - copied);
    }

private:
    static constexpr int64_t least_left_out = 4096;
    static constexpr int64_t window_size = 4096;

    uint64_t take_varint(int64_t &at, int64_t end) {
        const int64_t last = std::min<int64_t>(end, at + protozero::max_varint_length);
        if (last > window_start_ + std::ssize(window_) || at < window_start_) {
            window_ = source_.text(at, std::min(window_size, source_.size - at));
            window_start_ = at;
        }
        const char *next = window_.data() + (at - window_start_);
        const uint64_t value = protozero::decode_varint(&next, next + (last - at));
        at = window_start_ + (next - window_.data());
        return value;
    }

    Range take_value(uint64_t key, int64_t &at, int64_t end) {
        uint64_t size = 0;
        switch (static_cast<protozero::pbf_wire_type>(key & 7)) {
        case protozero::pbf_wire_type::varint: take_varint(at, end); break;
        case protozero::pbf_wire_type::fixed32: size = sizeof(uint32_t); break;
        case protozero::pbf_wire_type::fixed64: size = sizeof(uint64_t); break;
        case protozero::pbf_wire_type::length_delimited: size = take_varint(at, end); break;
        default: throw protozero::unknown_pbf_wire_type_exception();
        }
        if (size > static_cast<uint64_t>(end - at)) throw protozero::end_of_buffer_exception();
        const int64_t first = at;
        at += static_cast<int64_t>(size);
        return {first, at};
    }

    const Source &source_;
    std::string window_;
    int64_t window_start_ = 0;
};

} // namespace

std::string outline_of(const Source &source) {
    try {
        return Outliner(source).outline(Content::model, {0, source.size}, 0);
    } catch (const protozero::exception &error) {
        fail_damaged(error.what());
    }
}

void fail_damaged(const char *cause) {
    fail(RNN_BAD_FILE, "the file starts as ONNX does, but is cut off or damaged (", cause,
         "); copy or download it again");
}

} // namespace rnnc::onnx
