#include "io/json_file.h"
#include "io/tensor_files.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;

// A safetensors file with its JSON taken apart, to be edited.
struct Document {
  explicit Document(const std::string& file) {
    std::uint64_t length = 0;
    file.copy(reinterpret_cast<char*>(&length), sizeof length);
    header = nlohmann::json::parse(file.substr(sizeof length, length));
    tensors = nlohmann::json::parse(header["__metadata__"]["nybble.tensors"].get<std::string>());
    data = file.substr(sizeof length + length);
  }

  TensorMap load() {
    header["__metadata__"]["nybble.tensors"] = tensors.dump();
    const std::string text = header.dump();
    return load_bytes(as_span(bytes_of(std::uint64_t{text.size()}) + text + data));
  }

  nlohmann::json header;
  nlohmann::json tensors;
  std::string data;
};

std::filesystem::path version_one() { return data_path("io/version1.safetensors"); }

// Users have files like this one. Never change it, or these values, to make the test pass.
TEST(VersionOne, StillOpens) {
  const TensorMap tensors = load(version_one());
  const auto values = [&](const char* name) {
    EXPECT_EQ(tensors.at(name).format(), Format(name));
    return tensors.at(name).to_vector<float>();
  };
  EXPECT_EQ(tensors.size(), 9U);
  EXPECT_EQ(load_metadata(version_one()), (Metadata{{"step", "7"}}));
  EXPECT_THAT(tensors.at("plain").to_vector<float>(), ElementsAre(-3, -2, -1, 0, 1, 100));
  EXPECT_EQ(tensors.at("complex").item<std::complex<double>>(), std::complex<double>(1, -2));
  EXPECT_THAT(values("fp8_e4m3"), ElementsAre(0.5, -1));
  EXPECT_EQ(tensors.at("fp8_e4m3").dtype(), DType::kBFloat16);
  EXPECT_EQ(tensors.at("fp8_e4m3").columnwise()->shape(), (Shape{2, 1}));
  EXPECT_THAT(values("fp8_block2d"), ElementsAre(1, 2, 4, 1, 2, 4));
  EXPECT_THAT(values("mxfp6_e2m3"), ElementsAre(2, -4, 15));
  EXPECT_THAT(values("nvfp4"), ElementsAre(0.25, -3, 0.5));
  EXPECT_THAT(values("int4"), ElementsAre(-8, 7, -2, 0));
  EXPECT_THAT(values("palette4"), ElementsAre(0.5, 7.5));
  EXPECT_EQ(values("q8_0").back(), 15.5);
}

TEST(VersionOne, IsWhatSaveWrites) {
  const Document saved(as_text(save_bytes(load(version_one()))));
  EXPECT_EQ(saved.header["__metadata__"]["nybble.format_version"], "1");
  EXPECT_EQ(saved.tensors, Document(read_bytes(version_one())).tensors);
}

TEST(VersionOne, IsRefusedIfCutOffAnywhere) {
  expect_cut_off_at_every_length("version1.safetensors");
}

TEST(VersionOne, SurvivesAnyDamagedByte) {
  expect_no_crash_from_any_damaged_byte("version1.safetensors", 3);
}

TEST(Description, ANewerVersionIsRefused) {
  Document document(read_bytes(version_one()));
  document.header["__metadata__"]["nybble.format_version"] = "2";
  EXPECT_ERROR(document.load(), FormatError,
               "has nybble.format_version 2, and this nybble reads version 1");
  document.header["__metadata__"].erase("nybble.format_version");
  EXPECT_ERROR(document.load(), FormatError, "without nybble.format_version");
}

TEST(Description, NamesWhatIsWrong) {
  constexpr struct {
    const char* patch;
    const char* cause;
  } kCases[] = {
      {"7", "is not a JSON object"},
      {R"({"format": "int3"})", "unknown format 'int3'"},
      {R"({"format": null})", "unknown field"},
      {R"({"rotation": 1})", R"(unknown field "rotation")"},
      {R"({"options": {"dither": true}})", R"(unknown field "dither")"},
      {R"({"options": {"eps": 1e99}})", "within float32's range"},
      {R"({"shape": [2, -2]})", R"(needs "shape")"},
      {R"({"shape": [4294967296, 4294967296]})", R"(needs "shape")"},
      {R"({"shape": []})", "got a scalar"},
      {R"({"shape": [2, 4]})", "has codes of uint8 [2, 1]; expected uint8 [2, 2]"},
      {R"({"dtype": "int8"})", "floating point"},
      {R"({"element": "e4m3"})", "no option 'element'"},
      {R"({"block": [1]})", "[rows, columns]"},
      {R"({"block": [1, 1099511627776]})", "got block"},
      {R"({"tensor_scale": "adds"})", R"(needs "tensor_scale")"},
      {R"({"tensor_scale": "divides"})", "names no array for its tensor_scale"},
      {R"({"zero_points": false})", "has parts beside its codes, scales"},
      {R"({"parts": {"scales": 1}})", "names of arrays"},
      {R"({"parts": {"scales": "gone"}})", "lacks its scales: 'gone' is missing"},
      {R"({"parts": {"zero_points": "int4.scales"}})", "another part already"},
      {R"({"parts": {"scales": "plain"}})", "has scales of float32 [2, 3]"},
      {R"({"columnwise": {"shape": [], "dtype": "float32"}})", R"(needs "format")"},
  };
  for (const auto& c : kCases) {
    SCOPED_TRACE(c.patch);
    Document document(read_bytes(version_one()));
    document.tensors["int4"].merge_patch(nlohmann::json::parse(c.patch));
    EXPECT_ERROR(document.load(), FormatError, "load_bytes: tensor 'int4' ");
    EXPECT_ERROR(document.load(), FormatError, c.cause);
  }
}

TEST(Description, MayNotHideAnArray) {
  Document document(read_bytes(version_one()));
  document.tensors["plain"] = document.tensors["int4"];
  document.tensors.erase("int4");
  EXPECT_ERROR(document.load(), FormatError, "'plain' appears twice");
}

}  // namespace
}  // namespace nybble::testing
