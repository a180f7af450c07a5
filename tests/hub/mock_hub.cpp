#include "hub/mock_hub.h"

#include <cstdlib>

#include "core/message.h"
#include "io/json_file.h"
#include "lm/hub/fetch.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* kVariables[] = {
    "HF_HOME",
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "XDG_CACHE_HOME",
    "HF_TOKEN",
    "HUGGING_FACE_HUB_TOKEN",
    "HF_TOKEN_PATH",
    "HF_HUB_OFFLINE",
    "HF_HUB_ETAG_TIMEOUT",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "http_proxy",
    "all_proxy",
    "ALL_PROXY",
    "no_proxy",
    "NO_PROXY",
};

// 1,000,000 bytes that never repeat, so a piece in the wrong place shows.
std::string counting_text() {
  std::string text;
  for (int i = 0; text.size() < 1'000'000; ++i) text += std::to_string(i) + ' ';
  return text.substr(0, 1'000'000);
}

}  // namespace

std::string etag_of(const std::string& contents) {
  return std::to_string(std::hash<std::string>()(contents));
}

MockReply file_reply(const MockRequest& request, const std::string& contents) {
  MockReply reply{.headers = {{"ETag", '"' + etag_of(contents) + '"'}, {"X-Repo-Commit", kCommit}},
                  .body = contents};
  if (const std::string range = request.header("range"); !range.empty()) {
    const std::size_t first = std::stoul(range.substr(range.find('=') + 1));
    reply.status = 206;
    reply.headers["Content-Range"] =
        message("bytes ", first, "-", contents.size() - 1, "/", contents.size());
    reply.body.erase(0, first);
  }
  return reply;
}

HubTest::HubTest()
    : files{{"config.json", R"({"model_type": "llama"})"},
            {"tokenizer.json", R"({"model": {}})"},
            {"chat_template.jinja", "{{ messages }}"},
            {"generation_config.json", ""},
            {kWeights, counting_text()}},
      server([this](const MockRequest& request) {
        MockReply reply = answer(request);
        if (alter) alter(request, reply);
        return reply;
      }) {
  for (const char* name : kVariables) set_variable(name, nullptr);
  set_variable("HOME", home.path().c_str());
  set_variable("HF_ENDPOINT", server.url().c_str());
  settings = hub::settings_from_environment();
  settings.first_pause = hub::Seconds(0.001);
}

HubTest::~HubTest() {
  for (const auto& [name, value] : saved_variables_)
    set_variable(name, value ? value->c_str() : nullptr);
}

void HubTest::set_variable(const std::string& name, const char* value) {
  const char* old = std::getenv(name.c_str());
  saved_variables_.try_emplace(name, old ? std::optional<std::string>(old) : std::nullopt);
  EXPECT_EQ(value ? setenv(name.c_str(), value, 1) : unsetenv(name.c_str()), 0);
}

fs::path HubTest::fetch(const ProgressCallback& progress) const {
  return hub::fetch_snapshot(kModel, settings, progress);
}

void HubTest::expect_whole(const fs::path& snapshot) const {
  std::size_t count = 0;
  for (const auto& entry : fs::recursive_directory_iterator(snapshot)) {
    if (entry.is_directory()) continue;
    const std::string name = entry.path().lexically_relative(snapshot);
    EXPECT_TRUE(files.contains(name) && read_text_file(entry) == files.at(name)) << name;
    ++count;
  }
  EXPECT_EQ(count, files.size());
}

std::vector<std::string> HubTest::take_weight_ranges() {
  std::vector<std::string> ranges;
  for (const MockRequest& request : server.take_requests()) {
    if (request.method == "GET" && request.target.ends_with(kWeights))
      ranges.push_back(request.header("range"));
  }
  return ranges;
}

void HubTest::alter_weight_downloads(int times, const std::function<void(MockReply&)>& change) {
  alter = [times, change](const MockRequest& request, MockReply& reply) mutable {
    if (request.method == "GET" && request.target.ends_with(kWeights) && times-- > 0) change(reply);
  };
}

MockReply HubTest::answer(const MockRequest& request) const {
  std::string target = request.target;
  if (target.ends_with(message("/api/models/", kModel))) {
    Json listed = Json::array();
    for (const auto& [name, contents] : files) listed.push_back({{"rfilename", name}});
    return {.body = Json{{"sha", kCommit}, {"siblings", listed}}.dump()};
  }
  if (const std::size_t space = target.find("%20"); space != std::string::npos)
    target.replace(space, 3, " ");
  for (const auto& [name, contents] : files) {
    for (const char* revision : {"main", kCommit}) {
      if (target.ends_with(message("/", kModel, "/resolve/", revision, "/", name)))
        return file_reply(request, contents);
    }
  }
  return {.status = 404};
}

}  // namespace nybble::testing
