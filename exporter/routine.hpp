// A straight list of calls. Their tensors lie in the caller's scratch, and those that are never
// alive together share its memory.
#pragma once

#include "exporter/kernel.hpp"

namespace rnnc::exporter {

// So many elements, from the first moment to the last.
struct Tenant {
    int64_t count;
    size_t first;
    size_t last;
    int64_t offset = 0;
};
// Gives each its offset, and returns the elements that all need. Unlike an engine's plan it pads
// nothing, and takes its time: the largest are placed first.
int64_t place_tenants(std::span<Tenant> tenants);

// In elements.
struct ScratchSizes {
    int64_t numbers = 0;
    int64_t integers = 0;
};

class Routine {
public:
    // The note becomes a comment. With a condition, the call is made only if that holds.
    void add(KernelCall call, std::string note = "", std::string condition = "");
    bool may_fail() const;
    // The sizes grow to what these calls need.
    void place(ScratchSizes &sizes);
    // Once it is placed: the bodies of functions to call in turn, each of which may return a
    // status. In one long function a compiler would keep many addresses on the stack.
    std::vector<std::string> bodies(const std::string &status_type) const;

private:
    struct Statement {
        bool may_fail() const { return call.may_fail; }

        KernelCall call;
        std::string note;
        std::string condition;
    };

    int64_t place_blocks(bool of_integers, const std::string &array);

    std::vector<Statement> statements_;
};

} // namespace rnnc::exporter
