#include "io/description.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "core/shapes.h"
#include "io/file_error.h"
#include "io/json_file.h"
#include "io/json_text.h"
#include "io/stored_tensor.h"
#include "ops/parts.h"

namespace nybble {
namespace {

constexpr std::string_view kVersionKey = "nybble.format_version";
constexpr std::string_view kTensorsKey = "nybble.tensors";
constexpr std::string_view kVersion = "1";

struct NamedTensorScale {
  TensorScale kind;
  std::string_view name;
};

constexpr NamedTensorScale kTensorScales[] = {{TensorScale::kNone, "none"},
                                              {TensorScale::kMultiplies, "multiplies"},
                                              {TensorScale::kDivides, "divides"},
                                              {TensorScale::kAmax, "amax"}};

// Every choice is written out, so that a format's defaults may change.
void write_encoding(const Encoding& encoding, JsonObjectText& json) {
  json.add_string("format", encoding.format->name);
  if (encoding.has_elements()) json.add_string("element", name(encoding.element));
  json.add("block", sizes_json({encoding.block.rows, encoding.block.columns}));
  json.add_string(
      "tensor_scale",
      std::ranges::find(kTensorScales, encoding.tensor_scale, &NamedTensorScale::kind)->name);
  json.add_flag("zero_points", encoding.has_zero_points);
  const EncodeRule& rule = encoding.rule;
  JsonObjectText options;
  options.add_flag("pow2", rule.pow2);
  options.add_number("eps", rule.eps);
  options.add_string("rule", name(rule.scale_rule));
  options.add_flag("hadamard", rule.hadamard);
  options.add_flag("stochastic", rule.stochastic);
  options.add_flag("refine", rule.refine);
  json.add("options", options.text());
}

std::string write_description(const Description& description) {
  JsonObjectText json;
  json.add("shape", sizes_json(description.shape));
  json.add_string("dtype", name(description.dtype));
  if (description.encoding) write_encoding(*description.encoding, json);
  if (const auto value = description.tensor_scale_value)
    json.add_number("tensor_scale_value", *value);
  if (!description.parts.empty()) json.add("parts", strings_json(description.parts));
  if (description.columnwise) json.add("columnwise", write_description(*description.columnwise));
  return json.text();
}

// A JSON object whose fields must all be read, since one that is not understood could change what
// the tensor's values are.
class Fields {
 public:
  explicit Fields(const Json& object) : object_(&object) {
    if (!object.is_object()) throw FormatError("its description is not a JSON object");
  }

  bool has(const char* key) const { return object_->contains(key); }

  std::string text(const char* key) {
    return take(key, &Json::is_string, "a string").get<std::string>();
  }
  bool flag(const char* key) { return take(key, &Json::is_boolean, "true or false").get<bool>(); }
  const Json& object(const char* key) { return take(key, &Json::is_object, "an object"); }

  float number(const char* key) {
    const auto value = take(key, &Json::is_number, "a number").get<double>();
    if (std::abs(value) > std::numeric_limits<float>::max()) reject(key, "within float32's range");
    return static_cast<float>(value);
  }

  Shape sizes(const char* key) {
    const auto list = sizes_in(take(key, &Json::is_array, "a list"));
    const std::optional<Shape> shape = list ? checked_shape(*list) : std::nullopt;
    if (!shape) reject(key, message("at most ", kMaxRank, " sizes, of up to 2^58 elements in all"));
    return *shape;
  }

  void expect_no_more() const {
    for (const auto& [key, value] : object_->get_ref<const Json::object_t&>()) {
      if (std::ranges::find(taken_, key) == taken_.end()) {
        throw FormatError(message("its description has the unknown field \"", key, "\""));
      }
    }
  }

  [[noreturn]] static void reject(const char* key, std::string_view expected) {
    throw FormatError(message("its description needs \"", key, "\" to be ", expected));
  }

 private:
  const Json& take(const char* key, bool (Json::*has_type)() const, std::string_view expected) {
    const auto found = object_->find(key);
    if (found == object_->end() || !((*found).*has_type)()) reject(key, expected);
    taken_.emplace_back(key);
    return *found;
  }

  const Json* object_;
  std::vector<std::string_view> taken_;
};

EncodeRule read_rule(const Json& json) {
  Fields fields(json);
  const EncodeRule rule{.pow2 = fields.flag("pow2"),
                        .eps = fields.number("eps"),
                        .scale_rule = parse_scale_rule(fields.text("rule")),
                        .hadamard = fields.flag("hadamard"),
                        .stochastic = fields.flag("stochastic"),
                        .refine = fields.flag("refine")};
  fields.expect_no_more();
  return rule;
}

Encoding read_encoding(Fields& fields) {
  Encoding encoding(Format(fields.text("format")).spec());
  if (encoding.has_elements()) encoding.element = parse_element(fields.text("element"));

  const Shape block = fields.sizes("block");
  if (block.size() != 2) Fields::reject("block", "[rows, columns]");
  encoding.block = {block[0], block[1]};

  const auto* scale =
      std::ranges::find(kTensorScales, fields.text("tensor_scale"), &NamedTensorScale::name);
  if (scale == std::end(kTensorScales))
    Fields::reject("tensor_scale", "none, multiplies, divides or amax");
  encoding.tensor_scale = scale->kind;
  encoding.has_zero_points = fields.flag("zero_points");
  encoding.rule = read_rule(fields.object("options"));
  return encoding;
}

Description read_description(const Json& json, bool is_second_copy) {
  Fields fields(json);
  Description description{fields.sizes("shape"), parse_dtype(fields.text("dtype"))};
  if (is_second_copy || fields.has("format")) {
    description.encoding = read_encoding(fields);
    description.encoding->check("load", description.shape);
    if (!is_floating(description.dtype)) Fields::reject("dtype", "floating point");
    if (fields.has("tensor_scale_value"))
      description.tensor_scale_value = fields.number("tensor_scale_value");
    if (!is_second_copy && fields.has("columnwise")) {
      description.columnwise =
          std::make_shared<Description>(read_description(fields.object("columnwise"), true));
    }
  }
  if (fields.has("parts")) {
    for (const auto& [role, array] : fields.object("parts").get_ref<const Json::object_t&>()) {
      if (!array.is_string()) Fields::reject("parts", "names of arrays");
      description.parts.emplace(role, array.get<std::string>());
    }
  }
  fields.expect_no_more();
  return description;
}

}  // namespace

Description describe(const Tensor& tensor) {
  Description description{tensor.shape(), tensor.dtype()};
  if (tensor.format()) description.encoding = encoding_of("save", tensor);
  return description;
}

void put_descriptions(const Descriptions& descriptions, Metadata& metadata) {
  metadata.emplace(kVersionKey, kVersion);
  if (descriptions.empty()) return;
  JsonObjectText json;
  for (const auto& [name, description] : descriptions) {
    json.add(name, write_description(description));
  }
  metadata.emplace(kTensorsKey, json.text());
}

void check_description_size(const std::filesystem::path& path, const Metadata& metadata) {
  const auto text = metadata.find(kTensorsKey);
  if (text != metadata.end()) check_json_size(path, text->second);
}

Descriptions take_descriptions(const std::filesystem::path& path, Metadata& metadata) {
  const auto version = metadata.find(kVersionKey);
  if (version != metadata.end() && version->second != kVersion) {
    reject_file(path, "has ", kVersionKey, " ", printable(version->second),
                ", and this nybble reads version ", kVersion, "; a newer nybble is needed");
  }
  Descriptions descriptions;
  if (const auto text = metadata.find(kTensorsKey); text != metadata.end()) {
    if (version == metadata.end()) reject_file(path, "has ", kTensorsKey, " without ", kVersionKey);
    const Json json = parse_json_object(text->second, message(path.string(), ": ", kTensorsKey));
    for (const auto& member : json.get_ref<const Json::object_t&>()) {
      const auto read = [&] { return read_description(member.second, false); };
      descriptions.emplace(member.first, blame_tensor(path, member.first, read));
    }
  }
  std::erase_if(metadata, [](const auto& entry) { return is_own_key(entry.first); });
  return descriptions;
}

}  // namespace nybble
