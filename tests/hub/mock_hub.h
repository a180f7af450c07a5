#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/mock_server.h"
#include "lm/hub/settings.h"
#include "nybble/progress.h"
#include "support/files.h"

namespace nybble::testing {

inline constexpr const char* kModel = "owner/model";
inline constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";
inline constexpr const char* kWeights = "model.safetensors";

std::string etag_of(const std::string& contents);

/// The hub's answer to a request for a file with these contents. It honours ranges.
MockReply file_reply(const MockRequest& request, const std::string& contents);

/// A hub with one model, an empty cache, and an environment that leads to them and nowhere else.
class HubTest : public ::testing::Test {
 public:
  HubTest();
  ~HubTest() override;

 protected:
  /// Sets a variable until the end of the test. Null unsets it.
  void set_variable(const std::string& name, const char* value);

  /// As `fetch_model`, but with `settings`, whose pauses are short.
  std::filesystem::path fetch(const ProgressCallback& progress = {}) const;

  /// Expects `snapshot` to hold exactly `files`.
  void expect_whole(const std::filesystem::path& snapshot) const;

  /// The Range header, or "", of each download of the weights since requests were last taken.
  std::vector<std::string> take_weight_ranges();

  /// Has `change` alter the replies to the next `times` downloads of the weights.
  void alter_weight_downloads(int times, const std::function<void(MockReply&)>& change);

  std::filesystem::path model_folder() const { return settings.cache / "models--owner--model"; }

  std::map<std::string, std::string> files;
  /// May change any reply before it is sent.
  std::function<void(const MockRequest&, MockReply&)> alter;
  TempFolder home;
  MockServer server;
  hub::Settings settings;

 private:
  MockReply answer(const MockRequest& request) const;

  std::map<std::string, std::optional<std::string>> saved_variables_;
};

}  // namespace nybble::testing
