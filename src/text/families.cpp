#include "text/families.h"

#include <algorithm>

#include "core/ascii.h"
#include "core/message.h"
#include "nybble/error.h"
#include "text/byte_level.h"
#include "text/normalizers.h"
#include "text/split.h"

namespace nybble::text {
namespace {

constexpr std::string_view kLlama3Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Words =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kTekkenWords =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr Family kFamilies[] = {
    {.name = "gpt-2"},
    {.name = "smollm", .splits_digits = true},
    {.name = "llama-bpe", .words = kLlama3Words, .ignore_merges = true, .adds_bos = true},
    {.name = "llama3", .words = kLlama3Words, .ignore_merges = true, .adds_bos = true},
    {.name = "llama-v3", .words = kLlama3Words, .ignore_merges = true, .adds_bos = true},
    {.name = "smaug-bpe", .words = kLlama3Words},
    {.name = "dbrx", .words = kLlama3Words},
    {.name = "qwen2", .normalizes = true, .words = kQwen2Words},
    {.name = "deepseek-r1-qwen", .normalizes = true, .words = kQwen2Words},
    {.name = "tekken", .words = kTekkenWords, .ignore_merges = true, .adds_bos = true},
};

}  // namespace

Steps Family::steps() const {
  Steps result{.decoder = {decode_byte_level}};
  if (normalizes) result.normalizers.push_back(to_normal_form(NormalForm::kNfc));
  if (splits_digits) result.pre_tokenizers.push_back(split_digits(/*individually=*/true));
  if (!words.empty()) result.pre_tokenizers.push_back(split(Regex(words)));
  result.pre_tokenizers.push_back(byte_level({.use_regex = words.empty()}));
  return result;
}

std::span<const Family> families() { return kFamilies; }

Family find_family(std::string_view name) {
  const auto* family = std::ranges::find(kFamilies, name, &Family::name);
  if (family != std::end(kFamilies)) return *family;
  throw FormatError(message("unsupported pre-tokenizer '", name, "'; expected one of ",
                            join_names(kFamilies, [](const Family& f) { return f.name; })));
}

}  // namespace nybble::text
