// What the caller of the exported code sees: its names, its two structs, and the header.
#pragma once

#include "exporter/c_text.hpp"
#include "exporter/lowered_model.hpp"

namespace rnnc::exporter {

// In which the caller has a port's elements.
CType port_type(graph::DataType type);

// A struct of numbers and arrays, whose size is the same on any processor that aligns int64_t.
class Record {
public:
    // Without a count it is no array.
    void add(CType type, const std::string &name, std::optional<int64_t> count,
             const std::string &note = "");
    int64_t bytes() const;
    int64_t alignment() const;
    void print(Code &code, const std::string &name) const;

private:
    struct Member {
        CType type;
        std::string declaration;
        int64_t count;
        std::string note;
    };

    std::vector<Member> members_; // the widest first, so that there is no padding between them
};

class Interface {
public:
    Interface(const LoweredModel &model, std::string name);

    // "vad_run" for "run".
    std::string named(std::string_view ending) const { return concat(name_, "_", ending); }
    std::string macro_prefix() const { return in_capitals(named("")); }

    // Those of run, or of flush, which lacks the inputs with steps and the outputs without.
    struct Parameter {
        std::string name;
        std::string declaration;
        bool is_for_flush;
    };
    std::vector<Parameter> parameters() const;
    std::string signature(bool of_flush) const;

    // Once the structs are complete.
    std::string header() const;
    std::vector<std::string> describe_arguments() const;

    // For each port: that of its parameter, or for a carried input, of its member of the state.
    std::vector<std::string> input_names;
    std::vector<std::string> output_names;
    Record state;
    Record scratch;

private:
    struct Array {
        std::string name;
        std::string description;
        int64_t count;
    };
    std::vector<Array> arrays() const;
    void print_sizes(Code &code) const;
    void print_functions(Code &code) const;

    const LoweredModel &model_;
    std::string name_;
};

} // namespace rnnc::exporter
