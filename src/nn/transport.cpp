#include "nn/transport.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "core/message.h"
#include "nybble/error.h"

#ifdef NYBBLE_MPI
#include <mpi.h>
#endif

namespace nybble::distributed::transport {
namespace {

// Starting MPI takes a good part of a second, so a lone process does without.
bool was_launched() {
  constexpr const char* kSigns[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"};
  return std::ranges::any_of(kSigns, [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

#ifdef NYBBLE_MPI

namespace {

// MPI counts in int.
constexpr std::size_t kMostBytes = std::size_t{1} << 30;

void check(int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw DeviceError(message("MPI: ", std::string_view(text, length)));
}

// Finalizing waits for every rank. One that fails must just leave, so that mpirun ends the others.
void leave(int status, void* /*unused*/) {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (status == 0 && is_finalized == 0) MPI_Finalize();
}

struct Job {
  Job() {
    int is_initialized = 0;
    MPI_Initialized(&is_initialized);
    if (is_initialized == 0) {
      if (!was_launched()) return;
      int provided = 0;
      check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
#ifdef __GLIBC__
      on_exit(leave, nullptr);
#else
      std::atexit([] { leave(0, nullptr); });
#endif
    }
    // A communicator of its own keeps these messages apart from the program's.
    check(MPI_Comm_dup(MPI_COMM_WORLD, &all));
    check(MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN));
    check(MPI_Comm_rank(all, &ranks.own));
    check(MPI_Comm_size(all, &ranks.count));
    MPI_Comm neighbours = MPI_COMM_NULL;
    check(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours));
    check(MPI_Comm_size(neighbours, &ranks.on_this_machine));
    check(MPI_Comm_free(&neighbours));
  }

  MPI_Comm all = MPI_COMM_NULL;
  Ranks ranks;
  std::mutex mutex;
};

Job& job() {
  static Job instance;
  return instance;
}

template <class Send>
void in_pieces(std::span<std::byte> bytes, const Send& send) {
  const std::scoped_lock lock(job().mutex);
  while (!bytes.empty()) {
    const std::size_t count = std::min(bytes.size(), kMostBytes);
    check(send(bytes.data(), static_cast<int>(count)));
    bytes = bytes.subspan(count);
  }
}

}  // namespace

const Ranks& ranks() { return job().ranks; }

void reduce(std::span<std::byte> values, DType dtype, bool takes_largest) {
  MPI_Datatype floats = dtype == DType::kFloat32 ? MPI_FLOAT : MPI_DOUBLE;
  in_pieces(values, [&](void* data, int bytes) {
    return MPI_Allreduce(MPI_IN_PLACE, data, bytes / static_cast<int>(itemsize(dtype)),
                         dtype == DType::kInt64 ? MPI_INT64_T : floats,
                         takes_largest ? MPI_MAX : MPI_SUM, job().all);
  });
}

void broadcast(std::span<std::byte> bytes, int root) {
  in_pieces(bytes, [&](void* data, int count) {
    return MPI_Bcast(data, count, MPI_BYTE, root, job().all);
  });
}

void gather(std::span<std::byte> all) {
  const std::scoped_lock lock(job().mutex);
  check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(),
                      static_cast<int>(all.size() / ranks().count), MPI_BYTE, job().all));
}

#else

const Ranks& ranks() {
  if (was_launched()) {
    throw DeviceError("this nybble was built without MPI; install Open MPI and build it again");
  }
  static constexpr Ranks kAlone;
  return kAlone;
}

void reduce(std::span<std::byte> /*values*/, DType /*dtype*/, bool /*takes_largest*/) {}
void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) {}
void gather(std::span<std::byte> /*all*/) {}

#endif

}  // namespace nybble::distributed::transport
