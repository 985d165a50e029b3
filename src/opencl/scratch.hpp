// The buffers behind the blocks of a memory plan: a session's scratch, which only grows, or a
// call's record.
#pragma once

#include "opencl/compiled_program.hpp"

namespace rnnc::opencl {

class Blocks {
public:
    explicit Blocks(bool are_recorded) : are_recorded_(are_recorded) {}

    // For a pass over this many steps at a time. Growing loses the contents.
    void reserve(const Device &device, const MemoryPlan &plan, int64_t steps, int64_t batch) {
        for_each(plan, steps, batch,
                 [&](size_t, Key, int64_t size) { device.check_fits(size, float_bytes); });
        for_each(plan, steps, batch,
                 [&](size_t, Key key, int64_t size) { buffers_[key].reserve(device, size); });
    }
    bool has_room_for(const MemoryPlan &plan, int64_t steps, int64_t batch) const {
        bool has_room = true;
        for_each(plan, steps, batch, [&](size_t, Key key, int64_t size) {
            has_room = has_room && buffers_.contains(key) && size <= buffers_.at(key).size();
        });
        return has_room;
    }
    // Fills in those of the plan's blocks that are its own.
    void find(const MemoryPlan &plan, std::span<Address> starts) const {
        for_each(plan, 0, 0, [&](size_t block, Key key, int64_t) {
            starts[block] = buffers_.at(key).address();
        });
    }

    int64_t bytes() const {
        int64_t total = 0;
        for (const auto &[key, buffer] : buffers_) total += buffer.bytes();
        return total;
    }

private:
    // Whether it holds a sequence, and its number among such. Different plans then use a buffer for
    // blocks of like size.
    using Key = std::pair<bool, int>;

    // Calls visit(block, its key, its size).
    template <class Visit>
    void for_each(const MemoryPlan &plan, int64_t steps, int64_t batch, Visit visit) const {
        std::array<int, 2> counts{};
        for (size_t index = 0; index < plan.blocks.size(); ++index) {
            const auto &[rows, width, is_recorded] = plan.blocks[index];
            const bool is_sequence = rows == Rows::positions;
            if (is_recorded == are_recorded_)
                visit(index, Key{is_sequence, counts.at(is_sequence ? 1 : 0)++},
                      checked_product(is_sequence ? checked_product(steps, batch) : batch, width));
        }
    }

    bool are_recorded_;
    std::map<Key, Buffer> buffers_;
};

} // namespace rnnc::opencl
