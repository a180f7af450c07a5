#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "backends/primitives.h"
#include "nybble/tensor.h"

namespace nybble {

struct Node;
struct Op;
using Tensors = std::span<const Tensor>;

/// The values that a derivative reads, as a set of bits. Only those are kept for it.
using Reads = std::uint8_t;
inline constexpr Reads kNothing = 0;
inline constexpr Reads kFirst = 1;
inline constexpr Reads kSecond = 2;
inline constexpr Reads kThird = 4;
inline constexpr Reads kLaterInputs = 8;
inline constexpr Reads kOutputs = 16;
inline constexpr Reads kInputs = kFirst | kSecond | kThird | kLaterInputs;

/// A recorded call, as its derivative sees it.
class Call {
 public:
  Call(const Node& node, std::vector<bool> needed) : node_(&node), needed_(std::move(needed)) {}

  /// A value that the rule has declared it reads, with its history; undefined if absent.
  /// @throws ContextError if it has been freed or changed in place.
  Tensor input(std::size_t index) const;
  Tensor output(std::size_t index = 0) const;
  std::vector<Tensor> inputs() const;

  std::size_t input_count() const { return needed_.size(); }
  /// Of an input, whether or not it was saved.
  const Shape& shape(std::size_t index) const;
  DType dtype(std::size_t index) const;
  Device device(std::size_t index) const;
  /// Whether anybody wants that input's gradient.
  bool needs(std::size_t index) const { return needed_[index]; }

  const Primitive& primitive() const;
  template <class Params>
  const Params& params() const {
    return std::get<Params>(primitive());
  }

 private:
  Tensor restore(std::size_t slot) const;

  const Node* node_;
  std::vector<bool> needed_;
};

/// The gradient for one input, from the cotangent `t` of the op's one output. It is written in
/// public ops and linear in `t`, which is what gives jvp and higher orders. The engine sums it over
/// broadcast axes and casts it to the input's dtype.
struct Rule {
  Reads reads = kNothing;
  Tensor (*apply)(const Call& c, const Tensor& t) = nullptr;
};

/// As `Rule`, for all inputs at once. An undefined Tensor stands for zero.
struct JointRule {
  Reads reads = kNothing;
  std::vector<Tensor> (*apply)(const Call& c, Tensors cotangents) = nullptr;
};

/// Enters an op in the registry.
struct OpRegistration {
  explicit OpRegistration(const Op* op);
};

/// All that the library knows about an operation. Each is a constant at namespace scope.
///
/// Its derivative is its `rules`, or else its `joint` rule, or else that of its decomposition. With
/// none of them, asking for one raises.
struct Op {
  std::string_view name;
  std::array<Rule, 3> rules{};  ///< By input.
  JointRule joint{};
  /// The same result from other ops, for a device or a dtype that has no kernel for this one.
  Tensor (*decomposition)(const Primitive& params, Tensors inputs) = nullptr;
  /// Whether its kernel takes quantized and packed inputs. Other ops get them dequantized.
  bool takes_encoded = false;
  OpRegistration registration{this};

  bool has_derivative() const {
    return joint.apply != nullptr || decomposition != nullptr || rules[0].apply != nullptr ||
           rules[1].apply != nullptr || rules[2].apply != nullptr;
  }
};

/// Every op in the program.
const std::vector<const Op*>& registered_ops();

/// The rule of an op that changes no value, or is taken not to.
inline constexpr Rule kPassThrough{kNothing, [](const Call&, const Tensor& t) { return t; }};

}  // namespace nybble
