#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"
#include "lm/hub/http.h"
#include "nybble/progress.h"

namespace nybble::hub {

/// What the hub says about one version of a file.
struct RemoteFile {
  std::string name;
  std::string commit;
  std::string etag;  ///< Names the contents.
  std::int64_t size = 0;
};

/// One model on the hub. Each call is a single try, which may end in a TransientError.
class RemoteModel {
 public:
  RemoteModel(const Settings& settings, std::string_view model, const ProgressCallback& progress);

  /// Describes a file at a branch or a commit, if the hub has it.
  /// @throws ModelNotFound if the hub refuses to say.
  std::optional<RemoteFile> look_up(std::string_view revision, std::string_view name);

  /// The files of the main branch, if the hub lists them. Many mirrors do not.
  std::optional<std::vector<std::string>> list();

  /// Completes `partial`, which holds the first bytes of `file`, or none. On a failure it still
  /// does; on return it has the file's size.
  void download(const RemoteFile& file, File& partial);

 private:
  std::string url_of(std::string_view revision, std::string_view name) const;
  [[noreturn]] void fail(const Response& response, std::string_view name) const;
  std::string refusal(const Response& response, std::string_view cause) const;

  HttpClient client_;
  std::string model_;
  std::string endpoint_;
  bool has_token_;
  const ProgressCallback& progress_;
};

}  // namespace nybble::hub
