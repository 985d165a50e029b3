#include "opencl/lowering.hpp"

#include "opencl/graph_printer.hpp"

namespace rnnc::opencl {
namespace {

class Lowering {
public:
    Lowering(const Step &step, Pass pass, const Layer &sizes, int layer, int side,
             const DirectionLayout &layout, const Weights &weights)
        : step_(step), pass_(pass), sizes_(sizes), layer_(layer), side_(side), layout_(layout),
          weights_(weights) {}

    LoweredPass run() && {
        for (const Role role : {Role::projection_weights, Role::hidden_weights}) {
            if (sizes_.weight_shape(role).count() == 0) continue;
            first_weight_ = start_of(role);
            result_.weight_count += sizes_.weight_shape(role).count();
        }
        // As kernels/pass_job.cl names them.
        for (const int64_t value : {int64_t{sizes_.runs_in_reverse(side_)}, first_weight_,
                                    result_.weight_count, weights_.states.hidden_copy_size})
            entry(value);
        for (const Stage &stage : step_.stages) {
            use_ = use_of(stage);
            const std::string product = print_product(stage);
            result_.stage_texts.push_back(product + print_finish(stage));
        }
        return std::move(result_);
    }

private:
    bool is_backward() const { return pass_ == Pass::backward; }
    const Deltas &deltas() const { return layout_.deltas.value(); } // NOLINT(*-optional-access)
    int64_t start_of(Role role) const {
        const PackedMatrix &matrix = weights_.matrix(layer_, side_, role);
        return is_backward() ? matrix.by_unit : matrix.by_depth;
    }

    std::string entry(int64_t value) {
        result_.table.push_back(static_cast<int32_t>(value));
        return concat("job->table[", result_.table.size() - 1, "]");
    }
    std::string index(const char *row, Columns columns, int64_t offset = 0) {
        const std::string stride = entry(columns.stride);
        return concat(row, " * ", stride, " + ", entry(columns.offset + offset));
    }
    std::string element(std::string_view buffer, const char *row, Columns columns,
                        int64_t offset = 0) {
        return concat(buffer, "[", index(row, columns, offset), " + unit]");
    }
    Columns state_columns(State state) const {
        return {weights_.states.stride, weights_.states.offset(layer_, side_, state)};
    }
    // A step that does not record overwrites its temporaries.
    const char *kept_row() const {
        return pass_ == Pass::recording || is_backward() ? "position" : "row";
    }

    std::optional<Deltas::Use> use_of(const Stage &stage) const {
        std::vector<Deltas::Use> uses;
        for (const Stage::Input &input : stage.inputs) {
            if (const auto *through = std::get_if<ThroughProducts>(&input))
                std::ranges::copy_if(
                    deltas().uses, std::back_inserter(uses),
                    [&](const Deltas::Use &use) { return use.source == through->source; });
            if (const Sum *terms = std::get_if<Sum>(&input))
                for (const Term &term : *terms)
                    if (term.source != Slot::input) add_use(uses, term);
        }
        if (uses.size() > 1)
            fail(RNN_INTERNAL_ERROR, "a stage has more than one product besides the input's");
        return uses.empty() ? std::nullopt : std::optional(uses.front());
    }

    // The buffer that the product reads, and where a row starts in it.
    std::pair<std::string, std::string> source_of(const Deltas::Use &use) {
        const auto start_at = [&](const char *step, Columns columns, int64_t offset) {
            const std::string stride = entry(columns.stride);
            return concat("start_at(job, row, ", step, ", ", stride, ", ",
                          entry(columns.offset + offset), ")");
        };
        if (is_backward())
            return {"job->sums",
                    start_at(use.source == Slot::hidden ? "job->step + 1" : "job->step",
                             layout_.delta_columns,
                             deltas().of_roles.at(use.role) +
                                 use.gates.first * sizes_.weight_shape(use.role).rows)};
        if (use.source == Slot::hidden)
            return {"hidden_states(job, 0)", index("row", state_columns(State::hidden))};
        const int64_t offset = layout_.temporaries.offsets.at(use.source);
        return {"job->kept", pass_ == Pass::recording ? start_at("job->step", layout_.kept, offset)
                                                      : index("row", layout_.kept, offset)};
    }

    std::string print_product(const Stage &stage) {
        if (!use_) return result_.stages.push_back({stage.unit_count, 1, 0}), "";
        const Deltas::Use &use = *use_;
        const WeightShape matrix = sizes_.weight_shape(use.role);
        const PackedMatrix &packed = weights_.matrix(layer_, side_, use.role);
        const int64_t first_unit = use.gates.first * matrix.rows;
        const ProductShape shape =
            is_backward() ? ProductShape{matrix.columns, 1, use.gates.size() * matrix.rows}
                          : ProductShape{matrix.rows, use.gates.size(), matrix.columns};
        result_.stages.push_back(shape);
        const auto [source, start] = source_of(use);
        const std::array fields{
            source,
            "job->numbers + " + entry(is_backward() ? weights_.zeros : packed.biases + first_unit),
            "job->numbers + " + entry(packed.code_values + first_unit),
            std::string("1"),
            entry(start_of(use.role) - first_weight_ +
                  first_unit * (is_backward() ? matrix.columns : 1)),
            entry(is_backward() ? matrix.columns : matrix.all_rows()),
            std::string("job->extent.batch"),
            entry(shape.units),
            entry(shape.depth),
            entry(shape.part_depth()),
            entry(shape.part_bits())};
        return concat(
            "INLINE Product STAGE(product)(const Job *job) {\n    const Product product = {",
            join(fields, ", "),
            "};\n    return product;\n}\nINLINE int STAGE(source_start)(const Job *job, int row) { "
            "return ",
            start, "; }\n");
    }

    std::string place_of(Slot slot) {
        switch (slot) {
        case Slot::input:
        case Slot::input_gradient: return element("job->input", "position", layout_.input);
        case Slot::hidden:
            return element("hidden_states(job, 0)", "row", state_columns(State::hidden));
        case Slot::hidden_gradient:
            return element("job->states", "row", state_columns(State::hidden));
        case Slot::cell:
        case Slot::cell_gradient: return element("job->states", "row", state_columns(State::cell));
        case Slot::output:
        case Slot::output_gradient: return element("job->output", "position", layout_.output);
        case Slot::attention: return "attention_at(job, position)";
        case Slot::attention_gradient:
        case Slot::partial_gradient:
            return element("job->sums", "position", layout_.delta_columns,
                           deltas().of_slots.at(slot));
        default:
            return element("job->kept", kept_row(), layout_.kept,
                           layout_.temporaries.offsets.at(slot));
        }
    }

    std::string read(Slot slot) { return place_of(slot); }
    static std::string read(ThroughProducts /*unused*/) { return "products[0]"; }
    std::string read(UnitWeights weights) {
        return concat("job->numbers[",
                      entry(weights_.vector_offset(layer_, side_, weights.role) +
                            weights.block * sizes_.unit_count),
                      " + unit]");
    }
    std::string read(const Sum &terms) {
        std::vector<std::string> addends;
        for (const Term &term : terms)
            addends.push_back(use_ && term.source == use_->source
                                  ? concat("products[", term.gate - use_->gates.first, "]")
                                  : element("job->sums", "position", layout_.sums,
                                            term.gate * sizes_.unit_count));
        return join(addends, " + ");
    }

    // In a row's padding its states stand still, and all else is 0.
    static std::string store(const std::string &place, const std::string &value,
                             const std::string &in_padding = "0") {
        return concat("    ", place, " = active ? ", value, " : ", in_padding, ";\n");
    }
    std::string write(Slot slot, const std::string &value) {
        if (slot == Slot::cell || slot == Slot::cell_gradient || slot == Slot::hidden_gradient)
            return concat("    if (active) ", place_of(slot), " = ", value, ";\n");
        if (slot != Slot::hidden) return store(place_of(slot), value);
        const std::string next =
            element("hidden_states(job, 1)", "row", state_columns(State::hidden));
        const std::string state = store(next, value, place_of(slot));
        return state + store(place_of(Slot::output), value);
    }
    std::string write_deltas(const std::set<int64_t> &offsets, const std::string &value) {
        std::string text;
        for (const int64_t offset : offsets)
            text += store(element("job->sums", "position", layout_.delta_columns, offset), value);
        return text;
    }

    std::string print_finish(const Stage &stage) {
        std::string text = "INLINE void STAGE(finish)(const Job *job, int row, int unit, const "
                           "float *products) {\n";
        // Backward goes one step past the first, for the initial state's gradient.
        if (is_backward() && use_ && use_->source == Slot::hidden)
            text += concat("    if (job->step < 0) ", place_of(Slot::hidden_gradient),
                           " += products[0];\n");
        text += "    if (job->step < 0) return;\n"
                "    const int position = position_of(job, row, job->step);\n"
                "    const bool active = is_active(job, row);\n";
        std::vector<std::string> inputs;
        inputs.reserve(stage.inputs.size());
        for (const Stage::Input &input : stage.inputs)
            inputs.push_back(std::visit([&](const auto &kind) { return read(kind); }, input));
        text += print_graph(stage.graph, inputs, [&](float constant) {
            return concat("as_float(", entry(std::bit_cast<int32_t>(constant)), ")");
        });
        for (size_t at = 0; at < stage.outputs.size(); ++at) {
            const std::string value =
                concat("flushed(", name_of_node(stage.graph.outputs()[at]), ")");
            const Slot *slot = std::get_if<Slot>(&stage.outputs[at]);
            text += slot != nullptr
                        ? write(*slot, value)
                        : write_deltas(deltas().offsets_of(stage.outputs[at], sizes_), value);
        }
        if (is_backward() && &stage == &step_.stages.back())
            text += write_deltas(deltas().unwritten, "0");
        return text + "}\n";
    }

    const Step &step_;
    Pass pass_;
    const Layer &sizes_;
    int layer_;
    int side_;
    const DirectionLayout &layout_;
    const Weights &weights_;

    int64_t first_weight_ = 0;
    std::optional<Deltas::Use> use_; // of the stage at hand
    LoweredPass result_;
};

} // namespace

LoweredPass lower(const Step &step, Pass pass, const Layer &sizes, int layer, int side,
                  const DirectionLayout &layout, const Weights &weights) {
    return Lowering(step, pass, sizes, layer, side, layout, weights).run();
}

} // namespace rnnc::opencl
