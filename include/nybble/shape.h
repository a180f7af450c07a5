#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <vector>

namespace nybble {

/// A list of sizes, strides or axes. Short lists, which nearly all are, allocate nothing.
class Shape {
 public:
  using value_type = std::int64_t;
  using iterator = std::int64_t*;
  using const_iterator = const std::int64_t*;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> values) : Shape(values.begin(), values.end()) {}
  Shape(const std::vector<std::int64_t>& values) : Shape(values.begin(), values.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<std::int64_t>(*first));
  }

  /// `count` copies of `value`.
  static Shape filled(std::int64_t count, std::int64_t value) {
    Shape shape;
    for (std::int64_t i = 0; i < count; ++i) shape.push_back(value);
    return shape;
  }

  std::int64_t size() const { return spilled() ? std::ssize(heap_) : inline_size_; }
  bool empty() const { return size() == 0; }

  std::int64_t* data() { return spilled() ? heap_.data() : inline_.data(); }
  const std::int64_t* data() const { return spilled() ? heap_.data() : inline_.data(); }
  iterator begin() { return data(); }
  iterator end() { return data() + size(); }
  const_iterator begin() const { return data(); }
  const_iterator end() const { return data() + size(); }

  std::int64_t& operator[](std::int64_t i) { return data()[i]; }
  std::int64_t operator[](std::int64_t i) const { return data()[i]; }
  std::int64_t& back() { return data()[size() - 1]; }
  std::int64_t back() const { return data()[size() - 1]; }

  void push_back(std::int64_t value) {
    if (!spilled() && inline_size_ < kInline) {
      inline_[inline_size_++] = value;
      return;
    }
    if (!spilled()) heap_.assign(inline_.begin(), inline_.end());
    inline_size_ = 0;
    heap_.push_back(value);
  }
  void pop_back() {
    if (spilled()) {
      heap_.pop_back();
    } else {
      --inline_size_;
    }
  }
  void insert(std::int64_t position, std::int64_t value) {
    push_back(value);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(std::int64_t position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    pop_back();
  }

  friend bool operator==(const Shape& a, const Shape& b) { return std::ranges::equal(a, b); }

 private:
  static constexpr std::int64_t kInline = 5;

  bool spilled() const { return !heap_.empty(); }

  std::array<std::int64_t, kInline> inline_{};
  std::int64_t inline_size_ = 0;
  std::vector<std::int64_t> heap_;
};

/// The step between neighbours along each axis, in elements.
using Strides = Shape;
/// Axis numbers. Negative ones count from the last axis.
using Axes = Shape;

/// Prints as "[2, 3]".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace nybble
