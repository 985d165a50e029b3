#include "api/handles.hpp"
#include "commands.hpp"
#include "readers/readers.hpp"

rnn::Model load_model(const std::string &path, const std::string &selection) {
    FileUnpacker unpacker(path);
    return rnn::Model::adopt(
        new rnn_model{rnnc::importer::load_model_file(path.c_str(), selection, unpacker)});
}
