#pragma once

#include <string>
#include <string_view>

#include "nybble/io.h"
#include "support/files.h"
#include "support/targets.h"

namespace nybble::testing {

/// One case of a file in tests/data/golden.
class GoldenCase {
 public:
  GoldenCase(const std::string& file, std::string_view name)
      : tensors_(load(data_path("golden/" + file + ".safetensors"))), name_(name) {}

  Tensor operator[](const std::string& field) const {
    return tensors_.at(name_ + "." + field).to(target_device());
  }

 private:
  TensorMap tensors_;
  std::string name_;
};

}  // namespace nybble::testing
