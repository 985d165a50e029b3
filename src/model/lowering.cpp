#include "model/lowering.hpp"

#include "base/error.hpp"
#include "model/weight_table.hpp"

namespace rnnc {
namespace {

// From here on a layer sees only the steps that the call returns.
View pick(LayerWriter &writer, View output) {
    Value value = writer.program.values[output.value];
    value.rows = Rows::outputs;
    value.picked_from = output.value;
    const View picked{writer.program.add_value(value)};
    writer.emit(Gather{Gather::Index::last_step, output, picked}, When::last_step);
    writer.rows = Rows::outputs;
    for (int part = 0; writer.layer.is_recurrent() && part < writer.layer.direction_count(); ++part)
        writer.emit(Gather{Gather::Index::same,
                           {writer.program.state_of(writer.index, part).value, 0},
                           {picked.value, part}},
                    When::final_state);
    return picked;
}

void drop_out(LayerWriter &writer, View result) {
    int64_t first_unit = 0;
    for (int part = 0; part < std::ssize(writer.program.values[result.value].parts); ++part) {
        const View view{result.value, part};
        writer.emit(RowFunction{.kind = RowFunction::Kind::drop_out,
                                .from = view,
                                .to = view,
                                .first_unit = first_unit},
                    When::with_dropout);
        first_unit += writer.program.width_of(view);
    }
}

void add_more_inputs(LayerWriter &writer, const Structure &structure,
                     std::span<const View> results) {
    for (const int earlier : writer.layer.more_inputs) {
        if (earlier < 0 ? writer.program.takes_tokens : structure.feeds_towers(earlier))
            fail(RNN_INVALID_ARGUMENT, structure.mention(writer.index), " reads ",
                 earlier < 0 ? "token ids" : "the directions that towers keep apart");
        writer.inputs.push_back(results[earlier + 1]);
    }
}

} // namespace

Program lower(const Model &model, Precision precision, bool for_training, bool fast_activations) {
    const Structure &structure = model.structure();
    const WeightTable table(model);
    Program program;
    program.weights = table.list();
    program.takes_tokens = structure.vocabulary_size() != 0;
    program.needs_all_steps = !structure.is_forward_only();
    // The model's input, and then each layer's result.
    std::vector<View> results{{program.add_value({Rows::positions, {structure.input_size}})}};
    program.forward.push_back({Transfer{Port::input, results.front()}, 0, Rows::positions});

    const int scoring_layer = model.ending() == Ending::scores ? -1 : model.last_computing_layer();
    const int64_t first_head_layer = structure.first_head_layer();
    for (int index = 0; index < std::ssize(structure.layers); ++index) {
        const Layer &layer = structure.layers[index];
        LayerWriter writer{program,
                           layer,
                           index,
                           index < first_head_layer ? Rows::positions : Rows::outputs,
                           {results.back()},
                           {},
                           structure.feeds_towers(index),
                           {}};
        if (precision == Precision::static_int8) writer.hidden_coding = model.data_coding();
        add_more_inputs(writer, structure, results);
        for (int direction_index = 0; direction_index < layer.direction_count();
             ++direction_index) {
            CellOptions options = model.parameters(index, direction_index).options;
            options.gate.is_fast = options.candidate.is_fast = options.output.is_fast =
                fast_activations;
            writer.directions.push_back({options, table.entries_of(index, direction_index)});
        }

        const bool is_last = index + 1 == std::ssize(structure.layers);
        writer.shows_scores = for_training && index == scoring_layer;
        View result = layer.op->write(writer);
        if (index + 1 == first_head_layer) result = pick(writer, result);
        if (writer.shows_scores) writer.emit(Transfer{Port::scores, result}, When::with_scores);
        if (layer.op->finish != nullptr) result = layer.op->finish(writer, result);
        if (for_training && structure.has_dropout_after(index)) drop_out(writer, result);
        if (is_last) writer.emit(Transfer{Port::output, result});
        results.push_back(result);
    }
    return program;
}

} // namespace rnnc
