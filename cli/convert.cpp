#include "execution.hpp"
#include "files.hpp"
#include "port_arguments.hpp"

namespace {

// A saved model may be written over itself, to add metadata, since that loses nothing.
void check_in_place(const ModelArguments &model, const ConvertArguments &convert) {
    if (!is_saved_model(model.path))
        fail("converting ", model.path,
             " in its own file would lose the original; name a new file");
    if (convert.precision && convert.precision != rnn::Precision::f32)
        fail("rounding a model in its own file would lose the exact weights; name a new file");
}

} // namespace

void convert_model(const ModelArguments &model_arguments, const ConvertArguments &convert,
                   const PlanArguments &plan) {
    rnn::Model model = model_arguments.load();
    if (is_same_file(model.sources().front().string(), convert.output))
        check_in_place(model_arguments, convert);
    else
        refuse_to_replace(model.sources(), convert.output);
    refuse_to_replace({convert.sample.input, convert.sample.lengths}, convert.output);
    check_model_output(convert.output, convert.overwrite);
    if (convert.precision == rnn::Precision::static_int8) require_chain(model, "static_int8");
    if (!convert.sample.input.empty()) {
        if (convert.precision != rnn::Precision::static_int8)
            fail("--sample is for `--precision static_int8`");
        calibrate(model, read_input(model, convert.sample), plan.device);
    } else if (convert.precision == rnn::Precision::static_int8) {
        fail("--precision static_int8 needs a --sample of input, to find its scales");
    }
    if (convert.precision) model.set_precision(*convert.precision);
    // Axes cannot be taken back, so a file with wrong ones would never run.
    if (has_axes(model.inputs()))
        PlanArguments{.device = {}, .options = plan.options}.compile(model);
    set_metadata(model, convert.metadata);
    model.save(convert.output);
}
