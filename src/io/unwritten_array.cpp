#include "io/unwritten_array.h"

#include <utility>

#include "core/progress.h"
#include "nybble/ops/shape.h"

namespace nybble {

SaveProgress::SaveProgress(const Output& out, ProgressCallback callback, Index total)
    : task_("Saving " + out.path().filename().string()),
      callback_(std::move(callback)),
      total_(total) {
  advance(0);
}

void SaveProgress::advance(Index bytes) {
  done_ += bytes;
  report(callback_, {task_, done_, total_, Progress::Unit::kBytes});
}

HostBytes::HostBytes(const Tensor& tensor) : tensor_(contiguous(tensor.detach().to(Device()))) {}

std::string_view HostBytes::view() const {
  return {static_cast<const char*>(tensor_.data()),
          static_cast<std::size_t>(tensor_.size() * itemsize(tensor_.dtype()))};
}

void write_elements(Output& out, const Tensor& tensor, SaveProgress& progress) {
  const HostBytes bytes(tensor);
  for (std::string_view rest = bytes.view(); !rest.empty();) {
    const std::string_view piece = rest.substr(0, SaveProgress::kStep);
    out.write(piece);
    progress.advance(std::ssize(piece));
    rest.remove_prefix(piece.size());
  }
}

}  // namespace nybble
