#include "io/gguf_split.h"

#include <charconv>
#include <map>

#include "core/ascii.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/shard_index.h"

namespace nybble {
namespace {

constexpr int kDigits = 5;
constexpr std::string_view kPartEnding = "00001-of-00003.gguf";

// The number that `digits` spell, or 0.
int number_in(std::string_view digits) {
  int number = 0;
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, number).ptr == end ? number : 0;
}

// The number of parts that the name `file` states, or 0.
int stated_parts(std::string_view file) {
  if (file.size() < kPartEnding.size()) return 0;
  const std::string_view ending = file.substr(file.size() - kPartEnding.size());
  const std::string_view rest = ending.substr(kDigits);
  const int part = number_in(ending.substr(0, kDigits));
  const int count = rest.starts_with("-of-") ? number_in(rest.substr(4, kDigits)) : 0;
  return part >= 1 && part <= count ? count : 0;
}

std::string with_part_number(std::string file, int part) {
  std::string digits = std::to_string(part);
  digits.insert(0, kDigits - digits.size(), '0');
  file.replace(file.size() - kPartEnding.size(), kDigits, digits);
  return file;
}

}  // namespace

std::vector<std::string> gguf_parts(const std::string& file) {
  const int count = stated_parts(file);
  if (count == 0) return {file};
  std::vector<std::string> parts;
  parts.reserve(count);
  for (int i = 1; i <= count; ++i) parts.push_back(with_part_number(file, i));
  return parts;
}

std::string first_gguf_part(const std::string& file) {
  return stated_parts(file) == 0 ? file : with_part_number(file, 1);
}

std::optional<std::filesystem::path> find_gguf_model(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto has = [&](std::string_view name) { return fs::exists(folder / name, error); };
  if (has(kWeightsFile) || has(kShardIndexFile)) return std::nullopt;

  std::map<std::string, fs::path> models;  // By the name of the first part.
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    // macOS leaves a hidden file beside each one that it copies.
    if (name.starts_with('.') || file_type_of(name) != FileType::kGguf) continue;
    models.emplace(first_gguf_part(name), entry->path());
  }
  if (models.empty()) return std::nullopt;
  if (models.size() > 1) {
    reject_file(folder, "holds ", models.size(), " GGUF models; name one of ",
                join_names(models, [](const auto& model) { return printable(model.first); }));
  }
  return models.begin()->second;
}

}  // namespace nybble
