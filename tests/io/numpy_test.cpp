#include <numeric>

#include "io/tensor_files.h"
#include "nybble/quantize.h"
#include "support/compare.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

using ::testing::ElementsAre;

std::string npy(const std::string& literal, const std::string& data) {
  return "\x93NUMPY\1" + bytes_of(char{0}, static_cast<std::uint16_t>(literal.size())) + literal +
         data;
}

std::string literal(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
}

TEST(Npz, ReadsWhatNumpyWrites) {
  const TensorMap tensors = load(data_path("io/arrays.npz"));
  for (const char* dtype : {"int8", "int16", "int32", "int64", "float16", "float32", "float64"}) {
    EXPECT_EQ(tensors.at(dtype).dtype(), parse_dtype(dtype));
  }
  for (const char* name : {"int8", "float16", "float64", "big_endian", "version2", "version3"}) {
    EXPECT_THAT(tensors.at(name).to_vector<int>(), ElementsAre(-3, -2, -1, 0, 1, 100)) << name;
  }
  EXPECT_THAT(tensors.at("uint8").to_vector<int>(), ElementsAre(253, 254, 255, 0, 1, 100));
  EXPECT_THAT(tensors.at("bool").to_vector<int>(), ElementsAre(0, 0, 0, 0, 1, 1));
  for (const char* name : {"complex64", "complex128"}) {
    EXPECT_EQ(tensors.at(name).item<std::complex<double>>(), std::complex<double>(1, -2));
  }
  EXPECT_TRUE(same_bits(tensors.at("fortran"), counting({2, 3, 4}, 0, DType::kInt16)));
  EXPECT_EQ(tensors.at("scalar").shape(), Shape{});
  EXPECT_EQ(tensors.at("empty").shape(), (Shape{0, 3}));
}

TEST(Npz, RefusesAFileCutOffAnywhere) { expect_cut_off_at_every_length("arrays.npz"); }

TEST(Npz, SurvivesAnyDamagedByte) { expect_no_crash_from_any_damaged_byte("arrays.npz", 5); }

TEST(Npz, HasAMetadataMemberOnlyIfItNeedsOne) {
  const auto has_member = [](const Tensor& x, const Metadata& metadata) {
    return as_text(save_bytes({{"x", x}}, {metadata}, FileType::kNpz)).find("__metadata__.npy") !=
           std::string::npos;
  };
  EXPECT_FALSE(has_member(counting({2}), {}));
  EXPECT_TRUE(has_member(counting({2}), {{"a", "b"}}));
  EXPECT_TRUE(has_member(counting({2}, 0, DType::kBFloat16), {}));
}

TEST(Npz, NoticesChangedData) {
  const std::string file = as_text(save_bytes({{"x", tensor({1.5F})}}, {}, FileType::kNpz));
  EXPECT_ERROR(load_bytes(as_span(replaced(file, bytes_of(1.5F), bytes_of(2.5F)))), FormatError,
               "member 'x.npy' cannot be read: CRC error");
}

TEST(Npz, RefusesASizeThatTheArchiveCannotHold) {
  constexpr std::size_t kSizeInDirectory = 24;
  std::string file = read_bytes(data_path("io/arrays.npz"));
  file.replace(file.find("PK\1\2") + kSizeInDirectory, 4, bytes_of(std::uint32_t{4'000'000'000}));
  EXPECT_ERROR(load_bytes(as_span(file)), FormatError, "claims 4000000000 bytes");
}

TEST(Npy, HoldsOneArrayUnderTheFilesStem) {
  std::vector<std::int32_t> values(2'500'000);  // Written and read in several pieces.
  std::iota(values.begin(), values.end(), 0);
  const TempFolder folder;
  save(folder.path() / "a.b.NPY", {{"x", tensor(values)}});
  EXPECT_TRUE(load(folder.path() / "a.b.NPY").at("a.b").to_vector<std::int32_t>() == values);
  EXPECT_EQ(
      load_bytes(save_bytes({{"x", tensor({1.5})}}, {}, FileType::kNpy)).at("array").item<double>(),
      1.5);
}

TEST(Npy, IsNotChangedByARewriteOfItsFile) {
  const TempFolder folder;
  const Tensor x = load(folder.write("x.npy", npy(literal("'|u1'", "()"), "a"))).at("x");
  folder.write("x.npy", "");
  EXPECT_EQ(x.item<int>(), 'a');
}

TEST(Npy, ReadsTheHeadersOfOtherWriters) {
  const std::string file = npy(R"({"shape":(2L,1L),"fortran_order":True,"descr":"u1"})", "\1\2");
  EXPECT_EQ(load_bytes(as_span(file)).at("array").shape(), (Shape{2, 1}));
}

TEST(Npy, RefusesWhatItCannotHold) {
  const Tensor x = counting({2});
  const auto write = [](const TensorMap& tensors, const Metadata& metadata = {}) {
    return save_bytes(tensors, {metadata}, FileType::kNpy);
  };
  EXPECT_ERROR(write({}), FormatError, "got 0 tensors, and .npy holds one");
  EXPECT_ERROR(write({{"a", x}, {"b", x}}), FormatError, "got 2 tensors");
  EXPECT_ERROR(write({{"a", x}}, {{"k", "v"}}), FormatError, "got metadata");
  EXPECT_ERROR(write({{"a", x.cast(DType::kBFloat16)}}), FormatError, "'a' is bfloat16");
  EXPECT_ERROR(write({{"a", quantize(x, "int8")}}), FormatError,
               "'a' is int8, which .npy cannot hold; use .npz");
}

TEST(Npy, NamesWhatIsWrong) {
  const struct {
    std::string contents;
    const char* cause;
  } kCases[] = {
      {"1,2,3\n4,5,6\n", "is not a NumPy array"},
      {"\x93NUMPY\4....", "is npy version 4"},
      {"\x93NUMPY\2.\xFF\xFF\xFF\xFF", "claims a header of 4294967295 bytes"},
      {"\x93NUMPY\1.\xFF\xFF", "is cut off in its header"},
      {npy("{'descr", ""), "is invalid: its header: not valid JSON"},
      {npy(literal("'<f4'", "(-1,)"), ""), "needs a valid descr"},
      {npy(literal("'<f4'", "(1000000000000,)"), "1234"), "is cut off: float32 [1000000000000]"},
      {npy(literal("'<f4'", "()"), "12345"), "is followed by other data"},
      {npy(literal("'|b1'", "()"), "\2"), "is BOOL, but"},
      {npy(literal("'|O'", "(1,)"), "pickle"), "holds pickled Python objects"},
      {npy(literal("'<u2'", "()"), "12"), "has dtype uint16, which nybble lacks"},
      {npy(literal(R"([('it\'s', '<f4', (2,))])", "()"), "12345678"), "has dtype structured"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    EXPECT_ERROR(load(folder.write("x.npy", c.contents)), FormatError,
                 std::string("x.npy: tensor 'x' ") + c.cause);
  }
}

}  // namespace
}  // namespace nybble::testing
