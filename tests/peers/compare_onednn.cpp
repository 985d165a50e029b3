// Gives oneDNN and librnn_c the same plain buffers, in oneDNN's layouts, and compares the results.
#include "from-onednn_1.inc"

#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

extern "C" {
#include "network.h"
}

namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr int64_t steps = 5;
constexpr int64_t batch = 7;

struct Problem {
    int cell;
    int direction = RNN_FORWARD;
    int64_t layers = 1;
    int64_t inputs = 11;
    int64_t hidden = 19;
    int64_t projection = 0;
    bool peepholes = false;
    int activation = RNN_TANH;
    float slope = 0;
    Tag layout = Tag::tnc;
    bool trains = false;
};

class Comparison {
public:
    explicit Comparison(const Problem &problem)
        : p_(problem), sides_(p_.direction >= RNN_BIDIRECTIONAL_CONCAT ? 2 : 1),
          gates_(p_.cell == RNN_CELL_LSTM      ? 4
                 : p_.cell == RNN_CELL_VANILLA ? 1
                                               : 3),
          width_(p_.projection != 0 ? p_.projection : p_.hidden),
          lbr_(p_.cell == RNN_CELL_LBR_GRU || p_.cell == RNN_CELL_LBR_AUGRU) {
        const int64_t outputs = width_ * (p_.direction == RNN_BIDIRECTIONAL_CONCAT ? 2 : 1);
        add(DNNL_ARG_SRC_LAYER, {steps, batch, p_.inputs}, p_.layout);
        add(DNNL_ARG_DST_LAYER, {steps, batch, outputs}, p_.layout);
        add(DNNL_ARG_WEIGHTS_LAYER, {p_.layers, sides_, p_.inputs, gates_, p_.hidden}, Tag::ldigo);
        add(DNNL_ARG_WEIGHTS_ITER, {p_.layers, sides_, width_, gates_, p_.hidden}, Tag::ldigo);
        add(DNNL_ARG_BIAS, {p_.layers, sides_, gates_ + (lbr_ ? 1 : 0), p_.hidden}, Tag::ldgo);
        for (const int state : {DNNL_ARG_SRC_ITER, DNNL_ARG_DST_ITER})
            add(state, {p_.layers, sides_, batch, width_}, Tag::ldnc);
        for (const int state : {DNNL_ARG_SRC_ITER_C, DNNL_ARG_DST_ITER_C})
            if (p_.cell == RNN_CELL_LSTM)
                add(state, {p_.layers, sides_, batch, p_.hidden}, Tag::ldnc);
        if (p_.peepholes)
            add(DNNL_ARG_WEIGHTS_PEEPHOLE, {p_.layers, sides_, 3, p_.hidden}, Tag::ldgo);
        if (p_.projection != 0)
            add(DNNL_ARG_WEIGHTS_PROJECTION, {p_.layers, sides_, p_.hidden, width_}, Tag::ldio);
        if (p_.cell >= RNN_CELL_AUGRU) add(DNNL_ARG_AUGRU_ATTENTION, {steps, batch, 1}, Tag::tnc);
    }

    void check() {
        dnnl::stream stream(engine_);
        const dnnl::primitive_desc description = describe();
        if (p_.trains) buffers_[DNNL_ARG_WORKSPACE] = memory(description.workspace_desc(), engine_);
        dnnl::primitive(description).execute(stream, buffers_);
        stream.wait();
        rnn_model *model = build();
        FOR_EACH_ISA(isa) {
            rnn_plan *plan = create_plan_for(p_.trains ? TRAINING : INFERENCE, model, isa, 0);
            rnn_session *session = session_on(plan);
            rnn_plan_destroy(plan);
            run(session);
            rnn_session_destroy(session);
        }
        rnn_model_destroy(model);
    }

private:
    void add(int name, const memory::dims &shape, Tag tag) {
        buffers_[name] = memory({shape, memory::data_type::f32, tag}, engine_);
        for (float &value : part(name)) value = random_between(-0.4F, 0.4F);
    }

    // One of a buffer's equal parts; empty if there is no such buffer.
    std::span<float> part(int name, int64_t index = 0, int64_t parts = 1) const {
        if (!buffers_.contains(name)) return {};
        const size_t size = buffers_.at(name).get_desc().get_size() / sizeof(float) / parts;
        return {static_cast<float *>(buffers_.at(name).get_data_handle()) + index * size, size};
    }

    dnnl::primitive_desc describe() const {
        const auto of = [&](int name) {
            return buffers_.contains(name) ? buffers_.at(name).get_desc() : memory::desc();
        };
        const auto kind =
            p_.trains ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
        using enum dnnl::rnn_direction;
        const auto direction = std::array{unidirectional_left2right, unidirectional_right2left,
                                          bidirectional_concat, bidirectional_sum}
                                   .at(p_.direction - RNN_FORWARD);
        const auto x = of(DNNL_ARG_SRC_LAYER), y = of(DNNL_ARG_DST_LAYER),
                   h = of(DNNL_ARG_SRC_ITER), c = of(DNNL_ARG_SRC_ITER_C),
                   w = of(DNNL_ARG_WEIGHTS_LAYER), u = of(DNNL_ARG_WEIGHTS_ITER),
                   b = of(DNNL_ARG_BIAS), a = of(DNNL_ARG_AUGRU_ATTENTION);
        switch (p_.cell) {
        case RNN_CELL_LSTM:
            return dnnl::lstm_forward::primitive_desc(engine_, kind, direction, x, h, c, w, u,
                                                      of(DNNL_ARG_WEIGHTS_PEEPHOLE),
                                                      of(DNNL_ARG_WEIGHTS_PROJECTION), b, y, h, c);
        case RNN_CELL_GRU:
            return dnnl::gru_forward::primitive_desc(engine_, kind, direction, x, h, w, u, b, y, h);
        case RNN_CELL_LBR_GRU:
            return dnnl::lbr_gru_forward::primitive_desc(engine_, kind, direction, x, h, w, u, b, y,
                                                         h);
        case RNN_CELL_AUGRU:
            return dnnl::augru_forward::primitive_desc(engine_, kind, direction, x, h, a, w, u, b,
                                                       y, h);
        case RNN_CELL_LBR_AUGRU:
            return dnnl::lbr_augru_forward::primitive_desc(engine_, kind, direction, x, h, a, w, u,
                                                           b, y, h);
        default: break;
        }
        const std::map<int, dnnl::algorithm> algorithms{
            {RNN_TANH, dnnl::algorithm::eltwise_tanh},
            {RNN_RELU, dnnl::algorithm::eltwise_relu},
            {RNN_SIGMOID, dnnl::algorithm::eltwise_logistic}};
        return dnnl::vanilla_rnn_forward::primitive_desc(
            engine_, kind, algorithms.at(p_.activation), direction, x, h, w, u, b, y, h, p_.slope);
    }

    rnn_model *build() const {
        rnn_model *model = nullptr;
        OK(rnn_model_create(p_.inputs, &model));
        for (int layer = 0; layer < p_.layers; ++layer) {
            const auto set = [&](int key, double value) {
                OK(rnn_model_set_layer_option(model, layer, RNN_ALL_DIRECTIONS, key, value));
            };
            OK(rnn_model_add_recurrent(model, p_.cell, p_.hidden, p_.projection, p_.direction));
            if (layer > 0 && sides_ == 2) set(RNN_LAYER_TOWERS, 1);
            if (p_.activation != RNN_TANH) set(RNN_LAYER_OUTPUT_ACTIVATION, p_.activation);
            if (p_.slope != 0) set(RNN_LAYER_OUTPUT_ALPHA, p_.slope);
        }
        OK(set_onednn_weights(model, part(DNNL_ARG_WEIGHTS_LAYER).data(),
                              part(DNNL_ARG_WEIGHTS_ITER).data(), part(DNNL_ARG_BIAS).data(),
                              part(DNNL_ARG_WEIGHTS_PEEPHOLE).data(),
                              part(DNNL_ARG_WEIGHTS_PROJECTION).data()));
        return model;
    }

    static void expect(const char *what, const std::vector<float> &got,
                       std::span<const float> wanted) {
        assert_close(what, got.data(), std::vector<double>(wanted.begin(), wanted.end()).data(),
                     std::ssize(wanted));
    }

    void run(rnn_session *session) const {
        const std::array states{
            std::array{int{RNN_HIDDEN}, DNNL_ARG_SRC_ITER, DNNL_ARG_DST_ITER},
            std::array{int{RNN_CELL}, DNNL_ARG_SRC_ITER_C, DNNL_ARG_DST_ITER_C}};
        for (int layer = 0; layer < p_.layers; ++layer)
            for (const auto &[which, initial, final] : states)
                if (const std::span<float> state = part(initial, layer, p_.layers); !state.empty())
                    OK(rnn_session_set_state(session, layer, which, state.data(),
                                             std::ssize(state)));
        if (const std::span<float> attention = part(DNNL_ARG_AUGRU_ATTENTION); !attention.empty())
            OK(rnn_session_set_attention(session, attention.data(), std::ssize(attention)));

        const std::span<float> input = part(DNNL_ARG_SRC_LAYER);
        std::vector<float> got(part(DNNL_ARG_DST_LAYER).size());
        OK(rnn_execute(session, steps, batch, input.data(), std::ssize(input), got.data(),
                       std::ssize(got),
                       RNN_CONTINUE | (p_.layout == Tag::ntc ? RNN_BATCH_FIRST : 0)));
        expect("output", got, part(DNNL_ARG_DST_LAYER));
        for (int layer = 0; layer < p_.layers; ++layer) {
            for (const auto &[which, initial, final] : states) {
                got.resize(part(final, layer, p_.layers).size());
                if (got.empty()) continue;
                OK(rnn_session_get_state(session, layer, which, got.data(), std::ssize(got)));
                expect("state", got, part(final, layer, p_.layers));
            }
        }
    }

    Problem p_;
    int64_t sides_;
    int64_t gates_;
    int64_t width_;
    bool lbr_;
    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    std::unordered_map<int, memory> buffers_;
};

// As one layer, and as three, which oneDNN stacks as towers and wants equally wide.
void check_every_direction(Problem problem) {
    for (problem.direction = RNN_FORWARD; problem.direction <= RNN_BIDIRECTIONAL_SUM;
         ++problem.direction) {
        Comparison(problem).check();
        Problem stacked = problem;
        stacked.layers = 3;
        stacked.inputs = problem.projection != 0 ? problem.projection : problem.hidden;
        Comparison(stacked).check();
    }
}

TEST(vanilla) {
    for (const int activation : {RNN_TANH, RNN_SIGMOID, RNN_RELU})
        check_every_direction({.cell = RNN_CELL_VANILLA, .activation = activation});
    check_every_direction({.cell = RNN_CELL_VANILLA, .activation = RNN_RELU, .slope = 0.3F});
}

TEST(lstm) {
    for (const int64_t projection : {0, 13})
        for (const bool peepholes : {false, true})
            check_every_direction(
                {.cell = RNN_CELL_LSTM, .projection = projection, .peepholes = peepholes});
}

TEST(gru) { check_every_direction({RNN_CELL_GRU}); }
TEST(lbr_gru) { check_every_direction({RNN_CELL_LBR_GRU}); }
TEST(batch_first) { check_every_direction({.cell = RNN_CELL_LSTM, .layout = Tag::ntc}); }
TEST(forward_training) { check_every_direction({.cell = RNN_CELL_LSTM, .trains = true}); }

// oneDNN has these for one forward layer alone.
TEST(augru) { Comparison({RNN_CELL_AUGRU}).check(); }
TEST(lbr_augru) { Comparison({RNN_CELL_LBR_AUGRU}).check(); }

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vanilla),     cmocka_unit_test(lstm),
        cmocka_unit_test(gru),         cmocka_unit_test(lbr_gru),
        cmocka_unit_test(augru),       cmocka_unit_test(lbr_augru),
        cmocka_unit_test(batch_first), cmocka_unit_test(forward_training),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
