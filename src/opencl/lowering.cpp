#include "opencl/lowering.hpp"

#include "expr/printer.hpp"
#include "opencl/sources.hpp"

#include <set>
#include <utility>

namespace rnnc::opencl {
namespace {

// In the order in which they lie in their matrices.
Sum sorted(Sum terms) {
    std::ranges::sort(terms, {}, &Term::matrix);
    return terms;
}

bool takes_in(const Product &product, const Term &term) {
    const Term &first = product.first;
    if (first.matrix.entry != term.matrix.entry || first.is_transposed != term.is_transposed)
        return false;
    if (!term.is_transposed) return first.source == term.source;
    const int64_t gate = term.matrix.block - product.gates.first;
    return gate >= 0 && gate <= product.gates.size() &&
           term.source == View{first.source.value, first.source.part + static_cast<int>(gate)};
}

// Widens one of the products to take in the term, or adds one.
void add_term(std::vector<Product> &products, const Term &term) {
    const int64_t gate = term.matrix.block;
    const auto product =
        std::ranges::find_if(products, [&](const Product &each) { return takes_in(each, term); });
    if (product == products.end()) return products.push_back({term, {gate, gate + 1}});
    product->gates = {std::min(product->gates.first, gate),
                      std::max(product->gates.last, gate + 1)};
}

class Lowering {
public:
    Lowering(const Program &program, const Layout &layout, const Weights &weights,
             const Recurrence *recurrence, Columns sums)
        : program_(program), layout_(layout), weights_(weights), recurrence_(recurrence),
          sums_(sums) {}

    LoweredStages run(std::span<const Stage> stages) && {
        std::set<ValueId> written;
        for (const Stage &stage : stages)
            for (const Stage::Output &output : stage.outputs) written.insert(output.view.value);
        std::vector<std::vector<Product>> in_step(stages.size());
        for (size_t index = 0; index < stages.size(); ++index)
            for (const Stage::Input &input : stages[index].inputs)
                if (const Sum *terms = std::get_if<Sum>(&input))
                    for (const Term &term : sorted(*terms))
                        add_term(recurrence_ != nullptr && written.contains(term.source.value)
                                     ? in_step[index]
                                     : result_.hoisted,
                                 term);
        for (Product &product : result_.hoisted) take_sums(product);
        start_table();
        for (const std::vector<Product> &products : in_step) {
            if (products.empty()) sources_.emplace_back();
            for (const Product &product : products)
                sources_.push_back(place_of(product.first.source, product.shape(program_).depth));
        }
        for (size_t index = 0; index < stages.size(); ++index)
            add_stage(stages[index], std::move(in_step[index]));
        result_.posts_all = posts_all();
        return std::move(result_);
    }

private:
    // Some columns of a value.
    struct Place {
        bool overlaps(const Place &other) const {
            return value == other.value && columns.first < other.columns.last &&
                   other.columns.first < columns.last;
        }

        ValueId value = no_value;
        Range columns{};
    };
    // Of a printed stage, in which each unit touches its own column. A broadcast has one for all.
    struct Access {
        Place place;
        size_t stage;
        enum { reads, writes, adds, broadcasts } kind;
    };

    Place place_of(View view, int64_t width) const {
        const int64_t offset = layout_.columns_of(view).offset;
        return {view.value, {offset, offset + width}};
    }
    void note(View view, decltype(Access::kind) kind) {
        accesses_.push_back(
            {place_of(view, program_.width_of(view)), result_.stages.size() - 1, kind});
    }

    // Each column of a source is written once a step: before the product, unless it is the state's.
    bool is_posted(size_t stage) const {
        const Place &source = sources_[stage];
        std::vector<int> posts(source.columns.size());
        for (const auto &[place, writer, kind] : accesses_) {
            if (kind == Access::reads || kind == Access::broadcasts || !place.overlaps(source))
                continue;
            if (kind == Access::adds || (writer >= stage) != result_.stages[stage].is_carried ||
                place.columns.first < source.columns.first ||
                place.columns.last > source.columns.last)
                return false;
            for (int64_t column = place.columns.first; column < place.columns.last; ++column)
                ++posts[column - source.columns.first];
        }
        return std::ranges::count(posts, 1) == std::ssize(posts);
    }

    bool posts_all() const {
        for (const Access &one : accesses_)
            for (const Access &other : accesses_)
                if ((one.kind == Access::writes || one.kind == Access::adds) &&
                    one.place.overlaps(other.place) &&
                    (other.kind == Access::broadcasts ||
                     one.place.columns.first != other.place.columns.first ||
                     one.place.columns.last != other.place.columns.last))
                    return false;
        for (size_t stage = 0; stage < sources_.size(); ++stage)
            if (!is_posted(stage)) return false;
        return true;
    }

    int64_t start_of(const Product &product) const {
        const PackedMatrix &matrix = weights_.matrix(product.first.matrix.entry);
        return product.first.is_transposed ? matrix.by_unit : matrix.by_depth;
    }

    void take_sums(Product &product) {
        const ProductShape shape = product.shape(program_);
        product.first_sum = sums_.offset + result_.sums_width;
        result_.sums_width += shape.units * shape.gates;
    }

    // As kernels/stage_job.cl names its first entries.
    void start_table() {
        const bool is_scan = recurrence_ != nullptr;
        entry(int64_t{is_scan && recurrence_->reverse});
        entry(is_scan ? layout_.columns_of({recurrence_->state}).stride / 2 : 0);
    }

    std::string entry(int64_t value) {
        result_.table.push_back(static_cast<int32_t>(value));
        return concat("ENTRY(", result_.table.size() - 1, ")");
    }
    std::string index(std::string_view row, Columns columns) {
        const std::string stride = entry(columns.stride);
        return concat(row, " * ", stride, " + ", entry(columns.offset));
    }

    bool is_state(View view) const {
        return recurrence_ != nullptr && view.value == recurrence_->state;
    }
    bool is_by_row(View view) const {
        return is_state(view) || program_.values[view.value].rows == Rows::step;
    }

    // A state's copy is that of so many steps later.
    std::string buffer_of(View view, int steps_later = 0) {
        std::vector<ValueId> &operands = result_.operands;
        const size_t operand = std::ranges::find(operands, view.value) - operands.begin();
        if (operand == max_operands)
            fail(RNN_UNSUPPORTED, "on OpenCL a stage, or a recurrence, may use ", max_operands,
                 " values at most");
        if (operand == operands.size()) operands.push_back(view.value);
        const std::string name = concat("job->value", operand);
        return is_state(view) ? concat("state_copy(job, ", name, ", ", steps_later, ")") : name;
    }
    std::string element(View view, const char *unit = " + unit", int steps_later = 0) {
        const std::string buffer = buffer_of(view, steps_later);
        return concat(buffer, "[",
                      index(is_by_row(view) ? "row" : "position", layout_.columns_of(view)), unit,
                      "]");
    }
    std::string sum_element(const Product &product, int64_t gate) {
        return concat("job->sums[",
                      index("position", {sums_.stride,
                                         product.first_sum + gate * product.shape(program_).units}),
                      " + unit]");
    }

    // A stage of a step that has no product gets one without depth.
    void start_stage(const Product *product, int64_t units) {
        const ProductShape shape =
            product != nullptr ? product->shape(program_) : ProductShape{units, 1, 0};
        result_.stages.push_back(
            {"", shape, product != nullptr && is_state(product->first.source)});
        if (recurrence_ == nullptr) return;
        std::string source = "job->numbers";
        std::string start = "-1";
        PackedMatrix packed{.biases = weights_.zeros, .code_values = weights_.zeros};
        int64_t first_weight = 0;
        int64_t weight_step = 0;
        if (product != nullptr) {
            const auto &[view, matrix, bias, is_transposed] = product->first;
            const WeightShape &own = program_.weights[matrix.entry].shape;
            const int64_t first_unit = product->gates.first * own.rows;
            source = buffer_of(view);
            start =
                index(is_by_row(view) ? "row" : "position_of(job, row)", layout_.columns_of(view));
            if (!is_transposed) packed = weights_.matrix(matrix.entry).from_unit(first_unit);
            first_weight = start_of(*product) + first_unit * (is_transposed ? own.columns : 1);
            weight_step = is_transposed ? own.columns : own.all_rows();
        }
        const std::array fields{source,
                                "job->numbers + " + entry(packed.biases),
                                "job->numbers + " + entry(packed.code_values),
                                std::string("1"),
                                entry(first_weight),
                                entry(weight_step),
                                std::string("job->extent.batch"),
                                entry(shape.units),
                                entry(shape.depth),
                                entry(shape.part_depth()),
                                entry(shape.part_bits())};
        result_.stages.back().text = concat(
            "INLINE Product STAGE(product)(const Job *job) {\n    const Product product = {",
            join(fields, ", "),
            "};\n    return product;\n}\nINLINE int STAGE(source_start)(const Job *job, int row) { "
            "return ",
            start, "; }\n");
    }

    // `own` are the stage's products within the step, of which the kernel has taken the last.
    std::string read(const Sum &terms, const std::vector<Product> &own) {
        std::vector<std::string> addends;
        for (const Term &term : terms) {
            const auto has_term = [&](const Product &each) {
                return takes_in(each, term) && term.matrix.block < each.gates.last;
            };
            auto product = std::ranges::find_if(own, has_term);
            const bool is_at_hand = product != own.end() && product + 1 == own.end();
            if (product == own.end()) product = std::ranges::find_if(result_.hoisted, has_term);
            const int64_t gate = term.matrix.block - product->gates.first;
            if (term.is_transposed && gate != 0) continue;
            addends.push_back(is_at_hand ? concat("products[", gate, "]")
                                         : fetched(sum_element(*product, gate)));
        }
        return addends.empty() ? "0" : join(addends, " + ");
    }

    // In a row's padding its states stand still, and all else is 0.
    std::string write(const Stage::Output &output, const std::string &value) {
        note(output.view, output.adds ? Access::adds : Access::writes);
        const std::string place = element(output.view, " + unit", 1);
        std::string text = concat("    result = active ? flushed(", value,
                                  ") : ", is_state(output.view) ? element(output.view) : "0",
                                  ";\n    ", place, output.adds ? " += " : " = ", "result;\n");
        const Place &own = accesses_.back().place;
        for (size_t stage = 0; stage < sources_.size(); ++stage)
            if (own.overlaps(sources_[stage]))
                text += concat("    POST(", stage, ", ",
                               entry(own.columns.first - sources_[stage].columns.first),
                               " + unit, result);\n");
        return text;
    }

    // The reading of a stage's inputs is a function of its own, so that a kernel can start it
    // early.
    std::string fetched(const std::string &element) {
        fetches_.push_back(concat("    inputs[", fetches_.size(), "] = ", element, ";\n"));
        return concat("inputs[", fetches_.size() - 1, "]");
    }
    void end_stage(const std::string &statements) {
        constexpr const char *position = "    const int position = position_of(job, row);\n";
        result_.stages.back().text +=
            concat("enum { STAGE(input_count) = ", std::max<size_t>(fetches_.size(), 1), " };\n",
                   "INLINE void STAGE(fetch)(const Job *job, int row, int unit, float *inputs) {\n",
                   position, join(fetches_, ""), "}\n",
                   "INLINE void STAGE(conclude)(const Job *job, int row, int unit, "
                   "const float *inputs, const float *products) {\n",
                   position, "    const bool active = is_active(job, row);\n    float result;\n",
                   statements, "}\n");
        fetches_.clear();
    }

    void add_stage(const Stage &stage, std::vector<Product> products) {
        for (size_t index = 0; index + 1 < products.size(); ++index) {
            take_sums(products[index]);
            start_stage(&products[index], stage.unit_count);
            std::string text;
            for (int64_t gate = 0; gate < result_.stages.back().shape.gates; ++gate)
                text += concat("    ", sum_element(products[index], gate), " = products[", gate,
                               "];\n");
            end_stage(text);
        }

        start_stage(products.empty() ? nullptr : &products.back(), stage.unit_count);
        const Overloaded print_input{
            [&](const Sum &terms) { return read(terms, products); },
            [&](View view) {
                note(view, Access::reads);
                return fetched(element(view));
            },
            [&](Broadcast one) {
                note(one.view, Access::broadcasts);
                return fetched(element(one.view, ""));
            },
            [&](WeightBlock block) {
                const int64_t first =
                    weights_.vector_offset(block.entry) + block.block * stage.unit_count;
                return fetched(concat("job->numbers[", entry(first), " + unit]"));
            }};
        std::vector<std::string> inputs;
        inputs.reserve(stage.inputs.size());
        for (const Stage::Input &input : stage.inputs)
            inputs.push_back(std::visit(print_input, input));
        // In a step a constant from the table would take a register, or a read on the critical
        // path.
        std::string text = print_graph(stage.graph, inputs, [&](float constant) {
            return recurrence_ != nullptr
                       ? exact_literal(constant)
                       : concat("as_float(", entry(std::bit_cast<int32_t>(constant)), ")");
        });
        for (size_t at = 0; at < stage.outputs.size(); ++at)
            text += write(stage.outputs[at], name_of_node(stage.graph.outputs()[at]));
        end_stage(text);
    }

    const Program &program_;
    const Layout &layout_;
    const Weights &weights_;
    const Recurrence *recurrence_;
    Columns sums_;

    std::vector<Place> sources_; // of each printed stage's product
    std::vector<Access> accesses_;
    std::vector<std::string> fetches_; // of the stage at hand
    LoweredStages result_;
};

} // namespace

ProductShape Product::shape(const Program &program) const {
    const WeightShape &matrix = program.weights[first.matrix.entry].shape;
    if (first.is_transposed) return {matrix.columns, 1, gates.size() * matrix.rows};
    return {matrix.rows, gates.size(), matrix.columns};
}

std::string text_of(std::span<const PrintedStage> stages, std::string_view start,
                    std::string_view kernels) {
    std::string text = concat(sources::product, sources::stage_job, start);
    for (size_t index = 0; index < stages.size(); ++index)
        text += concat(define("STAGE(name)", concat("name##_", index)),
                       define("GATES", stages[index].shape.gates), stages[index].text,
                       sources::finish, kernels);
    return text;
}

LoweredStages lower_stages(const Program &program, const Layout &layout, const Weights &weights,
                           std::span<const Stage> stages, const Recurrence *recurrence,
                           Columns sums) {
    return Lowering(program, layout, weights, recurrence, sums).run(stages);
}

} // namespace rnnc::opencl
