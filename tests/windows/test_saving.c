/* Paths and saving on Windows. This program has no manifest, so its own code page is not UTF-8. */
#include "network.h"

#include <wchar.h>
#include <windows.h>

static const char *const path = "\xE6\xA8\xA1\xE5\x9E\x8B \xF0\x9F\x8E\xB5.safetensors";
static const wchar_t *const wide_path = L"\u6A21\u578B \U0001F3B5.safetensors";
static char folder[] = "rnn-saving-XXXXXX";

static rnn_model *dense_model(int64_t width) {
    rnn_model *model = NULL;
    OK(rnn_model_create(width, &model));
    OK(rnn_model_add_dense(model, width, RNN_RELU));
    OK(rnn_model_initialize_weights(model, 1));
    return model;
}

static rnn_status save(int64_t width, const char *to) {
    rnn_model *model = dense_model(width);
    const rnn_status status = rnn_model_save(model, to);
    rnn_model_destroy(model);
    return status;
}

static int64_t width_in(const char *from) {
    rnn_model *model = NULL;
    const char *source = NULL;
    OK(rnn_model_load(from, NULL, &model));
    OK(rnn_model_get_source(model, 0, &source));
    assert_string_equal(source, from);
    const int64_t width = QUERY(rnn_model_query, model, RNN_MODEL_INPUT_SIZE);
    rnn_model_destroy(model);
    return width;
}

static int files_in_folder(void) {
    WIN32_FIND_DATAW entry;
    HANDLE listing = FindFirstFileW(L"*", &entry);
    int count = 1;
    while (FindNextFileW(listing, &entry)) count++;
    FindClose(listing);
    return count - 2; /* "." and ".." */
}

static HANDLE open_file(const wchar_t *name, DWORD sharing) {
    HANDLE file = CreateFileW(name, GENERIC_READ, sharing, NULL, OPEN_ALWAYS, 0, NULL);
    assert_true(file != INVALID_HANDLE_VALUE);
    return file;
}

static int save_first(void **unused __attribute__((unused))) { return save(2, path); }

/* Every test leaves that file, under its true name, and nothing else. */
static int remove_only_file(void **unused __attribute__((unused))) {
    return !DeleteFileW(wide_path) || files_in_folder() != 0;
}

TEST(a_path_is_utf8) {
    assert_true(GetFileAttributesW(wide_path) != INVALID_FILE_ATTRIBUTES);
    OK(save(3, path));
    assert_int_equal(width_in(path), 3);
    rnn_model *model = NULL;
    REFUSED(save(2, "caf\xE9"), RNN_IO_ERROR, "not UTF-8", "byte 3");
    REFUSED(rnn_model_load("caf\xE9", NULL, &model), RNN_IO_ERROR, "not UTF-8");
    REFUSED(save(2, "what?"), RNN_IO_ERROR, "no such name");
    REFUSED(save(2, "NUL"), RNN_IO_ERROR, "not a regular file");
    REFUSED(save(2, ""), RNN_IO_ERROR, "No such file");
}

TEST(a_path_may_have_over_260_characters) {
    enum { NAME = 240 };
    char name[NAME + 1] = {0};
    memset(name, 'n', NAME);
    wchar_t whole[1024] = L"\\\\?\\";
    const DWORD end = 4 + GetCurrentDirectoryW(COUNT(whole) - NAME - 8, whole + 4);
    whole[end] = L'\\';
    wmemset(whole + end + 1, L'n', NAME);
    assert_true(end - 4 + NAME > MAX_PATH);
    OK(save(3, name));
    OK(save(4, name));
    assert_int_equal(width_in(name), 4);
    assert_true(DeleteFileW(whole));
}

TEST(a_file_that_cannot_be_replaced_stays_whole) {
    HANDLE held = open_file(wide_path, FILE_SHARE_READ);
    REFUSED(save(3, path), RNN_IO_ERROR, path, "another program is using it");
    CloseHandle(held);
    SetFileAttributesW(wide_path, FILE_ATTRIBUTE_READONLY);
    REFUSED(save(3, path), RNN_IO_ERROR, path, "read-only");
    SetFileAttributesW(wide_path, FILE_ATTRIBUTE_NORMAL);
    assert_int_equal(width_in(path), 2);
}

static DWORD WINAPI close_soon(void *file) {
    Sleep(50);
    return CloseHandle(file);
}

TEST(a_save_waits_for_a_brief_reader) {
    HANDLE reader =
        CreateThread(NULL, 0, close_soon, open_file(wide_path, FILE_SHARE_READ), 0, NULL);
    OK(save(3, path));
    WaitForSingleObject(reader, INFINITE);
    CloseHandle(reader);
    assert_int_equal(width_in(path), 3);
}

TEST(a_save_removes_only_abandoned_files) {
    CloseHandle(open_file(L".rnn-save-1", 0));
    CloseHandle(open_file(L".rnn-save-notes", 0));
    HANDLE writer = open_file(L".rnn-save-2", FILE_SHARE_READ);
    OK(save(3, path));
    CloseHandle(writer);
    assert_false(DeleteFileW(L".rnn-save-1"));
    assert_true(DeleteFileW(L".rnn-save-2") && DeleteFileW(L".rnn-save-notes"));
}

enum { LARGE = 1000 };

static int save_for_ever(void) {
    rnn_model *model = dense_model(LARGE);
    while (rnn_model_save(model, path) == RNN_OK) {
    }
    return 1;
}

TEST(a_process_killed_in_a_save_leaves_a_whole_file) {
    wchar_t program[1024];
    GetModuleFileNameW(NULL, program, COUNT(program));
    for (int round = 0; round < 3; round++) {
        wchar_t arguments[] = L"test_saving save";
        PROCESS_INFORMATION child;
        assert_true(CreateProcessW(program, arguments, NULL, NULL, FALSE, 0, NULL, NULL,
                                   &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)}, &child));
        while (files_in_folder() == 1) /* until its new file appears */
            assert_int_equal(WaitForSingleObject(child.hProcess, 1), WAIT_TIMEOUT);
        Sleep(round * 10);
        TerminateProcess(child.hProcess, 1);
        WaitForSingleObject(child.hProcess, INFINITE);
        CloseHandle(child.hThread);
        CloseHandle(child.hProcess);
        const int64_t width = width_in(path);
        assert_true(width == 2 || width == LARGE);
        OK(save(2, path));
        assert_int_equal(files_in_folder(), 1);
    }
}

int main(int argc, char **argv __attribute__((unused))) {
    if (argc > 1) return save_for_ever();
#define WITH_A_FILE(test) cmocka_unit_test_setup_teardown(test, save_first, remove_only_file)
    const struct CMUnitTest tests[] = {
        WITH_A_FILE(a_path_is_utf8),
        WITH_A_FILE(a_path_may_have_over_260_characters),
        WITH_A_FILE(a_file_that_cannot_be_replaced_stays_whole),
        WITH_A_FILE(a_save_waits_for_a_brief_reader),
        WITH_A_FILE(a_save_removes_only_abandoned_files),
        WITH_A_FILE(a_process_killed_in_a_save_leaves_a_whole_file),
    };
    if (!mkdtemp(folder) || !SetCurrentDirectoryA(folder)) return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return !SetCurrentDirectoryA("..") || !RemoveDirectoryA(folder) || failures;
}
