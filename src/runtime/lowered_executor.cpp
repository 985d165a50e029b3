#include "runtime/lowered_executor.hpp"

#include <algorithm>
#include <bit>

namespace rnnc {
namespace {

// Calls use(rows that stand for these on the host).
template <class Use>
void on_host(InputRows rows, Use use) {
    if (rows.on_device() == nullptr) return use(rows);
    use(InputRows(rows.on_device()->read_all().data()));
}
template <class Use>
void on_host(OutputRows rows, Use use) {
    if (rows.on_device() == nullptr) return use(rows);
    std::vector<float> numbers = rows.on_device()->read_all();
    use(OutputRows(numbers.data()));
    rows.on_device()->write_all(numbers);
}

// Calls visit(its index in the program, its index for the caller, whether it counts).
template <class Visit>
void for_each_position(const Call &call, Result result, int64_t own_rows, Visit visit) {
    const bool has_steps = result == Result::every_step;
    for (int64_t step = 0; step < (has_steps ? call.steps : 1); ++step)
        for (int64_t row = 0; row < call.batch; ++row)
            visit(step * own_rows + row, has_steps ? call.index_of(step, row) : row,
                  result == Result::final_state || step < call.length_of(row));
}

// The powers of two below the most, and the most itself, from the largest down.
std::vector<int64_t> sizes_up_to(int64_t most) {
    std::vector<int64_t> sizes{most};
    for (uint64_t size = std::bit_floor<uint64_t>(most - 1); size != 0; size /= 2)
        sizes.push_back(static_cast<int64_t>(size));
    return sizes;
}

} // namespace

void read_rows(InputRows from, const Call &call, Result result, int64_t width, OwnRows to) {
    on_host(from, [&](InputRows rows) {
        for_each_position(call, result, to.batch, [&](int64_t own, int64_t theirs, bool counts) {
            counts ? rows.read(theirs, width, to.data + own * width)
                   : void(std::fill_n(to.data + own * width, width, 0.0F));
        });
    });
}

void write_rows(OwnRows from, const Call &call, Result result, int64_t width, OutputRows to) {
    on_host(to, [&](OutputRows rows) {
        for_each_position(call, result, from.batch, [&](int64_t own, int64_t theirs, bool counts) {
            counts ? rows.write(theirs, width, from.data + own * width)
                   : rows.write_zeros(theirs, width);
        });
    });
}

LoweredExecutor::LoweredExecutor(const LoweredChain &chain)
    : chain(chain), executor_(chain.kernels().create_executor()),
      programs(
          *executor_,
          [&chain](std::span<const graph::PortValue> given, int64_t variant,
                   const graph::Wishes *wishes) {
              return chain.lower(given, static_cast<int32_t>(variant), wishes);
          },
          chain.engine.verbosity.plans) {
    const Structure &structure = chain.design().structure();
    size_t count = graph::first_chain_state;
    for (int index = 0; index < std::ssize(structure.layers); ++index) {
        const Layer &layer = structure.layers[index];
        for (int side = 0; side < layer.direction_count(); ++side)
            for (int number = 0; const StateShape &state : layer.declared.states)
                states.push_back({index, side, number++, state.size,
                                  chain.table().find(index, side, state.initial)});
        count += structure.has_dropout_after(index) ? 1 : 0;
    }
    for (size_t index = 0; index < count + states.size(); ++index)
        memories_.emplace_back(
            index == graph::chain_last_steps ||
                    (index == graph::chain_sequence && structure.vocabulary_size() != 0)
                ? graph::DataType::s64
                : graph::DataType::f32);
    for (const PortMemory &memory : memories_) inputs.push_back(&memory.value);
}

// The largest call comes first, so that the memory does not move under the others' programs.
void LoweredExecutor::reserve(int64_t steps, int64_t batch) {
    for (HeldState &state : states)
        state.rows.resize(std::max<size_t>(state.rows.size(), checked_product(batch, state.size)));
    if (steps == 0 || batch == 0) return;
    if (!always_runs_alone() || chain.is_trained())
        return reserve_for({.steps = steps, .batch = batch});
    if (!reserved_.empty()) {
        steps = std::max(steps, reserved_.front().steps);
        batch = std::max(batch, reserved_.front().batch);
    }
    reserved_.clear();
    for (const int64_t rows : sizes_up_to(batch)) {
        for (const int64_t count : sizes_up_to(steps)) {
            add_reserved({count, rows, true});
            if (rows == batch && (count == steps || count == 1)) add_reserved({count, rows, false});
        }
    }
    // The programs' own memory may have moved for a later one, which drops those before it.
    for (int pass = 0; pass < 2; ++pass)
        for (const Reserved &each : reserved_)
            for (const Result result : {Result::every_step, Result::last_step, Result::final_state})
                use(each, result);
}

void LoweredExecutor::add_reserved(Reserved sizes) {
    take_shapes(sizes.steps, sizes.batch, sizes.has_masks, false);
    for (const PortMemory &memory : memories_) sizes.inputs.push_back(memory.value);
    reserved_.push_back(std::move(sizes));
}

void LoweredExecutor::use(const Reserved &sizes, Result result) {
    for (size_t index = 0; index < memories_.size(); ++index)
        memories_[index].value = sizes.inputs[index];
    programs.provide(inputs, steps_flag_of(result));
    programs.keep_current();
}

void LoweredExecutor::reserve_for(const Call &call) {
    reserve(0, call.batch);
    const auto smallest = std::find_if(reserved_.rbegin(), reserved_.rend(), [&](const auto &each) {
        return each.has_masks ? each.steps >= call.steps && each.batch >= call.batch
                              : each.steps == call.steps && each.batch == call.batch &&
                                    call.lengths == nullptr;
    });
    if (smallest != reserved_.rend()) return use(*smallest, call.result);
    take_shapes(call, false);
    if (programs.find(inputs, steps_flag_of(call.result))) return;
    // A larger call may move the memory under the reserved sizes.
    const std::vector<Reserved> outgrown = std::exchange(reserved_, {});
    programs.provide(inputs, steps_flag_of(call.result));
    if (outgrown.empty()) return;
    reserve(outgrown.front().steps, outgrown.front().batch);
    take_shapes(call, false);
    programs.provide(inputs, steps_flag_of(call.result));
}

void LoweredExecutor::use_scratch(std::span<std::byte> /*memory*/) {
    refuse_scratch_for_lowered_chain();
}

LoweredExecutor::HeldState &LoweredExecutor::state_of(const StateRows &which) {
    return *std::ranges::find_if(states, [&](const HeldState &state) {
        return state.layer == which.layer && state.direction_index == which.direction_index &&
               state.state_index == which.state_index;
    });
}

void LoweredExecutor::reset_states(Range rows) {
    for (HeldState &state : states) {
        const std::span<const float> initial =
            state.initial ? chain.weights(*state.initial) : std::span<const float>();
        for (int64_t row = rows.first; row < rows.last; ++row) {
            float *own = state.rows.data() + row * state.size;
            std::fill(std::ranges::copy(initial, own).out, own + state.size, 0.0F);
        }
    }
}

void LoweredExecutor::read_state(const StateRows &which, OutputRows data) const {
    const HeldState &state = const_cast<LoweredExecutor *>(this)->state_of(which);
    on_host(data, [&](OutputRows rows) {
        rows.write({which.first_in_data, which.first_in_data + which.rows.size()}, state.size,
                   state.rows.data() + which.rows.first * state.size, state.size);
    });
}

void LoweredExecutor::write_state(const StateRows &which, InputRows data) {
    HeldState &state = state_of(which);
    on_host(data, [&](InputRows rows) {
        rows.read({which.first_in_data, which.first_in_data + which.rows.size()}, state.size,
                  state.rows.data() + which.rows.first * state.size, state.size);
    });
}

// A call without steps takes one that is not valid.
void LoweredExecutor::take_shapes(const Call &call, bool drops_out) {
    take_shapes(std::max<int64_t>(call.steps, 1), call.batch,
                call.lengths != nullptr || call.steps == 0, drops_out);
}

void LoweredExecutor::take_shapes(int64_t steps, int64_t batch, bool has_masks, bool drops_out) {
    const Structure &structure = chain.design().structure();
    const auto take_sequence = [&](size_t input, int64_t width) {
        memories_[input].take_shape(std::array{steps, batch, width});
    };
    const int64_t masks = has_masks ? 1 : 0;
    take_sequence(graph::chain_sequence, structure.input_size);
    take_sequence(graph::chain_validity, masks);
    memories_[graph::chain_last_steps].take_shape(std::array{batch, masks});
    take_sequence(graph::chain_attention, structure.uses_attention() ? 1 : 0);
    size_t next = graph::first_chain_state;
    for (const HeldState &state : states)
        memories_[next++].take_shape(std::array{batch, state.size});
    for (int index = 0; index < std::ssize(structure.layers); ++index) {
        const Layer &layer = structure.layers[index];
        if (structure.has_dropout_after(index))
            take_sequence(next++, !drops_out                      ? 0
                                  : structure.feeds_towers(index) ? 2 * layer.direction_size()
                                                                  : layer.output_size());
    }
}

std::span<float> LoweredExecutor::numbers_of(size_t input) const {
    return inputs[input]->block->elements<float>();
}

void LoweredExecutor::load_sequence(const Call &call) {
    const Structure &structure = chain.design().structure();
    const int64_t vocabulary = structure.vocabulary_size();
    if (call.steps != inputs[graph::chain_sequence]->shape[0] || call.batch != own_batch())
        std::ranges::fill(memories_[graph::chain_sequence].elements(), std::byte{0});
    if (vocabulary == 0)
        return read_rows(call.input, call, Result::every_step, structure.input_size,
                         {numbers_of(graph::chain_sequence).data(), own_batch()});
    std::vector<std::byte> storage;
    const int32_t *tokens =
        call.input.on_device() != nullptr
            ? static_cast<const int32_t *>(call.input.on_device()->fetched(storage).data())
            : call.tokens;
    for_each_position(call, Result::every_step, own_batch(),
                      [&](int64_t own, int64_t theirs, bool counts) {
                          const int64_t token = counts ? tokens[theirs] : 0;
                          check_size("a token id", token, 0, vocabulary - 1);
                          inputs[graph::chain_sequence]->block->elements<int64_t>()[own] = token;
                      });
}

void LoweredExecutor::load_dropout(const Call &call, const Dropout &dropout) {
    const Structure &structure = chain.design().structure();
    size_t next = graph::first_chain_state + states.size();
    for (int layer = 0; layer < std::ssize(structure.layers); ++layer) {
        if (!structure.has_dropout_after(layer)) continue;
        const int64_t width = inputs[next]->shape.back();
        const std::span<float> factors = numbers_of(next++);
        for (int64_t position = 0; position * width < std::ssize(factors); ++position) {
            const uint64_t key =
                dropout.key_of_row(layer, position / call.batch, position % call.batch);
            for (int64_t unit = 0; unit < width; ++unit)
                factors[position * width + unit] =
                    random_bits(key, unit) >> 32 < dropout.threshold() ? 0 : dropout.scale();
        }
    }
}

void LoweredExecutor::load(const Call &call, const Dropout &dropout) {
    load_sequence(call);
    const std::span<float> is_valid = numbers_of(graph::chain_validity);
    const auto length_of = [&](int64_t row) { return row < call.batch ? call.length_of(row) : 0; };
    for (int64_t at = 0, batch = own_batch(); at < std::ssize(is_valid); ++at)
        is_valid[at] = at / batch < length_of(at % batch) ? 1 : 0;
    for (int64_t row = 0;
         int64_t & last : inputs[graph::chain_last_steps]->block->elements<int64_t>())
        last = std::max<int64_t>(length_of(row++) - 1, 0);
    if (const std::span<float> attention = numbers_of(graph::chain_attention); !attention.empty()) {
        std::ranges::fill(attention, 0.0F);
        read_rows(call.attention, call, Result::every_step, 1, {attention.data(), own_batch()});
    }
    for (size_t index = 0; index < states.size(); ++index)
        std::copy_n(states[index].rows.begin(), call.batch * states[index].size,
                    numbers_of(graph::first_chain_state + index).begin());
    if (dropout.probability != 0) load_dropout(call, dropout);
}

void LoweredExecutor::store(const Call &call) {
    const auto result = [&](size_t output) {
        std::byte *start = programs.current().program.outputs[output].start();
        return OwnRows{reinterpret_cast<float *>(start), own_batch()};
    };
    const int64_t width = chain.design().structure().output_size();
    write_rows(result(graph::chain_result), call, call.result, width, call.output);
    if (call.scores.exists())
        write_rows(result(graph::chain_scores), call, call.result, width, call.scores);
    for (size_t index = 0; index < states.size(); ++index)
        std::copy_n(result(graph::first_final_state + index).data, call.batch * states[index].size,
                    states[index].rows.begin());
}

void LoweredExecutor::run(const Call &call) {
    reserve_for(call);
    load(call, {});
    programs.current().run();
    store(call);
}

int64_t LoweredExecutor::bytes() const {
    int64_t total = executor_->bytes() + programs.bytes();
    for (const PortMemory &memory : memories_) total += memory.bytes();
    for (const HeldState &state : states) total += std::ssize(state.rows) * float_bytes;
    return total;
}

} // namespace rnnc
