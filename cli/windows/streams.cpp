// Before main, this makes files and the standard streams carry plain bytes, as on Unix, and a
// console show UTF-8 and the progress bar. The arguments are UTF-8 by cmake/windows/utf8.manifest.
#include <windows.h>

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>

namespace {

class PlainStreams {
public:
    PlainStreams() noexcept {
        _fmode = _O_BINARY;
        _setmode(_fileno(stdout), _O_BINARY);
        _setmode(_fileno(stderr), _O_BINARY);
        // At a keyboard, only text mode lets Ctrl-Z end the input.
        if (_isatty(_fileno(stdin)) == 0) _setmode(_fileno(stdin), _O_BINARY);
        std::setvbuf(stderr, nullptr, _IONBF, 0);
        SetConsoleOutputCP(CP_UTF8);
        if (GetConsoleMode(errors_, &console_mode_))
            SetConsoleMode(errors_, console_mode_ | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    PlainStreams(const PlainStreams &) = delete;
    PlainStreams &operator=(const PlainStreams &) = delete;
    // The console outlives the program.
    ~PlainStreams() {
        std::fflush(stdout);
        SetConsoleOutputCP(code_page_);
        SetConsoleMode(errors_, console_mode_);
    }

private:
    HANDLE errors_ = GetStdHandle(STD_ERROR_HANDLE);
    UINT code_page_ = GetConsoleOutputCP();
    DWORD console_mode_ = 0;
};

const PlainStreams plain_streams;

} // namespace
