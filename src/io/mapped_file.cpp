#include "io/mapped_file.h"

#include <sys/mman.h>

#include <utility>

#include "core/message.h"
#include "io/file.h"
#include "nybble/error.h"

namespace nybble {

struct MappedFile::Mapping {
  explicit Mapping(std::filesystem::path file_path) : path(std::move(file_path)) {
    const File file(path, File::Mode::kRead);
    size = static_cast<std::size_t>(file.size());
    if (size == 0) throw FormatError(message(path.string(), ": the file is empty"));
    address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
    if (address == MAP_FAILED) file.fail("map into memory");
  }
  Mapping(std::filesystem::path label, std::string_view bytes)
      : path(std::move(label)),
        address(const_cast<char*>(bytes.data())),
        size(bytes.size()),
        is_borrowed(true) {}
  ~Mapping() {
    if (!is_borrowed) munmap(address, size);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  std::filesystem::path path;
  void* address = nullptr;
  std::size_t size = 0;
  bool is_borrowed = false;
};

MappedFile::MappedFile(const std::filesystem::path& path)
    : mapping_(std::make_shared<const Mapping>(path)) {}

MappedFile::MappedFile(const std::filesystem::path& label, std::string_view bytes)
    : mapping_(std::make_shared<const Mapping>(label, bytes)) {}

const std::filesystem::path& MappedFile::path() const { return mapping_->path; }

bool MappedFile::is_borrowed() const { return mapping_->is_borrowed; }

std::string_view MappedFile::bytes() const {
  return {static_cast<const char*>(mapping_->address), mapping_->size};
}

}  // namespace nybble
