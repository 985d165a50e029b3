// Cuts text into lines and cells, and tells what a cell holds. All are views into the text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A cell as it was written, without the blanks around it.
struct Cell {
    bool is_quoted() const {
        return written.size() > 1 && written[0] == '"' && written.back() == '"';
    }
    std::string_view text() const;
    // As a name: with each doubled quote single, and safe to print.
    std::string name() const;
    bool empty() const { return text().empty(); }
    // A comma counts as a decimal mark.
    std::optional<double> number() const;
    // Also a number that is mistyped, such as "<0.5", or marked as missing, such as "n/a" or "?".
    bool is_meant_as_number() const;

    std::string_view written;
};

struct Line {
    // Without the empty cells at its end.
    size_t width() const;
    bool is_blank() const { return cells.empty() && !is_comment; }
    // Such as ",,", which may be a step whose values are all missing.
    bool has_only_empty_cells() const { return !cells.empty() && width() == 0; }

    size_t number; // from 1
    std::string_view text;
    bool is_comment;
    std::vector<Cell> cells; // none in a blank line or a comment
};

char detect_delimiter(std::string_view text);
// Leaves out the blank lines at the end. Quotes may hold delimiters and line ends.
std::vector<Line> split_lines(std::string_view text, char delimiter);
// The cells that follow a comment's "# ", as numpy.savetxt writes a heading.
Line uncommented(const Line &comment);

bool equal_but_for_case(std::string_view first, std::string_view second);
