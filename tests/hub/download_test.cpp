// Downloads over connections and from servers that misbehave.

#include <algorithm>
#include <future>
#include <map>
#include <new>

#include "hub/mock_hub.h"
#include "io/file.h"
#include "io/json_file.h"
#include "lm/hub/fetch.h"
#include "lm/hub/model_cache.h"
#include "nybble/hub.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::StartsWith;

class Download : public HubTest {
 protected:
  // Leaves the first 1000 bytes of the weights in the cache.
  void interrupt() {
    alter_weight_downloads(1, [](MockReply& reply) { reply.cut_after = 1000; });
    EXPECT_ERROR(fetch([](const Progress& p) { return p.done < 1000; }), Cancelled, kWeights);
    server.take_requests();
  }
};

TEST_F(Download, ReportsBytesFromWhereItResumes) {
  interrupt();
  std::vector<std::int64_t> done;
  expect_whole(fetch([&](const Progress& progress) {
    if (progress.unit != Progress::Unit::kBytes) return true;
    EXPECT_EQ(progress.task, "Downloading model.safetensors");
    EXPECT_EQ(progress.total, 1'000'000);
    done.push_back(progress.done);
    return true;
  }));
  ASSERT_GT(done.size(), 2U);
  EXPECT_EQ(done.front(), 1000);
  EXPECT_EQ(done.back(), 1'000'000);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_THAT(take_weight_ranges(), ElementsAre("bytes=1000-"));
}

TEST_F(Download, KeepsWhatArrivedBeforeMemoryRanOut) {
  alter_weight_downloads(1, [](MockReply& reply) { reply.cut_after = 1000; });
  const auto fail = [](const Progress& p) { return p.done < 1000 ? true : throw std::bad_alloc(); };
  EXPECT_THROW(fetch(fail), std::bad_alloc);
  expect_whole(fetch());
  EXPECT_THAT(take_weight_ranges(), ElementsAre("", "bytes=1000-"));
}

TEST_F(Download, GoesOnForAsLongAsEachTryBringsSomething) {
  alter_weight_downloads(100, [](MockReply& reply) { reply.cut_after = 100'000; });
  expect_whole(fetch());
  EXPECT_THAT(take_weight_ranges(), AllOf(SizeIs(10), Contains("bytes=900000-")));
}

TEST_F(Download, GivesUpWhenTriesBringNothingNew) {
  alter_weight_downloads(100, [&](MockReply& reply) {
    reply = file_reply({}, files[kWeights]);
    reply.cut_after = 1000;
  });
  EXPECT_ERROR(fetch(), HubUnreachable, "owner/model: not complete");
  EXPECT_THAT(take_weight_ranges(), SizeIs(settings.attempts));
}

TEST_F(Download, RecoversFromABadAnswerToAResume) {
  const std::string& weights = files[kWeights];
  const struct {
    const char* why;
    std::function<void(MockReply&)> change;
    std::vector<std::string> ranges;
  } kCases[] = {
      {"range ignored", [&](MockReply& r) { r = file_reply({}, weights); }, {"bytes=1000-"}},
      {"range refused", [](MockReply& r) { r = {.status = 416}; }, {"bytes=1000-", ""}},
      {"another range",
       [&](MockReply& r) { r = file_reply({.headers = {{"range", "bytes=2000-"}}}, weights); },
       {"bytes=1000-", ""}},
      {"too long", [](MockReply& r) { r.body += "x"; }, {"bytes=1000-", ""}},
      {"too short", [](MockReply& r) { r.body.resize(500); }, {"bytes=1000-", "bytes=1500-"}},
      {"an error page",
       [](MockReply& r) { r = {.status = 503, .body = "busy"}; },
       {"bytes=1000-", "bytes=1000-"}},
      {"an error page as a success",
       [](MockReply& r) { r = {.body = "busy"}; },
       {"bytes=1000-", "bytes=1000-"}},
      {"the same, of no stated size",
       [](MockReply& r) {
         r = {200, {{"transfer-encoding", "chunked"}}, "4\r\nbusy\r\n0\r\n\r\n"};
       },
       {"bytes=1000-", ""}},
      {"no answer", [](MockReply& r) { r.status = 0; }, {"bytes=1000-", "bytes=1000-"}},
  };
  for (const auto& c : kCases) {
    SCOPED_TRACE(c.why);
    std::filesystem::remove_all(settings.cache);
    interrupt();
    alter_weight_downloads(1, c.change);
    expect_whole(fetch());
    EXPECT_EQ(take_weight_ranges(), c.ranges);
  }
}

TEST_F(Download, LosesNothingWhenEveryRequestFailsAtFirst) {
  std::map<std::string, int> tries;
  alter = [&](const MockRequest& request, MockReply& reply) {
    const int earlier = tries[request.method + request.target]++;
    if (earlier == 0) reply = {.status = request.method == "GET" ? 0 : 502};
    if (earlier == 1) reply.cut_after = reply.body.size() / 2;
  };
  expect_whole(fetch());

  // The list of files too.
  files["m-Q8_0.gguf"] = "weights";
  const auto path = hub::fetch_gguf({.model = kModel, .tag = "Q8_0"}, settings, {});
  EXPECT_EQ(read_text_file(path), "weights");
}

TEST_F(Download, AFailureIsNeverRememberedAsAnAbsence) {
  alter = [](const MockRequest& request, MockReply& reply) {
    if (request.target.ends_with("chat_template.jinja")) reply = {.status = 500};
  };
  EXPECT_ERROR(fetch(), HubUnreachable, "answered 500 for chat_template.jinja");
  alter = nullptr;
  expect_whole(fetch());
}

TEST_F(Download, RefusesAnswersPastALimit) {
  alter_weight_downloads(
      100, [](MockReply& r) { r = {.status = 503, .body = std::string(2 << 20, 'x')}; });
  EXPECT_ERROR(fetch(), HubUnreachable, "answered 503 with over 1048576 bytes");

  alter = [](const MockRequest&, MockReply& reply) {
    reply.headers["X-Linked-Size"] = "268435457";
  };
  EXPECT_ERROR(fetch(), FormatError, "owner/model/config.json: too many bytes: 268435457");

  alter = [](const MockRequest&, MockReply& reply) { reply.body.resize((32 << 20) + 1); };
  EXPECT_ERROR(fetch_model("owner/model:Q8_0"), HubUnreachable, "files is over 33554432 bytes");
}

TEST_F(Download, NeverQuotesTheToken) {
  settings.token = "hf_secret";
  alter = [](const MockRequest& request, MockReply& reply) {
    reply = {401, {{"X-Error-Message", "Bad " + request.header("authorization")}}};
  };
  EXPECT_ERROR(fetch(), ModelNotFound, "(Bad Bearer ***)");

  set_variable("HF_TOKEN", "hf_secret again");
  EXPECT_THAT([] { hub::settings_from_environment(); },
              ::testing::ThrowsMessage<ValueError>(Not(::testing::HasSubstr("secret"))));
}

TEST_F(Download, NeverJoinsTwoVersionsOfAFile) {
  interrupt();
  std::ranges::reverse(files[kWeights]);
  expect_whole(fetch());

  // Now it changes between the question and the download.
  std::filesystem::remove_all(settings.cache);
  interrupt();
  alter_weight_downloads(1, [&](MockReply& reply) {
    std::ranges::reverse(files[kWeights]);
    reply = file_reply({.headers = {{"range", "bytes=1000-"}}}, files[kWeights]);
  });
  expect_whole(fetch());
}

TEST_F(Download, AStallTimesOutAndResumes) {
  settings.download_timeout = hub::Seconds(0.5);
  alter_weight_downloads(1, [](MockReply& reply) {
    reply.cut_after = 1000;
    reply.stalls = true;
  });
  expect_whole(fetch());
  EXPECT_THAT(take_weight_ranges(), Contains("bytes=1000-"));
}

TEST_F(Download, CanBeCancelledWhileTheHubIsSilent) {
  alter = [](const MockRequest&, MockReply& reply) { reply = {.status = 0, .stalls = true}; };
  settings.attempts = 1;
  EXPECT_ERROR(fetch([](const Progress&) { return false; }), Cancelled, "Waiting for the hub");
}

TEST_F(Download, TellsAMissingModelFromAnUnreachableHub) {
  EXPECT_ERROR(fetch_model("owner/other"), ModelNotFound, "owner/other: no such folder");
  EXPECT_FALSE(std::filesystem::exists(settings.cache));

  alter = [](const MockRequest&, MockReply& reply) {
    reply = {401, {{"X-Error-Message", "Gated"}}};
  };
  EXPECT_ERROR(fetch(), ModelNotFound, "answered 401 for config.json (Gated); check the name");
  alter = [](const MockRequest&, MockReply& reply) { reply.status = 429; };
  EXPECT_ERROR(fetch(), HubUnreachable, "answered 429");
  alter = [](const MockRequest&, MockReply& reply) { reply.status = 0; };
  EXPECT_ERROR(fetch(), HubUnreachable, server.url());
  alter = [](const MockRequest&, MockReply& reply) { reply = {.body = "Sign in to the Wi-Fi"}; };
  EXPECT_ERROR(fetch(), HubUnreachable, "not a Hugging Face hub");

  alter = nullptr;
  files.erase(kWeights);
  EXPECT_ERROR(fetch(), ModelNotFound, "has no model.safetensors");
}

TEST_F(Download, FollowsRedirectsAndShowsTheTokenOnlyToTheHub) {
  MockServer storage([&](const MockRequest& request) {
    MockReply reply = file_reply(request, files[kWeights]);
    reply.headers = {{"ETag", "the-storage-has-its-own"},
                     {"Content-Range", reply.headers["Content-Range"]}};
    return reply;
  });
  interrupt();
  std::filesystem::remove(model_folder() / "snapshots" / kCommit / "config.json");
  alter = [&](const MockRequest& request, MockReply& reply) {
    if (reply.status == 404 || request.target.starts_with("/moved")) return;
    Headers headers = {{"X-Repo-Commit", kCommit},
                       {"X-Linked-ETag", reply.headers["ETag"]},
                       {"Location", "/moved" + request.target}};
    if (request.target.ends_with(kWeights)) {
      headers["Location"] = storage.url() + "/signed";
      headers["X-Linked-Size"] = "1000000";
    }
    reply = {302, headers, "Found"};
  };
  home.write(".cache/huggingface/token", "secret\n");
  expect_whole(fetch_model(kModel));
  EXPECT_THAT(
      server.take_requests(),
      AllOf(Each(Field(&MockRequest::headers, Contains(Pair("authorization", "Bearer secret")))),
            Contains(Field(&MockRequest::target, StartsWith("/moved")))));
  EXPECT_THAT(
      storage.take_requests(),
      ElementsAre(Field(&MockRequest::headers, AllOf(Contains(Pair("range", "bytes=1000-")),
                                                     Not(Contains(Key("authorization")))))));
}

TEST_F(Download, RefusesRedirectsThatLoopOrLeaveHttp) {
  alter = [](const MockRequest&, MockReply& reply) { reply = {302, {{"Location", "/again"}}}; };
  EXPECT_ERROR(fetch(), HubUnreachable, "over 10 redirects");
  const std::string local_file = "file://" + home.write("x", "x").string();
  alter = [&](const MockRequest&, MockReply& reply) { reply = {302, {{"Location", local_file}}}; };
  EXPECT_ERROR(fetch(), HubUnreachable, "not an http or https address");
}

TEST_F(Download, GoesThroughAProxy) {
  MockServer behind_proxy([](const MockRequest&) { return MockReply{.status = 0}; });
  set_variable("HF_ENDPOINT", (behind_proxy.url() + "/").c_str());
  set_variable("http_proxy", server.url().c_str());
  expect_whole(fetch_model(kModel));
  EXPECT_THAT(behind_proxy.take_requests(), IsEmpty());
}

TEST_F(Download, WaitsForWhoeverHoldsTheLock) {
  const std::filesystem::path path =
      settings.cache / ".locks/models--owner--model" / (etag_of(files[kWeights]) + ".lock");
  File lock(hub::with_parents(path), File::Mode::kAppend);
  ASSERT_TRUE(lock.try_lock());
  EXPECT_ERROR(fetch([](const Progress& p) { return !p.task.starts_with("Waiting for another"); }),
               Cancelled, "another download of model.safetensors");
  EXPECT_THAT(take_weight_ranges(), IsEmpty());
}

TEST_F(Download, SeveralAtOnceFetchAFileOnce) {
  std::vector<std::future<std::filesystem::path>> runs(4);
  for (auto& run : runs) run = std::async(std::launch::async, [&] { return fetch(); });
  for (auto& run : runs) expect_whole(run.get());
  EXPECT_THAT(take_weight_ranges(), SizeIs(1));
}

}  // namespace
}  // namespace nybble::testing
