#include "io/atomic_file.h"
#include "io/gguf.h"
#include "io/gguf_writer.h"
#include "io/tensor_files.h"
#include "nybble/nybble.h"
#include "ops/parts.h"
#include "support/compare.h"
#include "support/data.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

void expect_same(const Tensor& got, const Tensor& want) {
  ASSERT_EQ(got.defined(), want.defined());
  if (!want.defined()) return;
  ASSERT_EQ(got.format(), want.format());
  EXPECT_FALSE(got.requires_grad() || got.is_packed());
  EXPECT_TRUE(same_bits(dequantize(got), dequantize(want)));
  if (!want.format()) return;
  EXPECT_TRUE(encoding_of("test", got) == encoding_of("test", want));
  const Parts got_parts = parts_of(got);
  const Parts want_parts = parts_of(want);
  for (const auto part : {&Parts::codes, &Parts::scales, &Parts::zero_points, &Parts::tensor_scale,
                          &Parts::columnwise}) {
    expect_same(got_parts.*part, want_parts.*part);
  }
}

void expect_round_trip(const TensorMap& tensors, FileType type) {
  SCOPED_TRACE(name(type));
  const TempFolder folder;
  const auto path = folder.path() / ("x." + std::string(name(type)));
  const SaveOptions options{.metadata = {{"author", "Zoë"}, {"empty", ""}}};
  save(path, tensors, options);
  const std::vector<std::byte> bytes = save_bytes(tensors, options, type);
  EXPECT_TRUE(read_bytes(path) == as_text(bytes));

  const TensorMap mapped = load(path);
  const TensorMap copied = load_bytes(bytes);
  const FileInfo info = inspect(path);
  EXPECT_EQ(info.metadata, options.metadata);
  ASSERT_EQ(mapped.size(), tensors.size());
  ASSERT_EQ(info.tensors.size(), tensors.size());
  for (const TensorInfo& listed : info.tensors) {
    SCOPED_TRACE(listed.name);
    const Tensor& got = mapped.at(listed.name);
    expect_same(got, tensors.at(listed.name));
    expect_same(copied.at(listed.name), tensors.at(listed.name));
    EXPECT_FALSE(got.is_writable());
    EXPECT_TRUE(copied.at(listed.name).is_writable());
    EXPECT_EQ(listed.shape, got.shape());
    EXPECT_EQ(listed.dtype, got.dtype());
    EXPECT_EQ(listed.format, got.format());
    EXPECT_EQ(listed.bytes, got.nbytes());
  }
}

void expect_kept_whole(const TensorMap& tensors) {
  expect_round_trip(tensors, FileType::kSafetensors);
  expect_round_trip(tensors, FileType::kNpz);
}

TEST(RoundTrip, KeepsEveryDtypeInEveryLayout) {
  TensorMap tensors;
  for (int i = 0; i <= static_cast<int>(DType::kComplex128); ++i) {
    const auto dtype = static_cast<DType>(i);
    const Tensor x =
        is_complex(dtype) ? RandomData().normal({3, 5}, dtype) : counting({3, 5}, 0, dtype);
    const std::string stem(name(dtype));
    tensors[stem] = x;
    tensors[stem + " scalar"] = x[{1, 2}];
    tensors[stem + " empty"] = zeros({2, 0}, dtype);
    tensors[stem + " strided"] = flip(transpose(x));
    tensors[stem + " broadcast"] = broadcast_to(x[0], {2, 5});
    tensors[stem + " most axes"] = ones(Shape::filled(64, 1), dtype);
  }
  tensors["packed"] = pack(counting({19, 5}, 0, DType::kBFloat16));
  tensors["tracked"] = counting({2});
  tensors["tracked"].set_requires_grad(true);
  tensors["recorded"] = tensors["tracked"] * 2;
  expect_kept_whole(tensors);
}

TEST(RoundTrip, KeepsNothingAtAll) {
  for (const FileType type : {FileType::kSafetensors, FileType::kNpz, FileType::kGguf}) {
    EXPECT_TRUE(load_bytes(save_bytes({}, {}, type)).empty());
  }
}

TEST(RoundTrip, KeepsEveryFormat) {
  RandomData random;
  TensorMap tensors;
  for (const Format format : formats()) {
    const Index whole = format.row_multiple();
    const Index columns = whole == 1 ? 131 : whole;
    const std::string stem(format.name());
    tensors[stem] = quantize(random.normal({2, 3, columns}, DType::kBFloat16), format);
    tensors[stem + " empty"] = quantize(zeros({0, columns}), format);
    tensors[stem + " packed"] = pack(quantize(random.normal({3, columns}), format));
    tensors[stem + " row"] = tensors[stem][1];
    if (whole > 32) continue;
    tensors[stem + " both"] = quantize(random.normal({32, 32}), format, {.columnwise = true});
  }
  expect_kept_whole(tensors);
}

TEST(RoundTrip, KeepsEveryOption) {
  const Tensor x = RandomData().normal({5, 37});
  const Tensor fp4 = quantize(x, "nvfp4");
  const Tensor int4 = quantize(x, "int4");
  const auto nvfp4 = [&](FromCodesOptions options) {
    options.scales = fp4.scales();
    return from_codes("nvfp4", x.shape(), fp4.codes(), options);
  };
  expect_kept_whole({
      {"scalar", quantize(x[{0, 0}], "fp8_e5m2")},
      {"eps", quantize(x, "fp8_e4m3", {.pow2 = true, .eps = 0.1F})},
      {"tiles",
       quantize(x, "fp8_block2d", {.pow2 = false, .element = Element::kE5M2, .block = {{2, 8}}})},
      {"rule", quantize(x, "mxfp4", {.rule = ScaleRule::kUp})},
      {"hadamard", quantize(x, "nvfp4", {.hadamard = true, .stochastic = true})},
      {"refine", quantize(x, "int8", {.refine = true, .block = 16})},
      {"palette", quantize(x.cast(DType::kFloat64), "palette5", {.block = 64})},
      {"no tensor scale", nvfp4({})},
      {"factor", nvfp4({.tensor_scale = tensor({0.3F})})},
      {"divisor", nvfp4({.tensor_divisor = tensor({0.3F})})},
      {"zero points", from_codes("int4", x.shape(), int4.codes(),
                                 {.scales = int4.scales(), .zero_points = counting({5})})},
  });
}

TEST(RoundTrip, KeepsNamesThatLookLikeParts) {
  const Tensor q = quantize(counting({2, 4}), "int8", {.columnwise = true});
  TensorMap tensors{{"w", q}, {"w.codes", q}, {"w.columnwise", q}};
  for (const char* name : {"w.scales", "w.scales_", "w.codes.codes", "", "a/../b", "a.npy", "é\n\"",
                           "nybble.tensors"}) {
    tensors[name] = counting({2}, std::ssize(tensors));
  }
  expect_kept_whole(tensors);
}

NYBBLE_TARGET_SUITE(SavedBytes);

// Q-10
TEST_P(SavedBytes, BytesHoldAQuantizedTensorOfTheirOwn) {
  const Tensor x = RandomData().uniform({2, 3, 5}, -1, 1);
  Tensor want;
  std::vector<std::byte> bytes;
  {
    const Tensor q = quantize(x, "fp8_e4m3", {.multiplier = 0.5F});
    want = q.dequantize();
    bytes = save_bytes({{"q", q}});
    assign(q.codes(), 0);
    assign(*q.scales(), 0);
  }
  const Tensor loaded = load_bytes(bytes).at("q").to(target_device());
  std::ranges::fill(bytes, std::byte{0});
  EXPECT_EQ(loaded.format(), Format("fp8_e4m3"));
  EXPECT_TRUE(same_bits(loaded.dequantize(), want));

  assign(loaded.codes(), 0);
  assign(*loaded.scales(), 0);
  EXPECT_FALSE(same_bits(loaded.dequantize(), want));
}

TEST(RoundTrip, SafetensorsAreAlignedToBeMapped) {
  const TempFolder folder;
  const auto path = folder.path() / "x.safetensors";
  save(path, {{"a", ones({3}, DType::kInt8)},
              {"b", ones({3})},
              {"c", ones({3}, DType::kFloat64)},
              {"d", ones({16})}});
  const TensorMap tensors = load(path);
  const auto address = [&](const char* name) {
    return reinterpret_cast<std::uintptr_t>(tensors.at(name).data());
  };
  EXPECT_EQ(address("d") % 64, 0U);
  // Only views lie back to back.
  EXPECT_EQ(address("c"), address("d") + 64);
  EXPECT_EQ(address("b"), address("c") + 24);
  EXPECT_EQ(address("a"), address("b") + 12);
}

TEST(RoundTrip, GgufKeepsWhatItHolds) {
  RandomData random;
  TensorMap tensors{{"scalar", ones({}, DType::kBFloat16)},
                    {"empty", zeros({0, 3})},
                    {std::string(63, 'n'), transpose(counting({2, 3, 1, 2}))}};
  for (const char* dtype : {"int8", "int16", "int32", "int64", "f16", "bf16", "f32", "float64"}) {
    tensors[dtype] = counting({2, 3}, -2, parse_dtype(dtype));
  }
  const Tensor x = random.normal({3, 256});
  for (const Format format : formats()) {
    if (!find_gguf_type(DType::kFloat32, format)) continue;
    const std::string stem(format.name());
    tensors[stem + ".weight"] = pack(quantize(x, format));
    tensors[stem + " half"] = quantize(x.cast(DType::kFloat16), format);
    tensors[stem + " empty"] = quantize(zeros({0, 256}), format);
  }
  const Tensor fp4 = quantize(x, "nvfp4");
  tensors["unscaled"] = from_codes("nvfp4", x.shape(), fp4.codes(), {.scales = fp4.scales()});
  tensors["divided"] = from_codes("nvfp4", x.shape(), fp4.codes(),
                                  {.scales = fp4.scales(), .tensor_divisor = tensor({3.0F})});
  tensors["rule"] = quantize(x, "mxfp4", {.rule = ScaleRule::kUp});
  expect_round_trip(tensors, FileType::kGguf);
}

TEST(RoundTrip, GgufRefusesWhatItCannotHold) {
  const Tensor x = counting({32, 64});
  const Tensor mx = quantize(x, "mxfp4");
  const Tensor fp4 = quantize(x, "nvfp4");
  const struct {
    TensorMap tensors;
    const char* cause;
  } kCases[] = {
      {{{"w", x.cast(DType::kBool)}}, "'w' is bool, which is none of GGUF's F32"},
      {{{"w", ones({1}, DType::kUInt8)}}, "'w' is uint8"},
      {{{"w", quantize(x, "int8")}}, "; save it as .safetensors"},
      {{{"w", ones({1, 1, 1, 1, 1})}}, "'w' has 5 axes"},
      {{{"w", quantize(ones({2, 48}), "nvfp4")}}, "NVFP4 needs a multiple of 64"},
      {{{"w", quantize(x, "q4_0", {.columnwise = true})}}, "'w' has a columnwise copy"},
      {{{"w", from_codes("mxfp4", x.shape(), mx.codes(),
                         {.scales = mx.scales(), .tensor_scale = ones({1})})}},
       "'w' has a tensor scale"},
      {{{"w",
         from_codes("mxfp4", x.shape(), mx.codes(), {.scales = full_like(*mx.scales(), 255)})}},
       "'w' has a block whose scale is NaN"},
      {{{std::string(64, 'n'), x}}, "at most 63 bytes"},
      {{{std::string(60, 'n'), fp4}}, "for its scale, and GGUF allows 63"},
      {{{"q.weight", fp4}, {"q.scale", x}}, "needs the name 'q.scale'"},
  };
  for (const auto& c : kCases)
    EXPECT_ERROR(save_bytes(c.tensors, {}, FileType::kGguf), FormatError, c.cause);
  for (const char* key : {"", "general.alignment", "GGUF.version"}) {
    EXPECT_ERROR(save_bytes({}, {.metadata = {{key, "1"}}}, FileType::kGguf), FormatError,
                 "as a metadata key");
  }
}

TEST(RoundTrip, GgufIgnoresTheDescriptionOfATensorThatWasRewritten) {
  const Tensor q = quantize(counting({1, 32}, 0, DType::kFloat16), "q4_0");
  const std::string file = as_text(save_bytes({{"w", q}}, {}, FileType::kGguf));
  const Tensor got = load_bytes(as_span(replaced(file, "q4_0", "q8_0"))).at("w");
  EXPECT_EQ(got.format(), Format("q4_0"));
  EXPECT_EQ(got.dtype(), DType::kFloat32);
}

TEST(RoundTrip, GgufTakesTypedMetadata) {
  const TempFolder folder;
  AtomicFile out(folder.path() / "x.gguf");
  write_gguf(out, {},
             {{"u32", std::uint32_t{7}},
              {"i16", std::int16_t{-7}},
              {"f32", 0.5F},
              {"bool", true},
              {"text", "a"},
              {"texts", std::vector<std::string>{"b", ""}},
              {"nested", std::vector<std::vector<double>>{{0.1}, {}}}},
             {});
  out.commit();
  EXPECT_EQ(read_gguf_metadata(out.path()).dump(),
            R"({"u32":7,"i16":-7,"f32":0.5,"bool":true,"text":"a","texts":["b",""],)"
            R"("nested":[[0.1],[]],"nybble.format_version":"1"})");
}

}  // namespace
}  // namespace nybble::testing
