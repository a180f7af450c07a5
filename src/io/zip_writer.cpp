#include "io/zip_writer.h"

#include <zip.h>

#include <algorithm>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "core/message.h"
#include "io/file_limits.h"

namespace nybble {
namespace {

// An object that libzip reads or writes through. Exceptions must not pass through C, so the first
// is kept in `failure` until libzip has returned.
class Source {
 public:
  explicit Source(std::exception_ptr& failure) : failure_(&failure) {}
  virtual ~Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  zip_source_t* create_handle() {
    zip_source_t* handle = zip_source_function_create(callback, this, nullptr);
    if (handle == nullptr) throw MemoryError("save: cannot allocate a zip source");
    return handle;
  }

 private:
  virtual Index run(zip_source_cmd_t command, void* data, Index length) = 0;

  static zip_int64_t callback(void* state, void* data, zip_uint64_t length,
                              zip_source_cmd_t command) {
    auto& self = *static_cast<Source*>(state);
    if (command == ZIP_SOURCE_ERROR) {
      const zip_error_t error{.zip_err = ZIP_ER_INTERNAL};
      return zip_error_to_data(&error, data, length);
    }
    try {
      return self.run(command, data, static_cast<Index>(length));
    } catch (...) {
      if (!*self.failure_) *self.failure_ = std::current_exception();
      return -1;
    }
  }

  std::exception_ptr* failure_;
};

Index state_size(void* data, Index size) {
  auto* status = static_cast<zip_stat_t*>(data);
  zip_stat_init(status);
  status->size = size;
  status->valid = ZIP_STAT_SIZE;
  return sizeof(zip_stat_t);
}

// The archive, which starts empty.
class ArchiveSource final : public Source {
 public:
  ArchiveSource(std::exception_ptr& failure, Output& out) : Source(failure), out_(&out) {}

 private:
  Index run(zip_source_cmd_t command, void* data, Index length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return state_size(data, 0);
      case ZIP_SOURCE_WRITE:
        out_->write({static_cast<const char*>(data), static_cast<std::size_t>(length)});
        size_ = std::max(size_, out_->position());
        return length;
      case ZIP_SOURCE_TELL_WRITE:
        return out_->position();
      case ZIP_SOURCE_SEEK_WRITE: {
        const Index position =
            zip_source_seek_compute_offset(out_->position(), size_, data, length, nullptr);
        if (position < 0) return -1;
        out_->seek(position);
        return 0;
      }
      default:  // Committing and rolling back are the output's business.
        return 0;
    }
  }

  Output* out_;
  Index size_ = 0;
};

// One member, whose elements are held only while libzip has it open.
class MemberSource final : public Source {
 public:
  MemberSource(std::exception_ptr& failure, const ZipInput& input, SaveProgress& progress)
      : Source(failure), input_(&input), progress_(&progress) {}

 private:
  Index run(zip_source_cmd_t command, void* data, Index length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        return state_size(data, std::ssize(input_->header) + input_->element_bytes);
      case ZIP_SOURCE_OPEN:
        header_ = input_->header;
        rest_ = elements_.emplace(input_->make()).view();
        return 0;
      case ZIP_SOURCE_READ:
        return read(static_cast<char*>(data), length);
      case ZIP_SOURCE_CLOSE:
        elements_.reset();
        return 0;
      default:
        return 0;
    }
  }

  static Index take(std::string_view& from, char* destination, Index most) {
    const std::size_t count = from.copy(destination, most);
    from.remove_prefix(count);
    return static_cast<Index>(count);
  }

  Index read(char* destination, Index most) {
    if (!header_.empty()) return take(header_, destination, most);
    const Index count = take(rest_, destination, most);
    // libzip asks for a few kilobytes at a time.
    unreported_ += count;
    if (count > 0 && (unreported_ >= SaveProgress::kStep || rest_.empty()))
      progress_->advance(std::exchange(unreported_, 0));
    return count;
  }

  const ZipInput* input_;
  SaveProgress* progress_;
  std::optional<HostBytes> elements_;
  std::string_view header_;
  std::string_view rest_;
  Index unreported_ = 0;
};

bool add_member(zip_t* archive, const std::string& name, Source& source) {
  constexpr zip_uint16_t kEarliestDate = 1 << 5 | 1;    // 1980-01-01.
  constexpr zip_uint32_t kAttributes = 0100644U << 16;  // libzip's default lets anyone write.
  zip_source_t* handle = source.create_handle();
  const Index index = zip_file_add(archive, name.c_str(), handle, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(handle);
    return false;
  }
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_external_attributes(archive, index, 0, ZIP_OPSYS_UNIX, kAttributes) == 0 &&
         zip_file_set_dostime(archive, index, 0, kEarliestDate, 0) == 0;
}

void check_zip_inputs(const Output& out, const std::vector<ZipInput>& members) {
  constexpr std::uint64_t kMostEntryBytes = 46 + 28;  // With zip64's field, and without the name.
  check_file_limit(out.path(), "members", members.size(), kMaxFileEntries);
  std::uint64_t bytes = 0;
  for (const ZipInput& member : members) bytes += kMostEntryBytes + member.name.size();
  check_file_limit(out.path(), "bytes of zip directory", bytes, kMaxParsedBytes);
}

}  // namespace

void write_zip(Output& out, const std::vector<ZipInput>& members, SaveProgress& progress) {
  check_zip_inputs(out, members);
  if (members.empty()) {
    // libzip would write nothing. This is an end record that counts no members.
    out.write(std::string("PK\5\6") + std::string(18, '\0'));
    return;
  }
  std::exception_ptr failure;
  ArchiveSource target(failure, out);
  std::deque<MemberSource> sources;
  zip_source_t* handle = target.create_handle();
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(handle, ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(handle);
    throw IoError(message(out.path().string(), ": cannot start a zip archive"));
  }

  const auto fail = [&] {
    if (failure) std::rethrow_exception(failure);
    throw IoError(message(out.path().string(), ": cannot write: ", zip_strerror(archive.get())));
  };
  for (const ZipInput& member : members) {
    if (!add_member(archive.get(), member.name, sources.emplace_back(failure, member, progress)))
      fail();
  }
  if (zip_close(archive.get()) != 0) fail();
  std::ignore = archive.release();  // Closing has freed it.
  if (failure) std::rethrow_exception(failure);
}

}  // namespace nybble
