// Any text gives rows or a refusal, with the options that `rnn run` has and without.
#include "csv.hpp"

#include <stdexcept>

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    for (const CsvOptions &options :
         {CsvOptions{}, CsvOptions{{"b", "1"}, {}, {}}, CsvOptions{{"2"}, ';', 1}}) {
        try {
            parse_csv({bytes, count}, options);
        } catch (const std::runtime_error &) {
            continue;
        }
    }
    return 0;
}
