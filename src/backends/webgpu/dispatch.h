#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/backend.h"

namespace nybble::webgpu {

/// What the placeholders of a shader file stand for, as `preprocess` takes them. No text has
/// spaces.
using Placeholders = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// One launch of a shader, which defines `fn kernel(group: u32, lane: u32)`.
///
/// A shader declares no bindings. It reaches each operand through functions named after it (see
/// shaders/base/), which hide the operand's offset, its dtype, and the pages that it lies in. So no
/// kernel knows of the limits on bindings and grids, or of operands that share memory.
///
/// Everything but the values of parameters and the operands' addresses is compiled in, and each
/// combination is compiled once. Arrays must live until it has run.
///
/// One invocation must keep to 65,535 loop iterations in all, where older lavapipe silently stops
/// it. Workgroup memory is not zeroed, whatever WGSL promises.
class Dispatch {
 public:
  static constexpr Index kWorkgroupSize = 256;

  explicit Dispatch(std::string_view shader, Placeholders placeholders = {});

  Dispatch& include(std::string_view shader, Placeholders placeholders = {});
  /// `const name`, a u32.
  Dispatch& constant(std::string_view name, Index value);
  /// `const name`, a bool.
  Dispatch& flag(std::string_view name, bool value);

  /// `params.name`: a u32, an i32, a Long or an f32.
  /// @throws DeviceError if it does not fit.
  Dispatch& param(std::string_view name, Index value);
  Dispatch& signed_param(std::string_view name, Index value);
  Dispatch& long_param(std::string_view name, Index value);
  Dispatch& float_param(std::string_view name, double value);

  /// `fn name(i: u32) -> u32`: the position, by `strides`, of element i of `shape` in row-major
  /// order. A negative one wraps, as the operands' functions expect.
  Dispatch& layout(std::string_view name, const Shape& shape, const Strides& strides);

  /// Gives the functions of base/bytes.wgsl, load.wgsl and vectors.wgsl. The codes of a quantized
  /// or packed array count as uint8. A null array is a float32 operand that reads as zeros, and
  /// `name_is_present` is false.
  Dispatch& input(std::string_view name, const Array* array);
  /// As `input`, with the promise that `name_quad` is called at multiples of 16 bytes only, and
  /// `name_load4` at multiples of 4 elements. Each is then one load, if the array starts aligned.
  Dispatch& aligned_input(std::string_view name, const Array* array);
  /// Gives the functions of base/bytes.wgsl, load.wgsl and store.wgsl. Stores to a null array do
  /// nothing.
  Dispatch& output(std::string_view name, const Array* array);
  /// As `output`, for an array whose elements several invocations may store to.
  Dispatch& atomic_output(std::string_view name, const Array* array);

  /// Runs `kernel` with `group` below `workgroups`, and `lane` below `size`, which the shader has
  /// as WORKGROUP_SIZE.
  /// @throws DeviceError if an operand spans more than shaders can address.
  void run(Index workgroups, Index size = kWorkgroupSize);
  /// For a shader that defines `fn each(i: u32)` instead: runs that for every i below `count`.
  void run_each(Index count);

 private:
  enum class Role : std::uint8_t { kInput, kAlignedInput, kOutput, kAtomicOutput };
  struct Operand {
    std::string name;
    const Array* array;
    Role role;
  };
  class Binder;

  Dispatch& field(std::string_view name, std::string_view type, std::uint32_t bits);

  std::string_view shader_;
  std::string source_;
  std::string fields_;
  std::vector<std::uint32_t> params_;
  std::vector<Operand> operands_;
};

}  // namespace nybble::webgpu
