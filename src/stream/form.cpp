// Chooses the probes' lengths. The period is not known beforehand, so it grows until all fit.
#include "os/float_mode.hpp"
#include "stream/follower.hpp"

#include <cstring>

namespace rnnc::stream {
namespace {

using graph::Port;
using graph::PortValue;

class Search {
public:
    Search(graph::PlanMemory &plan, std::span<const Port> ports, std::span<const PortValue> inputs)
        : plan_(plan), ports_(ports), inputs_(inputs) {}

    Form run() {
        for (;;) {
            try {
                return try_lengths();
            } catch (const NeedsLongerPeriod &needed) {
                period_ = checked_product(period_, needed.factor);
                check_size("the product of the strides along the steps", period_, 1, max_period);
            } catch (const graph::NeedsValues &needed) {
                require_values(needed.ports);
            }
        }
    }

private:
    // Long enough for most windows at first, then small enough for the largest tensors, and last
    // long enough for any.
    Form try_lengths() {
        std::optional<Error> first;
        auto lengths = std::to_array<int64_t>({1024, 64, 4, 1 << 14, 1 << 18});
        // A probe writes out every turn.
        if (std::ranges::any_of(plan_.model->network.nodes,
                                [](const graph::Node &node) { return node.is("Loop"); }))
            std::swap(lengths[0], lengths[1]);
        for (const int64_t periods : lengths) {
            try {
                return try_length(periods);
            } catch (const ProbesFailed &failed) {
                if (!first) first = failed.error;
            }
        }
        throw RunFails(*first);
    }

    Form try_length(int64_t periods) {
        Form form{.period = period_, .known_ports = known_ports_};
        for (size_t index = 0; index < ports_.size(); ++index) {
            const Port &port = ports_[index];
            Layout &layout = form.inputs.emplace_back(Layout{port.type, inputs_[index].shape});
            if (port.step_axis) layout.timing = {*port.step_axis, 1, period_};
            layout.shape = layout.shape_for(periods);
            if (!port.row_axis) continue;
            layout.rows = {*port.row_axis, 1};
            form.rows = layout.shape[*port.row_axis];
            form.has_rows = true;
        }
        Probe shorter(plan_, inputs_of(form, periods, form.rows), known_ports_);
        Probe longer(plan_, inputs_of(form, periods + 1, form.rows), known_ports_);
        std::optional<Probe> wider;
        if (form.has_rows)
            wider.emplace(plan_, inputs_of(form, periods, form.rows + 1), known_ports_);
        // A model may be fixed to one row, which then is all of every tensor.
        if (wider && wider->failure && form.rows == 1) wider.reset();
        Follower(plan_, {shorter, longer, wider ? &*wider : nullptr, periods}, form).run();
        for (const PortValue &input : inputs_) {
            PortValue &own =
                form.known_values.emplace_back(PortValue{input.type, input.shape, nullptr});
            if ((known_ports_ & graph::bit_of_port(form.known_values.size() - 1)) == 0) continue;
            own.block = graph::Block::constant(own.type, graph::count_of(own.shape));
            std::memcpy(own.start(), input.start(), own.block->bytes());
        }
        return form;
    }

    std::vector<PortValue> inputs_of(const Form &form, int64_t periods, int64_t rows) {
        std::vector<PortValue> values;
        for (const Layout &layout : form.inputs) {
            const size_t index = values.size();
            Shape shape = layout.shape_for(periods);
            const bool is_known = (known_ports_ & graph::bit_of_port(index)) != 0;
            if (layout.rows && !is_known) shape[layout.rows->axis] = rows;
            try {
                values.push_back(
                    {layout.type, shape,
                     std::make_shared<graph::Block>(layout.type, graph::count_of(shape))});
            } catch (const Error &error) {
                throw ProbesFailed{error};
            }
            // An input's block has an address, though only a known one is read.
            values.back().block->address = is_known ? inputs_[index].start() : &nowhere_;
        }
        return values;
    }

    void require_values(uint64_t needed) {
        for (size_t index = 0; index < ports_.size(); ++index) {
            if ((needed & graph::bit_of_port(index)) == 0) continue;
            const std::string why =
                concat("a shape or a branch depends on the values of the input ",
                       in_quotes(ports_[index].name));
            if (ports_[index].step_axis ||
                std::ranges::count(plan_.model->carried, index, &graph::Carry::input) != 0)
                graph::refuse("the model cannot stream, since ", why);
            if (!inputs_[index].block) throw NeedsInputs(why);
        }
        known_ports_ |= needed;
    }

    graph::PlanMemory &plan_;
    std::span<const Port> ports_;
    std::span<const PortValue> inputs_;
    int64_t period_ = 1;
    uint64_t known_ports_ = 0;
    std::byte nowhere_{};
};

} // namespace

bool Form::suits(size_t input, const Shape &shape, const PortValue &value) const {
    const PortValue &known = known_values[input];
    return known.shape == shape &&
           (!known.block ||
            (value.block && std::memcmp(known.start(), value.start(), known.block->bytes()) == 0));
}

Form find_form(graph::PlanMemory &plan, std::span<const Port> ports,
               std::span<const PortValue> inputs) {
    const FloatMode mode;
    return Search(plan, ports, inputs).run();
}

} // namespace rnnc::stream
