#include "runtime/whole_ports.hpp"

#include "graph/lowering.hpp"
#include "runtime/session.hpp"

namespace rnnc {

using graph::PortValue;
using graph::Shape;

namespace {

// While this lives, blocks lie in the caller's tensors.
class Loans {
public:
    Loans() = default;
    Loans(const Loans &) = delete;
    Loans &operator=(const Loans &) = delete;
    ~Loans() {
        for (const auto &[block, own] : std::span(loans_).first(count_)) block->address = own;
    }

    bool try_lend(const Tensor *tensor, graph::Block &block) {
        if (tensor == nullptr || !may_serve_as_block(*tensor) || count_ == loans_.size())
            return false;
        loans_.at(count_++) = {
            &block, std::exchange(block.address, static_cast<std::byte *>(tensor->data()))};
        return true;
    }

private:
    struct Loan {
        graph::Block *block;
        std::byte *own_address;
    };

    std::array<Loan, 16> loans_{}; // any more ports are copied
    size_t count_ = 0;
};

} // namespace

WholePorts::WholePorts(const Plan &plan)
    : GraphPorts(plan),
      programs_(
          *executor_,
          [this](std::span<const PortValue> values, int64_t, const graph::Wishes *wishes) {
              graph::Passes passes = plan_.lower(values, wishes);
              check_carried(passes.forward);
              if (executor_->follows_moved_ports() && !plan_.trains_its_graph())
                  passes.forward.find_movable_ports(values);
              return passes;
          },
          plan.engine().verbosity.plans) {
    for (const Input &input : inputs_) values_.push_back(&input.memory.value);
    for (const graph::Carry &pair : model_.carried) {
        const graph::DataType type = input_ports_[pair.input].type;
        spares_.push_back({PortMemory(type), PortMemory(type)});
    }
}

void WholePorts::prepare(Session & /*session*/) {
    const WeightsLock::Reading reading = plan_.use_weights();
    results_ = Results::none;
    const int64_t rows = bound_rows();
    check_continuity(rows, RNN_CONTINUE);
    use_rows(rows);
    provide_program();
    for (size_t pair = 0; pair < spares_.size(); ++pair)
        spares_[pair].earlier.take_shape(state_of(model_.carried[pair].input).shape);
    results_ = Results::shapes;
    if (!executor_->always_runs_alone()) return;
    // So that a real-time run does not fault on a page of code.
    bring_in_own_code();
    rehearse(programs_.current());
}

void WholePorts::run(Session &session, int32_t flags) {
    check_run_flags(flags, has_rows() ? RNN_USE_LENGTHS : 0);
    const WeightsLock::Reading reading = plan_.use_weights();
    const int64_t rows = bound_rows();
    check_continuity(rows, flags);
    // A run is one step.
    const int32_t *lengths =
        (flags & RNN_USE_LENGTHS) != 0 ? session.checked_lengths(1, rows) : nullptr;
    if ((flags & RNN_CONTINUE) != 0) {
        use_rows(rows);
        run_program(lengths);
    } else {
        run_afresh(rows, lengths);
    }
    for (size_t pair = 0; pair < spares_.size(); ++pair) carry(pair, lengths);
    fixed_rows_ = has_rows() ? rows : 0;
    has_set_state_ = false;
    results_ = Results::computed;
}

int64_t WholePorts::bytes() const {
    int64_t total = GraphPorts::bytes() + programs_.bytes();
    for (const Spares &spares : spares_) total += spares.earlier.bytes() + spares.next.bytes();
    return total;
}

bool WholePorts::is_put_off(size_t index) const {
    return !inputs_[index].is_carried && is_worth_moving(inputs_[index].memory.value) &&
           (programs_.known_ports() & graph::bit_of_port(index)) == 0;
}

void WholePorts::provide_program() {
    for (size_t index = 0; index < inputs_.size(); ++index) {
        Input &input = inputs_[index];
        if (input.is_carried) {
            state_of(index);
        } else {
            input.memory.take_shape(bound_input(index).shape());
            if (!is_put_off(index)) load(bound_input(index), input.memory.value);
        }
    }
    find_program();
}

void WholePorts::find_program() {
    if (programs_.find(values_)) return;
    for (size_t index = 0; index < inputs_.size(); ++index)
        if (is_put_off(index)) load(bound_input(index), inputs_[index].memory.value);
    programs_.provide(values_);
}

// An output that is also an input is written only at the end.
void WholePorts::run_with_loans(const GraphExecutor::Bound &bound) {
    Loans loans;
    const std::vector<graph::MovablePort> &movable = bound.program.movable_inputs;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if (!is_put_off(index)) continue;
        const auto port = std::ranges::find(movable, index, &graph::MovablePort::index);
        if (port == movable.end() || !loans.try_lend(bound_inputs_[index].get(), *port->block))
            load(*bound_inputs_[index], inputs_[index].memory.value);
    }
    for (const auto &[index, block] : bound.program.movable_outputs) {
        const Tensor *output = bound_outputs_[index].get();
        if (std::ranges::none_of(bound_inputs_, [&](const auto &input) {
                return input && output != nullptr && output->overlaps(*input);
            }))
            loans.try_lend(output, *block);
    }
    bound.run();
    store_outputs();
}

void WholePorts::run_program(const int32_t *lengths) {
    results_ = Results::none;
    provide_program();
    check_outputs();
    // Nothing may fail once the first state has been replaced.
    for (size_t pair = 0; pair < spares_.size(); ++pair) {
        const auto [output, input] = model_.carried[pair];
        const Shape &shape = result(output).shape;
        if (shape == inputs_[input].memory.value.shape) continue;
        if (lengths != nullptr)
            fail(RNN_INVALID_ARGUMENT, "no row can stand still while the state ",
                 in_quotes(input_ports_[input].name), " changes its shape");
        spares_[pair].next.take_shape(shape);
    }
    run_with_loans(programs_.current());
    after_run();
}

void WholePorts::run_afresh(int64_t rows, const int32_t *lengths) {
    for (size_t pair = 0; pair < spares_.size(); ++pair)
        spares_[pair].earlier.copy_from(state_of(model_.carried[pair].input));
    const int64_t earlier_rows = std::exchange(rows_, rows);
    for (Input &input : inputs_) input.is_initial = true;
    try {
        run_program(lengths);
    } catch (...) {
        rows_ = earlier_rows;
        for (size_t pair = 0; pair < spares_.size(); ++pair) {
            Input &input = inputs_[model_.carried[pair].input];
            input.memory.copy_from(spares_[pair].earlier.value);
            input.is_initial = false;
        }
        throw;
    }
}

void WholePorts::carry(size_t pair, const int32_t *lengths) {
    const auto [output, input] = model_.carried[pair];
    PortMemory &state = inputs_[input].memory;
    if (lengths != nullptr) {
        const RowRuns runs = row_runs_of(input);
        for (int64_t row = 0; row < rows_; ++row)
            if (lengths[row] != 0) runs.copy(row, result(output).start(), state.value.start());
        return;
    }
    if (state.value.shape != result(output).shape) std::swap(state, spares_[pair].next);
    state.copy_from(result(output));
}

} // namespace rnnc
