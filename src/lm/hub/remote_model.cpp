#include "lm/hub/remote_model.h"

#include <charconv>
#include <utility>

#include "core/progress.h"
#include "io/file_error.h"
#include "io/file_limits.h"
#include "io/json_file.h"
#include "lm/hub/names.h"

namespace nybble::hub {
namespace {

constexpr int kPartialContent = 206;
constexpr int kUnauthorized = 401;
constexpr int kForbidden = 403;
constexpr int kNotFound = 404;
constexpr int kRequestTimeout = 408;
constexpr int kRangeNotSatisfiable = 416;
constexpr int kTooManyRequests = 429;

constexpr std::size_t kMaxListBytes = 32 << 20;

// The hub's own header describes the file; the standard one, whatever answered last.
std::string_view linked_or(const Response& response, std::string_view linked,
                           std::string_view own) {
  return response.header(response.header(linked).empty() ? own : linked);
}

std::string_view etag_of(const Response& response) {
  std::string_view etag = linked_or(response, "x-linked-etag", "etag");
  if (etag.starts_with("W/")) etag.remove_prefix(2);
  if (etag.starts_with('"')) etag.remove_prefix(1);
  if (etag.ends_with('"')) etag.remove_suffix(1);
  return etag;
}

// The number that `text` begins with, or -1.
std::int64_t leading_number(std::string_view text) {
  std::int64_t number = -1;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Where in the file an answer's body begins, or -1.
std::int64_t first_byte_of(const Response& response) {
  if (response.status != kPartialContent) return 0;
  const std::string_view range = response.header("content-range");  // "bytes 100-199/200"
  return leading_number(range.substr(range.find(' ') + 1));
}

// The size of the whole of what an answer's body is a part of, or -1.
std::int64_t whole_size_of(const Response& response) {
  if (response.status != kPartialContent) return leading_number(response.header("content-length"));
  const std::string_view range = response.header("content-range");
  return leading_number(range.substr(range.find('/') + 1));
}

// Settings and tokenizers, which are read whole.
bool is_settings_file(std::string_view name) {
  return name.ends_with(".json") || name.ends_with(".jinja") || name.ends_with(".txt") ||
         name.ends_with(".model");
}

[[noreturn]] void start_over(File& partial, const RemoteFile& file, std::string_view cause) {
  partial.clear();
  throw TransientError(message(file.name, " ", cause));
}

// Makes sure that the body about to arrive continues `partial`.
void prepare_for_body(const Response& response, const RemoteFile& file, File& partial) {
  // A gateway's page may come as a success. It must neither replace nor begin the file.
  if (const std::int64_t size = whole_size_of(response); size >= 0 && size != file.size) {
    throw TransientError(message(file.name, " came with ", size, " bytes; expected ", file.size));
  }
  if (const std::string_view etag = etag_of(response); !etag.empty() && etag != file.etag) {
    start_over(partial, file, "changed on the server");
  }
  const std::int64_t first_byte = first_byte_of(response);
  if (first_byte == 0) partial.clear();  // The server may have ignored the range.
  if (first_byte != partial.size()) start_over(partial, file, "resumed at the wrong byte");
}

bool is_gated(const Response& response) { return response.header("x-error-code") == "GatedRepo"; }

std::optional<std::vector<std::string>> files_in(std::string_view description) {
  try {
    const Json model = parse_json_object(description, "");
    std::vector<std::string> files;
    for (const Json& file : model.at("siblings")) files.push_back(file.at("rfilename"));
    return files;
  } catch (const FormatError&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

RemoteModel::RemoteModel(const Settings& settings, std::string_view model,
                         const ProgressCallback& progress)
    : client_(settings),
      model_(model),
      endpoint_(settings.endpoint),
      has_token_(!settings.token.empty()),
      progress_(progress) {}

std::optional<RemoteFile> RemoteModel::look_up(std::string_view revision, std::string_view name) {
  const Response response = client_.send({
      .url = url_of(revision, name),
      .on_wait = [&] { report(progress_, {.task = "Waiting for the hub"}); },
  });
  if (response.status == kNotFound) return std::nullopt;
  if (response.status / 100 > 3) fail(response, name);

  RemoteFile file{
      .name = std::string(name),
      .commit = std::string(response.header("x-repo-commit")),
      .etag = std::string(etag_of(response)),
      .size = leading_number(linked_or(response, "x-linked-size", "content-length")),
  };
  if (!is_plain_name(file.commit) || !is_plain_name(file.etag) || file.size < 0) {
    throw HubUnreachable(
        message(origin_of(endpoint_), " gave no commit, entity tag or size for ", name,
                ", so it is not a Hugging Face hub; check HF_ENDPOINT and any proxy"));
  }
  if (is_settings_file(name)) {
    check_file_limit(message(model_, "/", name), "bytes", file.size, kMaxParsedBytes);
  }
  return file;
}

std::optional<std::vector<std::string>> RemoteModel::list() {
  std::string body;
  const auto keep = [&](const Response& /*response*/, std::string_view piece) {
    body += piece;
    if (body.size() > kMaxListBytes) {
      throw HubUnreachable(message("its list of files is over ", kMaxListBytes, " bytes"));
    }
  };
  const Response response = client_.send({
      .url = message(endpoint_, "/api/models/", model_),
      .on_data = keep,
      .on_wait = [&] { report(progress_, {.task = "Waiting for the hub"}); },
  });
  const bool is_declined = response.status == kNotFound || response.status == kForbidden;
  if (is_declined && !is_gated(response)) return std::nullopt;
  if (response.status / 100 != 2) fail(response, "the list of files");
  return files_in(body);
}

void RemoteModel::download(const RemoteFile& file, File& partial) {
  if (partial.size() > file.size) partial.clear();
  if (partial.size() == file.size) return;

  const std::string task = "Downloading " + file.name;
  const auto report_size = [&] {
    report(progress_, {task, partial.size(), file.size, Progress::Unit::kBytes});
  };
  bool is_first_piece = true;
  const auto store = [&](const Response& response, std::string_view piece) {
    if (std::exchange(is_first_piece, false)) prepare_for_body(response, file, partial);
    if (std::ssize(piece) > file.size - partial.size()) {
      start_over(partial, file, message("is longer than the ", file.size, " bytes announced"));
    }
    partial.append(piece);
    report_size();
  };

  report_size();
  const Response response =
      client_.send({url_of(file.commit, file.name), partial.size(), store, report_size});
  if (response.status == kRangeNotSatisfiable) start_over(partial, file, "cannot be resumed");
  if (response.status / 100 != 2) fail(response, file.name);
  if (partial.size() < file.size) {
    // A whole answer that gave no size and came out short was something else.
    if (!is_first_piece && response.status != kPartialContent) {
      start_over(partial, file,
                 message("came with ", partial.size(), " bytes; expected ", file.size));
    }
    throw TransientError(
        message(file.name, " ended after ", partial.size(), " of ", file.size, " bytes"));
  }
}

std::string RemoteModel::url_of(std::string_view revision, std::string_view name) const {
  return message(endpoint_, "/", model_, "/resolve/", revision, "/", escape_path(name));
}

std::string RemoteModel::refusal(const Response& response, std::string_view cause) const {
  // Without a token, 401 is also the answer for a model that does not exist.
  if (has_token_ && response.status == kUnauthorized &&
      response.header("x-error-code") != "RepoNotFound") {
    return message("the hub did not accept your token: ", cause,
                   "; put a current one in HF_TOKEN, or remove it from there and from the token "
                   "file if the model is public");
  }
  if (is_gated(response)) {
    return message("the model is gated; accept its licence at ", origin_of(endpoint_), "/", model_,
                   has_token_ ? " with the account that HF_TOKEN belongs to, and let that token "
                                "read gated models"
                              : ", then set HF_TOKEN to a token of that account");
  }
  return message("no such folder, and ", cause,
                 "; check the name, or set HF_TOKEN if the model is private or gated");
}

void RemoteModel::fail(const Response& response, std::string_view name) const {
  const int status = response.status;
  std::string cause = message(origin_of(endpoint_), " answered ", status, " for ", name);
  if (const std::string_view detail = response.header("x-error-message"); !detail.empty()) {
    cause += message(" (", printable(detail), ")");
  }
  if (status == kUnauthorized || status == kForbidden || status == kNotFound) {
    throw ModelNotFound(message(model_, ": ", refusal(response, cause)));
  }
  if (status == kRequestTimeout || status == kTooManyRequests || status / 100 == 5) {
    throw TransientError(cause);
  }
  throw HubUnreachable(cause);
}

}  // namespace nybble::hub
