#pragma once

#include <stdexcept>

namespace nybble {

/// The base of every error that nybble raises. The message names the operation or file, what was
/// found and what would work. Operands and files are left as they were.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes, axes or sizes that do not fit the operation.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// An index outside its axis.
class IndexError : public ShapeError {
 public:
  using ShapeError::ShapeError;
};

/// A dtype that the operation does not take.
class DTypeError : public Error {
 public:
  using Error::Error;
};

/// An argument outside the range that the operation takes.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, lacks an operation, or is mixed with another.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A device that cannot allocate the memory asked for.
class MemoryError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A misuse of differentiation: mixed contexts, a freed graph, a saved tensor changed in place.
class ContextError : public Error {
 public:
  using Error::Error;
};

/// An unknown format, a value that a format cannot hold, or a file whose contents are invalid.
class FormatError : public Error {
 public:
  using Error::Error;
};

/// A file or server that cannot be read or written.
class IoError : public Error {
 public:
  using Error::Error;
};

/// Long work whose progress callback returned false.
class Cancelled : public Error {
 public:
  using Error::Error;
};

}  // namespace nybble
