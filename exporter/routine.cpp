#include "exporter/routine.hpp"

#include <algorithm>

namespace rnnc::exporter {

int64_t place_tenants(std::span<Tenant> tenants) {
    std::vector<Tenant *> by_size;
    for (Tenant &tenant : tenants) by_size.push_back(&tenant);
    std::ranges::sort(by_size, {},
                      [](const Tenant *each) { return std::pair(-each->count, each); });
    std::vector<const Tenant *> placed; // in the order of their offsets
    int64_t size = 0;
    for (Tenant *tenant : by_size) {
        tenant->offset = 0;
        for (const Tenant *other : placed) {
            if (other->offset >= tenant->offset + tenant->count) break;
            if (other->first <= tenant->last && tenant->first <= other->last)
                tenant->offset = std::max(tenant->offset, other->offset + other->count);
        }
        placed.insert(std::ranges::upper_bound(placed, tenant->offset, {}, &Tenant::offset),
                      tenant);
        size = std::max(size, tenant->offset + tenant->count);
    }
    return size;
}

void Routine::add(KernelCall call, std::string note, std::string condition) {
    statements_.push_back({std::move(call), std::move(note), std::move(condition)});
}

bool Routine::may_fail() const { return std::ranges::any_of(statements_, &Statement::may_fail); }

int64_t Routine::place_blocks(bool of_integers, const std::string &array) {
    std::vector<Tenant> tenants;
    std::map<const graph::Block *, size_t> tenant_of;
    std::vector<Argument *> pointers;
    for (size_t now = 0; now < statements_.size(); ++now) {
        for (Argument &argument : statements_[now].call.arguments) {
            if (!argument.scratch || argument.scratch->holds_integers != of_integers) continue;
            const auto [known, is_new] =
                tenant_of.try_emplace(argument.scratch.get(), tenants.size());
            if (is_new)
                tenants.push_back({std::max<int64_t>(argument.scratch->count, 1), now, now});
            tenants[known->second].last = now;
            pointers.push_back(&argument);
        }
    }
    const int64_t size = place_tenants(tenants);
    for (Argument *pointer : pointers)
        *pointer = {array, tenants[tenant_of[pointer->scratch.get()]].offset + pointer->offset};
    return size;
}

void Routine::place(ScratchSizes &sizes) {
    sizes.numbers = std::max(sizes.numbers, place_blocks(false, "scratch->numbers"));
    sizes.integers = std::max(sizes.integers, place_blocks(true, "scratch->integers"));
}

std::vector<std::string> Routine::bodies(const std::string &status_type) const {
    constexpr int64_t most_calls = 48;
    const int64_t count = std::max<int64_t>(divide_up(std::ssize(statements_), most_calls), 1);
    std::vector<std::string> texts;
    for (int64_t part = 0; part < count; ++part) {
        const std::span<const Statement> own = share_of(std::span(statements_), part, count);
        Code code(1);
        if (std::ranges::any_of(own, &Statement::may_fail)) code.line("int status;");
        for (const auto &[call, note, condition] : own) {
            if (!note.empty()) code.line(comment(note));
            if (call.may_fail)
                code.line("if ((status = ", call.text(), ") != 0) return (", status_type,
                          ")status;");
            else
                code.line(condition.empty() ? "" : concat("if (", condition, ") "), call.text(),
                          ";");
        }
        texts.push_back(code.text());
    }
    return texts;
}

} // namespace rnnc::exporter
