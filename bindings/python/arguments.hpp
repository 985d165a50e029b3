// How Python's objects become the arguments of C calls, for the typemaps of python.i. A function
// that gives false has raised an exception that names the argument.
#pragma once

#include <Python.h>

#include "rnn_c.h"

#include <cstring>
#include <type_traits>
#include <utility>

inline PyObject *error_classes = nullptr; // a dict, by status

inline void set_error_classes(PyObject *classes) {
    Py_DecRef(std::exchange(error_classes, Py_NewRef(classes)));
}

inline PyObject *error_class(rnn_status status) {
    PyObject *key = PyLong_FromLong(status);
    PyObject *found = key != nullptr ? PyDict_GetItem(error_classes, key) : nullptr;
    Py_XDECREF(key);
    return found != nullptr ? found : PyExc_RuntimeError;
}

inline void raise_status(rnn_status status, const char *message) {
    PyErr_SetString(error_class(status), message);
}

inline bool refuse_type(PyObject *given, const char *name, const char *expected) {
    if (PyObject *type = PyType_GetName(Py_TYPE(given))) {
        PyErr_Format(PyExc_TypeError, "%s is a %U; expected %s", name, type, expected);
        Py_DECREF(type);
    }
    return false;
}

// A call gives None, its one result, or a list of several. This takes over both references, and
// gives null after an exception. SWIG's own function for it changed its meaning in 4.3.
inline PyObject *with_result(PyObject *so_far, PyObject *next) {
    PyObject *all = nullptr;
    if (next != nullptr && so_far == Py_None)
        all = Py_NewRef(next);
    else if (next != nullptr && !PyList_Check(so_far))
        all = Py_BuildValue("[OO]", so_far, next);
    else if (next != nullptr && PyList_Append(so_far, next) == 0)
        all = Py_NewRef(so_far);
    Py_DECREF(so_far);
    Py_XDECREF(next);
    return all;
}

template <class Integer>
bool read_integer(PyObject *given, const char *name, Integer &result) {
    if (PyIndex_Check(given) == 0) return refuse_type(given, name, "an integer");
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(given, &overflow);
    if (value == -1 && PyErr_Occurred() != nullptr) return false;
    if (overflow != 0 || !std::in_range<Integer>(value)) {
        PyErr_Format(error_class(RNN_INVALID_ARGUMENT), "%s is %S, which does not fit in int%zu",
                     name, given, 8 * sizeof(Integer));
        return false;
    }
    result = static_cast<Integer>(value);
    return true;
}

inline bool read_number(PyObject *given, const char *name, double &result) {
    if (PyNumber_Check(given) == 0) return refuse_type(given, name, "a number");
    result = PyFloat_AsDouble(given);
    return result != -1 || PyErr_Occurred() == nullptr;
}

template <class Pointee>
bool read_address(PyObject *given, const char *name, Pointee *&result) {
    intptr_t address = 0;
    if (!read_integer(given, name, address)) return false;
    result = reinterpret_cast<Pointee *>(address);
    return true;
}

// Of a dense buffer. NumPy's own way to it takes longer than a small model's run.
inline int64_t address_of(const void *data, int64_t /*count*/) {
    return reinterpret_cast<intptr_t>(data);
}

// None is NULL, and bytes are for paths.
inline bool read_text(PyObject *given, const char *name, char *&result) {
    result = nullptr;
    if (given == Py_None) return true;
    Py_ssize_t size = 0;
    if (PyUnicode_Check(given))
        result = const_cast<char *>(PyUnicode_AsUTF8AndSize(given, &size));
    else if (PyBytes_Check(given))
        PyBytes_AsStringAndSize(given, &result, &size);
    else
        return refuse_type(given, name, "a str");
    if (result == nullptr) return false;
    if (std::cmp_equal(std::strlen(result), size)) return true;
    PyErr_Format(error_class(RNN_INVALID_ARGUMENT), "%s holds a NUL character", name);
    return false;
}

// None is NULL, and False is what a closed object holds.
template <class Handle>
bool read_handle(PyObject *given, const char *kind, const char *name, Handle *&result) {
    result = nullptr;
    if (given == Py_None) return true;
    if (given == Py_False) {
        PyErr_Format(error_class(RNN_INVALID_STATE), "the %s is closed", kind);
        return false;
    }
    result = static_cast<Handle *>(PyCapsule_GetPointer(given, kind));
    if (result == nullptr) PyErr_Format(PyExc_TypeError, "%s is no %s", name, kind);
    return result != nullptr;
}

// The capsule's context, if it is given one, is an object that must outlive the handle.
template <auto destroy, class Handle>
PyObject *own_handle(Handle *handle, const char *kind) {
    PyObject *capsule = PyCapsule_New(handle, kind, [](PyObject *dying) {
        destroy(static_cast<Handle *>(PyCapsule_GetPointer(dying, PyCapsule_GetName(dying))));
        Py_XDECREF(static_cast<PyObject *>(PyCapsule_GetContext(dying)));
    });
    if (capsule == nullptr) destroy(handle);
    return capsule;
}

// A dense buffer, or None for an empty one. The Python layer has already chosen the dtype, so only
// its width, on which safety rests, is checked again; asking NumPy for the format is slow.
class Elements {
public:
    Elements() = default;
    Elements(const Elements &) = delete;
    Elements &operator=(const Elements &) = delete;
    ~Elements() { PyBuffer_Release(&view_); }

    template <class Element>
    bool borrow(PyObject *given, const char *name, Element **data) {
        *data = nullptr;
        if (given == Py_None) return true;
        if (PyObject_CheckBuffer(given) == 0) return refuse_type(given, name, "a buffer");
        const int access = std::is_const_v<Element> ? 0 : PyBUF_WRITABLE;
        if (PyObject_GetBuffer(given, &view_, PyBUF_C_CONTIGUOUS | access) != 0) return false;
        if constexpr (!std::is_void_v<Element>) {
            width_ = sizeof(Element);
            if (view_.itemsize != width_) return refuse_type(given, name, "another element type");
        }
        *data = static_cast<Element *>(view_.buf);
        return true;
    }

    int64_t count() const { return view_.len / width_; }

private:
    Py_buffer view_{};
    Py_ssize_t width_ = 1;
};
