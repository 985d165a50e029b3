/* Saved models, and files that are damaged or are no model at all. */
#include "tensor_file.h"

#include <dirent.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

static const char *const path = "mod\xC3\xA8le 1.safetensors";
static char directory[] = TEMPORARY_FOLDER "rnn-files-XXXXXX";
static char bytes[1 << 16];
static rnn_model *model;

static int enter_directory(void **unused __attribute__((unused))) {
    return !mkdtemp(directory) || chdir(directory);
}

static int remove_directory(void **unused __attribute__((unused))) {
    unlink(path);
    return chdir("..") || rmdir(directory);
}

static int64_t read_file(void) {
    FILE *file = non_null(fopen(path, "rb"));
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return (int64_t)size;
}

static int64_t save_small_model(void) {
    seed_random(1);
    Network network = {.inputs = 2};
    add_recurrent(&network, RNN_CELL_LSTM, 2, 0, RNN_BIDIRECTIONAL_SUM);
    add_dense(&network, 1, RNN_ELU);
    rnn_model *small = build_model(&network);
    OK(rnn_model_save(small, path));
    rnn_model_destroy(small);
    free_network(&network);
    return read_file();
}

TEST(any_model_is_saved_whole) {
    FOR_EACH_SEED(seed, 60) {
        seed_random(seed);
        Network network = random_network(false);
        if (network.layer_count < MAX_LAYERS)
            add_activation(&network, RNN_AFFINE)->sides[0].activations[OUTPUT] =
                (Activation){RNN_AFFINE, true, 1.0F / 3, -1e-3F};
        rnn_model *original = build_model(&network);
        OK(rnn_model_save(original, path));
        OK(rnn_model_load(path, NULL, &model));
        const int64_t parameters = QUERY(rnn_model_query, original, RNN_MODEL_PARAMETER_COUNT);
        assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT), parameters);
        const int64_t size = read_file();
        char *first = memcpy(malloc(size), bytes, size);
        OK(rnn_model_save(model, path));
        assert_int_equal(read_file(), size);
        assert_memory_equal(bytes, first, size);
        check_loaded(&network, model);
        free(first);
        rnn_model_destroy(original);
        free_network(&network);
    }
}

TEST(call_flags_are_checked_saved_and_planned) {
    save_small_model();
    const int32_t choices[] = {RNN_BATCH_FIRST | RNN_FINAL_STATE, RNN_LAST_STEP, 0};
    for (int at = 0; at < COUNT(choices); at++) {
        OK(rnn_model_load(path, NULL, &model));
        OK(rnn_model_set_call_flags(model, choices[at]));
        REFUSED(rnn_model_set_call_flags(model, RNN_CONTINUE), RNN_INVALID_ARGUMENT, "keeps only");
        REFUSED(rnn_model_set_call_flags(model, RNN_LAST_STEP | RNN_FINAL_STATE),
                RNN_INVALID_ARGUMENT, "one of");
        OK(rnn_model_save(model, path));
        rnn_model_destroy(model);
        OK(rnn_model_load(path, NULL, &model));
        rnn_plan *plan = create_plan(model, RNN_ISA_PORTABLE, 1);
        assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_CALL_FLAGS), choices[at]);
        assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_CALL_FLAGS), choices[at]);
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
    }
    OK(rnn_model_create(1, &model));
    REFUSED(rnn_model_set_call_flags(model, RNN_FINAL_STATE), RNN_INVALID_STATE, "no recurrent");
    rnn_model_destroy(model);
}

TEST(metadata_stays_text) {
    const char *awkward = "\"},\\\n\t\x01 \xE0\xB8\x81 \xF0\x9F\x8E\xB5 %s";
    const char *text = NULL;
    save_small_model();
    OK(rnn_model_load(path, NULL, &model));
    OK(rnn_model_set_metadata(model, "removed", "soon"));
    OK(rnn_model_set_metadata(model, "removed", NULL));
    OK(rnn_model_set_metadata(model, awkward, awkward));
    OK(rnn_model_set_metadata(model, "labels", ""));
    REFUSED(rnn_model_set_metadata(model, "librnn_c.format", "2"), RNN_INVALID_ARGUMENT,
            "reserves");
    REFUSED(rnn_model_set_metadata(model, "caf\xE9", ""), RNN_INVALID_ARGUMENT,
            "\"caf\\xe9\" is not UTF-8", "byte 3");
    REFUSED(rnn_model_set_metadata(model, "key", "\xED\xA0\x80"), RNN_INVALID_ARGUMENT,
            "not UTF-8");
    OK(rnn_model_save(model, path));
    rnn_model_destroy(model);

    OK(rnn_model_load(path, NULL, &model));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_METADATA_COUNT), 2);
    OK(rnn_model_get_metadata_key(model, 0, &text));
    assert_string_equal(text, awkward);
    OK(rnn_model_get_metadata(model, awkward, &text));
    assert_string_equal(text, awkward);
    OK(rnn_model_get_metadata(model, "removed", &text));
    assert_null(text);
    REFUSED(rnn_model_get_metadata_key(model, 2, &text), RNN_INVALID_ARGUMENT, "index is 2");
    rnn_model_destroy(model);
}

static int files_in_directory(void) {
    int count = -2;
    DIR *listing = opendir(".");
    while (listing && readdir(listing)) count++;
    if (listing) closedir(listing);
    return count;
}

TEST(a_failed_save_leaves_the_old_file_whole) {
    const int64_t size = save_small_model();
    OK(rnn_model_load(path, NULL, &model));
    OK(rnn_model_set_metadata(model, "makes", "it longer"));
#ifndef _WIN32 /* which has no such limit; tests/windows has its own ways to fail */
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){size / 2, before.rlim_max});
    const rnn_status status = rnn_model_save(model, path);
    setrlimit(RLIMIT_FSIZE, &before);
    REFUSED(status, RNN_IO_ERROR, path, "too large");
#endif
    REFUSED(rnn_model_save(model, "no/such/folder"), RNN_IO_ERROR, "No such file");
    REFUSED(rnn_model_save(model, "."), RNN_IO_ERROR, "directory");
    OK(rnn_model_add_dense(model, 2, RNN_RELU));
    REFUSED(rnn_model_save(model, path), RNN_INVALID_STATE, "never set");
    assert_int_equal(read_file(), size);
    assert_int_equal(files_in_directory(), 1);
    rnn_model_destroy(model);
}

#ifndef _WIN32
TEST(a_save_keeps_links_and_permissions) {
    struct stat status;
    save_small_model();
    assert_int_equal(chmod(path, 0640) | symlink(path, "link"), 0);
    OK(rnn_model_load("link", NULL, &model));
    OK(rnn_model_save(model, "link"));
    assert_true(lstat("link", &status) == 0 && S_ISLNK(status.st_mode));
    assert_true(stat(path, &status) == 0 && (status.st_mode & 0777) == 0640);
    unlink("link");
    rnn_model_destroy(model);
}
#endif

TEST(other_kinds_of_file_are_named) {
    const char *files[][3] = {
        {"", "empty", "download"},
        {"PK\3\4 archive/data.pkl", "pickle", "rnn convert"},
        {"\x80\2\x8a\nl\xfc\x9c\x46\xf9 j\xa8P\x19.", "pickle", "rnn convert"},
        {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer", "git lfs pull"},
        {"<!DOCTYPE html>", "web page", "download"},
        {"\x89HDF\r\n\x1a\n keras", "HDF5", "rnn convert"},
        {"\b\t\x12\apytorch", "ONNX", "cut off"},
        {"just some words", "neither ONNX nor safetensors", "bring-your-model.md"}};
    for (int at = 0; at < COUNT(files); at++) {
        model = (rnn_model *)bytes;
        REFUSED(rnn_model_load_memory(files[at][0], (int64_t)strlen(files[at][0]), NULL, &model),
                RNN_BAD_FILE, files[at][1], files[at][2]);
        assert_null(model);
    }
    REFUSED(rnn_model_load("absent", NULL, &model), RNN_IO_ERROR, "\"absent\"", "No such file");
    REFUSED(rnn_model_load(".", NULL, &model), RNN_IO_ERROR, "directory");
#ifdef _WIN32
    REFUSED(rnn_model_load("NUL", NULL, &model), RNN_IO_ERROR, "not a regular file");
#else
    assert_int_equal(mkfifo("pipe", 0600), 0);
    REFUSED(rnn_model_load("pipe", NULL, &model), RNN_IO_ERROR, "not a regular file");
    unlink("pipe");
#endif
}

TEST(a_file_cut_off_anywhere_is_refused) {
    const int64_t size = save_small_model();
    for (int64_t kept = 1; kept < size; kept++)
        REFUSED(rnn_model_load_memory(bytes, kept, NULL, &model), RNN_BAD_FILE, "cut off");
    REFUSED(rnn_model_load_memory(bytes, size + 1, NULL, &model), RNN_BAD_FILE, "1 byte after");
    REFUSED(rnn_model_load(path, "lstm", &model), RNN_INVALID_ARGUMENT, path, "its own structure");
}

TEST(no_damaged_byte_of_a_header_crashes) {
    const int64_t size = save_small_model();
    int64_t header_size = 0;
    memcpy(&header_size, bytes, sizeof header_size);
    for (int64_t at = 0; at < 8 + header_size; at++) {
        const char kept = bytes[at];
        for (const char *damage = "9-\"[\xff"; *damage; damage++) {
            bytes[at] = *damage;
            const rnn_status status = rnn_model_load_memory(bytes, size, NULL, &model);
            assert_true(status == RNN_OK || status == RNN_BAD_FILE || status == RNN_UNSUPPORTED ||
                        status == RNN_LIMIT_EXCEEDED);
            rnn_model_destroy(model);
        }
        bytes[at] = kept;
    }
}

TEST(what_a_later_version_wrote_is_never_ignored) {
    const char *changes[][3] = {{"format\":\"1", "format\":\"3", "format version 3"},
                                {"cell=lstm", "cell=mgru", "\"mgru\""},
                                {"clip=inf", "drop=0.5", "\"drop\""}};
    for (int at = 0; at < COUNT(changes); at++) {
        const int64_t size = save_small_model();
        memcpy(memmem(bytes, size, changes[at][0], strlen(changes[at][0])), changes[at][1],
               strlen(changes[at][1]));
        REFUSED(rnn_model_load_memory(bytes, size, NULL, &model), RNN_UNSUPPORTED, changes[at][2]);
    }
}

TEST(a_lost_option_is_not_replaced_by_its_default) {
    const int64_t size = save_small_model();
    const char *option = ",output_alpha=1";
    memset(memmem(bytes, size, option, strlen(option)), ' ', strlen(option));
    REFUSED(rnn_model_load_memory(bytes, size, NULL, &model), RNN_BAD_FILE, "layers.1",
            "output_alpha is missing");
}

#define TENSOR(name, type, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

TEST(a_lying_header_is_refused_before_anything_is_allocated) {
    const char *headers[][2] = {
        {"{" TENSOR("weight", "F32", "200000,200000", "0,8") "}", "has 8 bytes"},
        {"{" TENSOR("weight", "F32", "1,2", "0,160000000000") "}", "cut off"},
        {"{" TENSOR("weight", "F32", "1,2", "8,0") "}", "data_offsets"},
        {"{" TENSOR("weight", "F32", "1,1", "4,8") "}", "gap"},
        {"{" TENSOR("weight", "F32", "-1,2", "0,8") "}", "negative"},
        {"{" TENSOR("weight", "F32", "1,18446744073709551615", "0,8") "}", "impossibly large"},
        {"{" TENSOR("weight", "F32", "[[1]]", "0,8") "}", "a list"},
        {"{" TENSOR("weight", "F32", "1,2", "0,8") "," TENSOR("bias", "F32", "1", "4,8") "}",
         "overlaps"},
        {"{" TENSOR("weight", "F32", "1,1", "0,4") "," TENSOR("weight", "F32", "1,1", "4,8") "}",
         "twice"},
        {"{" TENSOR("weight", "F32", "1,2", "0,8"), "JSON"},
        {"{" TENSOR("weight", "F64", "1,1", "0,8") "}", "too large for f32"}};
    const double huge = 1e300;
    for (int at = 0; at < COUNT(headers); at++)
        REFUSED(load_raw(headers[at][0], (const char *)&huge, 8, ":identity", &model), RNN_BAD_FILE,
                headers[at][1]);
    REFUSED(load_raw("{" TENSOR("weight", "I8", "2,4", "0,8") "}", bytes, 8, ":identity", &model),
            RNN_UNSUPPORTED, "\"I8\"");
    REFUSED(load_raw("{}", bytes, 0, NULL, &model), RNN_BAD_FILE, "no tensors");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_model_is_saved_whole),
        cmocka_unit_test(call_flags_are_checked_saved_and_planned),
        cmocka_unit_test(metadata_stays_text),
        cmocka_unit_test(a_failed_save_leaves_the_old_file_whole),
#ifndef _WIN32
        cmocka_unit_test(a_save_keeps_links_and_permissions),
#endif
        cmocka_unit_test(other_kinds_of_file_are_named),
        cmocka_unit_test(a_file_cut_off_anywhere_is_refused),
        cmocka_unit_test(no_damaged_byte_of_a_header_crashes),
        cmocka_unit_test(what_a_later_version_wrote_is_never_ignored),
        cmocka_unit_test(a_lost_option_is_not_replaced_by_its_default),
        cmocka_unit_test(a_lying_header_is_refused_before_anything_is_allocated),
    };
    return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
