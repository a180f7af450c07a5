#include "graph/blueprint.h"

#include <algorithm>
#include <unordered_set>

#include "core/message.h"

namespace nybble {
namespace {

void lay_out_afresh(Array& part) {
  part.offset = 0;
  part.strides = row_major_strides(part.shape);
}

// Each part as a plain array: codes and packed values are bytes.
std::vector<Pattern> plain_parts(const Program& program, const Pattern& pattern) {
  std::vector<Pattern> parts;
  for_each_part(pattern.layout, [&](const Array& part) {
    const BlockId block = pattern.blocks[parts.size()];
    const Array bytes{.offset = part.offset,
                      .shape = {program.blocks[block].backend->stored_bytes(part)},
                      .strides = {1},
                      .dtype = DType::kUInt8};
    parts.push_back({part.is_plain() ? part : bytes, {block}});
  });
  return parts;
}

bool has_same_encoding(const Array& a, const Array& b) {
  if (a.packed != b.packed) return false;
  if (!a.quantized || !b.quantized) return !a.quantized && !b.quantized;
  return *a.encoding() == *b.encoding() &&
         a.quantized->columnwise.has_value() == b.quantized->columnwise.has_value();
}

}  // namespace

std::string type_text(const Array& array) {
  const std::string_view type =
      array.quantized ? array.encoding()->format->name : name(array.dtype);
  return message(array.packed ? "packed " : "", type, array.shape);
}

void check_like(FunctionRef<std::string()> subject, const Array& found, const Array& expected,
                const Backend& backend) {
  if (found.shape != expected.shape) {
    throw ShapeError(message(subject(), " has shape ", found.shape, "; expected ", expected.shape));
  }
  if (found.dtype != expected.dtype) {
    throw DTypeError(message(subject(), " is ", found.dtype, "; expected ", expected.dtype));
  }
  if (!has_same_encoding(found, expected)) {
    throw FormatError(message(subject(), " is ", type_text(found), "; expected ",
                              type_text(expected),
                              expected.quantized ? ", quantized with the same options" : ""));
  }
  if (found.buffer->backend != &backend) {
    throw DeviceError(message(subject(), " is on ", found.buffer->backend->name(), "; expected ",
                              backend.name()));
  }
}

Tensor make_symbol(Capture& capture, const Array& example) {
  return wrap(with_changed_parts(example, [&](Array& part) {
    Backend& backend = *part.buffer->backend;
    lay_out_afresh(part);
    part.buffer = capture.add_placeholder(backend, backend.stored_bytes(part));
    capture.program().blocks.back().kind = Block::Kind::kInput;
  }));
}

void add_copy(Program& program, const Pattern& from, const Pattern& to, bool defines) {
  const std::vector<Pattern> sources = plain_parts(program, from);
  const std::vector<Pattern> targets = plain_parts(program, to);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    program.steps.push_back({.op = "copy",
                             .primitive = primitive::Copy{},
                             .inputs = {sources[i]},
                             .outputs = {targets[i]},
                             .written = targets[i].blocks,
                             .defines = defines});
  }
}

void Blueprint::add_output(std::string name, const Pattern& value, const Tensor& source) {
  Backend& backend = source.device().backend();
  Port& port =
      outputs.emplace_back(Port{.name = std::move(name), .is_tracked = source.requires_grad()});
  port.pattern.layout = with_changed_parts(value.layout, [&](Array& part) {
    lay_out_afresh(part);
    port.pattern.blocks.push_back(
        program.add({Block::Kind::kOutput, &backend, backend.stored_bytes(part)}));
  });
  add_copy(program, value, port.pattern, /*defines=*/false);
}

void Blueprint::find_variables(Tensors results, Tensors arguments, std::uint64_t limit) {
  std::unordered_set<const Node*> seen;
  std::vector<std::shared_ptr<Node>> pending;
  const auto reach = [&](const Edge& edge) {
    if (edge.node && seen.insert(edge.node.get()).second) pending.push_back(edge.node);
  };
  for (const Tensor& result : results) reach(result.impl().edge);
  bool reaches_outside = false;
  while (!pending.empty()) {
    const std::shared_ptr<Node> node = std::move(pending.back());
    pending.pop_back();
    for (std::size_t i = 0; i < node->input_count; ++i) reach(node->slots[i].edge);
    if (!node->is_variable() || node->serial >= limit) continue;
    reaches_outside = true;
    const auto is_its_node = [&](const Tensor& x) { return x.impl().edge.node == node; };
    if (std::ranges::none_of(arguments, is_its_node)) variables.push_back(node);
  }
  for (Port& port : outputs) port.is_tracked = port.is_tracked && reaches_outside;
}

}  // namespace nybble
