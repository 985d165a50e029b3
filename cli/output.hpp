// Where `rnn run` writes. A file appears whole, in finish(), or not at all. Standard output, a pipe
// or a device is written as it comes.
#pragma once

#include "os/new_file.hpp"
#include "system.hpp"

#include <optional>

class Output {
public:
    static constexpr const char *standard = standard_output_name;

    explicit Output(std::string path);

    void write(std::string_view bytes);
    void flush();
    void finish();

private:
    std::string path_;
    std::optional<rnnc::NewFile> file_;
    rnnc::Descriptor stream_; // if there is no file
    std::string pending_;
};
