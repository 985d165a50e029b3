// Loads any model through the importer, whose zip archives and HDF5 an object of _unpacker.py
// reads.
#pragma once

#include "api/handles.hpp"
#include "importer/importer.hpp"
#include "loans.hpp"

// It is used without the GIL. An exception in Python stays set, and the glue then raises that one.
class PythonUnpacker final : public rnnc::importer::Unpacker {
public:
    explicit PythonUnpacker(PyObject *object) : object_(object) {}

    std::vector<rnnc::importer::ZipMember> list_zip() override {
        const HeldGil held;
        const Owned list = checked(PyObject_CallMethod(object_, "list_zip", nullptr));
        std::vector<rnnc::importer::ZipMember> members;
        for (Py_ssize_t index = 0; index < PyList_Size(list.get()); ++index) {
            const char *name = nullptr;
            long long size = 0;
            if (!PyArg_ParseTuple(PyList_GetItem(list.get(), index), "sL", &name, &size))
                checked(nullptr);
            members.push_back({name, size});
        }
        return members;
    }

    void read_zip(size_t index, std::span<char> into) override {
        const HeldGil held;
        const Owned result =
            checked(PyObject_CallMethod(object_, "read_zip", "n", static_cast<Py_ssize_t>(index)));
        bytes_of(result).copy(into.data(), into.size());
    }

    std::string flatten_hdf5(std::string file, int64_t most_bytes) override {
        const HeldGil held;
        const Owned result = checked(PyObject_CallMethod(
            object_, "flatten_hdf5", "y#L", file.data(), static_cast<Py_ssize_t>(file.size()),
            static_cast<long long>(most_bytes)));
        file = std::string();
        return std::string(bytes_of(result));
    }

private:
    struct HeldGil {
        ~HeldGil() { PyGILState_Release(state); }
        PyGILState_STATE state = PyGILState_Ensure();
    };

    static Owned checked(PyObject *result) {
        if (result == nullptr) rnnc::fail(RNN_BAD_FILE, "Python has the cause");
        return own(result);
    }
    static std::string_view bytes_of(const Owned &bytes) {
        char *first = nullptr;
        Py_ssize_t size = 0;
        if (PyBytes_AsStringAndSize(bytes.get(), &first, &size) != 0) checked(nullptr);
        return {first, static_cast<size_t>(size)};
    }

    PyObject *object_;
};

// These stand in for the C API's functions, and so their messages bear those names.
inline rnn_status import_file(const char *path, const char *selection, PyObject *reader,
                              rnn_model **model) {
    PythonUnpacker unpacker(reader);
    const auto load = [&] {
        return rnnc::importer::load_model_file(rnnc::required_text(path, "path"),
                                               selection != nullptr ? selection : "", unpacker);
    };
    return rnnc::create(model, "model", load, "rnn_model_load");
}

inline rnn_status import_bytes(const void *bytes, int64_t byte_count, const char *selection,
                               PyObject *reader, rnn_model **model) {
    PythonUnpacker unpacker(reader);
    const auto load = [&] {
        const rnnc::Source source = rnnc::memory_source(
            {static_cast<const char *>(bytes), static_cast<size_t>(byte_count)});
        return rnnc::importer::load_model(source, selection != nullptr ? selection : "", unpacker);
    };
    return rnnc::create(model, "model", load, "rnn_model_load_memory");
}
