#include "gil.h"

#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

namespace nybble::python {
namespace {

// Python ends a daemon thread that wants the GIL during shutdown by unwinding its stack, which
// aborts at the first noexcept frame. Such a thread sleeps instead, as Python 3.14 makes it.
[[noreturn]] void sleep_forever() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

template <class Acquire>
[[gnu::noinline]] void acquire_or_sleep(const Acquire& acquire) {
  struct Guard {
    bool acquired = false;
    ~Guard() {
      if (!acquired) sleep_forever();
    }
  } guard;
  acquire();
  guard.acquired = true;
}

// References dropped without the GIL. Waiting for it there could deadlock, since the library may
// hold a lock that the GIL's owner wants.
class Dropped {
 public:
  void add(PyObject* object) {
    const std::scoped_lock lock(mutex_);
    objects_.push_back(object);
  }

  void release() {
    std::vector<PyObject*> objects;
    {
      const std::scoped_lock lock(mutex_);
      objects.swap(objects_);
    }
    for (PyObject* object : objects) Py_DECREF(object);
  }

 private:
  std::mutex mutex_;
  std::vector<PyObject*> objects_;
};

Dropped& dropped() {
  static auto* const instance = new Dropped;  // Daemon threads outlive static destructors.
  return *instance;
}

}  // namespace

ReleaseGil::~ReleaseGil() {
  acquire_or_sleep([this] { PyEval_RestoreThread(state_); });
  dropped().release();
}

HoldGil::HoldGil() {
  if (!Py_IsInitialized() && PyGILState_GetThisThreadState() == nullptr) sleep_forever();
  acquire_or_sleep([this] { state_ = PyGILState_Ensure(); });
}

HoldGil::~HoldGil() {
  if (PyGILState_GetThisThreadState() == nullptr || !PyGILState_Check()) sleep_forever();
  PyGILState_Release(state_);
}

SharedObject share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* last) {
            if (!Py_IsInitialized()) return;
            if (PyGILState_Check()) {
              Py_DECREF(last);
            } else {
              dropped().add(last);
            }
          }};
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace nybble::python
