// The header is a magic string, a version, a length, and a dictionary written as a Python literal.

#include "io/npy_header.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/ascii.h"
#include "io/file_error.h"
#include "io/json_file.h"
#include "io/output.h"
#include "io/stored_tensor.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

// NumPy's own limit is 10,000.
constexpr std::uint32_t kMaxLiteralBytes = 1 << 20;

struct NumpyType {
  std::string_view code;
  std::string_view name;
  std::optional<DType> dtype{};
};

constexpr NumpyType kTypes[] = {
    {"b1", "bool", DType::kBool},
    {"u1", "uint8", DType::kUInt8},
    {"i1", "int8", DType::kInt8},
    {"i2", "int16", DType::kInt16},
    {"i4", "int32", DType::kInt32},
    {"i8", "int64", DType::kInt64},
    {"f2", "float16", DType::kFloat16},
    {"f4", "float32", DType::kFloat32},
    {"f8", "float64", DType::kFloat64},
    {"c8", "complex64", DType::kComplex64},
    {"c16", "complex128", DType::kComplex128},
    {"u2", "uint16"},
    {"u4", "uint32"},
    {"u8", "uint64"},
    {"O", "object"},
    {"O8", "object"},
};

// Takes a quoted string off the front of `rest`. Only the field names of structured dtypes have
// escapes or other than ASCII, and those are never used.
std::string take_string(std::string_view& rest) {
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  const std::string text = printable(rest.substr(1, end - 1));
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return Json(text).dump();
}

// Rewrites a Python literal of dictionaries, lists, tuples, strings, integers and bools as JSON.
std::string as_json(std::string_view rest) {
  std::string json;
  while (!rest.empty()) {
    const char c = rest.front();
    if (c == '\'' || c == '"') {
      json += take_string(rest);
      continue;
    }
    rest.remove_prefix(1);
    if ((c == ')' || c == ']' || c == '}') && json.ends_with(',')) json.pop_back();
    // Python 2 wrote an L after a long integer.
    if (c == ' ' || c == '\n' || c == 'L') continue;
    json += c == '(' ? "[" : c == ')' ? "]" : to_lower({&c, 1});
  }
  return json;
}

void read_type(const Json& descr, NpyHeader& header) {
  if (!descr.is_string()) {
    header.type = "structured";
    return;
  }
  std::string_view code = descr.get_ref<const std::string&>();
  header.is_big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const auto* found = std::ranges::find(kTypes, code, &NumpyType::code);
  const bool is_known = found != std::end(kTypes);
  header.type = is_known ? found->name : code;
  if (is_known) header.dtype = found->dtype;
}

}  // namespace

bool numpy_has(DType dtype) { return std::ranges::count(kTypes, dtype, &NumpyType::dtype) > 0; }

NpyHeader read_npy_header(const fs::path& path, std::string_view name,
                          FunctionRef<std::string(Index)> read) {
  if (const std::string magic = read(kNpyMagic.size()); magic != kNpyMagic) {
    reject_tensor(path, name, "is not a NumPy array: it begins with '", printable(magic), "'");
  }
  const int version = static_cast<unsigned char>(read(2)[0]);
  if (version < 1 || version > 3)
    reject_tensor(path, name, "is npy version ", version, "; expected 1, 2 or 3");
  const std::string length_bytes = read(version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxLiteralBytes) {
    reject_tensor(path, name, "claims a header of ", length, " bytes; the limit is ",
                  kMaxLiteralBytes);
  }

  const std::string literal = read(length);
  Json fields =
      blame_tensor(path, name, [&] { return parse_json_object(as_json(literal), "its header"); });
  const auto sizes = sizes_in(fields["shape"]);
  if (!sizes || !fields["fortran_order"].is_boolean() || !fields.contains("descr")) {
    reject_tensor(path, name, "needs a valid descr, fortran_order and shape; found ",
                  printable(trim(literal)));
  }
  NpyHeader header{.shape = stored_shape(path, name, *sizes),
                   .is_fortran_order = fields["fortran_order"].get<bool>(),
                   .bytes = std::ssize(kNpyMagic) + 2 + std::ssize(length_bytes) + length};
  read_type(fields["descr"], header);
  return header;
}

std::string npy_header(DType dtype, const Shape& shape) {
  constexpr Index kDataAlignment = 64;
  const std::string front = std::string(kNpyMagic) + '\1' + '\0';
  const std::string sizes = join_names(shape, [](Index size) { return std::to_string(size); });
  std::string literal = itemsize(dtype) == 1 ? "{'descr': '|" : "{'descr': '<";
  literal += std::ranges::find(kTypes, dtype, &NumpyType::dtype)->code;
  literal +=
      "', 'fortran_order': False, 'shape': (" + sizes + (shape.size() == 1 ? ",), }" : "), }");
  const Index before = std::ssize(front) + 2;
  const auto length = static_cast<std::uint16_t>(
      round_up(before + std::ssize(literal) + 1, kDataAlignment) - before);
  literal.resize(length - 1, ' ');
  return front + std::string(bytes_in(length)) + literal + '\n';
}

}  // namespace nybble
