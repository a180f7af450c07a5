// Files of tensors.

#include "binder.h"
#include "callbacks.h"
#include "tensor_dict.h"

namespace nybble::python {

struct Buffer;
struct TextDict;
NYBBLE_TYPE_NAME(Buffer, "nybble._typing.Buffer");
NYBBLE_TYPE_NAME(TextDict, "dict[str, str]");
NYBBLE_TYPE_NAME(FileInfo, "nybble._records.FileInfo");

namespace {

using Path = std::filesystem::path;
using python::as_dict;

Py<TextDict> as_dict(const Metadata& metadata) {
  nb::dict dict;
  for (const auto& [key, text] : metadata) dict[lenient_text(key)] = lenient_text(text);
  return {dict};
}

nb::object as_record(const TensorInfo& info) {
  const nb::object dtype =
      info.dtype ? from_package("_dtypes", "DType")(name(*info.dtype)) : nb::none();
  const auto format = info.format ? Maybe<std::string_view>(info.format->name()) : std::nullopt;
  return from_package("_records", "TensorInfo")(lenient_text(info.name), to_tuple(info.shape),
                                                dtype, format, lenient_text(info.type), info.bytes);
}

void save_file(const Py<Path>& destination, const Py<TensorMap>& given,
               const Py<Maybe<Metadata>>& metadata, const Py<ProgressCallback>& progress) {
  Call call("save");
  const Path path = call(destination);
  const TensorMap tensors = call(given);
  const SaveOptions options{call(metadata).value_or(Metadata()), listener(call, progress)};
  call.run_long([&] { save(path, tensors, options); });
}

nb::bytes save_contents(const Py<TensorMap>& given, const Py<Maybe<Metadata>>& metadata,
                        const Py<FileType>& kind, const Py<ProgressCallback>& progress) {
  Call call("save_bytes");
  const TensorMap tensors = call(given);
  const SaveOptions options{call(metadata).value_or(Metadata()), listener(call, progress)};
  const FileType type = call(kind);
  const std::vector<std::byte> bytes = call.run([&] { return save_bytes(tensors, options, type); });
  return nb::bytes(bytes.data(), bytes.size());
}

Py<TensorDict> load_contents(const Py<Buffer>& data) {
  const Call call("load_bytes");
  if (PyObject_CheckBuffer(data.object.ptr()) == 0) call.reject(data.object, "bytes");
  // Any other buffer is copied, since another thread could change it while it is read.
  const nb::bytes bytes(data.object);
  const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
  return as_dict(call.run_long([&] { return load_bytes(view); }));
}

Py<FileInfo> describe(const Py<Path>& path) {
  const FileInfo info = adapt("inspect", inspect)(path);
  nb::list tensors;
  for (const TensorInfo& entry : info.tensors) tensors.append(as_record(entry));
  return {from_package("_records", "FileInfo")(tensors, as_dict(info.metadata).object)};
}

}  // namespace

void bind_files(Binder& bind) {
  const auto metadata = "metadata"_a = nb::none();
  const auto progress = "progress"_a = nb::none();
  bind.module
      .def("save", save_file,
           "Writes tensors or arrays, by name, as the type of file that `path` ends in.\n\n"
           ".safetensors and .npz hold any tensor, .gguf ggml's types, and .npy one plain array. "
           "The file appears whole or not at all.",
           "path"_a, "tensors"_a, metadata, nb::kw_only(), progress)
      .def(
          "load", [](const Py<Path>& path) { return as_dict(adapt("load", load)(path)); },
          "The tensors of a file, a sharded checkpoint or a Hugging Face folder, by name. "
          "Quantized ones stay quantized.\n\n"
          "They are read-only, and where they can be, views of the mapped file.",
          "path"_a)
      .def("save_bytes", save_contents,
           "The contents of the file that `save` would write, with `type` as its extension.",
           "tensors"_a, metadata, "type"_a = "safetensors", nb::kw_only(), progress)
      .def("load_bytes", load_contents,
           "Writable copies of the tensors in a file's contents, by name.", "data"_a)
      .def("inspect", describe,
           "Lists what `load` would find, and the metadata, without reading the tensors' data.",
           "path"_a)
      .def(
          "load_metadata",
          [](const Py<Path>& path) { return as_dict(adapt("load_metadata", load_metadata)(path)); },
          "A file's text by key. GGUF values other than strings are given as JSON.", "path"_a);
}

}  // namespace nybble::python
