#include <limits>

#include "io/chart.h"
#include "io/json_text.h"
#include "io/tensor_files.h"
#include "nybble/ops/creation.h"
#include "nybble/quantize.h"

namespace nybble::testing {
namespace {

Chart chart_saying(const std::string& text) {
  return {text, text, text, text, false, {{1, 1, text}}, {{text, {{2, 2}}}}};
}

TEST(Svg, TextNeverBecomesMarkup) {
  const std::string plain = to_svg(chart_saying("plain"));
  const std::string svg = to_svg(chart_saying("</text><b c='\"'>&d;]]>\x1B\xC3\uFFFF"));
  for (const char bracket : {'<', '>'}) {
    EXPECT_EQ(std::ranges::count(svg, bracket), std::ranges::count(plain, bracket));
  }
  const std::string want =
      ">&#60;/text&#62;&#60;b c='\"'&#62;&#38;d;]]&#62;\uFFFD\uFFFD\uFFFD</text>";
  int found = 0;
  for (auto at = svg.find(want); at != std::string::npos; at = svg.find(want, at + 1)) ++found;
  EXPECT_EQ(found, 6);
}

TEST(Svg, LeavesOutPointsThatNoAxisCanPlace) {
  using Double = std::numeric_limits<double>;
  Chart chart = chart_saying("");
  chart.is_logarithmic = true;
  const std::string want = to_svg(chart);
  for (const double y : {Double::infinity(), Double::quiet_NaN(), Double::denorm_min(), 0.0}) {
    chart.points.push_back({1, y});
    chart.lines[0].points.emplace_back(1, y);
  }
  chart.points.push_back({-Double::max(), 1});
  EXPECT_EQ(to_svg(chart), want);
}

TEST(JsonText, NamesAndMetadataStayStrings) {
  const std::string text = std::string("a\":{},\"b\\\né\\u0041") + '\\';
  const Metadata metadata{{text + '\1', text + '\1'}};
  const TempFolder folder;
  for (const char* name : {"x.safetensors", "x.npz", "x.gguf"}) {
    SCOPED_TRACE(name);
    save(folder.path() / name, {{text, quantize(ones({32}), "mxfp4")}}, {.metadata = metadata});
    const FileInfo info = inspect(folder.path() / name);
    ASSERT_EQ(info.tensors.size(), 1U);
    EXPECT_EQ(info.tensors[0].name, text);
    EXPECT_EQ(info.metadata, metadata);
  }
  EXPECT_ERROR(save(folder.path() / "x.npz", {{"\1", ones({1})}}), FormatError,
               "has a control character");
  EXPECT_ERROR(quoted_json("\xFF"), FormatError, "expected UTF-8");
}

}  // namespace
}  // namespace nybble::testing
