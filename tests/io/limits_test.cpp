#include <unistd.h>

#include "core/message.h"
#include "io/atomic_file.h"
#include "io/gguf_split.h"
#include "io/gguf_writer.h"
#include "io/json_file.h"
#include "io/json_text.h"
#include "io/mapped_file.h"
#include "io/shard_index.h"
#include "io/tensor_files.h"
#include "io/zip_writer.h"

// Each row of docs/limits.md that no test of a single reader covers.

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kMebi = 1 << 20;

// Zeros between `front` and `back`, which take no disk space.
fs::path with_hole(const TempFolder& folder, std::string_view name, const std::string& front,
                   std::uint64_t hole, const std::string& back = "") {
  fs::path path = folder.write(name, front);
  fs::resize_file(path, front.size() + hole);
  std::ofstream(path, std::ios::binary | std::ios::app) << back;
  return path;
}

std::string times(std::string text, std::size_t count) {
  const std::size_t size = text.size() * count;
  while (text.size() < size) text += text;
  text.resize(size);
  return text;
}

std::string counted(const std::string& text) { return bytes_of(std::uint64_t{text.size()}) + text; }

std::string gguf_front(std::uint64_t tensors, std::uint64_t keys) {
  return "GGUF" + bytes_of(3U, tensors, keys);
}

std::string gguf_part_front(std::uint64_t tensors, std::uint32_t number, std::uint32_t count) {
  return gguf_front(tensors, 2) + counted("split.no") + bytes_of(4U, number) +
         counted("split.count") + bytes_of(4U, count);
}

std::string npy_front(const std::string& shape, std::size_t padding = 0) {
  const std::string fields = "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + ")}";
  return "\x93NUMPY\2" + bytes_of(char{0}, static_cast<std::uint32_t>(fields.size() + padding)) +
         fields;
}

// Deflate's stream for `text`, then at least `spaces` spaces.
std::string deflated_with_spaces(const std::string& text, std::size_t spaces) {
  const auto size = static_cast<std::uint16_t>(text.size() + 1);
  std::string stream = bytes_of(char{0}, size, static_cast<std::uint16_t>(~size)) + text + ' ';
  // The last block has fixed codes: 258 bytes from one back, again and again.
  const std::string bits = "110" + times("1100010100000", spaces / 258 + 1) + "0000000";
  for (std::size_t i = 0; i < bits.size(); ++i) {
    if (i % 8 == 0) stream += '\0';
    if (bits[i] == '1') stream.back() = static_cast<char>(stream.back() | 1 << i % 8);
  }
  return stream;
}

std::string zip_end(std::uint16_t members, std::uint32_t bytes, std::uint32_t offset) {
  return "PK\5\6" + bytes_of(0U, members, members, bytes, offset, std::uint16_t{0});
}

// An archive whose members all start at `stream`, and claim `bytes` each. The first is `name`.
fs::path archive_of(const TempFolder& folder, std::string name, std::uint32_t count,
                    const std::string& stream, std::uint32_t bytes) {
  const std::uint32_t taken = std::max<std::uint32_t>(stream.size(), bytes / 1032 + 1);
  const std::string fields =
      bytes_of(std::uint16_t{20}, std::uint16_t{0}, std::uint16_t{8}, 0U, 0U, taken, bytes);
  std::string directory;
  for (std::uint32_t i = 0; i < count; ++i, name = std::to_string(i)) {
    directory.append("PK\1\2").append(bytes_of(std::uint16_t{20})).append(fields);
    directory.append(bytes_of(static_cast<std::uint16_t>(name.size())))
        .append(16, '\0')
        .append(name);
  }
  const std::string front = "PK\3\4" + fields + bytes_of(0U) + stream;
  const std::uint32_t hole = count * taken;
  return with_hole(folder, "x.npz", front, hole,
                   directory + zip_end(count, directory.size(), front.size() + hole));
}

std::uint64_t physical_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

TEST(Limits, OfAStoredShape) {
  const auto with_shape = [](const std::string& sizes) {
    const std::string header =
        R"({"x":{"dtype":"U8","data_offsets":[0,0],"shape":[)" + sizes + "]}}";
    return load_bytes(as_span(counted(header))).at("x");
  };
  EXPECT_EQ(with_shape(times("1,", 63) + "0").ndim(), 64);
  EXPECT_ERROR(with_shape(times("1,", 64) + "0"), FormatError,
               "too many axes: 65; the limit is 64");
  EXPECT_EQ(with_shape("288230376151711744,0").size(), 0);
  EXPECT_ERROR(with_shape("288230376151711745,0"), FormatError,
               "'x' has too many elements: [288230376151711745, 0]; the limit is 2^58");
  EXPECT_ERROR(load_bytes(as_span(npy_front(times("1,", 65)))), FormatError, "too many axes: 65");
}

TEST(Limits, AnEmptyTensorTakesNoWorkForItsRows) {
  for (const std::uint32_t type : {0, 2, 12, 39, 40}) {
    const std::string file = gguf_front(1, 0) + counted("x") +
                             bytes_of(2U, std::uint64_t{0}, kMebi << 30, type, std::uint64_t{0});
    EXPECT_EQ(load_bytes(as_span(file)).at("x").size(), 0) << type;
  }
}

TEST(Limits, OfJson) {
  // Ten values, among brackets and commas that are none.
  const std::string front = R"({"a,[": [ ], "b": {}, "c\",": "\\", "d": [[0], {"e": ","}], "f": [)";
  const auto with_values = [&](std::size_t count) {
    return front + times("0,", count - 11) + "0]}";
  };
  EXPECT_NO_THROW(check_json_size("x", with_values(16 * kMebi)));
  EXPECT_ERROR(parse_json_object(with_values(16 * kMebi + 1), "x"), FormatError,
               "x: too many JSON values: 16777217; the limit is 16777216");

  const TempFolder folder;
  const MappedFile zeros(with_hole(folder, "x", "{}", 256 * kMebi - 1));
  EXPECT_ERROR(parse_json_object(zeros.bytes(), "x"), FormatError,
               "x: too many bytes of JSON: 268435457; the limit is 268435456");

  const auto nested = [](int depth) { return times(R"({"a":)", depth) + "0" + times("}", depth); };
  EXPECT_NO_THROW(parse_json_object(nested(128), "x"));
  EXPECT_ERROR(parse_json_object(nested(129), "x"), FormatError, "nested over 128 deep");
}

TEST(Limits, OfASafetensorsHeader) {
  const TempFolder folder;
  EXPECT_ERROR(
      load(with_hole(folder, "x.safetensors", bytes_of(std::uint64_t{100'000'001}), 128 * kMebi)),
      FormatError, "a header of 100000001 bytes; the limit is 100000000");
}

TEST(Limits, OfShards) {
  const TempFolder folder;
  const auto read = [&](const std::string& members) {
    return read_shard_index(folder.write("x", R"({"weight_map": {)" + members + "}}"));
  };
  std::string members = R"("a": "a")";
  for (int i = 1; i < 16'384; ++i) members += message(",\"", i, "\":\"", i, "\"");
  EXPECT_EQ(read(members).size(), 16'384U);
  EXPECT_ERROR(read(members + R"(, "b": "b")"), FormatError,
               "x: too many shards: 16385; the limit is 16384");
  EXPECT_ERROR(read(R"("a": ")" + times("n", 1025) + '"'), FormatError,
               "too many bytes in a shard's name: 1025; the limit is 1024");
  EXPECT_EQ(read(R"("a": "d/s", "b": "./d/s", "c": "d//./s")"),
            (ShardIndex{{"d/s", {"a", "b", "c"}}}));
}

TEST(Limits, OfGguf) {
  const auto byte_array = [](const std::string& key, std::uint64_t length) {
    return counted(key) + bytes_of(9U, 0U, length);
  };
  const struct {
    std::string front;
    const char* cause;
  } kCases[] = {
      {gguf_front(kMebi + 1, 0), "too many tensors: 1048577; the limit is 1048576"},
      {gguf_front(0, kMebi + 1), "too many metadata keys: 1048577; the limit is 1048576"},
      {gguf_front(0, 2) + byte_array("a", 1) + "." + byte_array("b", 16 * kMebi),
       "key 'b' brings the items of arrays to 16777217; the limit is 16777216"},
      {gguf_front(0, 1) + counted("k") + bytes_of(8U, 256 * kMebi),
       "too many bytes of header: 268435501; the limit is 268435456"},
      {gguf_front(0, 1) + counted("k") + bytes_of(9U) + times(bytes_of(9U, std::uint64_t{1}), 8),
       "key 'k' nests arrays over 8 deep"},
      {gguf_front(1, 0) + counted("x") + bytes_of(9U),
       "tensor 'x' has 9 dimensions; the limit is 8"},
      {gguf_part_front(0, 0, 16'385), "too many parts: 16385; the limit is 16384"},
  };
  const TempFolder folder;
  for (const auto& c : kCases) {
    EXPECT_ERROR(inspect(with_hole(folder, "x.gguf", c.front, 512 * kMebi)), FormatError,
                 std::string("x.gguf: ") + c.cause);
  }
}

TEST(Limits, CountTheTensorsOfAllParts) {
  const TempFolder folder;
  const std::string scalar = counted("x") + bytes_of(0U, 0U, std::uint64_t{0});
  const fs::path first =
      with_hole(folder, "x-00001-of-00002.gguf", gguf_part_front(1, 0, 2) + scalar, 64);
  const fs::path second =
      with_hole(folder, "x-00002-of-00002.gguf", gguf_part_front(kMebi, 1, 2), 32 * kMebi);
  EXPECT_EQ(first_gguf_part(second), first);
  EXPECT_ERROR(inspect(folder.path()), FormatError, "00002.gguf: too many tensors: 1048577");
}

TEST(Limits, OfAZipDirectory) {
  const auto zip64 = [](std::uint64_t members, std::uint64_t bytes) {
    constexpr std::uint64_t kZero = 0;
    return "PK\6\6" + bytes_of(std::uint64_t{44}, 0U, kZero, members, members, bytes, kZero) +
           "PK\6\7" + bytes_of(0U, kZero, 1U) + zip_end(0xFFFF, ~0U, ~0U);
  };
  EXPECT_ERROR(load_bytes(as_span(zip64(kMebi + 1, 0))), FormatError,
               "too many members: 1048577; the limit is 1048576");
  EXPECT_ERROR(load_bytes(as_span(zip64(1, 256 * kMebi + 1))), FormatError,
               "too many bytes of zip directory: 268435457; the limit is 268435456");
  const TempFolder folder;
  EXPECT_ERROR(load(with_hole(folder, "x.npz", "PK\1\2", kMebi, times(zip_end(1, kMebi, 0), 300))),
               FormatError, "x.npz: too many bytes of zip directory");
}

TEST(Limits, AnArrayMayLookLikeTheEndOfAnArchive) {
  const std::string data = zip_end(0xFFFF, ~0U, 0);
  const Tensor x = from_bytes(data.data(), std::ssize(data), DType::kUInt8, {std::ssize(data)});
  EXPECT_EQ(load_bytes(save_bytes({{"x", x}}, {}, FileType::kNpz)).at("x").size(), x.size());
}

TEST(Limits, OfWhatAnArchiveInflatesBeforeItsArrays) {
  const TempFolder folder;
  const std::string metadata = npy_front("268435457,");
  EXPECT_ERROR(inspect(archive_of(folder, "__metadata__.npy", 1, deflated_with_spaces(metadata, 0),
                                  metadata.size() + 256 * kMebi + 1)),
               FormatError, "x.npz: too many bytes of metadata: 268435457; the limit is 268435456");
  constexpr std::size_t kPadding = kMebi - 100;
  const std::string padded_front = npy_front("1,", kPadding);
  EXPECT_ERROR(inspect(archive_of(folder, "x", 257, deflated_with_spaces(padded_front, kPadding),
                                  padded_front.size() + kPadding + 1)),
               FormatError, "x.npz: too many bytes of npy headers");
}

TEST(Limits, ArraysLargerThanMemoryAreListedButNotLoaded) {
  const TempFolder folder;
  const std::string limit = message("this machine has ", physical_bytes());
  const std::uint64_t size = physical_bytes() + 1;
  const fs::path alone = with_hole(folder, "x.npy", npy_front(message(size, ",")), size);
  EXPECT_EQ(inspect(alone).tensors.size(), 1U);
  EXPECT_ERROR(load(alone), MemoryError, limit);

  // Each member would fit.
  constexpr std::uint32_t kEach = 1 << 30;
  const std::string front = npy_front(message(kEach, ","));
  const fs::path archive = archive_of(folder, "x", size / kEach + 1, deflated_with_spaces(front, 0),
                                      front.size() + kEach);
  EXPECT_EQ(inspect(archive).tensors.size(), size / kEach + 1);
  EXPECT_ERROR(load(archive), MemoryError, limit);
}

TEST(Limits, HoldForWritersToo) {
  const TempFolder folder;
  AtomicFile out(folder.path() / "x");
  SaveProgress progress(out, {}, 0);
  EXPECT_ERROR(write_zip(out, std::vector<ZipInput>(kMebi + 1), progress), FormatError,
               "x: too many members: 1048577");
  EXPECT_ERROR(write_gguf(out, {}, GgufMetadata(kMebi, {"k", true}), {}), FormatError,
               "x: too many metadata keys: 1048577");
}

}  // namespace
}  // namespace nybble::testing
