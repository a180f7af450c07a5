#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/gguf_metadata.h"
#include "io/json_file.h"
#include "lm/models/architectures.h"

// A model's settings, out of a GGUF file and into one.
namespace nybble {

/// Reads the settings of a file's architecture, and knows which it has not read.
class GgufSettingsReader {
 public:
  /// `metadata` must outlive this.
  GgufSettingsReader(const Architecture& architecture, const Json& metadata,
                     const std::string& source)
      : architecture_(&architecture), metadata_(&metadata), config_(metadata, source) {}

  /// Those of the tables, under transformers' names. One that the file leaves out is null, so that
  /// transformers' default does not apply.
  Json translated();

  /// @throws FormatError if the file has `setting` with another value than `size`.
  void expect_size(std::string_view setting, Index size, std::string_view what);

  /// As config.json would have it.
  Json rope_scaling();

  /// @throws FormatError naming a setting that was not read, and may change the logits.
  void reject_unread() const;

 private:
  const std::string& key(std::string_view setting);
  Json value_of(const SettingNames& row);

  const Architecture* architecture_;
  const Json* metadata_;
  Config config_;
  std::set<std::string> read_;
};

/// A model's settings as llama.cpp reads them.
struct GgufSettings {
  /// @throws FormatError naming a setting that llama.cpp would not honour.
  explicit GgufSettings(const Checkpoint& checkpoint);

  /// Adds those of `values`, which has transformers' names, that the tables have.
  void add(const Json& values);

  const Architecture* architecture;
  GgufMetadata metadata;
  /// The tensor kRopeDivisors, if the scaling needs it.
  std::optional<Tensor> rope_divisors;
  /// The size of a head, if the rows of Q and K have to be interleaved.
  std::optional<Index> interleaved_head;
  std::vector<std::string> notices;
};

/// Raises the error for a setting that nybble honours, and llama.cpp would not.
[[noreturn]] void reject_for_gguf(const Config& config, std::string_view key,
                                  std::string_view expected);

}  // namespace nybble
