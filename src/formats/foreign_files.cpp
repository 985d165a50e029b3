#include "formats/file_ends.hpp"
#include "formats/readers.hpp"

#include <protozero/varint.hpp>

#include <algorithm>

namespace rnnc {
namespace {

using namespace std::string_view_literals;

constexpr const char *fetch_advice = "copy or download the model again";
constexpr const char *input_advice = "it may be a model's input, but it is no model";
constexpr const char *unpack_advice = "unpack it first";
constexpr const char *convert_advice =
    "`rnn convert`, or Model.load and save in Python, makes of it a file that loads here";
constexpr const char *tensorflow_advice =
    "restore the model in TensorFlow, and save it as a .keras or .h5 file, or export it with "
    "tf2onnx, as docs/bring-your-model.md shows";
// These are compiled for one runtime, and no tool turns them back into recurrent ONNX nodes.
constexpr const char *origin_advice =
    "go back to the model that it was converted from, and export that as ONNX or as a state dict "
    "in safetensors, as docs/bring-your-model.md shows";

struct ForeignKind {
    size_t offset;
    std::string_view signature;
    std::string_view mark; // anywhere near either end of the file
    const char *what;
    const char *advice;
};

// The first that fits is taken. A zip archive ends with the names of its files.
constexpr auto foreign_kinds = std::to_array<ForeignKind>({
    {0, "PK\3\4", "/constants.pkl", "a TorchScript module", convert_advice},
    {0, "PK\3\4", "/archive_format", "a program from torch.export",
     "in Python, safetensors.torch.save_file(torch.export.load(path).state_dict, new_path) keeps "
     "its weights; or export its module as ONNX"},
    {0, "PK\3\4", "/data.pkl", "a PyTorch pickle from torch.save", convert_advice},
    {0, "PK\3\4", "model.weights.", "a Keras model", convert_advice},
    {0, "PK\3\4", ".npy", "NumPy's archive of arrays",
     "if they have the names of a PyTorch state dict, "
     "safetensors.numpy.save_file(dict(numpy.load(path)), new_path) converts it; else pass them to "
     "rnn_model_set_weights"},
    {0, "PK\3\4", "", "a zip archive", unpack_advice},
    {2, torch_magic_number, "", "a PyTorch pickle from an old torch.save", convert_advice},
    {11, torch_magic_number, "", "a PyTorch pickle from an old torch.save", convert_advice},
    {0, "\x89HDF", "", "an HDF5 file, as from Keras", convert_advice},
    {4, "TFL3", "", "a TensorFlow Lite (LiteRT) model", origin_advice},
    {4, "ORTM", "", "a model in ONNX Runtime's own format (.ort)",
     "load the .onnx file that it was converted from"},
    {4, "ET12", "", "an ExecuTorch program", origin_advice},
    {0, "GGUF", "", "a GGUF model", origin_advice},
    {0, "version https://git-lfs", "", "a Git LFS pointer", "fetch the model with `git lfs pull`"},
    {0, "model_checkpoint_path:", "", "a list of TensorFlow checkpoints", tensorflow_advice},
    {0, "ir_version:", "", "ONNX as text",
     "in Python, onnx.save(onnx.load(path, \"textproto\"), \"model.onnx\") converts it"},

    {0, "\x93NUMPY", "", "a NumPy array", input_advice},
    {8, "WAVE", "", "WAV audio", input_advice},
    {8, "AIF", "FORM", "AIFF audio", input_advice},
    {0, "fLaC", "", "FLAC audio", input_advice},
    {0, "OggS", "", "Ogg audio", input_advice},
    {0, "ID3", "", "MP3 audio", input_advice},
    {0, "\xff\xfb", "", "MP3 audio", input_advice},
    {0, "\xff\xf3", "", "MP3 audio", input_advice},
    {4, "ftyp", "", "MP4 audio or video", input_advice},

    {0, "\x1f\x8b\b", "", "compressed with gzip", unpack_advice},
    {0, "BZh", "", "compressed with bzip2", unpack_advice},
    {0, "\3757zXZ", "", "compressed with xz", unpack_advice},
    {0, "\x28\xb5\x2f\xfd", "", "compressed with zstd", unpack_advice},
    {257, "ustar", "", "a tar archive", unpack_advice},

    {0, "", "\x57\xfb\x80\x8b\x24\x75\x47\xdb", "the index of a TensorFlow checkpoint",
     tensorflow_advice},
    {0, "", ".ATTRIBUTES/VARIABLE_VALUE", "the data of a TensorFlow checkpoint", tensorflow_advice},
    {0, "\n", "\x12\vPlaceholder", "a TensorFlow graph", tensorflow_advice},

    {0, "<", "<net ", "an OpenVINO model", origin_advice},
    {0, "<?xml", "", "XML, as a server's error is", fetch_advice},
    {0, "<", "", "a web page", fetch_advice},

    {0, "{", "\"weight_map\"", "the index of a state dict in shards",
     "in Python, join what safetensors.torch.load_file gives for each shard in one dict, and pass "
     "that to save_file"},
    {0, "{", "\"state_dict\"", "a PyTorch state dict as JSON",
     "in Python, make a tensor of each list in its state_dict, and pass them to "
     "safetensors.torch.save_file"},
    {0, "{", "\"weightsManifest\"", "a TensorFlow.js model", origin_advice},
    {0, "{", "\"itemInfoEntries\"", "the manifest of a Core ML package", origin_advice},
    {0, "{", "\"class_name\"", "the description of a Keras model, without weights",
     "in Keras, give it to model_from_json, call load_weights, and save the whole model"},
    {0, "{", "\"ir_version\"", "ONNX as JSON",
     "in Python, onnx.save(onnx.load(path, \"json\"), \"model.onnx\") converts it"},
    {0, "{", "", "JSON text",
     "if it describes a model, load the .onnx or .safetensors file that it came with; if it holds "
     "weights, pass them to rnn_model_set_weights"},
});

[[noreturn]] void refuse_kind(const char *what, const char *advice) {
    fail(RNN_BAD_FILE, "the file is neither ONNX nor safetensors, but ", what, "; ", advice);
}

// A table may have a heading, and columns of names or dates.
bool is_table(std::string_view text) {
    const std::vector<std::string_view> lines = split(text, '\n');
    const auto has_numbers = [](std::string_view line) {
        return 4 * std::ranges::count_if(line,
                                         [](char each) { return each >= '0' && each <= '9'; }) >
               std::ssize(line);
    };
    return 2 * std::ranges::count_if(lines, has_numbers) >=
           std::max<int64_t>(std::ssize(lines) - std::ranges::count(lines, ""sv), 1);
}

} // namespace

// All three start with a version. ONNX's second field is the name of its producer, and theirs is a
// message, which in a SavedModel is all the rest of the file, or is followed by more of its kind.
void check_not_foreign_protobuf(const Source &source) {
    const std::string head = source.text(0, std::min<int64_t>(source.size, 16));
    if (head.size() < 16 || head[2] != '\x12') return;
    const char *next = &head[3];
    uint64_t size = 0;
    try {
        size = protozero::decode_varint(&next, &head.back());
    } catch (const protozero::exception &) {
        return; // the reader of ONNX reports the damage
    }
    if (size == 0 || (*next != '\n' && *next != '\xa2')) return;
    const int64_t start = next - head.data();
    if (size >= static_cast<uint64_t>(source.size - start) ||
        source.text(start + static_cast<int64_t>(size), 1) == "\x12")
        refuse_kind("a TensorFlow SavedModel", tensorflow_advice);
    refuse_kind("a Core ML model", origin_advice);
}

void refuse_foreign_file(const Source &source) {
    if (source.size == 0) fail(RNN_BAD_FILE, "the file is empty; ", fetch_advice);
    const FileEnds ends(source);
    const bool is_plain_text = ends.are_text();
    const std::string_view start = ends.start();
    for (const ForeignKind &kind : foreign_kinds) {
        if ((kind.signature == "{" || kind.signature == "<") && !is_plain_text) continue;
        if (start.substr(std::min(kind.offset, start.size())).starts_with(kind.signature) &&
            ends.hold(kind.mark))
            refuse_kind(kind.what, kind.advice);
    }
    if (is_plain_text && source.size > 2 && is_table(start))
        refuse_kind("a table of numbers as text", input_advice);
    if (source.size <= static_cast<int64_t>(sizeof(uint64_t)))
        fail(RNN_BAD_FILE, "the file is cut off after ", counted(source.size, "byte"), "; ",
             fetch_advice);
    if (ends.head[0] == '\x80' && ends.head[1] >= 2 && ends.head[1] <= 5 &&
        ends.tail.ends_with('.'))
        refuse_kind("a Python pickle",
                    "in Python, unpickle it, and pass a PyTorch state dict to "
                    "safetensors.torch.save_file, or other arrays to rnn_model_set_weights");
    fail(RNN_BAD_FILE, "the file is neither ONNX nor safetensors",
         is_plain_text ? ""
                       : ". If it holds bare weights, as ONNX's external data and OpenVINO's .bin "
                         "do, give the model that it came with",
         ". docs/bring-your-model.md lists the files that can be read");
}

} // namespace rnnc
