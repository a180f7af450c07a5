#pragma once

#include <utility>

#include "call.h"

namespace nybble::python {

/// An object for one caller at a time. A second one gets an error: waiting would deadlock a
/// callback that comes back in.
template <class T>
class Exclusive {
 public:
  explicit Exclusive(T value) : value_(std::move(value)) {}

  /// Access until the end of the scope, which must begin and end with the GIL held.
  class Claim {
   public:
    Claim(const Call& call, Exclusive& owner) : owner_(&owner) {
      if (std::exchange(owner.is_claimed_, true)) {
        throw ContextError(call.message(
            "the object is in use, by another thread or by the call that this callback belongs "
            "to; give each its own"));
      }
    }
    ~Claim() { owner_->is_claimed_ = false; }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    T& operator*() const { return owner_->value_; }
    T* operator->() const { return &owner_->value_; }

   private:
    Exclusive* owner_;
  };

  Claim claim(const Call& call) { return {call, *this}; }

 private:
  T value_;
  bool is_claimed_ = false;
};

}  // namespace nybble::python
