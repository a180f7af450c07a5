#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "nybble/io.h"
#include "support/files.h"
#include "support/targets.h"

namespace nybble::testing {

/// One case of a file in tests/data/golden.
class GoldenCase {
 public:
  GoldenCase(const std::string& file, std::string_view name);

  bool has(const std::string& field) const { return tensors_.contains(name_ + "." + field); }
  Tensor operator[](const std::string& field) const {
    return tensors_.at(name_ + "." + field).to(target_device());
  }

  const std::string& text(const std::string& parameter) const { return parameters_.at(parameter); }
  float number(const std::string& parameter) const { return std::stof(text(parameter)); }

 private:
  TensorMap tensors_;
  std::string name_;
  std::map<std::string, std::string> parameters_;
};

/// Checks each case of `file` whose name begins with `prefix`, and that there are `count`.
void for_each_case(const std::string& file, std::string_view prefix, int count,
                   const std::function<void(const GoldenCase&)>& check);

}  // namespace nybble::testing
