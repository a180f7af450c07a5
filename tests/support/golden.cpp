#include "support/golden.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

namespace nybble::testing {
namespace {

std::filesystem::path path_of(const std::string& file) {
  return data_path("golden/" + file + ".safetensors");
}
Metadata load_metadata2(const std::filesystem::path& p) {
  std::ifstream f(p);
  f.seekg(8);
  nlohmann::json j;
  f >> j;
  Metadata m;
  for (auto& [k, v] : j["__metadata__"].items()) m[k] = v;
  return m;
}  // TEMP

}  // namespace

GoldenCase::GoldenCase(const std::string& file, std::string_view name)
    : tensors_(load(path_of(file))), name_(name) {
  std::istringstream words(load_metadata2(path_of(file)).at(name_));
  for (std::string word; words >> word;) {
    parameters_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
}

void for_each_case(const std::string& file, std::string_view prefix, int count,
                   const std::function<void(const GoldenCase&)>& check) {
  int found = 0;
  for (const auto& [name, parameters] : load_metadata2(path_of(file))) {
    if (!name.starts_with(prefix)) continue;
    SCOPED_TRACE(name);
    check(GoldenCase(file, name));
    ++found;
  }
  EXPECT_EQ(found, count);
}

}  // namespace nybble::testing
