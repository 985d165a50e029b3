#ifndef RNN_RECORD_HPP
#define RNN_RECORD_HPP

#include "detail.hpp"

namespace rnn {

// One call on a training plan, from Session::take_record. Any number of threads may use it.
class Record {
public:
    explicit Record(detail::Handle<rnn_record> handle) : handle_(std::move(handle)) {}

    int64_t steps() const { return query(RNN_RECORD_STEPS); }
    int64_t batch() const { return query(RNN_RECORD_BATCH); }
    int64_t bytes() const { return query(RNN_RECORD_BYTES); }

    rnn_record *raw() const noexcept { return handle_.get(); }

private:
    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_record_query, raw(), key);
    }

    detail::Handle<rnn_record> handle_;
};

namespace detail {

// To the C API a null record is the session's own, so a moved-from one must not get that far.
inline const rnn_record *required(const Record &record) {
    if (record.raw() == nullptr) throw Error(Status::invalid_argument, "the record was moved from");
    return record.raw();
}

} // namespace detail
} // namespace rnn

#endif
