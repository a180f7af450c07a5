#include "core/ascii.h"
#include "io/file.h"
#include "io/file_error.h"
#include "io/gguf.h"
#include "io/safetensors.h"
#include "nybble/io.h"

namespace nybble {

TensorMap load(const std::filesystem::path& path) {
  const std::string name = to_lower(path.filename().string());
  if (name.ends_with(".safetensors")) return read_all(open_safetensors(path));
  if (name.ends_with(".safetensors.index.json")) return read_all(open_safetensors_shards(path));
  if (name.ends_with(".gguf")) return GgufFile(path).tensors();

  const File readable(path, File::Mode::kRead);  // A wrong path matters more than a wrong ending.
  reject_file(path,
              "unknown kind of file; expected .safetensors, .safetensors.index.json or .gguf");
}

}  // namespace nybble
