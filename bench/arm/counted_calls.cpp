// An ONNX file on librnn_c or on ONNX Runtime, on one thread, for instruction_counter.c. It takes a
// problem of models.py. Each side reads and writes arrays that stay in place.
#include "rnn_c.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <vector>

namespace {

using Call = std::function<void()>;

struct Array {
    Array(const std::filesystem::path &path, std::string name) : name(std::move(name)) {
        std::ifstream file(path, std::ios::binary);
        std::string header; // one line, after ten bytes of binary
        std::getline(file.ignore(10), header);
        type = header.substr(header.find("': '") + 5, 2);
        std::istringstream sizes(header.substr(header.find('(') + 1));
        for (int64_t size = 0; sizes >> size; sizes.ignore()) shape.push_back(size);
        bytes.assign(std::istreambuf_iterator<char>(file), {});
    }

    std::string name;
    std::string type; // as NumPy's
    std::vector<int64_t> shape;
    std::vector<char> bytes;
};

struct Problem {
    explicit Problem(const std::filesystem::path &folder) {
        std::ifstream file(folder / "settings");
        for (std::string key; file >> key;) std::getline(file.ignore(), settings[key]);
        const auto read = [&](const std::string &side, std::vector<Array> &arrays) {
            std::istringstream names(settings.at(side + "s"));
            for (std::string name; names >> name;)
                arrays.emplace_back(folder / (side + std::to_string(arrays.size()) + ".npy"), name);
        };
        read("input", inputs);
        read("output", outputs);
        std::istringstream pairs(settings.at("carried"));
        for (std::string pair; pairs >> pair;)
            output_of_state[pair.substr(pair.find('=') + 1)] = pair.substr(0, pair.find('='));
    }

    std::map<std::string, std::string> settings;
    std::vector<Array> inputs;
    std::vector<Array> outputs; // but those that are carried
    std::map<std::string, std::string> output_of_state;
};

// Its handles last until the program ends.
Call load_ours(Problem &problem) {
    const auto check = [](rnn_status status) {
        if (status != RNN_OK) throw std::runtime_error(rnn_last_error());
    };
    rnn_engine *engine = nullptr;
    rnn_model *model = nullptr;
    rnn_options *options = nullptr;
    rnn_plan *plan = nullptr;
    rnn_session *session = nullptr;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_model_load(problem.settings.at("model").c_str(), nullptr, &model));
    for (const auto &[state, output] : problem.output_of_state)
        check(rnn_model_carry(model, output.c_str(), state.c_str()));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_THREADS, 1));
    check(rnn_plan_create(engine, model, options, &plan));
    check(rnn_session_create(plan, &session));

    const std::map<std::string, int32_t> types{
        {"f4", RNN_TYPE_F32}, {"i4", RNN_TYPE_S32}, {"i8", RNN_TYPE_S64}, {"b1", RNN_TYPE_BOOL}};
    const auto wrap = [&](Array &array) {
        rnn_tensor *tensor = nullptr;
        check(rnn_tensor_wrap(engine, types.at(array.type), array.shape.data(), nullptr,
                              std::ssize(array.shape), array.bytes.data(),
                              std::ssize(array.bytes) / (array.type[1] - '0'), &tensor));
        return tensor;
    };
    for (Array &input : problem.inputs)
        check(problem.output_of_state.contains(input.name)
                  ? rnn_session_set_carried(session, input.name.c_str(), wrap(input))
                  : rnn_session_bind_input(session, input.name.c_str(), wrap(input)));
    for (Array &output : problem.outputs)
        check(rnn_session_bind_output(session, output.name.c_str(), wrap(output)));
    return [=] { check(rnn_session_run(session, RNN_CONTINUE)); };
}

// Its wheel has no header. Its C API is a table of functions, whose places never change.
class OnnxRuntime {
public:
    enum Function {
        get_error_message = 2,
        create_env = 3,
        create_session = 7,
        run = 9,
        create_session_options = 10,
        set_intra_op_num_threads = 24,
        create_tensor_with_data = 49,
        create_cpu_memory_info = 69,
    };

    explicit OnnxRuntime(const std::string &path) {
        using GetTable = void *const *(uint32_t version);
        void *library = dlopen(path.c_str(), RTLD_NOW);
        if (library == nullptr) throw std::runtime_error(dlerror());
        auto *base = reinterpret_cast<GetTable *const *(*)()>(dlsym(library, "OrtGetApiBase"));
        table_ = (*base())(1);
    }

    template <class... Arguments>
    void call(Function function, Arguments... arguments) const {
        if (const void *status =
                reinterpret_cast<void *(*)(Arguments...)>(table_[function])(arguments...))
            throw std::runtime_error(
                reinterpret_cast<const char *(*)(const void *)>(table_[get_error_message])(status));
    }
    void *create(Function function, auto... arguments) const {
        void *handle = nullptr;
        call(function, arguments..., &handle);
        return handle;
    }

private:
    void *const *table_;
};

// It has two sets of states, and reads one while it writes the other.
Call load_onnx_runtime(Problem &problem, std::vector<Array> &other_states) {
    using enum OnnxRuntime::Function;
    constexpr int fatal_only = 4;
    const OnnxRuntime api(problem.settings.at("library"));
    void *environment = api.create(create_env, fatal_only, "");
    void *options = api.create(create_session_options);
    api.call(set_intra_op_num_threads, options, 1);
    void *session =
        api.create(create_session, environment, problem.settings.at("model").c_str(), options);
    void *memory = api.create(create_cpu_memory_info, 0, 0);

    const std::map<std::string, int> types{{"f4", 1}, {"i4", 6}, {"i8", 7}, {"b1", 9}};
    const auto wrap = [&](Array &array) {
        return api.create(create_tensor_with_data, memory, array.bytes.data(), array.bytes.size(),
                          array.shape.data(), array.shape.size(), types.at(array.type));
    };
    std::vector<const char *> input_names, output_names;
    std::array<std::vector<void *>, 2> inputs, outputs;
    for (Array &output : problem.outputs) {
        output_names.push_back(output.name.c_str());
        for (auto &values : outputs) values.push_back(wrap(output));
    }
    other_states = problem.inputs;
    for (size_t index = 0; index < problem.inputs.size(); ++index) {
        const std::string &name = problem.inputs[index].name;
        const bool is_state = problem.output_of_state.contains(name);
        input_names.push_back(name.c_str());
        inputs[0].push_back(wrap(problem.inputs[index]));
        inputs[1].push_back(is_state ? wrap(other_states[index]) : inputs[0].back());
        if (!is_state) continue;
        output_names.push_back(problem.output_of_state.at(name).c_str());
        for (const int turn : {0, 1}) outputs[turn].push_back(inputs[1 - turn].back());
    }
    return [=, turn = 1]() mutable {
        turn ^= 1;
        api.call(run, session, nullptr, input_names.data(), inputs[turn].data(), input_names.size(),
                 output_names.data(), output_names.size(), outputs[turn].data());
    };
}

} // namespace

// After the checked calls, each of some more lies between two marks.
int main(int /*argc*/, char **argv) try {
    constexpr int counted_calls = 5;
    const std::filesystem::path folder = argv[1];
    Problem problem(folder);
    std::vector<Array> other_states;
    const Call call = problem.settings.contains("library")
                          ? load_onnx_runtime(problem, other_states)
                          : load_ours(problem);
    for (int done = 0; done < std::stoi(problem.settings.at("calls")); ++done) call();
    std::ofstream results(folder / "results/output", std::ios::binary);
    for (const Array &output : problem.outputs)
        results.write(output.bytes.data(), std::ssize(output.bytes));
    getppid();
    for (int done = 0; done < counted_calls; ++done, getppid()) call();
    return 0;
} catch (const std::exception &error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
}
