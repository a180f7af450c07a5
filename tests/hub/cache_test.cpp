// What `fetch_model` takes, where it keeps a model, and when it trusts what it finds there.

#include "hub/mock_hub.h"
#include "io/json_file.h"
#include "lm/hub/model_cache.h"
#include "nybble/hub.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::IsEmpty;

class Cache : public HubTest {
 protected:
  // As huggingface_hub leaves it, when asked for just the files that a model cannot do without.
  void fill_with_required_files() {
    const std::string folder = ".cache/huggingface/hub/models--owner--model/";
    home.write(folder + "refs/main", kCommit);
    fs::create_directories(snapshot());
    for (const char* name : {"config.json", "tokenizer.json", kWeights}) {
      const std::string blob = "blobs/" + etag_of(files[name]);
      home.write(folder + blob, files[name]);
      fs::create_symlink("../../" + blob, snapshot() / name);
    }
  }

  fs::path snapshot() const { return model_folder() / "snapshots" / kCommit; }
};

TEST_F(Cache, APathIsReturnedAsItIs) {
  const fs::path file = home.write("x.gguf", "x");
  EXPECT_EQ(fetch_model(file.string()), file);
  EXPECT_EQ(fetch_model(home.path().string()), home.path());
}

TEST_F(Cache, WhatIsNeitherAPathNorANameNeverReachesTheHub) {
  for (const char* source :
       {"", "gpt2", "./x", "../x", "/x", "a/", "a/..", "a/b/c", "a b/c", "a/b?c", "a--b/c",
        "models/x.gguf", "a/b:", "a/b:c/d", "a/b/../x.gguf", "a/b//x.gguf"}) {
    EXPECT_ERROR(fetch_model(source), IoError,
                 "no such file or folder, and not a Hugging Face name");
  }
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Cache, HasTheLayoutOfHuggingfaceHub) {
  EXPECT_EQ(fetch_model(kModel), snapshot());
  expect_whole(snapshot());
  EXPECT_EQ(read_text_file(model_folder() / "refs/main"), kCommit);
  EXPECT_EQ(fs::read_symlink(snapshot() / kWeights), "../../blobs/" + etag_of(files[kWeights]));
  EXPECT_TRUE(fs::exists(model_folder() / ".no_exist" / kCommit / "tokenizer_config.json"));
}

TEST_F(Cache, ACompleteModelNeedsNoNetwork) {
  fetch();
  server.take_requests();
  expect_whole(fetch());
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Cache, OfflineModeMakesNoRequest) {
  set_variable("HF_HUB_OFFLINE", "1");
  EXPECT_ERROR(fetch_model(kModel), HubUnreachable, "HF_HUB_OFFLINE is set");
  fill_with_required_files();
  EXPECT_EQ(fetch_model(kModel), snapshot());
  EXPECT_THAT(server.take_requests(), IsEmpty());
}

TEST_F(Cache, AnotherProgramsSnapshotIsCompletedIfTheHubAnswers) {
  fill_with_required_files();
  alter = [](const MockRequest&, MockReply& reply) { reply.status = 0; };
  EXPECT_EQ(fetch(), snapshot());
  alter = nullptr;
  expect_whole(fetch());
  EXPECT_THAT(take_weight_ranges(), IsEmpty());
}

TEST_F(Cache, ADeletedBlobIsFetchedAgain) {
  fs::remove(fs::canonical(fetch() / kWeights));
  expect_whole(fetch());
}

TEST_F(Cache, NoInterruptionLeavesAModelThatPassesForWhole) {
  for (int last_call = 1;; ++last_call) {
    SCOPED_TRACE(last_call);
    fs::remove_all(settings.cache);
    // Cancels at the start or the end of each file in turn.
    int calls = 0;
    try {
      fetch([&](const Progress& p) {
        return (p.done != 0 && p.done != p.total) || ++calls < last_call;
      });
      EXPECT_GT(last_call, 8);
      break;
    } catch (const Cancelled&) {
      // Any use of huggingface_hub would write this.
      home.write(".cache/huggingface/hub/models--owner--model/refs/main", kCommit);
    }
    settings.offline = true;
    EXPECT_ERROR(fetch(), HubUnreachable, "not complete");
    settings.offline = false;
    expect_whole(fetch());
  }
}

TEST_F(Cache, FetchesTheShardsThatTheIndexNames) {
  files["model.safetensors.index.json"] =
      R"({"weight_map": {"a": "1.safetensors", "b": "more/part 2.safetensors"}})";
  files["1.safetensors"] = "one";
  EXPECT_ERROR(fetch(), ModelNotFound, "has no more/part 2.safetensors");
  files["more/part 2.safetensors"] = "two";
  const fs::path folder = fetch();
  files.erase(kWeights);
  expect_whole(folder);
}

TEST_F(Cache, NothingThatTheHubSaysLeadsOutOfIt) {
  for (const char* header : {"ETag", "X-Repo-Commit"}) {
    alter = [header](const MockRequest&, MockReply& reply) { reply.headers[header] = "../../x"; };
    EXPECT_ERROR(fetch(), HubUnreachable, "not a Hugging Face hub");
  }
  alter = nullptr;
  const std::string outside = home.path() / "x.safetensors";
  for (const std::string shard : {"../x.safetensors", "a/../../x.safetensors", outside.c_str()}) {
    fs::remove_all(settings.cache);
    files[shard] = "x";
    files["model.safetensors.index.json"] = R"({"weight_map": {"a": ")" + shard + "\"}}";
    EXPECT_ERROR(fetch(), FormatError, "inside the folder") << shard;
  }
  home.write(".cache/huggingface/hub/models--owner--model/refs/main", home.path().string());
  EXPECT_EQ(hub::ModelCache(settings.cache, kModel).main_commit(), std::nullopt);
}

TEST_F(Cache, OneThatCannotBeWrittenIsNamed) {
  settings.cache = home.write("a_file", "x");
  EXPECT_ERROR(fetch(), IoError, "cannot use the cache at " + settings.cache.string());
}

TEST_F(Cache, ItsPlaceFollowsTheVariablesInOrder) {
  const auto cache = [] { return hub::settings_from_environment().cache; };
  EXPECT_EQ(cache(), home.path() / ".cache/huggingface/hub");
  set_variable("XDG_CACHE_HOME", "xdg");
  EXPECT_EQ(cache(), "xdg/huggingface/hub");
  set_variable("HF_HOME", "~/hf");
  EXPECT_EQ(cache(), home.path() / "hf/hub");
  set_variable("HF_HUB_CACHE", "models");
  EXPECT_EQ(cache(), "models");
}

TEST_F(Cache, AWrongVariableIsNamed) {
  for (const auto& [name, value] : {std::pair{"HF_HUB_DOWNLOAD_TIMEOUT", "soon"},
                                    {"HF_TOKEN", "a\nb"},
                                    {"HF_ENDPOINT", "mirror"}}) {
    set_variable(name, value);
    EXPECT_ERROR(hub::settings_from_environment(), ValueError, name);
    set_variable(name, nullptr);
  }
}

}  // namespace
}  // namespace nybble::testing
