// Guesses which outputs are meant to come back as inputs. A file does not say, so this is only ever
// advice: nothing is carried unless the user asks.
#pragma once

#include "commands.hpp"

struct StatePair {
    std::string output;
    std::string input;
};

// Among the ports that are not carried yet.
std::vector<StatePair> likely_states(const rnn::Model &model);
// "--carry hn=h0 --carry cn=c0", for a shell.
std::string carry_flags(const std::vector<StatePair> &pairs);
