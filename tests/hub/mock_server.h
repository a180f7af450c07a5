#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace nybble::testing {

using Headers = std::map<std::string, std::string>;

struct MockRequest {
  std::string method;
  std::string target;
  Headers headers;  ///< By lower-case name.

  std::string header(const std::string& name) const;
};

struct MockReply {
  /// 0 closes the connection without an answer.
  int status = 200;
  /// Content-length is added, unless it or transfer-encoding is here.
  Headers headers;
  std::string body;
  /// Sends only this much of the body.
  std::optional<std::size_t> cut_after;
  /// Then stays silent until the client gives up, instead of closing.
  bool stalls = false;
};

/// An HTTP server on a free loopback port, which answers one request at a time.
class MockServer {
 public:
  using Handler = std::function<MockReply(const MockRequest&)>;

  explicit MockServer(Handler handler);
  ~MockServer();
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;

  const std::string& url() const { return url_; }

  /// The requests since the last call.
  std::vector<MockRequest> take_requests();

 private:
  void serve(int connection);

  Handler handler_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::vector<MockRequest> requests_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace nybble::testing
