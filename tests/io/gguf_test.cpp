#include "io/gguf.h"

#include <limits>

#include "formats/format_spec.h"
#include "io/gguf_types.h"
#include "io/tensor_files.h"
#include "support/compare.h"
#include "support/golden.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U64 kHuge = std::numeric_limits<U64>::max();
constexpr U32 kUInt32Value = 4;
constexpr U32 kStringValue = 8;
constexpr U32 kArrayValue = 9;
constexpr U32 kF32 = 0;
constexpr U32 kQ8_0 = 8;
constexpr U32 kQ8_K = 15;  // Only ever used for activations, so never supported.
constexpr U32 kMxfp4 = 39;
constexpr U32 kNvfp4 = 40;

std::string text(const std::string& value) { return bytes_of(U64{value.size()}) + value; }

std::string header(U64 tensors, U64 keys, U32 version = 3) {
  return "GGUF" + bytes_of(version, tensors, keys);
}

std::string pair(const std::string& key, U32 value) {
  return text(key) + bytes_of(kUInt32Value, value);
}

std::string description(const std::string& name, U64 columns, U64 rows, U32 type, U64 offset) {
  return text(name) + bytes_of(U32{2}, columns, rows, type, offset);
}

// To the default alignment.
std::string padded(std::string bytes) {
  bytes.resize((bytes.size() + 31) / 32 * 32);
  return bytes;
}

// Adds 256 bytes of data that begin with the float 1.5.
std::string with_data(const std::string& front) {
  return padded(front) + bytes_of(1.5F) + std::string(252, '\0');
}

TEST(Gguf, ReadsTheTensorsThatThePythonPackageWrites) {
  const TensorMap tensors = load(data_path("io/types.gguf"));
  EXPECT_EQ(tensors.size(), 12U);
  expect_matrix_in_each_dtype(tensors);
  for (const std::string name : {"q4_0", "q8_0"}) {
    SCOPED_TRACE(name);
    const Tensor& quantized = tensors.at(name);
    const Tensor& values = tensors.at(name + ".values");
    EXPECT_EQ(quantized.format(), Format(name));
    EXPECT_EQ(quantized.shape(), (Shape{2, 64}));
    EXPECT_EQ(quantized.to_vector<float>(), values.to_vector<float>());
    // Both are views, so they lie as far apart as in the file, which aligns to 64.
    EXPECT_EQ(static_cast<const char*>(values.data()) -
                  static_cast<const char*>(quantized.codes().data()),
              (quantized.nbytes() + 63) / 64 * 64);
  }
}

TEST(Gguf, ReadsEveryKindOfMetadataInOrder) {
  const std::string want =
      R"({"general.architecture":"test","general.alignment":64,"u8":255,"i8":-128,"u16":65535,)"
      R"("i16":-32768,"u32":4294967295,"i32":-2147483648,"u64":18446744073709551615,)"
      R"("i64":-9223372036854775808,"f32":0.25,"f64":0.1,"bool":true,"strings":["é","","a b"],)"
      R"("nested":[[1,2],[3]]})";
  EXPECT_EQ(GgufFile(data_path("io/types.gguf")).metadata().dump(), want);
  EXPECT_EQ(read_gguf_metadata(data_path("io/types.gguf")).dump(), want);
}

TEST(Gguf, ReadsVersionTwoWithTheDefaultAlignment) {
  const TempFolder folder;
  const std::string file = with_data(header(1, 0, 2) + description("x", 1, 1, kF32, 0));
  EXPECT_EQ(load(folder.write("x.gguf", file)).at("x").item<float>(), 1.5F);
}

TEST(Gguf, AFileWithoutTensorsNeedsNoPadding) {
  const TempFolder folder;
  EXPECT_TRUE(load(folder.write("x.gguf", header(0, 1) + pair("key", 1))).empty());
}

TEST(Gguf, AnUnsupportedTypeIsNamedAndLeavesTheMetadataReadable) {
  const TempFolder folder;
  const auto path = folder.write(
      "x.gguf", with_data(header(1, 1) + pair("key", 7) + description("w", 256, 1, kQ8_K, 0)) +
                    std::string(36, '\0'));
  EXPECT_ERROR(load(path), FormatError, "tensor 'w' has type Q8_K; supported are F32, F16, Q4_0");
  EXPECT_EQ(read_gguf_metadata(path).dump(), R"({"key":7})");
  const FileInfo info = inspect(path);
  EXPECT_EQ(info.metadata, (Metadata{{"key", "7"}}));
  EXPECT_EQ(info.tensors.at(0).type, "Q8_K");
  EXPECT_EQ(info.tensors.at(0).bytes, 292);
  EXPECT_FALSE(info.tensors.at(0).dtype);
}

TEST(Gguf, KnowsTheBlockOfEachFormat) {
  for (const Format format : formats()) {
    if (format.spec().family != Family::kGguf) continue;
    const GgufType type = find_gguf_type(DType::kFloat32, format).value();
    EXPECT_EQ(type.format, format);
    EXPECT_EQ(type.bytes({3, 512}), format.nbytes({3, 512})) << format;
  }
}

TEST(Gguf, DecodesFourBitFloatsAsGgmlDoes) {
  const TempFolder folder;
  for (const std::string name : {"mxfp4", "mxfp4_bits", "nvfp4", "nvfp4_bits"}) {
    SCOPED_TRACE(name);
    const GoldenCase golden("gguf", name);
    const Tensor want = golden["dequant"];
    const auto codes = golden["codes"].to_vector<std::uint8_t>();
    const U32 type = name.starts_with("mx") ? kMxfp4 : kNvfp4;
    const std::string file =
        padded(header(1, 0) + description("w", want.shape(1), want.shape(0), type, 0)) +
        std::string(codes.begin(), codes.end());
    const Tensor got = load(folder.write("x.gguf", file)).at("w");
    EXPECT_EQ(got.format(), Format(name.substr(0, 5)));
    EXPECT_TRUE(same_bits(got.dequantize(), want));
  }
}

TEST(Gguf, ReadsTheScaleBytesThatGgmlGivesOtherMeanings) {
  const TempFolder folder;
  const auto first_values = [&](U32 type, U64 values, const std::string& block) {
    std::string data = block;
    data.resize(36);
    const std::string file = padded(header(1, 0) + description("w", values, 1, type, 0)) + data;
    auto decoded = load(folder.write("x.gguf", file)).at("w").to_vector<float>();
    decoded.resize(3);
    return decoded;
  };
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_THAT(first_values(kMxfp4, 32, "\xFF\x01\x0F"), ElementsAre(0x1p127F, -kInfinity, 0));
  EXPECT_THAT(first_values(kNvfp4, 64, "\xC0...\x01\x0F"), ElementsAre(1, -12, 0));
  EXPECT_THAT(first_values(kNvfp4, 64, "\x7F...\x01\x0F"), ElementsAre(0, 0, 0));
  EXPECT_ERROR(first_values(kNvfp4, 64, "\xFF"), FormatError, "0xFF as 480");
}

TEST(Gguf, FoldsInTheScaleThatLlamaCppKeepsBesideNvfp4) {
  const TempFolder folder;
  const auto with_scales = [&](U64 count) {
    return folder.write("x.gguf", padded(header(2, 0) + description("q.weight", 64, 1, kNvfp4, 0) +
                                         description("q.scale", count, 1, kF32, 64)) +
                                      padded(std::string(4, '\x38') + std::string(32, '\x22')) +
                                      bytes_of(0.25F, 1.0F));
  };
  const TensorMap tensors = load(with_scales(1));
  EXPECT_EQ(tensors.size(), 1U);
  EXPECT_THAT(tensors.at("q.weight").to_vector<float>(), ::testing::Each(0.25F));
  EXPECT_ERROR(load(with_scales(2)), FormatError, "its scale 'q.scale' is F32 [1, 2]");
}

TEST(Gguf, RefusesAFileCutOffAnywhere) { expect_cut_off_at_every_length("types.gguf"); }

TEST(Gguf, SurvivesAnyDamagedByte) { expect_no_crash_from_any_damaged_byte("types.gguf"); }

TEST(Gguf, NamesWhatIsWrongWithAHeader) {
  const std::string key = header(0, 1) + text("k");
  std::string deep_array = key + bytes_of(kArrayValue);
  for (int i = 0; i < 100'000; ++i) deep_array += bytes_of(kArrayValue, U64{1});
  const std::string one = header(1, 0);
  const std::string two = header(2, 0) + description("x", 16, 1, kF32, 0);

  const struct {
    std::string front;
    const char* cause;
  } kCases[] = {
      {"PK\x03\x04", R"(not a GGUF file: it begins with 'PK\x03\x04')"},
      {header(0, 0, 1), "version 1; expected 2 or 3"},
      {header(0, 0, 3U << 24), "big-endian"},
      {header(kHuge, 0), "18446744073709551615 tensor descriptions should follow"},
      {header(0, kHuge), "18446744073709551615 metadata keys should follow"},
      {key + bytes_of(kStringValue, kHuge), "18446744073709551615 bytes should follow"},
      {key + bytes_of(kArrayValue, kUInt32Value, kHuge), "array elements should follow"},
      {key + bytes_of(U32{13}), "key 'k' has the unknown value type 13"},
      {deep_array, "nests arrays"},
      {header(0, 2) + pair("k", 1) + pair("k", 2), "key 'k' appears twice"},
      {header(0, 1) + pair("general.alignment", 0), "power of two"},
      {header(0, 1) + pair("general.alignment", 24), "power of two"},
      {one + text("x") + bytes_of(U32{1000}), "'x' has 1000 dimensions"},
      {one + description("x", U64{1} << 32, U64{1} << 32, kF32, 0), "'x' has too many elements"},
      {one + description("x", kHuge, 1, kF32, 0), "'x' has too many elements"},
      {one + description("x", 1, 1, 999, 0), "'x' has type number 999"},
      {one + description("x", 16, 2, kQ8_0, 0), "rows of 16 values; Q8_0 needs a multiple of 32"},
      {one + description("x", 1, 1, kF32, 4), "'x' has offset 4; expected a multiple of 32"},
      {one + description("x", 16, 1, kF32, kHuge - 31), "'x' is cut off"},  // Its end wraps around.
      {two + description("y", 1, 1, kF32, 32), "'y' overlaps another"},
      {two + description("x", 1, 1, kF32, 64), "'x' appears twice"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    EXPECT_ERROR(load(folder.write("x.gguf", with_data(c.front))), FormatError, c.cause);
  }
}

}  // namespace
}  // namespace nybble::testing
