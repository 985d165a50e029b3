#include "execution.hpp"
#include "files.hpp"

#include <filesystem>

void convert_model(const ModelArguments &model_arguments, const ConvertArguments &convert,
                   const DeviceName &device) {
    const Owned<rnn_model> model = load_model(model_arguments);
    std::error_code absent;
    const bool in_place = std::filesystem::equivalent(model_arguments.path, convert.output, absent);
    if (in_place && convert.precision != 0 && convert.precision != RNN_F32)
        fail("rounding a model in its own file would lose the exact weights; name a new file");
    if (in_place && !model_arguments.selection.empty())
        fail("writing a selection over its own file would lose the other modules; name a new file");
    if (!convert.overwrite) refuse_to_overwrite(convert.output);
    if (!convert.sample.input.empty()) {
        if (convert.precision != RNN_STATIC_INT8) fail("--sample is for --precision static_int8");
        refuse_to_replace({convert.sample.input}, convert.output);
        calibrate(model, read_input_for(model, convert.sample), device);
    } else if (convert.precision == RNN_STATIC_INT8) {
        fail("--precision static_int8 needs a --sample of input, to find its scales");
    }
    if (convert.precision != 0) check(rnn_model_set_precision(model.get(), convert.precision));
    set_metadata(model, convert.metadata);
    check(rnn_model_save(model.get(), convert.output.c_str()));
}
