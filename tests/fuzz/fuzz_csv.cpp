// Any text gives rows or a refusal, with the options that `rnn run` has and without. Likewise
// when it is read as a series with dates.
#include "series.hpp"

#include <stdexcept>

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, size_t count) {
    for (const CsvOptions &options :
         {CsvOptions{}, CsvOptions{{"b", "1"}}, CsvOptions{{"2"}, ';', 1},
          CsvOptions{.skip_footer = 1, .empty_lines = EmptyLines::split}}) {
        for (const auto content :
             {CsvContent::steps, CsvContent::token_lines, CsvContent::counted}) {
            try {
                parse_csv({bytes, count}, options, content);
            } catch (const std::runtime_error &) {
                continue;
            }
        }
        try {
            const Series series = parse_series({bytes, count}, {options});
            if (series.calendar) series.calendar->date_after(1000);
        } catch (const std::runtime_error &) {
            continue;
        }
    }
    return 0;
}
