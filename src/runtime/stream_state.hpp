// What a session keeps of a stream: the memories of its Form, and how far each row has come.
#pragma once

#include "runtime/port_memory.hpp"
#include "runtime/state_archive.hpp"
#include "stream/chunk.hpp"

namespace rnnc {

class StreamState {
public:
    // In periods.
    struct Clock {
        static constexpr int64_t never = int64_t{1} << 44;

        int64_t position;
        int64_t end = never; // where the row's input ended, once it has been flushed
    };

    explicit StreamState(std::shared_ptr<const stream::Form> form);

    const stream::Form &form() const { return *form_; }
    // Whether a stream can go on in that form, which it then takes.
    bool change_form(const std::shared_ptr<const stream::Form> &other);

    void reset();
    void reset_row(int64_t row);
    void transfer(StateArchive &archive, std::optional<int64_t> row);

    // They move, so no program that was bound to them may run again.
    void reserve_gauges(int64_t periods);
    void add_places(stream::ChunkPlaces &places, bool with_gauges);
    void set_gauges(int64_t periods);
    // Takes what a chunk's program has given. The rows that were not active stand still.
    void advance(int64_t periods, std::span<const graph::PortValue> next_states,
                 std::span<const uint8_t> is_active);

    // An output without steps is of the stream so far, so a row keeps it while it rests.
    void take_summaries(std::span<const graph::PortValue> outputs,
                        std::span<const uint8_t> is_active);
    const graph::PortValue &summary(size_t output) const { return summaries_[output].value; }

    int64_t bytes() const;

    std::vector<Clock> clocks;

private:
    struct Held {
        // Of so many steps before the next.
        std::byte *step(int64_t age) const {
            return ring.start +
                   (ring.position + 2 * ring.capacity - age) % ring.capacity * ring.step_bytes;
        }
        // All rows share the ring's position, so the past of one that stands still moves with it.
        void move_past(int64_t row, int64_t past, int64_t steps) const {
            for (int64_t age = 1; age <= past; ++age) runs.copy(row, step(age + steps), step(age));
        }

        AlignedBuffer memory;
        graph::Ring ring;
        RowRuns runs;
    };

    // Calls visit(its index, its start, its rows' runs) for each.
    template <class Visit>
    void for_each_summary(Visit visit) const {
        for (size_t index = 0; index < summaries_.size(); ++index)
            if (const stream::Layout &layout = form_->outputs[index]; !layout.timing)
                visit(index, summaries_[index].value.start(),
                      RowRuns(layout.type, layout.shape, layout.rows, form_->rows));
    }

    std::shared_ptr<const stream::Form> form_;
    std::vector<Held> memories_;
    std::vector<AlignedBuffer> gauges_;
    std::vector<StagedPort> summaries_; // for each output; those without steps use it
};

} // namespace rnnc
