#include "hub/mock_server.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sstream>
#include <stdexcept>
#include <utility>

#include "core/ascii.h"

namespace nybble::testing {
namespace {

MockRequest read_request(int connection) {
  std::string head;
  for (char c = 0; !head.ends_with("\r\n\r\n") && recv(connection, &c, 1, 0) == 1;) head += c;
  std::istringstream lines(head);
  MockRequest request;
  lines >> request.method >> request.target;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    request.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return request;
}

std::string wire_form(MockReply reply, bool with_body) {
  if (!reply.headers.contains("transfer-encoding")) {
    reply.headers.emplace("content-length", std::to_string(reply.body.size()));
  }
  std::ostringstream out;
  out << "HTTP/1.1 " << reply.status << " Mock\r\nConnection: close\r\n";
  for (const auto& [name, value] : reply.headers) out << name << ": " << value << "\r\n";
  out << "\r\n";
  if (with_body) out << reply.body.substr(0, reply.cut_after.value_or(std::string::npos));
  return out.str();
}

}  // namespace

std::string MockRequest::header(const std::string& name) const {
  return headers.contains(name) ? headers.at(name) : "";
}

MockServer::MockServer(Handler handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_, generic, size) != 0 || listen(listener_, 16) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    close(listener_);
    throw std::runtime_error("cannot listen on a loopback port");
  }
  url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  thread_ = std::thread([this] {
    while (!stopping_) {
      pollfd waiting{.fd = listener_, .events = POLLIN};
      if (poll(&waiting, 1, /*timeout=*/10) == 1) serve(accept(listener_, nullptr, nullptr));
    }
  });
}

MockServer::~MockServer() {
  stopping_ = true;
  thread_.join();
  close(listener_);
}

std::vector<MockRequest> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::serve(int connection) {
  const MockRequest request = read_request(connection);
  MockReply reply;
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    reply = handler_(request);
  }
  if (reply.status != 0) {
    const std::string bytes = wire_form(reply, request.method != "HEAD");
    send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  if (char unsent = 0; reply.stalls) recv(connection, &unsent, 1, 0);
  close(connection);
}

}  // namespace nybble::testing
