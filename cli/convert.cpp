#include "commands.hpp"

#include <filesystem>

void convert_model(const ModelArguments &model_arguments, const ConvertArguments &convert) {
    const Owned<rnn_model> model = load_model(model_arguments);
    std::error_code absent;
    if (!model_arguments.selection.empty() &&
        std::filesystem::equivalent(model_arguments.path, convert.output, absent))
        fail("writing a selection over its own file would lose the other modules; name a new file");
    set_metadata(model, convert.metadata);
    check(rnn_model_save(model.get(), convert.output.c_str()));
}
