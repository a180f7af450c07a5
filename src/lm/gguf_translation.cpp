#include "lm/gguf_translation.h"

#include "core/message.h"

namespace nybble {
namespace {

// `name`, which has the form `from` and one more word, in the form `to`.
std::optional<std::string> rewritten(std::string_view name, std::string_view from,
                                     std::string_view to) {
  std::string result(to);
  for (const char wanted : from) {
    const std::size_t length = wanted == '#' ? name.find_first_not_of("0123456789") : 1;
    if (name.empty() || length == 0 || length == std::string_view::npos) return std::nullopt;
    if (wanted == '#') {
      result.replace(result.find('#'), 1, name.substr(0, length));
    } else if (name[0] != wanted) {
      return std::nullopt;
    }
    name.remove_prefix(length);
  }
  if (name.rfind('.') != 0) return std::nullopt;
  return result.append(name);
}

}  // namespace

std::string GgufTraits::key(std::string_view setting) const { return message(name, ".", setting); }

std::optional<std::string> GgufDialect::transformers_name(std::string_view gguf_name) const {
  for (const TensorNames& row : tensors) {
    if (auto result = rewritten(gguf_name, row.gguf, row.transformers)) return result;
  }
  return std::nullopt;
}

std::optional<std::string> GgufDialect::gguf_name(std::string_view transformers_name) const {
  // GPT-2's names may have a prefix, and those of stacks of experts no ending.
  std::string whole(transformers_name);
  if (constexpr std::string_view kPrefix = "transformer."; whole.starts_with(kPrefix)) {
    whole.erase(0, kPrefix.size());
  }
  if (whole.ends_with("_proj")) whole += ".weight";
  for (const TensorNames& row : tensors) {
    if (auto result = rewritten(whole, row.transformers, row.gguf)) return result;
  }
  return std::nullopt;
}

}  // namespace nybble
