#include "nybble/chat.h"

#include "lm/stop_strings.h"
#include "lm/tiny_model.h"
#include "support/errors.h"

namespace nybble::testing {
namespace {

TEST(StopStrings, ShowOnlyWhatCannotBeginOne) {
  const struct {
    const char* why;
    std::vector<std::string> stops, pieces, shown;
    bool found;
  } kCases[] = {
      {"across pieces", {"END"}, {"aE", "N", "Db"}, {"a", "", "", ""}, true},
      {"a false start", {"END"}, {"aEN", "d"}, {"a", "ENd", ""}, false},
      {"a start within a false one", {"aab"}, {"a", "a", "a", "b"}, {"", "", "a", "", ""}, true},
      {"the earliest of two", {"c", "b"}, {"abc"}, {"a", ""}, true},
      {"unfinished at the end", {"END"}, {"aEN"}, {"a", "EN"}, false},
      {"characters with one first byte", {"é"}, {"è", "é"}, {"è", "", ""}, true},
  };
  for (const auto& c : kCases) {
    StopStrings stops(c.stops);
    std::vector<std::string> shown;
    shown.reserve(c.shown.size());
    for (const std::string& piece : c.pieces) shown.push_back(stops.push(piece));
    shown.push_back(stops.finish());
    EXPECT_EQ(shown, c.shown) << c.why;
    EXPECT_EQ(stops.found(), c.found) << c.why;
  }
  EXPECT_ERROR(StopStrings({std::string()}), ValueError, "empty");
  EXPECT_ERROR(StopStrings({std::string("\xC3")}), ValueError, "UTF-8");
}

TEST(Chat, NeedsATemplateAsASystemPromptDoes) {
  const Model model = TinyModel::llama().load();
  EXPECT_ERROR(Chat(model).clear(), FormatError, "no chat template");
  EXPECT_ERROR(Session(model).generate("a", {}, {.system = "b"}), ValueError, "has none");
}

}  // namespace
}  // namespace nybble::testing
