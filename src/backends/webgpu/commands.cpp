#include "backends/webgpu/commands.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/message.h"

namespace nybble::webgpu {
namespace {

// Each dispatch's parameters start at a multiple of this, so a batch holds up to 128 of them: few
// enough that the device starts on a forward pass while the host is still describing it.
constexpr Index kParamsAlignment = 256;
constexpr Index kParamsBytes = 128 * kParamsAlignment;
// What the driver holds on the way to the device, and on the way back.
constexpr Index kStagingBytes = Index{16} << 20;
// The driver keeps a buffer for each write until it is submitted, so a small one counts as this.
constexpr Index kLeastStagedBytes = kStagingBytes / 1024;
// A driver resets a GPU whose submission runs for seconds, so large kernels do not share one.
constexpr Index kMostWorkgroups = Index{1} << 16;
constexpr std::size_t kMostInFlight = 8;

}  // namespace

Commands::Commands(Connection& connection, bool is_inline)
    : connection_(&connection),
      most_in_flight_(is_inline ? 0 : kMostInFlight),
      params_buffer_(connection.create_buffer(kParamsBytes,
                                              WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)),
      readback_buffer_(connection.create_buffer(
          kStagingBytes, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst)) {
  // A kernel that is in the batch must get its parameters, so adding them may not fail.
  params_.reserve(kParamsBytes / 4);
}

WGPUCommandEncoder Commands::encoder() {
  if (!encoder_) encoder_.reset(wgpu().DeviceCreateCommandEncoder(connection_->device(), nullptr));
  connection_->check_or_lose("starting a batch");
  return encoder_.get();
}

void Commands::end_pass() {
  if (!pass_) return;
  wgpu().ComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Commands::dispatch(const Pipeline& pipeline, std::span<const Binding> bindings,
                        std::span<const std::uint32_t> params, Grid grid) {
  const auto size = static_cast<std::size_t>(round_up(4 * std::ssize(params), kParamsAlignment));
  if (4 * params_.size() + size > kParamsBytes) submit();

  std::vector<WGPUBindGroupEntry> entries;
  entries.reserve(bindings.size() + 1);
  entries.push_back({.buffer = params_buffer_.get(), .offset = 4 * params_.size(), .size = size});
  for (const Binding& binding : bindings) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .buffer = binding.page->buffer.get(),
                       .size = WGPU_WHOLE_SIZE});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  const Owned<WGPUBindGroup> group(
      wgpu().DeviceCreateBindGroup(connection_->device(), &descriptor));
  connection_->check("binding a kernel's operands");

  if (!pass_) pass_.reset(wgpu().CommandEncoderBeginComputePass(encoder(), nullptr));
  wgpu().ComputePassEncoderSetPipeline(pass_.get(), pipeline.pipeline.get());
  wgpu().ComputePassEncoderSetBindGroup(pass_.get(), 0, group.get(), 0, nullptr);
  wgpu().ComputePassEncoderDispatchWorkgroups(pass_.get(), grid.width, grid.height, 1);
  connection_->check_or_lose("adding a kernel to a batch");

  const std::size_t end = params_.size() + size / 4;
  params_.insert(params_.end(), params.begin(), params.end());
  params_.resize(end);
  for (const Binding& binding : bindings) binding.page->last_batch = open_batch_;
  ++counts_.dispatches;
  workgroups_ += Index{grid.width} * grid.height;
  if (workgroups_ >= kMostWorkgroups) submit();
}

// The queue makes these writes before the batch that is submitted next.
void Commands::stage(WGPUBuffer buffer, Index offset, std::span<const std::byte> bytes) {
  wgpu().QueueWriteBuffer(connection_->queue(), buffer, static_cast<std::uint64_t>(offset),
                          bytes.data(), bytes.size());
  staged_bytes_ += std::max<Index>(std::ssize(bytes), kLeastStagedBytes);
}

void Commands::write(Page& page, Index offset, std::span<const std::byte> bytes) {
  if (is_pending(page)) submit();
  while (!bytes.empty()) {
    std::array<std::byte, 4> last_word{};
    std::span piece = bytes.first(std::min<std::size_t>(bytes.size() / 4 * 4, kStagingBytes));
    if (piece.empty()) {
      std::ranges::copy(bytes, last_word.begin());
      piece = last_word;
    }
    stage(page.buffer.get(), offset, piece);
    connection_->check("uploading");
    offset += std::ssize(piece);
    bytes = bytes.subspan(std::min(piece.size(), bytes.size()));
    if (staged_bytes_ >= kStagingBytes) submit();
  }
}

void Commands::read(Page& page, Index offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const auto size = std::min<Index>(std::ssize(bytes), kStagingBytes - offset % 4);
    read_piece(page, offset, bytes.first(static_cast<std::size_t>(size)));
    offset += size;
    bytes = bytes.subspan(static_cast<std::size_t>(size));
  }
}

void Commands::read_piece(Page& page, Index offset, std::span<std::byte> bytes) {
  const Index lead = offset % 4;
  const auto size = static_cast<std::size_t>(round_up(lead + std::ssize(bytes), 4));
  WGPUBuffer readback = readback_buffer_.get();
  end_pass();
  wgpu().CommandEncoderCopyBufferToBuffer(
      encoder(), page.buffer.get(), static_cast<std::uint64_t>(offset - lead), readback, 0, size);
  submit();

  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView text, void* connection,
                            void*) {
    if (status != WGPUMapAsyncStatus_Success)
      static_cast<Connection*>(connection)->lose(message("reading failed: ", text_of(text)));
  };
  wgpu().BufferMapAsync(readback, WGPUMapMode_Read, 0, size,
                        {nullptr, WGPUCallbackMode_AllowSpontaneous, on_mapped, connection_});
  connection_->check_or_lose("reading");
  wgpu().DevicePoll(connection_->device(), /*wait=*/1, nullptr);
  in_flight_.clear();
  connection_->check_or_lose("reading");

  const void* mapped = wgpu().BufferGetConstMappedRange(readback, 0, size);
  std::memcpy(bytes.data(), static_cast<const std::byte*>(mapped) + lead, bytes.size());
  wgpu().BufferUnmap(readback);
  counts_.bytes_read += std::ssize(bytes);
}

void Commands::submit() {
  if (!has_work()) return;
  end_pass();
  if (!params_.empty()) stage(params_buffer_.get(), 0, std::as_bytes(std::span(params_)));
  const Owned<WGPUCommandBuffer> batch(wgpu().CommandEncoderFinish(encoder(), nullptr));
  encoder_.reset();
  params_.clear();
  staged_bytes_ = 0;
  workgroups_ = 0;
  connection_->check_or_lose("finishing a batch");

  WGPUCommandBuffer handle = batch.get();
  in_flight_.push_back(wgpu().QueueSubmitForIndex(connection_->queue(), 1, &handle));
  ++open_batch_;
  ++counts_.submissions;
  if (in_flight_.size() > most_in_flight_) wait_for_oldest();
}

void Commands::wait_for_oldest() {
  connection_->check("waiting");
  wgpu().DevicePoll(connection_->device(), /*wait=*/1, &in_flight_.front());
  in_flight_.pop_front();
}

bool Commands::reach(std::uint64_t mark, bool wait) {
  if (mark == open_batch_) submit();
  const auto is_reached = [&] { return mark + in_flight_.size() < open_batch_; };
  while (wait && !is_reached()) wait_for_oldest();
  if (!is_reached() && wgpu().DevicePoll(connection_->device(), /*wait=*/0, nullptr) != 0)
    in_flight_.clear();
  return is_reached();
}

}  // namespace nybble::webgpu
