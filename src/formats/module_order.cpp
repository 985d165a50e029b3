#include "formats/suggestion.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;

constexpr std::string_view decimal_digits = "0123456789";

bool is_called_embedding(std::string_view name) {
    return has_word(name, {"emb", "embed", "embedding", "embeddings"});
}

// Negative for a name that is usual near the input, and positive for one near the output.
int stage_of(std::string_view name) {
    for (const std::string_view part : split(name, '.')) {
        if (is_called_embedding(part)) return -3;
        if (has_word(part, {"in", "input", "pre", "front", "stem"})) return -2;
        if (has_word(part, {"enc", "encoder"})) return -1;
        if (has_word(part, {"dec", "decoder"})) return 1;
        if (has_word(part, {"out", "output", "head", "classifier"})) return 2;
    }
    return 0;
}

// "layers.2.norm" is "norm" at index 2 of the list "layers.".
struct ListPlace {
    std::string_view list;
    int index;
    std::string_view rest;
};

std::optional<ListPlace> list_place_of(std::string_view name) {
    for (const std::string_view part : split(name, '.'))
        if (const auto index = parse_number<int>(part)) {
            const auto start = static_cast<size_t>(part.data() - name.data());
            return ListPlace{name.substr(0, start), *index, name.substr(start + part.size())};
        }
    return std::nullopt;
}

std::optional<int> number_of(std::string_view name) {
    return parse_number<int>(name.substr(name.find_last_not_of(decimal_digits) + 1));
}

// "bn1" follows "fc1" if no recurrent module has a number, and the last dense one has no norm.
bool norms_follow_dense(const std::vector<const TorchModule *> &modules) {
    int last_norm = -1;
    int last_dense = -1;
    for (const TorchModule *module : modules) {
        const std::optional<int> number = number_of(module->name);
        if (!number) continue;
        if (module->kind == Kind::recurrent) return false;
        int &last = module->is_norm() ? last_norm : last_dense;
        last = std::max(last, *number);
    }
    return last_norm < last_dense;
}

// An nn.Sequential runs by its indices. Elsewhere, recurrent modules usually come before dense
// ones, and "norm1" follows "lstm1".
auto usual_place(const TorchModule &module, const std::set<std::string_view> &recurrent_lists,
                 bool norms_follow_dense) {
    const std::string_view name = module.name;
    const std::optional<int> number = number_of(name);
    const bool follows_dense = norms_follow_dense && module.is_norm() && number;
    const int kind = follows_dense ? 3 : module.is_matrix() ? 2 : module.is_norm() ? 1 : 0;
    if (const auto place = list_place_of(name))
        return std::tuple(stage_of(place->list), !recurrent_lists.contains(place->list),
                          place->list, place->index, stage_of(place->rest), kind);
    return std::tuple(stage_of(name), module.is_matrix() || follows_dense, owner_of(name),
                      number.value_or(kind == 0 ? 0 : INT_MAX), 0, kind);
}

void sort_by_usual_place(std::vector<const TorchModule *> &modules) {
    std::set<std::string_view> recurrent_lists;
    for (const TorchModule *module : modules)
        if (const auto place = list_place_of(module->name);
            place && module->kind == Kind::recurrent)
            recurrent_lists.insert(place->list);
    std::multimap<decltype(usual_place(*modules[0], {}, false)), const TorchModule *> sorted;
    const bool follow_dense = norms_follow_dense(modules);
    for (const TorchModule *module : modules)
        sorted.emplace(usual_place(*module, recurrent_lists, follow_dense), module);
    modules.clear();
    for (const auto &[place, module] : sorted) modules.push_back(module);
}

// Tries the modules in the order given, and stops at the second chain that uses them all.
class OrderSearch {
public:
    explicit OrderSearch(std::vector<const TorchModule *> modules) : unused_(std::move(modules)) {
        for (const TorchModule *module : unused_)
            must_be_first_.push_back(module->kind == Kind::bare_matrix &&
                                     is_called_embedding(parameter_of(module->name)));
        start_with_embeddings(true);
        for (size_t index = 0; index < unused_.size(); ++index) follow(index, false);
        start_with_embeddings(false);
    }

    Orders result() && { return {std::move(found_), budget_ <= 0}; }

private:
    void start_with_embeddings(bool likely) {
        for (size_t index = 0; index < unused_.size(); ++index) {
            const TorchModule &module = *unused_[index];
            const bool is_likely = stage_of(module.name) <= 0 &&
                                   !has_word(module.name, {"fc", "linear", "dense", "proj"}) &&
                                   (index == 0 || !list_place_of(module.name));
            if (module.kind == Kind::bare_matrix && is_likely == likely) follow(index, true);
        }
    }

    void follow(size_t index, bool as_embedding) {
        if (found_.size() == 2 || budget_ <= 0) return;
        budget_ -= std::ssize(unused_);
        chain_.push_back({std::exchange(unused_[index], nullptr), std::nullopt, as_embedding});
        if (chain_.size() == unused_.size()) found_.push_back(chain_);
        for (size_t next = 0; next < unused_.size(); ++next)
            if (unused_[next] != nullptr && !must_be_first_[next] &&
                unused_[next]->input_size == chain_.back().output_size())
                follow(next, false);
        unused_[index] = chain_.back().module;
        chain_.pop_back();
    }

    std::vector<const TorchModule *> unused_;
    std::vector<bool> must_be_first_;
    Chain chain_;
    std::vector<Chain> found_;
    int64_t budget_ = 4'000'000;
};

} // namespace

Orders find_orders(std::vector<const TorchModule *> modules) {
    sort_by_usual_place(modules);
    return OrderSearch(std::move(modules)).result();
}

} // namespace rnnc
