#include "support/golden.h"
#include <sstream>

namespace nybble::testing {
namespace {

std::filesystem::path path_of(const std::string& file) {
  return data_path("golden/" + file + ".safetensors");
}

}  // namespace

GoldenCase::GoldenCase(const std::string& file, std::string_view name)
    : tensors_(load(path_of(file))), name_(name) {
  std::istringstream words(load_metadata(path_of(file)).at(name_));
  for (std::string word; words >> word;) {
    parameters_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
}

void for_each_case(const std::string& file, std::string_view prefix, int count,
                   const std::function<void(const GoldenCase&)>& check) {
  int found = 0;
  for (const auto& [name, parameters] : load_metadata(path_of(file))) {
    if (!name.starts_with(prefix)) continue;
    SCOPED_TRACE(name);
    check(GoldenCase(file, name));
    ++found;
  }
  EXPECT_EQ(found, count);
}

}  // namespace nybble::testing
