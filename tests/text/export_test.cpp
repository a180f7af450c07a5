#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "io/atomic_file.h"
#include "io/gguf.h"
#include "io/gguf_writer.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/fixture.h"
#include "text/tokenizer_export.h"

namespace nybble::testing {
namespace {

class Export : public ::testing::Test {
 protected:
  // Writes the recorded pipeline `name` as GGUF, for a model with `padding` more tokens.
  std::filesystem::path write(const std::string& name, int padding = 0) {
    Json description = recorded().at("base");
    description.merge_patch(recorded().at("pipelines").at(name).at("patch"));
    folder.write("tokenizer.json", description.dump());
    AtomicFile file(folder.path() / "model.gguf");
    write_gguf(file, {}, text::gguf_tokenizer_metadata(folder.path(), id_of("</s>") + 1 + padding),
               {});
    file.commit();
    return file.path();
  }

  TempFolder folder;
};

TEST_F(Export, NamesEachFamilyByItsSteps) {
  for (const std::string family : {"gpt-2", "smollm", "llama-bpe", "qwen2"}) {
    const std::filesystem::path path = write(family);
    EXPECT_EQ(read_gguf_metadata(path).at("tokenizer.ggml.pre"), family);
    expect_recorded_ids(Tokenizer::load(path), family);
  }
  expect_recorded_ids(Tokenizer::load(write("tokens on both sides")), "tokens on both sides");
}

TEST_F(Export, HasATokenForEachRowOfTheModel) {
  const Json metadata = read_gguf_metadata(write("gpt-2", 3));
  EXPECT_EQ(metadata.at("tokenizer.ggml.tokens").size(), id_of("</s>") + 4);
  EXPECT_EQ(metadata.at("tokenizer.ggml.token_type").back(), 5);
  EXPECT_EQ(read_gguf_metadata(write("gpt-2", -1)).at("tokenizer.ggml.tokens").back(), "<s>");
  EXPECT_ERROR(write("gpt-2", -3), FormatError, "but the model has only");
}

TEST_F(Export, KeepsTheTemplateAndEveryEndToken) {
  folder.write("tokenizer_config.json",
               R"({"eos_token": "</s>", "chat_template": "a{{ eos_token }}"})");
  folder.write("generation_config.json", R"({"eos_token_id": [7, 5], "bos_token_id": 9})");
  EXPECT_EQ(read_gguf_metadata(write("gpt-2")).at("tokenizer.ggml.bos_token_id"), 9);
  const Tokenizer tokenizer = Tokenizer::load(write("gpt-2"));
  EXPECT_EQ(tokenizer.apply_chat_template({}), "a</s>");
  EXPECT_THAT(tokenizer.end_tokens(), ::testing::ElementsAre(5, 7, id_of("</s>")));
}

TEST_F(Export, RefusesStepsThatGgufCannotName) {
  EXPECT_ERROR(write("prefix space"), FormatError, "add_prefix_space=1");
  EXPECT_ERROR(write("NFKC"), FormatError, "no name for a tokenizer with the normalizers [NFKC]");
  EXPECT_ERROR(write("Removed"), FormatError, "Removed");
}

}  // namespace
}  // namespace nybble::testing
