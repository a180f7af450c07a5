#include "backends/webgpu/dispatch.h"

#include <algorithm>
#include <bit>

#include "backends/webgpu/gpu.h"
#include "core/message.h"
#include "nybble/error.h"

namespace nybble::webgpu {
namespace {

void append(std::string& text, std::initializer_list<std::string_view> pieces) {
  for (const std::string_view piece : pieces) text += piece;
}

std::string_view boolean(bool value) { return value ? "true" : "false"; }

void require_within(std::string_view what, Index value, Index low, Index high) {
  if (value >= low && value <= high) return;
  throw DeviceError(message("webgpu: shaders count in 32 bits, but ", what, " is ", value,
                            "; split the tensor, or use the cpu"));
}

}  // namespace

// Gives each operand its bindings, and the functions that reach them.
class Dispatch::Binder {
 public:
  Binder(Dispatch& dispatch, const Limits& limits) : dispatch_(&dispatch), limits_(&limits) {
    places_.reserve(dispatch.operands_.size());
    for (const Operand& operand : dispatch.operands_) places_.push_back(locate(operand));
    for (const Place& place : places_) bind(place);
    if (std::ssize(bindings_) > limits.bindings) {
      throw DeviceError(message("webgpu: the operands of ", dispatch.shader_, " take ",
                                bindings_.size(), " bindings of ", limits.page_bytes,
                                " bytes, and this device has ", limits.bindings,
                                "; split the tensors, or use the cpu"));
    }
  }

  std::span<const Binding> bindings() const { return bindings_; }

 private:
  struct Place {
    const Operand* operand;
    std::span<Page> pages;
    Index origin = 0;  // The array's offset from the first of them.

    bool is_written() const { return operand->role >= Role::kOutput; }
  };

  Place locate(const Operand& operand) const {
    if (operand.array == nullptr) return {&operand};
    const bool is_empty = operand.array->is_plain() && operand.array->size() == 0;
    const auto [begin, end] = is_empty ? std::pair<Index, Index>() : extent_of(*operand.array);
    if (begin == end) return {&operand};
    const Index first = begin / limits_->page_bytes;
    const Index start = first * limits_->page_bytes;
    require_within("the byte count of an operand", end - start, 0, UINT32_MAX);
    Page* pages = buffer_of(*operand.array).pages.data();
    return {&operand,
            {pages + first, pages + ceil_div(end, limits_->page_bytes)},
            operand.array->offset - start};
  }

  // A page that is bound both read-only and writable makes the whole batch invalid.
  bool is_written(const Page& page) const {
    return std::ranges::any_of(places_, [&](const Place& place) {
      return place.is_written() &&
             std::ranges::any_of(place.pages, [&](const Page& own) { return &own == &page; });
    });
  }

  void bind_pages(const Place& place, std::string_view shader) {
    const std::string_view name = place.operand->name;
    std::size_t index = 0;
    for (Page& page : place.pages) {
      bindings_.push_back({&page, is_written(page)});
      dispatch_->include(shader,
                         {{"OPERAND", name},
                          {"THIS", std::to_string(index)},
                          {"NEXT", std::to_string(index + 1)},
                          {"HAS_MORE", boolean(index + 1 < place.pages.size())},
                          {"BINDING", std::to_string(bindings_.size())},
                          {"ACCESS", bindings_.back().is_writable ? "read_write" : "read"}});
      ++index;
    }
    dispatch_->include("base/page_none.wgsl", {{"OPERAND", name}, {"THIS", std::to_string(index)}});
  }

  void bind(const Place& place) {
    const auto& [name, array, role] = *place.operand;
    const DType dtype =
        array == nullptr ? DType::kFloat32 : (array->is_plain() ? array->dtype : DType::kUInt8);
    const bool is_long = dtype == DType::kInt64;
    const auto give = [&](std::string_view shader) {
      dispatch_->include(shader,
                         {{"OPERAND", place.operand->name}, {"DTYPE", nybble::name(dtype)}});
    };
    dispatch_->param(name + "_origin", place.origin).flag(name + "_is_present", array != nullptr);
    give("base/bytes.wgsl");
    give(is_long ? "base/load_int64.wgsl" : "base/load.wgsl");
    if (!place.is_written()) {
      bind_pages(place, "base/page_read.wgsl");
      dispatch_->flag(name + "_is_aligned", role == Role::kAlignedInput && place.origin % 16 == 0);
      if (!is_long) give("base/vectors.wgsl");
      return;
    }
    // Invocations that store to the same word must do so atomically.
    const bool is_atomic = role == Role::kAtomicOutput || itemsize(dtype) < 4;
    bind_pages(place, is_atomic ? "base/page_atomic.wgsl" : "base/page_write.wgsl");
    give(is_long ? "base/store_int64.wgsl" : "base/store.wgsl");
    if (array != nullptr) buffer_of(*array).sent.clear();
  }

  Dispatch* dispatch_;
  const Limits* limits_;
  std::vector<Place> places_;
  std::vector<Binding> bindings_;
};

Dispatch::Dispatch(std::string_view shader, Placeholders placeholders) : shader_(shader) {
  source_.reserve(2048);
  include(shader, placeholders);
}

Dispatch& Dispatch::include(std::string_view shader, Placeholders placeholders) {
  append(source_, {"#include \"", shader, "\""});
  for (const auto& [placeholder, text] : placeholders)
    append(source_, {" ", placeholder, "=", text});
  source_ += '\n';
  return *this;
}

Dispatch& Dispatch::constant(std::string_view name, Index value) {
  require_within(name, value, 0, UINT32_MAX);
  append(source_, {"const ", name, " = ", std::to_string(value), "u;\n"});
  return *this;
}

Dispatch& Dispatch::flag(std::string_view name, bool value) {
  append(source_, {"const ", name, " = ", boolean(value), ";\n"});
  return *this;
}

Dispatch& Dispatch::field(std::string_view name, std::string_view type, std::uint32_t bits) {
  append(fields_, {name, ": ", type, ",\n"});
  params_.push_back(bits);
  return *this;
}

Dispatch& Dispatch::param(std::string_view name, Index value) {
  require_within(name, value, 0, UINT32_MAX);
  return field(name, "u32", static_cast<std::uint32_t>(value));
}

Dispatch& Dispatch::signed_param(std::string_view name, Index value) {
  require_within(name, value, INT32_MIN, INT32_MAX);
  return field(name, "i32", static_cast<std::uint32_t>(value));
}

Dispatch& Dispatch::long_param(std::string_view name, Index value) {
  params_.resize(static_cast<std::size_t>(round_up(std::ssize(params_), 2)));
  field(name, "vec2<u32>", static_cast<std::uint32_t>(value));
  params_.push_back(static_cast<std::uint32_t>(value >> 32));
  return *this;
}

Dispatch& Dispatch::float_param(std::string_view name, double value) {
  return field(name, "f32", std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

Dispatch& Dispatch::layout(std::string_view name, const Shape& shape, const Strides& strides) {
  require_within("an element count", element_count(shape), 0, UINT32_MAX);
  // From the innermost axis outward, with neighbours merged where one stride serves both.
  Shape sizes;
  Strides steps;
  for (Index axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] <= 1) continue;
    if (!sizes.empty() && strides[axis] == steps.back() * sizes.back()) {
      sizes.back() *= shape[axis];
    } else {
      sizes.push_back(shape[axis]);
      steps.push_back(strides[axis]);
    }
  }
  if (sizes.size() <= 1) {
    field(std::string(name) + "_step", "u32", steps.empty() ? 0 : steps[0]);
    return include("base/layout_even.wgsl", {{"LAYOUT", name}});
  }

  // Each axis that is left holds two or more, so there are fewer than 32.
  const Index capacity = sizes.size() <= 4 ? 4 : 32;
  param(std::string(name) + "_rank", sizes.size());
  append(fields_, {name, "_axes: array<vec4<u32>, ", std::to_string(capacity), ">,\n"});
  const Index first = round_up(std::ssize(params_), 4);
  params_.resize(static_cast<std::size_t>(first + 4 * capacity));
  for (Index axis = 0; axis < sizes.size(); ++axis) {
    params_[first + 4 * axis] = static_cast<std::uint32_t>(sizes[axis]);
    params_[first + 4 * axis + 1] = static_cast<std::uint32_t>(steps[axis]);
  }
  return include("base/layout_strided.wgsl", {{"LAYOUT", name}});
}

Dispatch& Dispatch::input(std::string_view name, const Array* array) {
  operands_.push_back({std::string(name), array, Role::kInput});
  return *this;
}

Dispatch& Dispatch::aligned_input(std::string_view name, const Array* array) {
  operands_.push_back({std::string(name), array, Role::kAlignedInput});
  return *this;
}

Dispatch& Dispatch::output(std::string_view name, const Array* array) {
  operands_.push_back({std::string(name), array, Role::kOutput});
  return *this;
}

Dispatch& Dispatch::atomic_output(std::string_view name, const Array* array) {
  operands_.push_back({std::string(name), array, Role::kAtomicOutput});
  return *this;
}

void Dispatch::run(Index workgroups, Index size) {
  const auto present =
      std::ranges::find_if(operands_, [](const Operand& x) { return x.array != nullptr; });
  if (workgroups == 0 || present == operands_.end()) return;
  const Gpu::Access runtime(gpu_of(*present->array));
  const Limits& limits = runtime->connection.limits();

  require_within("a workgroup count", workgroups, 0, limits.workgroups * limits.workgroups);
  const Index height = ceil_div(workgroups, limits.workgroups);
  const Index width = ceil_div(workgroups, height);
  param("workgroups", workgroups).param("grid_width", width);
  constant("WORKGROUP_SIZE", size).constant("PAGE_WORDS", limits.page_bytes / 4);
  const Binder binder(*this, limits);
  include("base/main.wgsl");
  append(source_, {"struct Params {\n", fields_, "}\n"});

  runtime->commands.dispatch(
      runtime->pipelines.find(shader_, source_, binder.bindings()), binder.bindings(), params_,
      {static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(height)});
}

void Dispatch::run_each(Index count) {
  include("base/each.wgsl").param("each_count", count).run(ceil_div(count, kWorkgroupSize));
}

}  // namespace nybble::webgpu
