#pragma once

#include <memory>

#include <nanobind/nanobind.h>

namespace nybble::python {

namespace nb = nanobind;

// nanobind's own guards abort the process when a daemon thread returns during shutdown.

/// Lets other Python threads run until the end of the scope.
class ReleaseGil {
 public:
  ReleaseGil() : state_(PyEval_SaveThread()) {}
  ~ReleaseGil();
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;

 private:
  PyThreadState* state_;
};

/// For callbacks into Python, whether or not this thread has released the GIL.
class HoldGil {
 public:
  HoldGil();
  ~HoldGil();
  HoldGil(const HoldGil&) = delete;
  HoldGil& operator=(const HoldGil&) = delete;

 private:
  PyGILState_STATE state_;
};

/// A reference that may be copied and dropped without the GIL.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject share(nb::handle object);

/// Raises KeyboardInterrupt if Ctrl-C was pressed. Needs the GIL.
void check_signals();

}  // namespace nybble::python
