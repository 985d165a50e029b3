// The part of Session that saves and restores its states, as
//
//   [a mark] [the plan's fingerprint] [whether it is one row] [the states] [a checksum]
//
// in the machine's own byte order.
#include "base/random.hpp"
#include "runtime/session.hpp"

namespace rnnc {
namespace {

constexpr std::array<char, 8> mark{'r', 'n', 'n', 's', 't', 'a', 't', '1'};

struct Header {
    std::array<char, 8> start;
    uint64_t fingerprint;
    int64_t is_row;
};
constexpr auto framing_bytes = static_cast<int64_t>(sizeof(Header) + sizeof(uint64_t));

} // namespace

void Session::transfer_chain(StateArchive &archive, std::optional<int64_t> row) {
    if (!row) {
        const int64_t batch = archive.integer(batch_, 0, max_steps_or_rows);
        if (archive.restores()) reset_states(batch);
    }
    // Training may have moved the initial state since a reset.
    if (states_from_ == StatesFrom::reset && training_) reset_states(batch_);
    const Range rows = row ? Range{*row, *row + 1} : Range{0, batch_};
    if (rows.empty()) return;
    const std::vector<Layer> &layers = plan_->structure().layers;
    for (int index = 0; index < std::ssize(layers); ++index)
        for (const State state : {State::hidden, State::cell})
            if (layers[index].is_recurrent()) transfer_layer(archive, index, state, rows);
    if (archive.restores()) states_from_ = StatesFrom::setter;
}

void Session::transfer_layer(StateArchive &archive, int index, State state, Range rows) {
    const Layer &layer = plan_->structure().layers[index];
    const int64_t count = layer.state_size(state) * rows.size();
    staging_.resize(std::max<size_t>(staging_.size(), count));
    for (int direction = 0; direction < layer.direction_count() && count != 0; ++direction) {
        const StateRows which{index, direction, layer.state_index(state), rows};
        if (!archive.restores()) executor_->read_state(which, staging_.data());
        archive.bytes(staging_.data(), count * float_bytes);
        if (archive.restores()) executor_->write_state(which, staging_.data());
    }
}

void Session::transfer(StateArchive &archive, std::optional<int64_t> row) {
    if (row) checked_row_of_all(*row);
    for (bool *own : {&has_streamed_layers_, &has_streamed_ports_})
        *own = archive.integer(*own ? 1 : 0, 0, 1) != 0 || (row && *own);
    if (executor_) transfer_chain(archive, row);
    if (!row || ports_->has_rows()) ports_->transfer(archive, row);
}

int64_t Session::state_bytes(std::optional<int64_t> row) {
    StateArchive counter;
    transfer(counter, row);
    return counter.count() + framing_bytes;
}

void Session::take_states(std::optional<int64_t> row, std::vector<std::byte> &bytes) {
    bytes.resize(state_bytes(row) - framing_bytes);
    StateArchive archive{std::span(bytes)};
    transfer(archive, row);
}

void Session::put_states(std::optional<int64_t> row, std::span<const std::byte> bytes) {
    StateArchive archive(bytes);
    transfer(archive, row);
}

void Session::save_state(std::optional<int64_t> row, std::span<std::byte> bytes) {
    if (const int64_t count = state_bytes(row); std::ssize(bytes) != count)
        fail(RNN_INVALID_ARGUMENT, "byte_count is ", bytes.size(), "; expected ", count);
    StateArchive archive(bytes);
    Header header{mark, plan_->fingerprint(), row ? 1 : 0};
    archive.bytes(&header, sizeof header);
    transfer(archive, row);
    uint64_t sum = digest_of(bytes.first(archive.count()));
    archive.bytes(&sum, sizeof sum);
}

void Session::restore_state(std::optional<int64_t> row, std::span<const std::byte> bytes) {
    Header header{};
    uint64_t sum = 0;
    if (std::ssize(bytes) >= framing_bytes) std::memcpy(&header, bytes.data(), sizeof header);
    if (header.start != mark) fail(RNN_BAD_FILE, "the bytes are no state that a session has saved");
    std::memcpy(&sum, bytes.last(sizeof sum).data(), sizeof sum);
    if (sum != digest_of(bytes.first(bytes.size() - sizeof sum))) StateArchive::fail_damaged();
    if (header.fingerprint != plan_->fingerprint())
        fail(RNN_INVALID_ARGUMENT,
             "the state was saved with a plan of another model, precision or axes");
    if ((header.is_row != 0) != row.has_value())
        fail(RNN_INVALID_ARGUMENT, "the state is that of ",
             row ? "a whole session; restore it with RNN_ALL_ROWS"
                 : "one row; name the row that is to take it");
    if (row && state_bytes(row) != std::ssize(bytes))
        fail(RNN_INVALID_ARGUMENT,
             "the row was saved from a session whose inputs have other sizes");
    try {
        put_states(row, bytes.subspan(sizeof header, bytes.size() - framing_bytes));
    } catch (...) {
        // Only a lack of memory, or bytes that were made to pass the checks, get this far.
        if (!row) reset(0);
        throw;
    }
}

} // namespace rnnc
