// Chooses the probes' lengths. The period is not known beforehand, so it grows until all fit.
#include "base/random.hpp"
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
        // Where only a shape shows that the steps come in groups, the small groups are tried.
        constexpr int64_t largest_guess = 16;
        std::optional<Error> unguessed;
        int64_t guess = 1;
        for (int64_t openings = 0;;) {
            try {
                return try_lengths();
            } catch (const NeedsLongerPeriod &needed) {
                if (needed.factor != 0) {
                    period_ = checked_product(period_, needed.factor);
                } else {
                    if (!unguessed) unguessed = needed.otherwise;
                    if (guess == largest_guess) throw Error(*unguessed);
                    period_ = period_ / guess * (guess + 1);
                    ++guess;
                }
                if (period_ > max_period && unguessed) throw Error(*unguessed);
                check_size("the product of the strides along the steps", period_, 1, max_period);
            } catch (const NeedsOpening &needed) {
                // Each costs a search of its own.
                constexpr int64_t most_opened = 1024;
                check_size("the number of Reshape nodes with a fixed length", ++openings, 0,
                           most_opened);
                opened_[needed.node] = needed.axes;
            } catch (const graph::NeedsValues &needed) {
                require_values(needed.ports);
            }
        }
    }

private:
    struct Lengths {
        int64_t periods;
        int64_t distance;
    };

    // Long enough for most windows at first, then small enough for the largest tensors, and last
    // long enough for any. A probe writes out every turn of a Loop, so those stay short.
    Form try_lengths() {
        const bool has_loop = std::ranges::any_of(
            plan_.model->network.nodes, [](const graph::Node &node) { return node.is("Loop"); });
        const std::vector<Lengths> all =
            has_loop ? std::vector<Lengths>{{64, 67}, {4, 17}, {1024, 67}}
                     : std::vector<Lengths>{
                           {1024, 1031}, {64, 67}, {4, 17}, {1 << 14, 1031}, {1 << 18, 1031}};
        std::vector<Error> errors;
        for (const auto [periods, distance] : all) {
            try {
                return try_length(periods, distance);
            } catch (const ProbesFailed &failed) {
                errors.push_back(failed.error);
            }
        }
        throw RunFails(errors.front(), exported_steps());
    }

    int64_t exported_steps() const {
        for (const Port &port : ports_)
            if (port.step_axis && port.shape) return (*port.shape)[*port.step_axis];
        return 0;
    }

    Form try_length(int64_t periods, int64_t distance) {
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
        Probe shorter(plan_, inputs_of(form, periods, form.rows), known_ports_, opened_);
        Probe longer(plan_, inputs_of(form, periods + distance, form.rows), known_ports_, opened_);
        std::optional<Probe> wider;
        if (form.has_rows)
            wider.emplace(plan_, inputs_of(form, periods, form.rows + 1), known_ports_, opened_);
        // A model may be fixed to one row, which then is all of every tensor.
        if (wider && wider->failure && form.rows == 1) {
            wider.reset();
            form.has_rows = false;
        }
        Follower(plan_,
                 {shorter, longer, wider ? &*wider : nullptr, periods, distance, exported_steps()},
                 form)
            .run();
        for (const PortValue &input : inputs_) {
            PortValue &own =
                form.known_values.emplace_back(PortValue{input.type, input.shape, nullptr});
            if ((known_ports_ & graph::bit_of_port(form.known_values.size() - 1)) == 0) continue;
            own.block = graph::Block::constant(own.type, graph::count_of(own.shape));
            std::memcpy(own.start(), input.start(), own.block->bytes());
            form.digest = static_cast<int64_t>(random_key(
                form.digest, digest_of({own.start(), static_cast<size_t>(own.block->bytes())})));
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
    OpenedReshapes opened_;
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
