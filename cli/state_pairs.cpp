#include "state_pairs.hpp"

#include "port_arguments.hpp"

#include <algorithm>
#include <set>

namespace {

// A name's words and numbers in lower case, without those that say which end of a call it is on.
// So state and stateN have one stem, as have h0 and hn, or past.3.key and present.3.key.
std::string stem_of(std::string_view name) {
    static const std::set<std::string> ends{"in",      "input", "out",   "output",  "init",
                                            "initial", "last",  "final", "prev",    "next",
                                            "old",     "new",   "past",  "present", "n"};
    std::string stem;
    std::string word;
    const auto end_word = [&] {
        if (!ends.contains(word)) stem += word;
        word.clear();
    };
    for (unsigned char earlier = 0; const unsigned char byte : name) {
        if (std::isalnum(byte) == 0 || (std::isupper(byte) != 0 && std::islower(earlier) != 0))
            end_word();
        if (std::isalnum(byte) != 0) word += static_cast<char>(std::tolower(byte));
        earlier = byte;
    }
    end_word();
    if (stem.size() == 2 && (stem[1] == '0' || stem[1] == 'n')) stem.pop_back();
    return stem;
}

bool names_a_state(const std::string &stem) {
    constexpr std::array words{"state", "hidden", "cell", "cache", "memory"};
    return stem == "h" || stem == "c" || std::ranges::any_of(words, [&](const char *word) {
               return stem.find(word) != std::string::npos;
           });
}

bool could_feed(const rnn::Port &output, const rnn::Port &input) {
    if (output.carried_with || input.carried_with || output.type != input.type) return false;
    return !output.shape || !input.shape ||
           std::ranges::equal(*output.shape, *input.shape, [](int64_t left, int64_t right) {
               return left == right || left == rnn::open_size || right == rnn::open_size;
           });
}

// open_size if there is none.
int64_t width_of(const rnn::Port &port) {
    return port.shape && !port.shape->empty() ? port.shape->back() : rnn::open_size;
}

} // namespace

// The first input and the first output are most often the signal, which may well keep its shape, as
// in a denoiser. So they count only if their names speak of a state.
std::vector<StatePair> likely_states(const rnn::Model &model) {
    Ports inputs = model.inputs();
    Ports outputs = model.outputs();
    std::vector<std::string> output_stems;
    for (const rnn::Port &output : outputs) output_stems.push_back(stem_of(output.name));
    std::vector<StatePair> pairs;
    for (const bool by_name : {true, false}) {
        for (size_t to = 0; to < inputs.size(); ++to) {
            rnn::Port &input = inputs[to];
            const std::string stem = stem_of(input.name);
            for (size_t from = 0; from < outputs.size(); ++from) {
                rnn::Port &output = outputs[from];
                const bool is_alike = by_name ? !stem.empty() && stem == output_stems[from]
                                              : width_of(input) != rnn::open_size &&
                                                    width_of(input) == width_of(output);
                if (!is_alike || !could_feed(output, input)) continue;
                if ((to == 0 || from == 0) && !(by_name && names_a_state(stem))) continue;
                input.carried_with = output.name;
                output.carried_with = input.name;
                pairs.push_back({output.name, input.name});
            }
        }
    }
    return pairs;
}

std::string carry_flags(const std::vector<StatePair> &pairs) {
    std::vector<std::string> flags(pairs.size());
    std::ranges::transform(pairs, flags.begin(), [](const StatePair &pair) {
        return "--carry " + shell_word(pair.output + '=' + pair.input);
    });
    return rnnc::join(flags, " ");
}
