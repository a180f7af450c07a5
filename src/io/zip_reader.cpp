#include "io/zip_reader.h"

#include <zip.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "io/file_error.h"

namespace nybble {
namespace {

// Deflate's limit: 258 bytes from two bits.
constexpr zip_uint64_t kMaxCompression = 1032;

class Archive {
 public:
  explicit Archive(MappedFile file) : file_(std::move(file)) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* source =
        zip_source_buffer_create(file_.bytes().data(), file_.bytes().size(), 0, &error);
    if (source != nullptr) handle_ = zip_open_from_source(source, ZIP_RDONLY, &error);
    const std::string cause = zip_error_strerror(&error);
    zip_error_fini(&error);
    if (handle_ != nullptr) return;
    zip_source_free(source);
    reject_file(file_.path(), "cut off, corrupt or not a zip archive: ", cause);
  }
  ~Archive() { zip_discard(handle_); }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  zip_t* handle() const { return handle_; }

  [[noreturn]] void reject_member(std::string_view name, std::string_view cause) const {
    reject_file(file_.path(), "member '", printable(name), "' cannot be read: ", cause);
  }

 private:
  MappedFile file_;
  zip_t* handle_ = nullptr;
};

class MemberReader {
 public:
  MemberReader(std::shared_ptr<Archive> archive, const zip_stat_t& member)
      : archive_(std::move(archive)),
        name_(member.name),
        left_(static_cast<Index>(member.size)),
        handle_(zip_fopen_index(archive_->handle(), member.index, 0), zip_fclose) {
    if (!handle_) archive_->reject_member(name_, zip_strerror(archive_->handle()));
  }

  void read(char* destination, Index count) {
    left_ -= count;
    while (count > 0) {
      const Index got = read_some(destination, count);
      if (got == 0) archive_->reject_member(name_, "it is cut off");
      destination += got;
      count -= got;
    }
    // libzip compares the checksum on finding the end.
    char extra = 0;
    if (left_ == 0 && read_some(&extra, 1) != 0)
      archive_->reject_member(name_, "it is longer than it claims");
  }

 private:
  Index read_some(char* destination, Index count) {
    constexpr Index kMaxPiece = 1 << 30;  // zlib counts in 32 bits.
    const Index got = zip_fread(handle_.get(), destination, std::min(count, kMaxPiece));
    if (got < 0) archive_->reject_member(name_, zip_file_strerror(handle_.get()));
    return got;
  }

  std::shared_ptr<Archive> archive_;
  std::string_view name_;  // The archive owns it.
  Index left_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> handle_;
};

// `room` is what earlier members leave of the archive, so they cannot all claim the same bytes.
void check_sizes(const Archive& archive, const zip_stat_t& member, zip_uint64_t room) {
  const bool is_stored = member.comp_method == ZIP_CM_STORE;
  if (!is_stored && member.comp_method != ZIP_CM_DEFLATE) {
    archive.reject_member(member.name, message("it uses compression method ", member.comp_method,
                                               "; expected none or deflate"));
  }
  if (member.comp_size > room ||
      member.size > member.comp_size * (is_stored ? 1 : kMaxCompression)) {
    archive.reject_member(
        member.name, message("it claims ", member.size, " bytes, which the archive cannot hold"));
  }
}

}  // namespace

std::vector<ZipMember> read_zip(const MappedFile& file) {
  const auto archive = std::make_shared<Archive>(file);
  const Index count = zip_get_num_entries(archive->handle(), 0);
  zip_uint64_t room = file.size();
  std::vector<ZipMember> members;
  for (Index index = 0; index < count; ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive->handle(), index, 0, &member) != 0) {
      reject_file(file.path(), "corrupt: ", zip_strerror(archive->handle()));
    }
    if (std::string_view(member.name).ends_with('/') && member.size == 0) continue;
    check_sizes(*archive, member, room);
    room -= member.comp_size;
    const auto open = [archive, member]() -> ByteStream {
      return [reader = std::make_shared<MemberReader>(archive, member)](
                 char* destination, Index bytes) { reader->read(destination, bytes); };
    };
    members.push_back({member.name, static_cast<Index>(member.size), open});
  }
  return members;
}

}  // namespace nybble
