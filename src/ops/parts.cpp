// Taking a quantized tensor apart, and putting one together.

#include "ops/parts.h"

#include "backends/backend.h"
#include "formats/elements.h"
#include "formats/scales.h"
#include "nybble/ops/math.h"
#include "nybble/quantize.h"
#include "ops/checks.h"
#include "ops/copy.h"
#include "ops/six_bits.h"
#include "tensor/recording.h"

namespace nybble {
namespace {

const Op kFromCodes{.name = "from_codes"};

Tensor transpose_back(const Call& c, const Tensor& t) {
  return reshape(transpose(reshape(t, {row_length(c.shape(0)), row_count(c.shape(0))})),
                 c.shape(0));
}

const Op kColumnwise{.name = "columnwise", .rules = {{{kNothing, transpose_back}}}};
const Op kTransformedCopy{.name = "columnwise with hadamard"};
const Op kUnpack{.name = "unpack", .takes_encoded = true};

Tensor wrap_if_present(const std::optional<Array>& part) { return part ? wrap(*part) : Tensor(); }

const Quantized& quantized(std::string_view op, const Tensor& q) {
  encoding_of(op, q);
  return *array_of(q).quantized;
}

std::optional<Tensor> optional_part(const std::optional<Array>& part) {
  return part ? std::optional(wrap(*part)) : std::nullopt;
}

std::optional<Tensor> tensor_scale_if(std::string_view op, const Tensor& q, TensorScale kind) {
  const Quantized& parts = quantized(op, q);
  return parts.encoding.tensor_scale == kind ? optional_part(parts.tensor_scale) : std::nullopt;
}

// A write to a copy of a tensor's part would be lost.
Tensor read_only(Tensor copy) {
  array_of(copy).buffer->read_only = true;
  return copy;
}

bool has_six_bits(const Encoding& encoding) {
  return encoding.has_elements() && traits_of(encoding.element).bits == 6;
}

// What `assemble` is making, for its messages.
struct Target {
  std::string_view op;
  const Encoding* encoding;
  const Shape* shape;

  template <class... Found>
  [[noreturn]] void refuse(std::string_view part, const Shape& expected,
                           const Found&... found) const {
    throw FormatError(message(op, ": got ", found..., "; ", encoding->format->name, " of shape ",
                              *shape, " needs ", part, " ", expected));
  }
};

Array checked_codes(const Target& target, const Tensor& codes, const Shape& shape) {
  if (codes.dtype() != DType::kUInt8 && codes.dtype() != DType::kInt8) {
    throw DTypeError(message(target.op, ": codes are ", codes.dtype(), "; expected uint8 or int8"));
  }
  if (codes.size() != element_count(shape)) {
    target.refuse("bytes", shape, codes.size(), " bytes of codes");
  }
  Array bytes = array_of(reshape(dense(codes), shape));
  bytes.dtype = DType::kUInt8;
  return bytes;
}

// A vector of the right length will do. Any other shape must differ only by axes of size 1 or by
// merged rows, so that a transposed matrix is noticed.
bool fits(const Shape& given, const Shape& shape) {
  if (element_count(given) != element_count(shape)) return false;
  const auto is_vector = [](const Shape& s) { return std::ranges::count(s, 1) + 1 >= s.size(); };
  return is_vector(given) || is_vector(shape) || given.back() == shape.back() ||
         given.back() == 1 || shape.back() == 1;
}

std::optional<Array> checked_numbers(const Target& target, std::string_view name,
                                     const Tensor& part, bool is_wanted, const Shape& shape,
                                     DType dtype) {
  if (!is_wanted && !part.defined()) return std::nullopt;
  if (!is_wanted) {
    throw FormatError(message(target.op, ": ", target.encoding->format->name, " has no separate ",
                              name, "; pass none"));
  }
  if (!part.defined()) target.refuse(name, shape, "no ", name);
  const bool takes_integers = name == "zero points" && is_integer(part.dtype());
  if (dtype == DType::kUInt8 ? part.dtype() != dtype
                             : !is_floating(part.dtype()) && !takes_integers) {
    throw DTypeError(message(target.op, ": got ", name, " in ", part.dtype(), "; ",
                             target.encoding->format->name, " keeps them in ", dtype));
  }
  if (!fits(part.shape(), shape)) target.refuse(name, shape, name, " ", part.shape());
  return array_of(reshape(dense(part, dtype), shape));
}

std::optional<Array> checked_columnwise(const Target& target, const Tensor& copy, DType dtype) {
  const Shape shape = target.encoding->columnwise_shape(*target.shape);
  if (!copy.defined()) {
    if (target.encoding->rule.hadamard) target.refuse("a columnwise copy", shape, "no second copy");
    return std::nullopt;
  }
  const Array& array = array_of(copy);
  if (!array.quantized || *array.encoding() != target.encoding->columnwise() || array.packed ||
      array.quantized->columnwise || array.dtype != dtype || array.shape != shape) {
    target.refuse("a columnwise copy in its own encoding, of shape", shape, "a copy ", array.shape);
  }
  return array;
}

// Whether a write to `q`, or to the parts that it was made from, would change half of the other.
bool shares_only_some(const Tensor& q, const Parts& given) {
  const Parts own = parts_of(q);
  bool shares = false;
  bool copies = false;
  for (const auto part : kArrayParts) {
    if (!(own.*part).defined()) continue;
    const std::shared_ptr<Buffer>& buffer = array_of(own.*part).buffer;
    const bool is_shared = buffer == array_of(given.*part).buffer;
    shares = shares || (is_shared && !buffer->read_only);
    copies = copies || !is_shared;
  }
  return shares && copies;
}

Encoding given_encoding(Format format, const FromCodesOptions& options, Parts& parts) {
  Encoding encoding(format.spec());
  encoding.element = options.element.value_or(encoding.element);
  encoding.block = options.block.value_or(encoding.block);
  encoding.has_zero_points = options.zero_points.has_value();
  encoding.tensor_scale = TensorScale::kNone;
  for (const auto& [given, kind] : {std::pair{&options.tensor_scale, TensorScale::kMultiplies},
                                    std::pair{&options.tensor_divisor, TensorScale::kDivides},
                                    std::pair{&options.amax, TensorScale::kAmax}}) {
    if (!*given) continue;
    if (parts.tensor_scale.defined()) {
      throw FormatError("from_codes: pass only one of tensor_scale, tensor_divisor and amax");
    }
    parts.tensor_scale = **given;
    encoding.tensor_scale = kind;
  }
  if (encoding.has_one_scale() && !options.scales && options.tensor_scale) {
    std::swap(parts.scales, parts.tensor_scale);  // Either name fits the only scale.
    encoding.tensor_scale = TensorScale::kNone;
  }
  return encoding;
}

}  // namespace

const Encoding& encoding_of(std::string_view op, const Tensor& q) {
  const Encoding* encoding = array_of(q).encoding();
  if (encoding == nullptr) {
    throw FormatError(message(op, ": the tensor is plain ", q.dtype(), "; quantize it first"));
  }
  return *encoding;
}

Parts parts_of(const Tensor& q) {
  const Quantized& parts = quantized("codes", q);
  const ScopedRecording off(false);
  const Tensor rows =
      q.is_packed()
          ? read_only(dispatch(kUnpack, primitive::Unpack{}, {q},
                               {.shape = q.shape(), .dtype = q.dtype(), .like = &array_of(q)}))
          : q;
  const Array& array = array_of(rows);
  const Shape bytes = parts.encoding.code_shape(array.shape, array.dtype);
  return {wrap({array.buffer, array.offset, bytes, row_major_strides(bytes), DType::kUInt8}),
          wrap_if_present(parts.scales), wrap_if_present(parts.zero_points),
          wrap_if_present(parts.tensor_scale), wrap_if_present(parts.columnwise)};
}

Tensor assemble(std::string_view op, const Encoding& encoding, const Shape& shape, DType dtype,
                const Parts& parts) {
  encoding.check(op, shape);
  require_floating(op, "dtype", dtype);
  for (const Tensor* part :
       {&parts.scales, &parts.zero_points, &parts.tensor_scale, &parts.columnwise}) {
    if (part->defined() && part->device() != parts.codes.device()) {
      throw DeviceError(message(op, ": the parts are on different devices; move them to one"));
    }
  }
  parts.codes.device().backend().require_decoder(op, *encoding.format);
  const ScopedRecording off(false);
  const Target target{op, &encoding, &shape};
  Array array = checked_codes(target, parts.codes, encoding.code_shape(shape, dtype));
  const Shape grid = encoding.has_elements() ? encoding.scale_shape(shape) : Shape{};
  array.shape = shape;
  array.strides = row_major_strides(shape);
  array.dtype = dtype;
  array.quantized = std::make_shared<Quantized>(
      Quantized{encoding,
                checked_numbers(target, "scales", parts.scales, encoding.has_elements(), grid,
                                encoding.scale_dtype()),
                checked_numbers(target, "zero points", parts.zero_points, encoding.has_zero_points,
                                grid, DType::kFloat32),
                checked_numbers(target, "tensor scale", parts.tensor_scale,
                                encoding.tensor_scale != TensorScale::kNone, {1}, DType::kFloat32),
                checked_columnwise(target, parts.columnwise, dtype)});
  const Tensor result = wrap(std::move(array));
  return shares_only_some(result, parts) ? result.copy() : result;
}

Tensor from_codes(Format format, const Shape& shape, const Tensor& codes,
                  const FromCodesOptions& options) {
  constexpr std::string_view kOp = "from_codes";
  Parts parts{codes, options.scales.value_or(Tensor()), options.zero_points.value_or(Tensor())};
  const Encoding encoding = given_encoding(format, options, parts);
  encoding.check(kOp, shape);
  return dispatch_composite(
      kFromCodes, primitive::Reshape{},
      {parts.codes, parts.scales, parts.zero_points, parts.tensor_scale}, [&] {
        if (has_six_bits(encoding)) {
          parts.codes =
              pack_six_bits(kOp, wrap(checked_codes({kOp, &encoding, &shape}, codes, shape)));
          parts = with_own_scales(parts);
        }
        return assemble(kOp, encoding, shape, options.dtype, parts);
      });
}

Tensor Tensor::codes() const {
  Tensor stored = parts_of(*this).codes;
  if (!has_six_bits(*array_of(*this).encoding())) return stored;
  return read_only(unpack_six_bits(stored, shape().back()));
}

std::optional<Tensor> Tensor::scales() const {
  return optional_part(quantized("scales", *this).scales);
}

std::optional<Tensor> Tensor::tensor_scale() const {
  if (const std::optional<Tensor> peak =
          tensor_scale_if("tensor_scale", *this, TensorScale::kAmax)) {
    return read_only(*peak * kAmaxToScale);
  }
  if (const std::optional<Tensor> divisor = tensor_divisor()) return read_only(1 / *divisor);
  return optional_part(array_of(*this).quantized->tensor_scale);
}

std::optional<Tensor> Tensor::tensor_divisor() const {
  return tensor_scale_if("tensor_divisor", *this, TensorScale::kDivides);
}

std::optional<Tensor> Tensor::amax() const {
  return tensor_scale_if("amax", *this, TensorScale::kAmax);
}

std::optional<Tensor> Tensor::zero_points() const {
  return optional_part(quantized("zero_points", *this).zero_points);
}

std::optional<Tensor> Tensor::columnwise() const {
  const Quantized& parts = quantized("columnwise", *this);
  if (!parts.columnwise) return std::nullopt;
  Array copy = *parts.columnwise;
  entangle(copy);
  return dispatch_view(parts.encoding.rule.hadamard ? kTransformedCopy : kColumnwise,
                       primitive::Transpose{}, *this, std::move(copy));
}

BlockShape Tensor::block() const { return encoding_of("block", *this).block; }

std::optional<Element> Tensor::element() const {
  const Encoding& encoding = encoding_of("element", *this);
  return encoding.has_elements() ? std::optional(encoding.element) : std::nullopt;
}

void entangle(Array& array) {
  Quantized parts = *array.quantized;
  parts.is_entangled = true;
  array.quantized = std::make_shared<Quantized>(std::move(parts));
}

Parts with_own_scales(Parts parts) {
  const Tensor codes = std::exchange(parts.codes, {});
  parts = map_parts(parts, [](const Tensor& part) { return part.copy(); });
  parts.codes = codes;
  return parts;
}

Parts map_parts(const Parts& parts, FunctionRef<Tensor(const Tensor&)> function) {
  Parts result = parts;
  for (Tensor* part : {&result.codes, &result.scales, &result.zero_points, &result.tensor_scale,
                       &result.columnwise}) {
    if (part->defined()) *part = function(*part);
  }
  return result;
}

}  // namespace nybble
