#include "lm/weights.h"

#include <algorithm>
#include <cstring>

#include "backends/backend.h"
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

using Role = StoredWeight::Role;

constexpr std::string_view kTask = "Loading weights";

bool same_bytes(const Tensor& a, const Tensor& b) {
  return !a.format() && !b.format() && a.dtype() == b.dtype() &&
         std::memcmp(a.data(), b.data(), static_cast<std::size_t>(a.nbytes())) == 0;
}

}  // namespace

Tensor interleave_halves(const Tensor& rows, Index head_size) {
  const Shape halves{rows.shape(0) / head_size, 2, head_size / 2, -1};
  return reshape(swapaxes(reshape(rows, halves), 1, 2), rows.shape());
}

Tensor separate_halves(const Tensor& rows, Index head_size) {
  const Shape pairs{rows.shape(0) / head_size, head_size / 2, 2, -1};
  return reshape(swapaxes(reshape(rows, pairs), 1, 2), rows.shape());
}

Tensor ready_for_products(const Tensor& matrix, Device device) {
  const bool is_wide = matrix.dtype() == DType::kFloat64;
  return pack((is_wide ? matrix.cast(DType::kFloat32) : matrix).to(device));
}

Experts ready_for_products(Experts experts, Device device) {
  for (Tensor& stack : experts.stacks) stack = ready_for_products(stack, device);
  if (experts.scales) experts.scales = experts.scales->to(device);
  return experts;
}

Weights::Weights(UnreadTensors tensors, std::string source, const ModelOptions& options,
                 ModelInfo& info, NameInFile name_in_file, WeightSupplier supplier)
    : unread_(std::move(tensors)),
      source_(std::move(source)),
      name_in_file_(std::move(name_in_file)),
      options_(&options),
      supplier_(std::move(supplier)),
      info_(&info) {
  for (const auto& [name, tensor] : unread_) total_bytes_ += tensor.info.bytes;
}

std::string Weights::about(const std::string& name) const {
  return message(source_, ": tensor ", printable(name_in_file_(name)));
}

void Weights::skip(const std::string& name) {
  if (const auto entry = unread_.extract(name)) read_bytes_ += entry.mapped().info.bytes;
}

StoredWeight Weights::claim(const std::string& name, Role role, const Shape& shape) {
  report(options_->progress, {kTask, read_bytes_, total_bytes_, Progress::Unit::kBytes});
  if (!has(name)) throw FormatError(about(name) + " is missing");
  const UnreadTensor stored = unread_.at(name);
  // Reading a type that cannot be decoded says which it is.
  const DType dtype = stored.info.dtype ? *stored.info.dtype : stored.read().dtype();
  if (stored.info.shape != shape || !is_floating(dtype)) {
    throw FormatError(message(about(name), " is ", dtype, " ", stored.info.shape,
                              "; the model's settings call for floats ", shape));
  }
  skip(name);
  return {.names = {name},
          .about = about(name),
          .role = role,
          .shape = shape,
          .type = stored.info.format ? WeightType(*stored.info.format) : dtype,
          .read = [read = stored.read] { return std::vector{read()}; }};
}

std::vector<Tensor> Weights::supply(const StoredWeight& weight) {
  info_->parameters += element_count(weight.shape);
  return supplier_ ? supplier_(weight) : weight.read();
}

Tensor Weights::floats(const std::string& name, const Shape& shape) {
  // A copy, so that the model does not depend on its file once loaded.
  const Tensor copy =
      tensor(supply(claim(name, Role::kFloats, shape))[0].to_vector<float>(), shape);
  info_->weight_bytes += copy.nbytes();
  return copy.to(options_->device);
}

Tensor Weights::matrix(const StoredWeight& weight) {
  const std::vector<Tensor> values = supply(weight);
  if (values.empty()) return {};
  Tensor ready = ready_for_products(values[0], options_->device);
  info_->weight_bytes += ready.nbytes();
  return ready;
}

NamedProjection Weights::projection(const std::string& name, Index outputs, Index inputs,
                                    bool has_bias, bool is_transposed) {
  StoredWeight weight = claim(name + ".weight", Role::kMatrix,
                              is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs});
  if (is_transposed) {
    weight.shape = {outputs, inputs};
    weight.read = [read = weight.read] { return std::vector{transpose(read()[0])}; };
  }
  matrices_.emplace(weight.name(), LayerMatrix{outputs, inputs});
  Projection result{matrix(weight)};
  if (has_bias) result.bias = floats(name + ".bias", {outputs});
  return {weight.name(), result};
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
    // One scale for a whole row of activations loses too much beside an outlier.
    return weight.defined() && weight.format() && weight.block().columns != 0 &&
           weight.device().backend().has_integer_product(array_of(weight));
  });
  return options_->activations.value_or(gains ? Activations::kInt8 : Activations::kFloat);
}

Activations Weights::exact_activations() const {
  return options_->activations.value_or(Activations::kFloat);
}

Projections Weights::router(const std::string& name, const Shape& shape) {
  return {.names = {name}, .parts = {{pack(floats(name, shape))}}, .is_router = true};
}

Experts Weights::experts(const StoredWeight& weight, Experts values) {
  Experts ready = ready_for_products(std::move(values), options_->device);
  ready.names = weight.names;
  for (const Tensor& stack : ready.stacks) info_->weight_bytes += stack.nbytes();
  if (ready.scales) info_->weight_bytes += ready.scales->nbytes();
  ready.activations = activations_for(ready.stacks);
  return ready;
}

Experts Weights::separate_experts(FunctionRef<std::string(Index)> name_of, const Shape& shape) {
  std::vector<StoredWeight> each;
  each.reserve(shape[0]);
  StoredWeight all{.role = Role::kExperts, .shape = shape};
  for (Index i = 0; i < shape[0]; ++i) {
    each.push_back(claim(all.names.emplace_back(name_of(i)), Role::kMatrix, {shape[1], shape[2]}));
  }
  all.about = each[0].about;
  all.type = each[0].type;
  all.read = [each] {
    std::vector<Tensor> matrices(each.size());
    std::ranges::transform(each, matrices.begin(), [](const auto& one) { return one.read()[0]; });
    return matrices;
  };
  return experts(all, stack_experts(supply(all)));
}

Experts Weights::stacked_experts(const std::string& name, const Shape& shape) {
  StoredWeight stack = claim(name, Role::kExperts, shape);
  std::optional<Tensor> scales;
  if (const std::string scale_name = gguf_scale_name(name); has(scale_name)) {
    scales = tensor(claim(scale_name, Role::kFloats, {shape[0]}).read()[0].to_vector<float>());
  }
  if (!supplier_) return experts(stack, {.stacks = supply(stack), .scales = scales});

  stack.read = [read = stack.read, scales] {
    std::vector<Tensor> matrices = unstack(read()[0]);
    for (Index i = 0; scales && i < std::ssize(matrices); ++i) {
      matrices[i] = matrices[i] * (*scales)[{i}];
    }
    return matrices;
  };
  return experts(stack, stack_experts(supply(stack)));
}

Weights::Vocabulary Weights::vocabulary(const std::string& name, const Shape& shape, bool tied) {
  const std::string output_name = "lm_head.weight";
  // Of a tied pair, a file may hold either or both. Two that differ are both used, as by
  // transformers.
  const bool only_output = tied && !has(name) && has(output_name);
  StoredWeight table = claim(only_output ? output_name : name, Role::kTied, shape);
  table.names = {name};
  std::optional<StoredWeight> output;
  if (!tied || has(output_name)) output = claim(output_name, Role::kOutput, shape);
  if (output && same_bytes(table.read()[0], output->read()[0])) output.reset();
  if (output) table.role = Role::kEmbedding;

  Tensor embedding = matrix(table);
  const NamedProjection head =
      output ? NamedProjection{output_name, {matrix(*output)}} : NamedProjection{name, {embedding}};
  return {name, embedding, group({head})};
}

void Weights::finish() const {
  if (!unread_.empty()) {
    throw FormatError(message(about(unread_.begin()->first), " has no place in the ",
                              info_->architecture, " model that the settings describe"));
  }
  report(options_->progress, {kTask, total_bytes_, total_bytes_, Progress::Unit::kBytes});
}

}  // namespace nybble
