#include "lm/layouts/settings.h"

#include <algorithm>

#include "core/ascii.h"
#include "io/file.h"
#include "io/file_error.h"

namespace nybble::layouts {
namespace {

bool says_something(const Json& value) { return !value.empty() && value != false; }

Settings read_settings(const std::filesystem::path& path) {
  return {read_json_object(path), path.string()};
}

}  // namespace

Settings::Settings(const Json& object, const std::string& source)
    : Config(object, source), object_(object), source_(source) {}

bool Settings::is_set(std::string_view key) const {
  return has_key(key) && says_something(object_.at(key));
}

void Settings::allow_only(Words keys) const {
  for (const auto& [key, value] : object_.get_ref<const Json::object_t&>()) {
    if (says_something(value) && std::ranges::find(keys, key) == keys.end()) {
      throw FormatError(message(source_, ": ", printable(key), " is ", printable(text_of(value)),
                                "; nybble does not apply this setting, and the weights may be "
                                "wrong without it"));
    }
  }
}

std::string_view Settings::choice(std::string_view key,
                                  const std::vector<std::string_view>& choices,
                                  std::optional<std::string> fallback) const {
  const bool is_given = has(key) || fallback;
  const std::string value = is_given ? to_lower(text(key, std::move(fallback))) : "";
  const auto found = std::ranges::find(choices, value, to_lower);
  if (found == choices.end()) reject(key, "one of " + join_names(choices, std::identity{}));
  return *found;
}

BlockShape Settings::block(std::string_view key) const {
  Json value = has(key) ? object_.at(key) : Json();
  constexpr std::size_t kLongestText = 64;  // Such as "128x128".
  if (value.is_string() && value.get_ref<const std::string&>().size() <= kLongestText) {
    std::string list = "[" + value.get<std::string>() + "]";
    std::ranges::replace(list, 'x', ',');
    value = Json::parse(list, nullptr, /*allow_exceptions=*/false);
  }
  const auto sizes = sizes_in(value);
  const auto is_size = [](std::uint64_t size) { return size > 0 && size < (1 << 30); };
  if (!sizes || sizes->size() != 2 || !std::ranges::all_of(*sizes, is_size)) {
    reject(key, "two positive sizes");
  }
  return {static_cast<Index>(sizes->front()), static_cast<Index>(sizes->back())};
}

Settings Settings::nested(std::string_view key, const Json& value) const {
  if (!value.is_object()) reject(key, "an object");
  return {value, message(source_, ": ", printable(key))};
}

Settings Settings::part(std::string_view key) const {
  return nested(key, has(key) ? object_.at(key) : Json::object());
}

std::vector<Settings> Settings::parts() const {
  std::vector<Settings> result;
  result.reserve(object_.size());
  for (const auto& [key, value] : object_.get_ref<const Json::object_t&>()) {
    result.push_back(nested(key, value));
  }
  return result;
}

std::optional<Layout> read_layout(const std::filesystem::path& folder) {
  const Settings config = read_settings(folder / "config.json");
  // Early versions of compressed-tensors wrote the second.
  const std::string_view key =
      config.has("quantization_config") ? "quantization_config" : "compression_config";
  const Settings settings = config.part(key);

  if (!settings.has("quant_method")) {  // As ModelOpt's older exports have it.
    const std::filesystem::path path = folder / "hf_quant_config.json";
    if (is_present(path)) {
      const Settings file = read_settings(path);
      return modelopt_layout(file.has("quantization") ? file.part("quantization") : file);
    }
    if (settings.has("quant_algo")) return modelopt_layout(settings);
    if (!config.has(key)) return std::nullopt;
  }
  const std::string method = to_lower(settings.text("quant_method", ""));
  if (method == kOwnMethod) return std::nullopt;
  if (method == "fp8") return fp8_layout(settings);
  if (method == "modelopt") return modelopt_layout(settings);
  if (method == "compressed-tensors") return compressed_tensors_layout(settings);
  settings.reject("quant_method",
                  "fp8, modelopt or compressed-tensors. Open the model's unquantized release with "
                  "a format, or a GGUF file of it");
}

}  // namespace nybble::layouts
