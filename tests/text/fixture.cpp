#include "text/fixture.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace nybble::testing {

const Json& recorded() {
  static const Json kRecorded = read_json_object(data_path("text/tokenizers.json"));
  return kRecorded;
}

Tokenizer load_tokenizer(std::string_view patch, const Files& files) {
  Json description = recorded().at("base");
  description.merge_patch(Json::parse(patch));
  const TempFolder folder;
  folder.write("tokenizer.json", description.dump());
  for (const auto& [name, contents] : files) folder.write(name, contents);
  return Tokenizer::load(folder.path());
}

void expect_recorded_ids(const Tokenizer& tokenizer, const std::string& name) {
  const auto texts = recorded().at("texts").get<std::vector<std::string>>();
  const Json& ids = recorded().at("pipelines").at(name).at("ids");
  for (std::size_t i = 0; i < texts.size(); ++i) {
    EXPECT_EQ(tokenizer.encode(texts[i], {.add_special = true}), ids[i].get<std::vector<Token>>())
        << name << ": " << texts[i];
  }
}

Token id_of(std::string_view text) {
  const std::vector<Token> ids = load_tokenizer().encode(text);
  EXPECT_EQ(ids.size(), 1) << text;
  return ids.at(0);
}

}  // namespace nybble::testing
