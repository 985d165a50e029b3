// The functions that JavaScript can call; the link drops whatever they do not reach. They are those
// of rnn_c.h, but take a double for each int64_t: that would be a BigInt, which is allocated.
#include "rnn_c.h"

#include <cstdlib>
#include <type_traits>

namespace rnnc::exports {

template <class Parameter>
using Passed = std::conditional_t<std::is_same_v<Parameter, int64_t>, double, Parameter>;

// The binding passes only whole numbers that a double holds exactly.
#define RNN_EXPORT(function)                                                                       \
    template <class Result, class... Parameters>                                                   \
    [[clang::export_name(#function)]] Result call_##function(Passed<Parameters>... arguments) {    \
        return function(static_cast<Parameters>(arguments)...);                                    \
    }                                                                                              \
    template <class Result, class... Parameters>                                                   \
    constexpr auto instantiate_##function(Result (*)(Parameters...)) {                             \
        return &call_##function<Result, Parameters...>;                                            \
    }                                                                                              \
    [[maybe_unused]] constexpr auto exported_##function = instantiate_##function(function);

RNN_EXPORT(malloc)
RNN_EXPORT(free)

RNN_EXPORT(rnn_last_error)
RNN_EXPORT(rnn_version)
RNN_EXPORT(rnn_engine_create)

RNN_EXPORT(rnn_model_create)
RNN_EXPORT(rnn_model_add_recurrent)
RNN_EXPORT(rnn_model_add_dense)
RNN_EXPORT(rnn_model_add_activation)
RNN_EXPORT(rnn_model_add_embedding)
RNN_EXPORT(rnn_model_add_normalization)
RNN_EXPORT(rnn_model_add_scaling)
RNN_EXPORT(rnn_model_add_residual)
RNN_EXPORT(rnn_model_set_layer_option)
RNN_EXPORT(rnn_model_get_layer_option)
RNN_EXPORT(rnn_model_set_weights)
RNN_EXPORT(rnn_model_get_weights)
RNN_EXPORT(rnn_model_initialize_weights)
RNN_EXPORT(rnn_model_set_call_flags)
RNN_EXPORT(rnn_model_query)
RNN_EXPORT(rnn_model_query_layer)
RNN_EXPORT(rnn_model_query_weights)
RNN_EXPORT(rnn_model_set_metadata)
RNN_EXPORT(rnn_model_get_metadata)
RNN_EXPORT(rnn_model_get_metadata_key)
RNN_EXPORT(rnn_model_load)
RNN_EXPORT(rnn_model_save)
RNN_EXPORT(rnn_model_destroy)
RNN_EXPORT(rnn_model_set_precision)

RNN_EXPORT(rnn_options_create)
RNN_EXPORT(rnn_options_set)
RNN_EXPORT(rnn_options_destroy)
RNN_EXPORT(rnn_plan_create)
RNN_EXPORT(rnn_plan_query)
RNN_EXPORT(rnn_plan_describe)
RNN_EXPORT(rnn_plan_destroy)

RNN_EXPORT(rnn_session_create)
RNN_EXPORT(rnn_session_reserve)
RNN_EXPORT(rnn_session_reset)
RNN_EXPORT(rnn_session_query)
RNN_EXPORT(rnn_session_destroy)
RNN_EXPORT(rnn_session_set_state)
RNN_EXPORT(rnn_session_get_state)
RNN_EXPORT(rnn_session_set_row_state)
RNN_EXPORT(rnn_session_get_row_state)
RNN_EXPORT(rnn_session_reset_row)
RNN_EXPORT(rnn_session_get_saved_bytes)
RNN_EXPORT(rnn_session_save_state)
RNN_EXPORT(rnn_session_restore_state)
RNN_EXPORT(rnn_session_set_lengths)
RNN_EXPORT(rnn_session_set_attention)
RNN_EXPORT(rnn_execute)
RNN_EXPORT(rnn_execute_tokens)

RNN_EXPORT(rnn_session_set_sampling)
RNN_EXPORT(rnn_generate)
RNN_EXPORT(rnn_beam_search)
RNN_EXPORT(rnn_ctc_decode)
RNN_EXPORT(rnn_crf_decode)

RNN_EXPORT(rnn_tensor_create)
RNN_EXPORT(rnn_tensor_query)
RNN_EXPORT(rnn_tensor_get_shape)
RNN_EXPORT(rnn_tensor_get_data)
RNN_EXPORT(rnn_tensor_copy)
RNN_EXPORT(rnn_tensor_destroy)

RNN_EXPORT(rnn_model_get_port_count)
RNN_EXPORT(rnn_model_get_port_name)
RNN_EXPORT(rnn_model_query_port)
RNN_EXPORT(rnn_model_get_port_shape)
RNN_EXPORT(rnn_model_carry)
RNN_EXPORT(rnn_model_set_step_axis)
RNN_EXPORT(rnn_model_set_row_axis)
RNN_EXPORT(rnn_session_bind_input)
RNN_EXPORT(rnn_session_bind_output)
RNN_EXPORT(rnn_session_set_carried)
RNN_EXPORT(rnn_session_get_carried)
RNN_EXPORT(rnn_session_prepare)
RNN_EXPORT(rnn_session_run)
RNN_EXPORT(rnn_session_copy_output)
RNN_EXPORT(rnn_session_query_output)

RNN_EXPORT(rnn_model_create_graph)
RNN_EXPORT(rnn_model_add_port)
RNN_EXPORT(rnn_model_add_constant)
RNN_EXPORT(rnn_model_add_node)
RNN_EXPORT(rnn_model_add_model)

} // namespace rnnc::exports
