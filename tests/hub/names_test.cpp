// Which files a name stands for, and what is said when it stands for none.

#include "hub/mock_hub.h"
#include "io/json_file.h"
#include "nybble/hub.h"
#include "nybble/model.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::IsEmpty;

using Folder = HubTest;

TEST_F(Folder, ComesWithItsQuantizationSettingsAndAnyKindOfTokenizer) {
  files["hf_quant_config.json"] = files["chat_template.json"] = "{}";
  files.erase("tokenizer.json");
  EXPECT_ERROR(fetch(), ModelNotFound, "has no tokenizer.json");
  for (const auto& names : {std::vector{"tokenizer.model"}, {"vocab.json", "merges.txt"}}) {
    fs::remove_all(settings.cache);
    for (const char* name : names) files[name] = name;
    expect_whole(fetch());
    server.take_requests();
    expect_whole(fetch());
    EXPECT_THAT(server.take_requests(), IsEmpty());
    for (const char* name : names) files.erase(name);
  }
}

TEST_F(Folder, ThatCannotBeRunIsRefusedBeforeItsWeightsArrive) {
  const std::tuple<const char*, const char*, const char*> kCases[] = {
      {"hf_quant_config.json", R"({"quantization": {"quant_algo": "W4A8_AWQ"}})", "W4A8_AWQ"},
      {"config.json", R"({"model_type": "llama", "quantization_config": {"quant_method": "awq"}})",
       "quant_method is \"awq\""},
      {"config.json", R"({"model_type": "mamba"})", "model_type is \"mamba\""}};
  for (const auto& [name, contents, cause] : kCases) {
    fs::remove_all(settings.cache);
    files[name] = contents;
    EXPECT_ERROR(Model::load(kModel), FormatError, cause);
    EXPECT_THAT(take_weight_ranges(), IsEmpty());
  }
  expect_whole(fetch_model(kModel));
}

TEST_F(Folder, WithOnlyPicklesSaysHowToConvertThem) {
  files.erase(kWeights);
  files["pytorch_model.bin"] = "x";
  EXPECT_ERROR(fetch(), ModelNotFound, "convert pytorch_model.bin to safetensors");
}

TEST_F(Folder, ARefusalSaysWhatToDo) {
  const MockReply gated{401, {{"X-Error-Code", "GatedRepo"}}};
  const std::tuple<const char*, MockReply, std::string> kCases[] = {
      {"", gated, "accept its licence at " + server.url() + "/owner/model, then set HF_TOKEN"},
      {"t", {403, gated.headers}, "with the account that HF_TOKEN belongs to"},
      {"t", gated, "did not accept your token"},
      {"t", {401}, "did not accept your token"},
      {"t", {401, {{"X-Error-Code", "RepoNotFound"}}}, "check the name"},
      {"", {401}, "check the name"}};
  for (const auto& [token, refusal, advice] : kCases) {
    set_variable("HF_TOKEN", token);
    alter = [refusal = refusal](const MockRequest&, MockReply& reply) { reply = refusal; };
    for (const char* name : {"owner/model", "owner/model:Q8_0", "owner/model/x.gguf"}) {
      EXPECT_ERROR(fetch_model(name), ModelNotFound, advice) << name;
    }
  }
}

TEST_F(Folder, AMistypedPathGetsTheNearestOne) {
  const std::string path = home.write("Llama-3.gguf", "x");
  EXPECT_ERROR(fetch_model((home.path() / "lama3.gguf").string()), IoError,
               "Did you mean " + path + "?");
  EXPECT_THAT([&] { fetch_model((home.path() / "mistral.gguf").string()); },
              ::testing::ThrowsMessage<IoError>(EndsWith("owner/model/file.gguf")));
}

class Gguf : public HubTest {
 protected:
  Gguf() {
    files.clear();
    for (const char* name :
         {"m-Q4_K_M.gguf", "m.BF16.gguf", "m.f16.gguf", "mmproj-f16.gguf",
          "Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"}) {
      files[name] = name;
    }
  }

  static std::string contents(const std::string& choice) {
    return read_text_file(fetch_model(kModel + choice));
  }

  void stop_listing() {
    alter = [](const MockRequest& request, MockReply& reply) {
      if (request.target.starts_with("/api/")) reply = {403};
    };
  }
};

TEST_F(Gguf, IsChosenByNameOrByTypeAndThenNeedsNoNetwork) {
  for (const char* offline : {"0", "1"}) {
    set_variable("HF_HUB_OFFLINE", offline);
    EXPECT_EQ(contents("/m.BF16.gguf"), "m.BF16.gguf");
    EXPECT_EQ(contents(":F16"), "m.f16.gguf");
    EXPECT_EQ(contents(":q4_k_m"), "m-Q4_K_M.gguf");
  }
  EXPECT_ERROR(contents(":Q8_0"), HubUnreachable, "owner/model:Q8_0: not complete");
}

TEST_F(Gguf, ComesWithAllItsParts) {
  const std::string second = "Q8_0/m-Q8_0-00002-of-00002.gguf";
  const fs::path snapshot = model_folder() / "snapshots" / kCommit;
  for (const std::string& choice : {std::string(":Q8_0"), "/" + second}) {
    EXPECT_EQ(contents(choice), "Q8_0/m-Q8_0-00001-of-00002.gguf");
    EXPECT_EQ(read_text_file(snapshot / second), second);
    fs::remove(snapshot / second);
  }
  files.erase(second);
  EXPECT_ERROR(contents(":Q8_0"), ModelNotFound, "the hub lacks " + second);
}

TEST_F(Gguf, OfAnOlderCommitIsStillFound) {
  const fs::path path = fetch_model("owner/model:F16");
  home.write(".cache/huggingface/hub/models--owner--model/refs/main", "newer");
  set_variable("HF_HUB_OFFLINE", "1");
  EXPECT_EQ(fetch_model("owner/model:F16"), path);
}

TEST_F(Gguf, AWrongChoiceListsTheRightOnes) {
  const std::string list =
      "Q8_0/m-Q8_0-00001-of-00002.gguf, m-Q4_K_M.gguf, m.BF16.gguf, m.f16.gguf. Choose one";
  for (const char* choice : {"", ":Q4_K", "/absent.gguf"}) {
    EXPECT_ERROR(contents(choice), ModelNotFound, list) << choice;
  }
  files["config.json"] = R"({"model_type": "llama"})";
  EXPECT_ERROR(contents(""), ModelNotFound, "by its type, as in owner/model:Q4_K_M");
  files["large-Q4_K_M.gguf"] = "x";
  EXPECT_ERROR(contents(":Q4_K_M"), ModelNotFound, "several files are Q4_K_M");
}

TEST_F(Gguf, NeedsNoListToBeFetchedByName) {
  stop_listing();
  EXPECT_ERROR(contents(""), ModelNotFound, "name it: owner/model/FILE.gguf");
  EXPECT_ERROR(contents(":F16"), ModelNotFound, "does not list its files");
  EXPECT_EQ(contents("/m.f16.gguf"), "m.f16.gguf");
}

TEST_F(Gguf, NoListedNameLeadsOutOfTheCache) {
  files["../m-Q2_K.gguf"] = files["/m-Q2_K.gguf"] = "x";
  EXPECT_ERROR(contents(":Q2_K"), ModelNotFound, "no GGUF file is Q2_K");
}

}  // namespace
}  // namespace nybble::testing
