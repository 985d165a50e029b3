#include "formats/safetensors.hpp"

#include "base/sizes.hpp"

#include <nlohmann/json.hpp>

namespace rnnc {
namespace {

constexpr std::string_view metadata_key = "__metadata__";
constexpr size_t max_dimensions = 16;

void check_entry_count(const SafetensorsHeader &header) {
    check_size("the number of tensors and metadata keys",
               std::ssize(header.tensors) + std::ssize(header.metadata), 0, 65535);
}

// Takes the header event by event and stops at the first that has no place in it. A document tree
// would let a few megabytes of brackets ask for a gigabyte, and would hide repeated keys.
class HeaderReader final : public nlohmann::json_sax<nlohmann::json> {
public:
    SafetensorsHeader header;

    bool start_object(size_t /*size*/) override {
        if (level_ == Level::outside) return enter(Level::names);
        if (level_ != Level::names) refuse("an object");
        if (name_ == metadata_key) return enter(Level::metadata);
        const auto [entry, is_new] = header.tensors.try_emplace(name_);
        if (!is_new) fail(RNN_BAD_FILE, "the header lists tensor ", in_quotes(name_), " twice");
        tensor_ = &entry->second;
        return enter(Level::fields);
    }
    bool end_object() override {
        return enter(level_ == Level::names ? Level::outside : Level::names);
    }

    bool key(std::string &key) override {
        check_entry_count(header);
        (level_ == Level::names ? name_ : field_) = key;
        return true;
    }

    bool start_array(size_t /*size*/) override {
        if (level_ != Level::fields || (field_ != "shape" && field_ != "data_offsets"))
            refuse("a list");
        numbers_ = field_ == "shape" ? &tensor_->shape : &tensor_->offsets;
        return enter(Level::numbers);
    }
    bool end_array() override { return enter(Level::fields); }

    bool number_unsigned(uint64_t number) override {
        if (level_ != Level::numbers) refuse("a number");
        if (number > max_elements) refuse("an impossibly large size");
        if (numbers_->size() == max_dimensions) refuse("too long a list");
        numbers_->push_back(static_cast<int64_t>(number));
        return true;
    }

    bool string(std::string &text) override {
        if (level_ == Level::fields && field_ == "dtype") {
            tensor_->type = text;
        } else if (level_ != Level::metadata) {
            refuse("text");
        } else if (!header.metadata.try_emplace(field_, std::move(text)).second) {
            fail(RNN_BAD_FILE, "the header lists metadata ", in_quotes(field_), " twice");
        }
        return true;
    }

    bool null() override {
        if (level_ != Level::names || name_ != metadata_key) refuse("null");
        return true;
    }
    bool boolean(bool /*value*/) override { refuse("a boolean"); }
    bool number_integer(int64_t /*number*/) override { refuse("a negative number"); }
    bool number_float(double /*number*/, const std::string & /*text*/) override {
        refuse("a number that is no size");
    }
    bool binary(binary_t & /*bytes*/) override { refuse("binary data"); }
    bool parse_error(size_t position, const std::string & /*token*/,
                     const nlohmann::json::exception & /*error*/) override {
        fail(RNN_BAD_FILE, "the header is damaged: its JSON breaks off at byte ", position);
    }

private:
    enum class Level { outside, names, metadata, fields, numbers };

    bool enter(Level level) {
        level_ = level;
        return true;
    }
    [[noreturn]] void refuse(const char *found) const {
        fail(RNN_BAD_FILE, "the header is damaged: entry ", in_quotes(name_), " has ", found,
             level_ > Level::names ? concat(" under ", in_quotes(field_)) : "");
    }

    Level level_ = Level::outside;
    std::string name_;
    std::string field_;
    TensorEntry *tensor_ = nullptr;
    std::vector<int64_t> *numbers_ = nullptr;
};

} // namespace

SafetensorsHeader parse_header(std::string_view text) {
    HeaderReader reader;
    // As the base class, so that this and json.cpp share the parser's code.
    nlohmann::json::sax_parse(text, static_cast<nlohmann::json_sax<nlohmann::json> *>(&reader));
    check_entry_count(reader.header);
    return std::move(reader.header);
}

std::string print_header(const SafetensorsHeader &header) {
    check_entry_count(header);
    // Not as one tree, since its destructor would allocate, and end the process if it could not.
    const auto member = [](std::string_view key, const std::string &value) {
        return concat(nlohmann::json(key).dump(), ":", value);
    };
    std::vector<std::string> metadata;
    for (const auto &[key, value] : header.metadata)
        metadata.push_back(member(key, nlohmann::json(value).dump()));
    std::vector members{member(metadata_key, concat("{", join(metadata, ","), "}"))};
    for (const auto &[name, tensor] : header.tensors)
        members.push_back(
            member(name, concat(R"({"data_offsets":[)", join(tensor.offsets, ","), R"(],"dtype":")",
                                tensor.type, R"(","shape":[)", join(tensor.shape, ","), "]}")));
    return concat("{", join(members, ","), "}");
}

} // namespace rnnc
