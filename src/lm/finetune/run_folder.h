#pragma once

#include <filesystem>
#include <optional>

#include "io/file.h"
#include "io/json_file.h"
#include "lm/adapter_files.h"
#include "nybble/finetune.h"
#include "nybble/io.h"

namespace nybble {

/// The output of a run. Only rank 0 touches it, but every rank must call `read_checkpoint`.
class RunFolder {
 public:
  /// @throws IoError if it holds something, unless the options say what to do with that.
  RunFolder(std::filesystem::path path, const FinetuneOptions& options);

  /// Makes the folder, and keeps other runs out of it.
  void claim();

  /// The trainer's state, with the losses so far put into `history`; nothing if there is none.
  /// @throws ValueError, naming one that differs, unless it was saved with `settings`.
  std::optional<TensorMap> read_checkpoint(const Json& settings, Finetuning& history) const;

  /// One file holds all that it takes to go on, so a checkpoint is always whole.
  void write_checkpoint(TensorMap state, const Json& settings, const Finetuning& history) const;
  void write_results(const Adapter& adapter, const AdapterBase& base, std::string_view base_name,
                     const Finetuning& history) const;

 private:
  std::filesystem::path path_;
  bool is_mine_;
  std::optional<File> lock_;
};

}  // namespace nybble
