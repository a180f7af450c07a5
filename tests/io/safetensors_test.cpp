#include "io/safetensors.h"

#include <numeric>

#include "io/tensor_files.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

constexpr std::string_view kIndex = "model.safetensors.index.json";

std::string safetensors(const std::string& header, const std::string& data) {
  return bytes_of(std::uint64_t{header.size()}) + header + data;
}

// A file of two uint8 scalars.
std::string shard(std::uint8_t a, std::uint8_t b) {
  return safetensors(R"({"a": {"dtype": "U8", "shape": [], "data_offsets": [0, 1]},
                         "b": {"dtype": "U8", "shape": [], "data_offsets": [1, 2]}})",
                     bytes_of(a, b));
}

TEST(Safetensors, ReadsWhatThePythonPackageWrites) {
  const TensorMap tensors = load(data_path("io/dtypes.safetensors"));
  EXPECT_EQ(tensors.size(), 13U);
  expect_matrix_in_each_dtype(tensors);
  EXPECT_THAT(tensors.at("uint8").to_vector<int>(), ElementsAre(253, 254, 255, 0, 1, 100));
  EXPECT_EQ(tensors.at("bool").dtype(), DType::kBool);
  EXPECT_THAT(tensors.at("bool").to_vector<int>(), ElementsAre(0, 0, 0, 0, 1, 1));
  EXPECT_EQ(tensors.at("complex64").item<std::complex<float>>(), std::complex<float>(1, -2));
  EXPECT_EQ(tensors.at("scalar").shape(), Shape{});
  EXPECT_EQ(tensors.at("scalar").item<float>(), 2.5F);
  EXPECT_EQ(tensors.at("empty").shape(), (Shape{0, 3}));
}

TEST(Safetensors, TensorsAreViewsThatOutliveTheirFile) {
  const TempFolder folder;
  const fs::path path = folder.write("x.safetensors", shard(1, 2));
  TensorMap tensors = load(path);
  const Tensor b = tensors.at("b");
  EXPECT_EQ(b.data(), static_cast<const char*>(tensors.at("a").data()) + 1);
  tensors.clear();
  fs::remove(path);
  EXPECT_EQ(b.item<int>(), 2);
}

TEST(Safetensors, AlignsDataThatTheFileDoesNot) {
  const TempFolder folder;
  std::string header = R"({"x": {"dtype": "F64", "shape": [2], "data_offsets": [0, 16]}})";
  for (int padding = 0; padding < 8; ++padding, header += ' ') {
    const Tensor x =
        load(folder.write("x.safetensors", safetensors(header, bytes_of(1.5, -2.0)))).at("x");
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(x.data()) % alignof(double), 0U);
    EXPECT_THAT(x.to_vector<double>(), ElementsAre(1.5, -2.0));
  }
}

TEST(Safetensors, AlignsATensorThatIsCopiedInSeveralPieces) {
  std::vector<std::int32_t> values(2'500'000);
  std::iota(values.begin(), values.end(), 0);
  std::string header =
      R"({"x": {"dtype": "I32", "shape": [2500000], "data_offsets": [0, 10000000]}})";
  header.resize(101, ' ');
  const std::string data(reinterpret_cast<const char*>(values.data()), 4 * values.size());
  const TempFolder folder;
  const Tensor x = load(folder.write("x.safetensors", safetensors(header, data))).at("x");
  EXPECT_TRUE(x.to_vector<std::int32_t>() == values);
}

TEST(Safetensors, ReachesPastFourGibibytes) {
  const TempFolder folder;
  const fs::path path = folder.write("x.safetensors", safetensors(R"({
      "hole": {"dtype": "U8", "shape": [5, 1073741824], "data_offsets": [0, 5368709120]},
      "last": {"dtype": "U8", "shape": [], "data_offsets": [5368709120, 5368709121]}})",
                                                                  ""));
  fs::resize_file(path, fs::file_size(path) + (std::uintmax_t{5} << 30));  // Takes no disk space.
  std::ofstream(path, std::ios::app).put(42);
  EXPECT_EQ(load(path).at("last").item<int>(), 42);
}

TEST(Safetensors, RefusesAFileCutOffAnywhere) {
  expect_cut_off_at_every_length("dtypes.safetensors");
}

TEST(Safetensors, SurvivesAnyDamagedByte) {
  expect_no_crash_from_any_damaged_byte("dtypes.safetensors");
}

TEST(Safetensors, NamesWhatIsWrongWithATensor) {
  constexpr struct {
    const char* fields;
    const char* cause;
  } kCases[] = {
      {R"("shape": [4], "data_offsets": [0, 4])", "has no \"dtype\""},
      {R"("dtype": "U32", "shape": [1], "data_offsets": [0, 4])", "has dtype U32; supported"},
      {R"("dtype": "U8", "shape": [-4], "data_offsets": [0, 4])", "needs \"shape\""},
      {R"("dtype": "U8", "shape": [4.0], "data_offsets": [0, 4])", "needs \"shape\""},
      {R"("dtype": "U8", "shape": [4], "data_offsets": [4, 0])", "needs \"data_offsets\""},
      {R"("dtype": "U8", "shape": [4], "data_offsets": [4])", "needs \"data_offsets\""},
      {R"("dtype": "F32", "shape": [2], "data_offsets": [0, 4])", "has 4 bytes, but F32 [2]"},
      {R"("dtype": "U8", "shape": [2], "data_offsets": [2, 4])", "follows a gap"},
      {R"("dtype": "BOOL", "shape": [4], "data_offsets": [0, 4])", "is BOOL, but"},
      // Its byte count wraps around to 4.
      {R"("dtype": "F32", "shape": [4611686018427387905], "data_offsets": [0, 4])", "has too many"},
      {R"("dtype": "U8", "shape": [0, 4294967296, 4294967296], "data_offsets": [0, 0])",
       "has too many"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    SCOPED_TRACE(c.fields);
    const std::string file = safetensors(R"({"x": {)" + std::string(c.fields) + "}}", "1234");
    EXPECT_ERROR(load(folder.write("x.safetensors", file)), FormatError,
                 std::string("x.safetensors: tensor 'x' ") + c.cause);
  }
}

TEST(Safetensors, NamesWhatIsWrongWithAFile) {
  const struct {
    std::string contents;
    const char* cause;
  } kCases[] = {
      {"<!DOCTYPE html><html>", "is a web page"},
      {"neither a header nor a page", "not a safetensors file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {safetensors("{", ""), "not valid JSON"},
      {safetensors("[]", ""), "expected a JSON object"},
      {safetensors(R"({"x": 1})", ""), "has no \"dtype\""},
      {shard(1, 2) + "abc", "3 bytes follow the last tensor"},
      {safetensors(R"({"a": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
                       "b": {"dtype": "U8", "shape": [2], "data_offsets": [1, 3]}})",
                   "123"),
       "'b' overlaps another"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    EXPECT_ERROR(load(folder.write("x.safetensors", c.contents)), FormatError, c.cause);
  }
}

TEST(Safetensors, ReadsTheEightBitFloatsOfOtherWriters) {
  const TempFolder folder;
  const TensorMap tensors = load(folder.write("x.safetensors", safetensors(R"({
      "e4m3": {"dtype": "F8_E4M3", "shape": [1, 2], "data_offsets": [0, 2]},
      "e5m2": {"dtype": "F8_E5M2", "shape": [], "data_offsets": [2, 3]},
      "e8m0": {"dtype": "F8_E8M0", "shape": [1], "data_offsets": [3, 4]}})",
                                                                           "\x38\xFE\xC0\x7F")));
  EXPECT_EQ(tensors.at("e4m3").format(), Format("fp8_e4m3"));
  EXPECT_THAT(tensors.at("e4m3").to_vector<float>(), ElementsAre(1, -448));
  EXPECT_EQ(tensors.at("e5m2").format(), Format("fp8_e5m2"));
  EXPECT_EQ(tensors.at("e5m2").item<float>(), -2);
  EXPECT_EQ(tensors.at("e8m0").dtype(), DType::kUInt8);
}

TEST(Safetensors, ListsADtypeThatItCannotRead) {
  const TempFolder folder;
  const fs::path path = folder.write(
      "x.safetensors",
      safetensors(R"({"x": {"dtype": "F4", "shape": [2, 3], "data_offsets": [0, 3]}})", "123"));
  const TensorInfo info = inspect(path).tensors.at(0);
  EXPECT_EQ(info.type, "F4");
  EXPECT_EQ(info.bytes, 3);
  EXPECT_FALSE(info.dtype);
  EXPECT_ERROR(load(path), FormatError, "'x' has dtype F4; supported are BOOL");
}

// P-24
TEST(Shards, TheIndexDecidesTensorByTensor) {
  const TempFolder folder;
  folder.write("1.safetensors", shard(10, 11));
  folder.write("2.safetensors", shard(20, 21));
  folder.write("model.safetensors", shard(90, 91));
  const fs::path index =
      folder.write(kIndex, R"({"weight_map": {"a": "2.safetensors", "b": "1.safetensors"}})");
  for (const TensorMap& tensors : {load(index), load(folder.path())}) {
    EXPECT_EQ(tensors.at("a").item<int>(), 20);
    EXPECT_EQ(tensors.at("b").item<int>(), 11);
  }
  folder.write(kIndex, R"({"weight_map": {"b": "1.safetensors"}})");
  EXPECT_FALSE(load(index).contains("a"));
}

// P-24
TEST(Shards, NamesAMissingShardOrTensor) {
  const TempFolder folder;
  const fs::path index = folder.write(kIndex, R"({"weight_map": {"c": "1.safetensors"}})");
  EXPECT_ERROR(load(index), IoError, "1.safetensors: cannot open");
  folder.write("1.safetensors", shard(1, 2));
  EXPECT_ERROR(load(index), FormatError, "1.safetensors: tensor 'c' is missing");
  folder.write(kIndex, "{}");
  EXPECT_ERROR(load(index), FormatError, "expected a \"weight_map\"");
}

TEST(Shards, MayNotLeaveTheFolder) {
  const TempFolder folder;
  const std::string outside = folder.write("x.safetensors", shard(1, 2));
  for (const std::string& name : std::vector<std::string>{
           outside, "../x.safetensors", "a/../../x.safetensors", "", ".", "\\u001b"}) {
    const fs::path index =
        folder.write("model/" + std::string(kIndex), R"({"weight_map": {"a": ")" + name + "\"}}");
    EXPECT_ERROR(load(index), FormatError, "inside the folder");
  }
}

TEST(ModelFolder, FindsTheWeightsOrSaysWhatIsMissing) {
  const TempFolder folder;
  EXPECT_ERROR(open_safetensors_folder(folder.path() / "x"), IoError, "no such folder");
  folder.write("pytorch_model.bin", "x");
  EXPECT_ERROR(open_safetensors_folder(folder.path()), IoError, "convert pytorch_model.bin");
  folder.write("model.safetensors", shard(1, 2));
  EXPECT_EQ(load(folder.path()).at("b").item<int>(), 2);
}

}  // namespace
}  // namespace nybble::testing
