#include "io/zip_reader.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "io/file_limits.h"

namespace nybble {
namespace {

// Deflate's limit: 258 bytes from two bits.
constexpr zip_uint64_t kMaxCompression = 1032;

// A little-endian field that the caller has found to lie in `bytes`.
template <class T>
std::uint64_t zip_field(std::string_view bytes, std::size_t at) {
  T value{};
  std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

struct DirectoryClaim {
  std::uint64_t members = 0;
  std::uint64_t bytes = 0;
};

// What the end record at `end` says. Nothing if it leads to no directory, as when an array's data
// happens to hold the record's signature.
DirectoryClaim claim_at(std::string_view bytes, std::size_t end) {
  constexpr std::size_t kLocatorBytes = 20;
  constexpr std::size_t kEnd64Bytes = 56;
  const auto has = [&](std::uint64_t at, std::uint64_t size, std::string_view signature) {
    return at <= end && size <= end - at && bytes.substr(at, size).starts_with(signature);
  };
  if (end >= kLocatorBytes && has(end - kLocatorBytes, kLocatorBytes, "PK\6\7")) {
    const std::uint64_t end64 = zip_field<std::uint64_t>(bytes, end - kLocatorBytes + 8);
    if (has(end64, kEnd64Bytes, "PK\6\6")) {
      return {zip_field<std::uint64_t>(bytes, end64 + 32),
              zip_field<std::uint64_t>(bytes, end64 + 40)};
    }
  }
  const std::uint64_t size = zip_field<std::uint32_t>(bytes, end + 12);
  if (!has(zip_field<std::uint32_t>(bytes, end + 16), size, "PK\1\2")) return {};
  return {zip_field<std::uint16_t>(bytes, end + 10), size};
}

// libzip reads the whole directory on opening, once for each end record that it finds in the tail.
void check_directory_claims(const MappedFile& file) {
  constexpr std::string_view kSignature = "PK\5\6";
  constexpr std::size_t kEndBytes = 22;
  constexpr std::size_t kTailBytes = 66 << 10;  // Over the longest comment and the records.
  const std::string_view bytes = file.bytes();
  std::uint64_t total = 0;
  for (std::size_t end = bytes.find(kSignature, bytes.size() - std::min(bytes.size(), kTailBytes));
       end != std::string_view::npos && end + kEndBytes <= bytes.size();
       end = bytes.find(kSignature, end + 1)) {
    const DirectoryClaim claim = claim_at(bytes, end);
    check_file_limit(file.path(), "members", claim.members, kMaxFileEntries);
    total = std::max(total + claim.bytes, claim.bytes);  // The sum may wrap.
    check_file_limit(file.path(), "bytes of zip directory", total, kMaxParsedBytes);
  }
}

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
  if (member.comp_size > room) {
    archive.reject_member(member.name, message("it claims to take ", member.comp_size,
                                               " bytes, and the archive has ", room, " left"));
  }
  const zip_uint64_t most = member.comp_size * (is_stored ? 1 : kMaxCompression);
  if (member.size > most) {
    archive.reject_member(member.name, message("it claims ", member.size, " bytes, and its ",
                                               member.comp_size, " can hold ", most));
  }
}

}  // namespace

std::vector<ZipMember> read_zip(const MappedFile& file) {
  check_directory_claims(file);
  const auto archive = std::make_shared<Archive>(file);
  const Index count = zip_get_num_entries(archive->handle(), 0);
  // Without zip64, an end record states the count only modulo 65,536.
  check_file_limit(file.path(), "members", count, kMaxFileEntries);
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
