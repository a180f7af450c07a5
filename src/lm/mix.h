#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lm/models/architectures.h"
#include "lm/stored_weight.h"

namespace nybble {

/// `name` as `model_formats` spells it.
/// @throws FormatError, listing those, if it is not one of them.
std::string parse_model_format(std::string_view name);

/// The type of most matrices under one of `model_formats`.
WeightType main_type(std::string_view format);

/// Such as "q4_0" or "bf16".
std::string name_of(const WeightType& type);

/// What `weight` takes as `type`.
Index bytes_as(const StoredWeight& weight, const WeightType& type);

/// Gives each weight of a model its type, for one of `model_formats`.
class Mix {
 public:
  /// What the weights are for. Other tools' files have limits; nybble's own folders are as kRun.
  enum class Use : std::uint8_t { kRun, kGguf, kCompressedTensors };

  /// If `is_pure`, a format that is not just a mix's name serves for every matrix. Otherwise those
  /// that suffer most get more bits, as llama.cpp gives them.
  Mix(std::string_view format, const Config& config, Use use, bool is_pure);

  /// Adds to `notices` where a matrix's rows do not fit the format that it should have.
  WeightType type_of(const StoredWeight& weight, std::vector<std::string>& notices) const;

  /// Where in the model a matrix is.
  struct Place {
    Index layer;
    Index layers;
    Index heads_per_key;
    Index experts;
  };

 private:
  WeightType wanted(const StoredWeight& weight) const;

  std::string format_;
  const GgufDialect* dialect_;  ///< llama.cpp's choices go by its own names.
  Place sizes_{};
  Use use_;
  bool is_pure_;
};

}  // namespace nybble
