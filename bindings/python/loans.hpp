// A session's executor and scratch. Its capsule holds them, so that they outlive a call that
// close() has overtaken. The setters keep the GIL, so nothing comes between a change and its
// bookkeeping.
#pragma once

#include "arguments.hpp"

#include <atomic>
#include <climits>
#include <memory>
#include <new>
#include <thread>

using Owned = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;
inline Owned own(PyObject *object) { return {object, Py_DecRef}; }

// The tasks of one visit to the pool. One that begins after the visit does nothing.
class Round {
public:
    Round(rnn_task_function task, void *argument) : task_(task), argument_(argument) {}

    // These two are called with the GIL, and release it.
    void join() {
        PyThreadState *thread = PyEval_SaveThread();
        if (running_++ >= 0) task_(argument_);
        --running_;
        PyEval_RestoreThread(thread);
    }
    void close() {
        PyThreadState *thread = PyEval_SaveThread();
        for (int none = 0; !running_.compare_exchange_strong(none, INT_MIN); none = 0)
            std::this_thread::yield();
        PyEval_RestoreThread(thread);
    }

    static Round *of(PyObject *capsule) {
        return static_cast<Round *>(PyCapsule_GetPointer(capsule, nullptr));
    }

private:
    rnn_task_function task_;
    void *argument_;
    std::atomic<int> running_{0};
};

inline void submit_and_join(PyObject *executor, int32_t count, rnn_task_function task,
                            void *argument) {
    static PyMethodDef join{"task",
                            [](PyObject *capsule, PyObject *) {
                                Round::of(capsule)->join();
                                return Py_NewRef(Py_None);
                            },
                            METH_NOARGS, nullptr};
    auto *round = new (std::nothrow) Round(task, argument);
    const Owned capsule =
        own(PyCapsule_New(round, nullptr, [](PyObject *dying) { delete Round::of(dying); }));
    if (!capsule) return delete round;
    const Owned callable = own(PyCFunction_New(&join, capsule.get()));
    if (!callable) return;
    int32_t started = 1;
    while (started < count && own(PyObject_CallMethod(executor, "submit", "O", callable.get())))
        ++started;
    if (started == count) round->join();
    round->close();
}

// The library does the work that a pool leaves out, so an error is dropped. KeyboardInterrupt and
// its like stay set, and are raised when the library's call returns.
inline void run_on_executor(void *executor, int32_t count, rnn_task_function task, void *argument) {
    if (Py_IsInitialized() == 0) return; // a daemon thread, as the program ends
    const PyGILState_STATE state = PyGILState_Ensure();
    if (PyErr_Occurred() == nullptr)
        submit_and_join(static_cast<PyObject *>(executor), count, task, argument);
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) != 0) PyErr_Clear();
    PyGILState_Release(state);
}

enum class Loan : uint8_t { pool, scratch };

// Gives None, or null with an exception.
template <class Set>
PyObject *lend(PyObject *capsule, Loan slot, PyObject *loan, Set set) {
    rnn_session *session = nullptr;
    if (!read_handle(capsule, "Session", "session", session)) return nullptr;
    Owned fresh = own(Py_BuildValue("[OO]", Py_None, Py_None));
    if (!fresh) return nullptr;
    if (const rnn_status status = set(session); status != RNN_OK) {
        raise_status(status, rnn_last_error());
        return nullptr;
    }
    if (PyCapsule_GetContext(capsule) == nullptr) PyCapsule_SetContext(capsule, fresh.release());
    PyList_SetItem(static_cast<PyObject *>(PyCapsule_GetContext(capsule)),
                   static_cast<Py_ssize_t>(slot), Py_NewRef(loan));
    return Py_NewRef(Py_None);
}

inline PyObject *lend_pool(PyObject *session, PyObject *executor, int32_t threads) {
    const rnn_pool_function pool = executor != Py_None ? run_on_executor : nullptr;
    return lend(session, Loan::pool, executor, [&](rnn_session *handle) {
        return rnn_session_set_thread_pool(handle, pool, executor, threads);
    });
}

// A view of its own keeps the buffer's owner from resizing or freeing it.
inline PyObject *lend_scratch(PyObject *session, PyObject *memory) {
    const Owned view = own(memory == Py_None ? Py_NewRef(memory) : PyMemoryView_FromObject(memory));
    Elements elements;
    void *data = nullptr;
    if (!view || !elements.borrow(view.get(), "memory", &data)) return nullptr;
    return lend(session, Loan::scratch, view.get(), [&](rnn_session *handle) {
        return rnn_session_set_scratch(handle, data, elements.count());
    });
}
