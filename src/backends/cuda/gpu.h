#pragma once

#include <unistd.h>

#include <deque>
#include <mutex>

#include "backends/backend.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/staging.h"

namespace nybble::cuda {

/// One GPU. All its work goes to one stream, which is made at the first use.
class Gpu final : public Backend {
 public:
  /// Gives the calling thread the GPU, and makes its stream the current one. Other libraries get
  /// their own choice of card back afterwards.
  class Use {
   public:
    /// @throws DeviceError in the child of a fork.
    explicit Use(Gpu& gpu);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    std::unique_lock<std::recursive_mutex> lock_;
    int card_before_;
    driver::Stream* stream_before_;
  };

  explicit Gpu(driver::Card card);

  std::string_view name() const override { return name_; }
  std::string description() const override;
  bool is_software() const override { return card_.is_emulated; }
  bool holds(DType dtype) const override { return !is_complex(dtype); }

  std::shared_ptr<Buffer> allocate(Index bytes) override;
  std::shared_ptr<Buffer> borrow(void* address, std::function<void()> deleter) override;
  std::byte* address(const Buffer& buffer) const override;

  bool decodes(const FormatSpec& format) const override;
  Index packed_bytes(const Array& matrix) const override;
  bool has_integer_product(const Array& weight) const override;
  bool multiplies_stored(const Array& x, const Array& weight) const override;
  bool quantizes_both_ways() const override { return true; }
  bool supports(const Primitive& primitive, DType dtype) const override;
  void run(const Primitive& primitive, Arrays inputs, Arrays outputs) override;

  std::uint64_t mark() override;
  bool reach(std::uint64_t mark, bool wait) override;

 private:
  struct Memory;

  void transfer(const Array& from, const Array& to);

  driver::Card card_;
  std::string name_;
  pid_t owner_ = getpid();

  std::recursive_mutex mutex_;
  driver::Stream* stream_ = nullptr;
  bool has_fp8_ = false;  // Known once there is a stream.
  std::optional<Staging> staging_;
  std::deque<std::shared_ptr<driver::Event>> marks_;  // Those that may not have passed.
  std::uint64_t first_mark_ = 1;
};

}  // namespace nybble::cuda
