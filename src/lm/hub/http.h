#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "lm/hub/settings.h"
#include "nybble/hub.h"

namespace nybble::hub {

/// A failure that another try may get past.
class TransientError : public HubUnreachable {
 public:
  using HubUnreachable::HubUnreachable;
};

struct Response {
  int status = 0;
  /// By lower-case name. The "x-" headers, in which the hub describes a file, survive redirects.
  std::map<std::string, std::string, std::less<>> headers;

  /// Empty if there is no such header.
  std::string_view header(std::string_view name) const;
};

struct Request {
  std::string url;
  /// The first byte wanted, which a server is free to ignore.
  std::int64_t offset = 0;
  /// Takes each piece of a successful answer's body. Without it, only the headers are asked for.
  std::function<void(const Response&, std::string_view)> on_data;
  /// Called about once a second while the server is silent. Either callback may throw.
  std::function<void()> on_wait;
};

/// Sends one request at a time, and keeps connections open between them. It follows redirects,
/// and shows the token only to the endpoint's own scheme, host and port. libcurl reads the proxy
/// variables by itself.
class HttpClient {
 public:
  explicit HttpClient(Settings settings);

  /// The server's answer, whatever its status.
  /// @throws HubUnreachable if there is none, or TransientError if there may yet be.
  Response send(const Request& request);

 private:
  Settings settings_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

/// "scheme://host:port". It is fit for messages, since it leaves out passwords and signatures.
/// @throws HubUnreachable unless `url` is an http or https address.
std::string origin_of(const std::string& url);

/// Percent-encodes a path, keeping its slashes.
std::string escape_path(std::string_view path);

}  // namespace nybble::hub
