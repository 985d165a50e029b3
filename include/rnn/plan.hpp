#ifndef RNN_PLAN_HPP
#define RNN_PLAN_HPP

#include "model.hpp"

namespace rnn {

// How to compile a model, such as {.threads = 1, .training = true} in C++20.
struct Options {
    int64_t threads = 0; // the most to use; 0 leaves it to the library
    Isa max_isa = Isa::best;
    std::optional<Precision> precision = std::nullopt; // in place of the model's own
    bool force_precision = false;                      // even in layers that would be faster in f32
    bool training = false;                             // calls keep what a backward call needs
    bool recompute = false;        // they keep far less, and a backward call redoes the rest
    int64_t max_delay = 0;         // the steps by which a stream's outputs may be late
    bool profile = false;          // for Session::take_profile()
    bool fast_activations = false; // sigmoid and tanh are then within 1e-4, not 1e-6
};

// A model packed and compiled for an engine; it needs neither of them afterwards. Any number of
// threads may use it, each with a Session of its own. A copy is another reference to the same plan.
class Plan {
public:
    Plan(const Engine &engine, const Model &model, const Options &options = {})
        : handle_(detail::create<rnn_plan>(rnn_plan_create, engine.raw(), model.raw(),
                                           handle_of(options).get())) {}

    int64_t input_size() const { return query(RNN_PLAN_INPUT_SIZE); }
    int64_t output_size() const { return query(RNN_PLAN_OUTPUT_SIZE); }
    int32_t layer_count() const { return static_cast<int32_t>(query(RNN_PLAN_LAYER_COUNT)); }
    // Of a plan that takes token ids.
    std::optional<int64_t> vocabulary_size() const {
        return detail::unless_zero<int64_t>(query(RNN_PLAN_VOCABULARY_SIZE));
    }
    bool uses_attention() const { return query(RNN_PLAN_USES_ATTENTION) != 0; }
    // Whether a sequence may be fed in chunks.
    bool is_forward_only() const { return query(RNN_PLAN_FORWARD_ONLY) != 0; }
    // These three are of a stream, in steps of its input, and are otherwise 0, 1 and 1. The first
    // two are Status::invalid_state where only a prepared session can know them.
    int64_t delay() const { return query(RNN_PLAN_DELAY); }
    int64_t step_multiple() const { return query(RNN_PLAN_STEP_MULTIPLE); }
    // That Session::execute gives for each step_multiple(); 0 if it gives one for the call.
    int64_t output_steps() const { return query(RNN_PLAN_OUTPUT_STEPS); }
    // The model's, which a call follows unless it names a layout or steps of its own.
    CallFlags call_flags() const { return static_cast<CallFlags>(query(RNN_PLAN_CALL_FLAGS)); }
    bool is_training() const { return query(RNN_PLAN_TRAINING) != 0; }
    // The most that a call uses.
    int64_t threads() const { return query(RNN_PLAN_THREADS); }
    // Of weights and generated code.
    int64_t bytes() const { return query(RNN_PLAN_BYTES); }
    // The bytes that Session::set_scratch needs for any call up to these sizes, on the CPU.
    int64_t scratch_bytes(int64_t max_steps, int64_t max_batch) const {
        return detail::output<int64_t>(rnn_plan_get_scratch_bytes, raw(), max_steps, max_batch);
    }
    int64_t parameter_count() const { return query(RNN_PLAN_PARAMETER_COUNT); }
    Isa isa() const { return static_cast<Isa>(query(RNN_PLAN_ISA)); }
    Precision precision() const { return static_cast<Precision>(query(RNN_PLAN_PRECISION)); }
    Layer layer(int32_t layer) const {
        return detail::query_layer(rnn_plan_query_layer, raw(), layer);
    }
    // That of the layer's products.
    Precision layer_precision(int32_t layer) const {
        return static_cast<Precision>(
            detail::output<int64_t>(rnn_plan_query_layer, raw(), layer, RNN_LAYER_PRECISION));
    }
    // Kernels and schedules, for people.
    std::string describe() const { return rnn_plan_describe(raw()); }

    // These copy all of a training plan's weights from or to a model of the same design. A change
    // is Status::busy while another thread runs a call on the plan, as is such a call meanwhile.
    void set_weights(const Model &model) {
        detail::check(rnn_plan_set_weights(raw(), model.raw()));
    }
    void read_weights(Model &model) const {
        detail::check(rnn_plan_get_weights(raw(), model.raw()));
    }

    rnn_plan *raw() const noexcept { return handle_.get(); }

private:
    static detail::Handle<rnn_options> handle_of(const Options &options) {
        auto handle = detail::create<rnn_options>(rnn_options_create);
        const auto set = [&](int32_t key, int64_t value) {
            detail::check(rnn_options_set(handle.get(), key, value));
        };
        set(RNN_OPTION_THREADS, options.threads);
        set(RNN_OPTION_MAX_ISA, detail::raw(options.max_isa));
        if (options.precision) set(RNN_OPTION_PRECISION, detail::raw(*options.precision));
        set(RNN_OPTION_FORCE_PRECISION, options.force_precision ? 1 : 0);
        set(RNN_OPTION_TRAINING, options.training ? 1 : 0);
        set(RNN_OPTION_RECOMPUTE, options.recompute ? 1 : 0);
        set(RNN_OPTION_MAX_DELAY, options.max_delay);
        set(RNN_OPTION_PROFILE, options.profile ? 1 : 0);
        set(RNN_OPTION_FAST_ACTIVATIONS, options.fast_activations ? 1 : 0);
        return handle;
    }
    int64_t query(int32_t key) const { return detail::output<int64_t>(rnn_plan_query, raw(), key); }

    std::shared_ptr<rnn_plan> handle_;
};

} // namespace rnn

#endif
