// Takes oneDNN's int8 and ours through a sequence step by step, each step from oneDNN's state.
#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <cmath>
#include <span>

extern "C" {
#include "network.h"
}

namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

constexpr int64_t batch = 5;
constexpr int64_t hidden = 69; // deep enough for AMX
constexpr float data_scale = 110;

struct Problem {
    int cell;
    int64_t projection;
    bool per_channel;
    float shift;
};

template <class Element>
std::span<Element> elements_of(const memory &array) {
    return {static_cast<Element *>(array.get_data_handle()),
            array.get_desc().get_size() / sizeof(Element)};
}

class Comparison {
public:
    explicit Comparison(const Problem &problem) : p_(problem) {
        const memory x = add(DNNL_ARG_SRC_LAYER, {1, batch, width_}, Type::u8, Tag::tnc);
        const memory y = add(DNNL_ARG_DST_LAYER, {1, batch, width_}, Type::u8, Tag::tnc);
        const memory h = add(DNNL_ARG_SRC_ITER, {1, 1, batch, width_}, Type::u8, Tag::ldnc);
        add(DNNL_ARG_DST_ITER, {1, 1, batch, width_}, Type::u8, Tag::ldnc);
        const memory b = add(DNNL_ARG_BIAS, {1, 1, gates_, hidden}, Type::f32, Tag::ldgo);
        OK(rnn_model_create(width_, &model_));
        OK(rnn_model_add_recurrent(model_, p_.cell, hidden, p_.projection, RNN_FORWARD));
        OK(rnn_model_set_data_quantization(model_, RNN_TYPE_U8, data_scale, p_.shift));
        OK(rnn_model_set_weights(model_, 0, 0, RNN_INPUT_BIAS, RNN_ONEDNN,
                                 elements_of<float>(b).data(), gates_ * hidden));
        attributes_.set_rnn_data_qparams(data_scale, p_.shift);
        attributes_.set_rnn_weights_qparams(
            p_.per_channel ? 24 : 0,
            draw_scales(gates_ * hidden, {RNN_INPUT_WEIGHTS, RNN_HIDDEN_WEIGHTS}));
        if (p_.projection != 0)
            attributes_.set_rnn_weights_projection_qparams(
                p_.per_channel ? 8 : 0, draw_scales(width_, {RNN_PROJECTION_WEIGHTS}));

        const memory::desc w({1, 1, width_, gates_, hidden}, Type::s8, Tag::any);
        const auto kind = dnnl::prop_kind::forward_inference;
        const auto way = dnnl::rnn_direction::unidirectional_left2right;
        dnnl::primitive_desc made;
        if (p_.cell == RNN_CELL_GRU) {
            made = dnnl::gru_forward::primitive_desc(engine_, kind, way, x.get_desc(), h.get_desc(),
                                                     w, w, b.get_desc(), y.get_desc(), h.get_desc(),
                                                     attributes_);
        } else {
            const memory::desc c =
                add(DNNL_ARG_SRC_ITER_C, {1, 1, batch, hidden}, Type::f32, Tag::ldnc).get_desc();
            add(DNNL_ARG_DST_ITER_C, c.get_dims(), Type::f32, Tag::ldnc);
            const memory::desc r = p_.projection != 0
                                       ? memory::desc({1, 1, hidden, width_}, Type::s8, Tag::any)
                                       : memory::desc();
            made = dnnl::lstm_forward::primitive_desc(
                engine_, kind, way, x.get_desc(), h.get_desc(), c, w, w, memory::desc(), r,
                b.get_desc(), y.get_desc(), h.get_desc(), c, attributes_);
        }
        primitive_ = dnnl::primitive(made);
        add_matrix(made, DNNL_ARG_WEIGHTS_LAYER, RNN_INPUT_WEIGHTS, Tag::ldigo);
        add_matrix(made, DNNL_ARG_WEIGHTS_ITER, RNN_HIDDEN_WEIGHTS, Tag::ldigo);
        if (p_.projection != 0)
            add_matrix(made, DNNL_ARG_WEIGHTS_PROJECTION, RNN_PROJECTION_WEIGHTS, Tag::ldio);
    }
    Comparison(const Comparison &) = delete;
    Comparison &operator=(const Comparison &) = delete;
    ~Comparison() { rnn_model_destroy(model_); }

    void check() {
        FOR_EACH_ISA_FOR(RNN_STATIC_INT8, isa) {
            rnn_session *session = create_session(model_, isa, 0);
            int64_t differing = 0;
            constexpr int steps = 20;
            for (int step = 0; step < steps; ++step) differing += check_step(session);
            assert_true(differing * 100 < steps * batch * width_);
            rnn_session_destroy(session);
        }
    }

private:
    memory add(int name, const memory::dims &shape, Type type, Tag tag) {
        const memory &made = buffers_[name] = memory({shape, type, tag}, engine_);
        if (type == Type::u8)
            std::ranges::generate(elements_of<uint8_t>(made), [] { return random_below(256); });
        else
            std::ranges::generate(elements_of<float>(made),
                                  [] { return random_between(-0.25F, 0.25F); });
        return made;
    }

    // Codes stay within 64, past which oneDNN saturates on a CPU without VNNI.
    std::vector<float> draw_scales(int64_t channels, std::initializer_list<int> roles) {
        std::vector<float> scales(p_.per_channel ? channels : 1);
        std::ranges::generate(scales, [] { return random_between(100, 250); });
        for (const int role : roles)
            OK(rnn_model_set_weight_scales(model_, 0, 0, role, RNN_ONEDNN, scales.data(),
                                           std::ssize(scales)));
        return scales;
    }

    void add_matrix(const dnnl::primitive_desc &made, int name, int role, Tag tag) {
        memory packed(made.query_md(dnnl::query::exec_arg_md, name), engine_);
        memory plain = add(name, packed.get_desc().get_dims(), Type::f32, tag);
        const std::span values = elements_of<float>(plain);
        OK(rnn_model_set_weights(model_, 0, 0, role, RNN_ONEDNN, values.data(),
                                 std::ssize(values)));
        dnnl::reorder(plain, packed, attributes_).execute(stream_, plain, packed);
        buffers_[name] = packed;
    }

    using Tensor = std::unique_ptr<rnn_tensor, void (*)(rnn_tensor *)>;
    Tensor as_tensor(void *codes) const {
        Tensor tensor(wrap(RNN_TYPE_U8, codes, 1, batch, width_), rnn_tensor_destroy);
        OK(rnn_tensor_set_quantization(tensor.get(), data_scale, p_.shift));
        return tensor;
    }

    // Returns how many codes differ.
    int64_t check_step(rnn_session *session) {
        const memory x = add(DNNL_ARG_SRC_LAYER, {1, batch, width_}, Type::u8, Tag::tnc);
        OK(rnn_session_set_state_tensor(
            session, 0, RNN_HIDDEN,
            as_tensor(buffers_[DNNL_ARG_SRC_ITER].get_data_handle()).get()));
        if (p_.cell == RNN_CELL_LSTM)
            OK(rnn_session_set_state(session, 0, RNN_CELL,
                                     elements_of<float>(buffers_[DNNL_ARG_SRC_ITER_C]).data(),
                                     batch * hidden));
        std::vector<uint8_t> got(batch * width_);
        OK(rnn_execute_tensors(session, as_tensor(x.get_data_handle()).get(),
                               as_tensor(got.data()).get(), RNN_CONTINUE));

        primitive_.execute(stream_, buffers_);
        stream_.wait();
        std::swap(buffers_[DNNL_ARG_SRC_ITER], buffers_[DNNL_ARG_DST_ITER]);
        if (p_.cell == RNN_CELL_LSTM)
            std::swap(buffers_[DNNL_ARG_SRC_ITER_C], buffers_[DNNL_ARG_DST_ITER_C]);
        int64_t differing = 0;
        for (size_t at = 0; at < got.size(); ++at) {
            const int distance =
                std::abs(got[at] - elements_of<uint8_t>(buffers_[DNNL_ARG_DST_LAYER])[at]);
            assert_true(distance <= 1);
            differing += distance;
        }
        return differing;
    }

    Problem p_;
    int64_t gates_ = p_.cell == RNN_CELL_LSTM ? 4 : 3;
    int64_t width_ = p_.projection != 0 ? p_.projection : hidden;
    rnn_model *model_ = nullptr;
    dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream_{engine_};
    dnnl::primitive_attr attributes_;
    dnnl::primitive primitive_;
    std::unordered_map<int, memory> buffers_;
};

void check_every_scheme(int cell, int64_t projection) {
    for (const bool per_channel : {false, true})
        for (const float shift : {128.0F, 90.0F})
            Comparison({cell, projection, per_channel, shift}).check();
}

TEST(lstm) { check_every_scheme(RNN_CELL_LSTM, 0); }
TEST(lstm_with_projection) { check_every_scheme(RNN_CELL_LSTM, 22); }
TEST(gru) { check_every_scheme(RNN_CELL_GRU, 0); }

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lstm),
        cmocka_unit_test(lstm_with_projection),
        cmocka_unit_test(gru),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
