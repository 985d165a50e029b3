// `rnn generate`. It answers in the form of its prompt: text that goes on from it, or the new ids.
#include "port_arguments.hpp"
#include "vocabulary.hpp"

#include <iostream>

namespace {

std::vector<int32_t> parse_ids(std::string text) {
    std::ranges::replace(text, ',', ' ');
    std::istringstream words(text);
    std::vector<int32_t> ids;
    for (std::string word; words >> word;) {
        const std::optional<int32_t> id = rnnc::parse_number<int32_t>(word);
        if (!id) fail("--tokens has ", in_quotes(word), "; expected a token id");
        ids.push_back(*id);
    }
    return ids;
}

// The library would give advice for a program of one's own.
void check_ports(const rnn::Model &model) {
    if (model.is_chain() && !has_carried(model.inputs())) return;
    Ports inputs = model.inputs();
    std::erase_if(inputs, [](const rnn::Port &port) { return port.carried_with.has_value(); });
    if (inputs.size() > 1)
        fail("the model has the inputs ", listing(inputs),
             ", and this command gives it only tokens. Pass --carry for its states, "
             "as `rnn info` suggests; a model that needs more generates through the library");
    if (has_step_axis(inputs)) return;
    const auto is_several = [](int64_t size) { return size > 1; };
    if (!has_carried(model.inputs()) ||
        (!inputs.empty() &&
         std::ranges::any_of(inputs[0].shape.value_or(std::vector<int64_t>()), is_several)))
        fail("the model does not run a token at a time; pass --step-axis, as `rnn info` suggests");
}

class Printer {
public:
    Printer(const Vocabulary *vocabulary, int32_t stop_token)
        : vocabulary_(vocabulary), stop_token_(stop_token) {}

    void start(std::span<const int32_t> prompt) {
        for (const int32_t token : vocabulary_ != nullptr ? prompt : prompt.first(0)) print(token);
    }
    // Text ends before the stop token, and ids with it.
    void add(std::span<const int32_t> tokens) {
        for (const int32_t token : tokens)
            if (vocabulary_ == nullptr || token != stop_token_) print(token);
        if (!std::cout.flush()) fail("cannot write to standard output");
    }
    void end() {
        std::cout << '\n';
        is_first_ = true;
    }

private:
    void print(int32_t token) {
        const bool is_first = std::exchange(is_first_, false);
        std::cout << (vocabulary_ != nullptr ? vocabulary_->text_of(token, is_first)
                                             : rnnc::concat(is_first ? "" : " ", token));
    }

    const Vocabulary *vocabulary_;
    int32_t stop_token_;
    bool is_first_ = true;
};

// In pieces, so that the text appears as it is drawn, and takes no memory.
void sample(rnn::Session &session, std::vector<int32_t> prompt, int64_t length, int32_t stop_token,
            Printer &printer) {
    std::array<int32_t, 32> piece{};
    for (int64_t done = 0; done < length && (done == 0 || prompt.back() != stop_token);) {
        const std::span tokens =
            std::span(piece).first(std::min<int64_t>(piece.size(), length - done));
        const int64_t count =
            session.generate(prompt, tokens, stop_token,
                             done != 0 ? rnn::CallFlags::continue_ : rnn::CallFlags::none);
        if (done == 0) printer.start(prompt);
        printer.add(tokens.first(count));
        prompt = {tokens[count - 1]};
        done += count;
    }
    printer.end();
}

} // namespace

void generate_tokens(const ModelArguments &model_arguments, const PlanArguments &plan,
                     const GenerateArguments &arguments) {
    const rnn::Model model = model_arguments.load();
    check_ports(model);
    const Vocabulary vocabulary(model);
    const std::vector<int32_t> prompt =
        arguments.prompt ? vocabulary.tokens_of(*arguments.prompt) : parse_ids(arguments.tokens);
    if (prompt.empty()) fail("the model needs a token to start from; pass --prompt or --tokens");
    int32_t stop_token = arguments.stop_token;
    if (arguments.stop) {
        const std::vector<int32_t> tokens = vocabulary.tokens_of(*arguments.stop);
        if (tokens.size() != 1)
            fail("--stop is ", in_quotes(*arguments.stop), ", which is ",
                 rnnc::counted(std::ssize(tokens), "token"), "; expected one");
        stop_token = tokens.front();
    }
    rnn::Session session(plan.compile(model));
    Printer printer(arguments.prompt ? &vocabulary : nullptr, stop_token);
    if (arguments.beam == 0) {
        session.set_sampling(arguments.sampling);
        for (size_t result = 0; result < arguments.results; ++result)
            sample(session, prompt, arguments.length, stop_token, printer);
        return;
    }
    if (static_cast<int64_t>(arguments.results) > arguments.beam)
        fail("--results is ", arguments.results, ", but --beam keeps only ", arguments.beam);
    for (const rnn::Hypothesis &found : session.beam_search(
             prompt, arguments.length,
             {arguments.beam, arguments.results, stop_token, arguments.length_penalty})) {
        printer.start(prompt);
        printer.add(found.tokens);
        printer.end();
    }
}
