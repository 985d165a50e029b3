#include "runtime/profile.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace rnnc {
namespace {

std::string column(std::string_view text) {
    constexpr size_t width = 13;
    return concat(std::string(width - std::min(text.size(), width - 1), ' '), text);
}

std::string column(double number, int decimals) {
    std::array<char, 64> digits{};
    const char *end = std::to_chars(digits.data(), digits.data() + digits.size(), number,
                                    std::chars_format::fixed, decimals)
                          .ptr;
    return column({digits.data(), end});
}

} // namespace

Profile::Profile() {
    constexpr int readings = 16;
    for (int64_t reading = 0, before = now_in_nanoseconds(); reading < readings; ++reading) {
        const int64_t now = now_in_nanoseconds();
        clock_nanoseconds_ = std::min(clock_nanoseconds_, now - before);
        before = now;
    }
}

void Profile::enter() {
    if (depth_++ != 0) return;
    ++calls_;
    last_ = now_in_nanoseconds();
}

void Profile::leave() {
    if (depth_ == 1) lap();
    --depth_;
}

void Profile::lap() noexcept {
    lap(
        this, [] { return Work(); }, [] { return "checks, and copies of ports and states"; });
}

Profile::Line &Profile::line_of(const void *key) {
#ifdef RNN_WITHOUT_PROFILES
    __builtin_trap(); // no plan has one, and so the link drops what measures and names the laps
#endif
    if (const auto found = places_.find(key); found != places_.end()) return lines_[found->second];
    lines_.emplace_back();
    places_.emplace(key, lines_.size() - 1);
    return lines_.back();
}

void Profile::add(Line &line, int64_t elapsed, const Work &work) const {
    line.nanoseconds += std::max<int64_t>(elapsed - clock_nanoseconds_, 0);
    line.work.multiply_adds += work.multiply_adds;
    line.work.bytes += work.bytes;
    line.work.threads = std::max(line.work.threads, work.threads);
}

void Profile::restart() {
    lines_.clear();
    places_.clear();
    calls_ = std::min(depth_, 1);
}

const std::string &Profile::take() {
    Line all{concat("all, as the mean of ", counted(calls_, "call")), 0, {}};
    for (const Line &line : lines_) add(all, line.nanoseconds + clock_nanoseconds_, line.work);
    std::string table;
    for (const char *heading : {"microseconds", "percent", "mult-adds", "bytes", "threads"})
        table += column(heading);
    table += "  kernel\n";
    const auto share = [](int64_t part, int64_t whole) {
        return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
    };
    const auto print = [&](const Line &line) {
        table += concat(column(share(line.nanoseconds, 1000 * calls_), 2),
                        column(100 * share(line.nanoseconds, all.nanoseconds), 1),
                        column(share(line.work.multiply_adds, calls_), 0),
                        column(share(line.work.bytes, calls_), 0), column(line.work.threads, 0),
                        "  ", line.title, "\n");
    };
    std::ranges::for_each(lines_, print);
    print(all);
    restart();
    return table_ = std::move(table);
}

} // namespace rnnc
