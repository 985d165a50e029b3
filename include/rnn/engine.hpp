#ifndef RNN_ENGINE_HPP
#define RNN_ENGINE_HPP

#include "detail.hpp"

namespace rnn {

// A device, for which plans are compiled. Any number of threads may use it.
class Engine {
public:
    static int32_t count(EngineKind kind) {
        return detail::output<int32_t>(rnn_engine_count, detail::raw(kind));
    }

    // Reads the RNN_* environment variables.
    explicit Engine(EngineKind kind = EngineKind::cpu, int32_t index = 0)
        : handle_(detail::create<rnn_engine>(rnn_engine_create, detail::raw(kind), index)) {}
    explicit Engine(detail::Handle<rnn_engine> handle) : handle_(std::move(handle)) {}

    EngineKind kind() const { return static_cast<EngineKind>(query(RNN_ENGINE_KIND)); }
    // The widest that Isa::best reaches.
    Isa default_isa() const { return static_cast<Isa>(query(RNN_ENGINE_DEFAULT_ISA)); }
    // The widest that Options::max_isa can reach.
    Isa max_isa() const { return static_cast<Isa>(query(RNN_ENGINE_MAX_ISA)); }
    // The most that a plan uses unless told otherwise.
    int64_t threads() const { return query(RNN_ENGINE_THREADS); }
    std::string describe() const { return rnn_engine_describe(raw()); }

    rnn_engine *raw() const noexcept { return handle_.get(); }

private:
    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_engine_query, raw(), key);
    }

    detail::Handle<rnn_engine> handle_;
};

} // namespace rnn

#endif
