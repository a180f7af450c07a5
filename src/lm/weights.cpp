#include "lm/weights.h"

#include <algorithm>
#include <cstring>

#include "backends/backend.h"
#include "core/ascii.h"
#include "core/message.h"
#include "core/progress.h"
#include "io/file_error.h"
#include "io/gguf_fp4.h"
#include "nybble/ops/indexing.h"
#include "nybble/ops/math.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "tensor/tensor_impl.h"

namespace nybble {
namespace {

constexpr std::string_view kTask = "Loading weights";

bool same_bytes(const Tensor& a, const Tensor& b) {
  return !a.format() && !b.format() && a.dtype() == b.dtype() &&
         std::memcmp(a.data(), b.data(), static_cast<std::size_t>(a.nbytes())) == 0;
}

// `wanted`, or what stands in where its block does not divide the rows: llama.cpp's choice among
// the blocks of 32, and failing that int8.
Format format_for_rows(Format wanted, Index length) {
  if (length % wanted.row_multiple() == 0) return wanted;
  constexpr std::pair<std::string_view, std::string_view> kStandIns[] = {
      {"q2_k", "q4_0"}, {"q3_k", "q4_0"}, {"q4_k", "q5_0"},
      {"q5_k", "q5_1"}, {"q6_k", "q8_0"}, {"iq4_xs", "iq4_nl"}};
  for (const auto& [large, small] : kStandIns) {
    if (wanted.name() == large && length % Format(small).row_multiple() == 0) return small;
  }
  return "int8";
}

}  // namespace

std::vector<std::string> model_formats() {
  std::vector<std::string> names = {"f32", "f16", "bf16"};
  for (const Format format : formats()) names.emplace_back(format.name());
  return names;
}

WeightFormat parse_weight_format(const std::optional<std::string>& name) {
  if (!name) return {};
  const std::string lower = to_lower(trim(*name));
  const std::vector<std::string> known = model_formats();
  if (std::ranges::find(known, lower) == known.end()) {
    throw FormatError(message("unknown format '", *name, "'; expected one of ",
                              join_names(known, std::identity{})));
  }
  if (lower == "f32" || lower == "f16" || lower == "bf16") return parse_dtype(lower);
  return Format(lower);
}

Weights::Weights(UnreadTensors tensors, std::string source, const ModelOptions& options,
                 ModelInfo& info, NameInFile name_in_file)
    : unread_(std::move(tensors)),
      source_(std::move(source)),
      name_in_file_(std::move(name_in_file)),
      options_(&options),
      format_(parse_weight_format(options.format)),
      info_(&info) {
  for (const auto& [name, tensor] : unread_) total_bytes_ += tensor.info.bytes;
}

std::string Weights::about(const std::string& name) const {
  return message(source_, ": tensor ", printable(name_in_file_(name)));
}

void Weights::skip(const std::string& name) {
  if (const auto entry = unread_.extract(name)) read_bytes_ += entry.mapped().info.bytes;
}

Tensor Weights::take(const std::string& name, const Shape& shape) {
  report(options_->progress, {kTask, read_bytes_, total_bytes_, Progress::Unit::kBytes});
  if (!has(name)) throw FormatError(about(name) + " is missing");
  Tensor stored = unread_.at(name).read();
  if (stored.shape() != shape || !is_floating(stored.dtype())) {
    throw FormatError(message(about(name), " is ", stored.dtype(), " ", stored.shape(),
                              "; the model's settings call for floats ", shape));
  }
  skip(name);
  return stored;
}

Tensor Weights::keep(const Tensor& weight) {
  info_->parameters += weight.size();
  info_->weight_bytes += weight.nbytes();
  return weight;
}

Tensor Weights::floats(const std::string& name, const Shape& shape) {
  // A copy, so that the model does not depend on its file once loaded.
  return keep(tensor(take(name, shape).to_vector<float>(), shape).to(options_->device));
}

bool Weights::needs_conversion(const Tensor& stored) const {
  if (const auto* format = std::get_if<Format>(&format_)) return stored.format() != *format;
  if (const auto* dtype = std::get_if<DType>(&format_)) {
    return stored.format() || stored.dtype() != *dtype;
  }
  return stored.dtype() == DType::kFloat64;
}

Tensor Weights::convert(const std::string& name, const Tensor& stored) {
  if (!needs_conversion(stored)) return stored;
  if (const auto* dtype = std::get_if<DType>(&format_)) return stored.dequantize(*dtype);
  const auto* format = std::get_if<Format>(&format_);
  if (format == nullptr) return stored.cast(DType::kFloat32);

  const Index row = stored.shape(1);
  const Format used = format_for_rows(*format, row);
  if (used != *format) {
    const std::string notice = message("Matrices with rows of ", row, " are ", used, ": ", *format,
                                       " needs a multiple of ", format->row_multiple());
    if (std::ranges::count(info_->notices, notice) == 0) info_->notices.push_back(notice);
  }
  try {
    return quantize(stored, used);
  } catch (const FormatError& error) {
    throw FormatError(message(about(name), ": ", error.what()));
  }
}

Tensor Weights::prepare(const std::string& name, const Tensor& stored) {
  return keep(pack(convert(name, stored).to(options_->device)));
}

NamedProjection Weights::projection(const std::string& name, Index outputs, Index inputs,
                                    bool has_bias) {
  const std::string weight = name + ".weight";
  Projection result{prepare(weight, take(weight, {outputs, inputs}))};
  if (has_bias) result.bias = floats(name + ".bias", {outputs});
  return {weight, result};
}

Projections Weights::group(const std::vector<NamedProjection>& parts) const {
  Projections result;
  std::vector<Tensor> matrices;
  for (const auto& [name, part] : parts) {
    result.names.push_back(name);
    result.parts.push_back(part);
    matrices.push_back(part.weight);
  }
  result.activations = activations_for(matrices);
  return result;
}

Activations Weights::activations_for(std::span<const Tensor> weights) const {
  const bool gains = std::ranges::all_of(weights, [](const Tensor& weight) {
    return weight.device().backend().has_integer_product(array_of(weight));
  });
  return options_->activations.value_or(gains ? Activations::kInt8 : Activations::kFloat);
}

Projections Weights::router(const std::string& name, const Shape& shape) {
  return {.names = {name}, .parts = {{pack(floats(name, shape))}}, .is_router = true};
}

Experts Weights::prepare(Experts experts, std::vector<std::string> names) {
  experts.names = std::move(names);
  for (Tensor& stack : experts.stacks) stack = keep(pack(stack.to(options_->device)));
  if (experts.scales) {
    experts.scales = experts.scales->to(options_->device);
    info_->weight_bytes += experts.scales->nbytes();
  }
  experts.activations = activations_for(experts.stacks);
  return experts;
}

Experts Weights::separate_experts(FunctionRef<std::string(Index)> name_of, const Shape& shape) {
  std::vector<std::string> names;
  std::vector<Tensor> matrices;
  for (Index i = 0; i < shape[0]; ++i) {
    const std::string& name = names.emplace_back(name_of(i));
    matrices.push_back(convert(name, take(name, {shape[1], shape[2]})));
  }
  return prepare(stack_experts(matrices), std::move(names));
}

Experts Weights::stacked_experts(const std::string& name, const Shape& shape) {
  const Tensor stored = take(name, shape);
  std::optional<Tensor> scales;
  if (const std::string scale_name = gguf_scale_name(name); has(scale_name)) {
    scales = tensor(take(scale_name, {shape[0]}).to_vector<float>());
  }
  if (!needs_conversion(stored)) return prepare({.stacks = {stored}, .scales = scales}, {name});

  std::vector<Tensor> matrices = unstack(stored);
  for (Index i = 0; i < shape[0]; ++i) {
    if (scales) matrices[i] = matrices[i] * (*scales)[{i}];
    matrices[i] = convert(name, matrices[i]);
  }
  return prepare(stack_experts(matrices), {name});
}

Weights::Vocabulary Weights::vocabulary(const std::string& name, const Shape& shape, bool tied) {
  const std::string output_name = "lm_head.weight";
  // Of a tied pair, a file may hold either or both. Two that differ are both used, as by
  // transformers.
  const bool only_output = tied && !has(name) && has(output_name);
  const Tensor stored = take(only_output ? output_name : name, shape);
  std::optional<Tensor> output;
  if (!tied || has(output_name)) output = take(output_name, shape);
  if (output && same_bytes(stored, *output)) output.reset();

  const Tensor embedding = prepare(name, stored);
  if (!output) return {embedding, group({{name, {embedding}}})};
  return {embedding, group({{output_name, {prepare(output_name, *output)}}})};
}

void Weights::finish() const {
  if (!unread_.empty()) {
    throw FormatError(message(about(unread_.begin()->first), " has no place in the ",
                              info_->architecture, " model that the settings describe"));
  }
  report(options_->progress, {kTask, total_bytes_, total_bytes_, Progress::Unit::kBytes});
}

}  // namespace nybble
