// One static function of the C file, with the call of it. A kernel gets all its memory through
// pointers, so the same one serves wherever the same work is done.
#pragma once

#include "exporter/source_file.hpp"
#include "expr/graph.hpp"
#include "model/network.hpp"

namespace rnnc::exporter {

// An expression, and mostly a pointer. One into a block of the scratch has no base until its
// Routine has placed that block.
struct Argument {
    Argument(std::string text, int64_t offset = 0) // NOLINT(google-explicit-constructor)
        : base(std::move(text)), offset(offset) {}
    explicit Argument(std::shared_ptr<const graph::Block> scratch) : scratch(std::move(scratch)) {}

    Argument operator+(int64_t further) const;
    Argument operator+(const Index &further) const;
    std::string text() const;
    // For a base that is a name.
    std::string operator[](const Index &index) const {
        return concat(base, "[", index.text(offset), "]");
    }

    std::string base;
    std::shared_ptr<const graph::Block> scratch;
    int64_t offset = 0;
};

inline CType type_of(const graph::Block &block) {
    return block.holds_integers ? int64_type : float_type;
}

struct KernelCall {
    std::string text() const;

    std::string function;
    std::vector<Argument> arguments;
    bool may_fail = false; // it then returns a status
};

// Loops with the variables i0, i1 and so on, or another letter. One of a single turn is left out.
struct Loops {
    void open(Code &code, size_t first, size_t last) const;
    void open(Code &code) const { open(code, 0, sizes.size()); }
    // Over as many of the loops as there are strides.
    Index index(std::span<const int64_t> strides) const;

    graph::Shape sizes;
    char letter = 'i';
};

class Kernel : public Code {
public:
    explicit Kernel(SourceFile &file) : Code(1), file(file) {}

    // Each gives the caller's pointer as the kernel sees it. Those with one base share a parameter.
    Argument reads(const Argument &outer, CType type, const std::string &name);
    Argument writes(const Argument &outer, CType type, const std::string &name);
    // A block of the scratch for this kernel alone.
    Argument temporary(int64_t floats, const std::string &name);

    void fail_if(const std::string &condition, std::string_view status);
    // Prints the graph, asking only for the inputs that it needs. Returns the outputs' variables.
    std::vector<std::string> compute(Graph graph, const std::function<std::string(int)> &input);

    KernelCall finish(std::string_view kind);

    SourceFile &file;

private:
    struct Parameter {
        Argument outer;
        CType type;
        std::string name;
        bool is_written = false;
    };
    Parameter &parameter_for(const Argument &outer, CType type, const std::string &name);

    std::vector<Parameter> parameters_;
    Identifiers names_;
    bool may_fail_ = false;
};

} // namespace rnnc::exporter
