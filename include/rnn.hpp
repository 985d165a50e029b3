// librnn_c for C++17 and later, in headers alone.
//
//   rnn::Plan plan(rnn::Engine(), rnn::Model::load("model.safetensors"));
//   rnn::Session session(plan);
//   std::vector<float> output = session.run(steps, batch, input);
//
// A refused call throws rnn::Error and changes nothing. Objects may be destroyed in any order.
// rnn_c.h has each function's rules in full, and raw() gives its handle, which stays the object's.
#ifndef RNN_HPP
#define RNN_HPP

#include "rnn/constants.hpp"
#include "rnn/decoding.hpp"
#include "rnn/engine.hpp"
#include "rnn/error.hpp"
#include "rnn/model.hpp"
#include "rnn/optimizer.hpp"
#include "rnn/plan.hpp"
#include "rnn/port.hpp"
#include "rnn/session.hpp"
#include "rnn/tensor.hpp"
#include "rnn/thread_pool.hpp"

#endif
