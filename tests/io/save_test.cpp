#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "core/function_ref.h"
#include "io/atomic_folder.h"
#include "io/chart.h"
#include "io/failing_allocation.h"
#include "io/tensor_files.h"
#include "nybble/ops/creation.h"
#include "nybble/ops/shape.h"
#include "nybble/quantize.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

namespace fs = std::filesystem;

// Makes writes fail partway, as on a full disk.
class ScopedFileSizeLimit {
 public:
  explicit ScopedFileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{bytes, old_limit_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~ScopedFileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  rlimit old_limit_{};
  void (*old_handler_)(int);
};

// Runs `write` in a child process, which it must end with SIGKILL.
void expect_killed(FunctionRef<void()> write) {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    try {
      write();
    } catch (...) {
      _exit(2);
    }
    _exit(1);
  }
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
}

// Fails each allocation of `write` in turn. `check` learns whether it threw.
void with_each_allocation_failing(FunctionRef<void()> write, FunctionRef<void(bool)> check) {
  for (std::int64_t skipped = 0; !::testing::Test::HasFailure(); ++skipped) {
    SCOPED_TRACE(skipped);
    bool has_thrown = false;
    try {
      const FailingAllocation failing(skipped);
      write();
    } catch (const std::bad_alloc&) {
      has_thrown = true;
    }
    check(has_thrown);
    if (FailingAllocation::has_struck()) continue;
    EXPECT_GT(skipped, 0);
    break;
  }
}

class Save : public ::testing::TestWithParam<std::string> {
 protected:
  static void save_value(const fs::path& target, double value) {
    save(target, {{"x", filled({1}, value)}});
  }
  static float value_in(const fs::path& target) {
    return load(target).begin()->second.item<float>();
  }
  std::int64_t file_count() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }

  TempFolder folder;
  fs::path path = folder.path() / ("x." + GetParam());
};

TEST_P(Save, ReplacesAFileThatIsInUse) {
  save_value(path, 1);
  const TensorMap old = load(path);
  save(path, old);
  save_value(path, 2);
  EXPECT_EQ(old.at("x").item<float>(), 1);
  EXPECT_EQ(value_in(path), 2);
  EXPECT_EQ(file_count(), 1);
}

TEST_P(Save, LeavesTheOldFileIfItFails) {
  save_value(path, 1);
  const TensorMap large{{"x", zeros({100'000})}};
  const auto stop_at_the_end = [](const Progress& progress) {
    return progress.done < progress.total;
  };
  EXPECT_ERROR(save(path, large, {.progress = stop_at_the_end}), Cancelled, "Saving x.");
  const auto raise = [](const Progress& progress) {
    return progress.done == 0 ? true : throw std::logic_error("mine");
  };
  EXPECT_ERROR(save(path, large, {.progress = raise}), std::logic_error, "mine");
  const auto fill_the_disk = [&] {
    const ScopedFileSizeLimit limit(10'000);
    save(path, large);
  };
  EXPECT_ERROR(fill_the_disk(), IoError, path.string() + ": cannot write: File too large");
  EXPECT_ERROR(save(path, {{"x", Tensor()}}), ValueError, "'x' is undefined");
  EXPECT_ERROR(save(path, {{"\xFF", zeros({1})}}), FormatError, "has a name that is not UTF-8");
  EXPECT_ERROR(save(path, large, {.metadata = {{"k", "\xC3"}}}), FormatError, "'k' is not UTF-8");
  EXPECT_ERROR(save(path, large, {.metadata = {{"nybble.x", ""}}}), FormatError,
               "begins with 'nybble.'");
  EXPECT_EQ(value_in(path), 1);
  EXPECT_EQ(file_count(), 1);
}

TEST_P(Save, LeavesTheOldFileIfATensorFindsNoMemory) {
  save_value(path, 1);
  EXPECT_ERROR(save(path, {{"x", broadcast_to(zeros({1}), {1LL << 50})}}), MemoryError,
               "cannot allocate");
  EXPECT_EQ(value_in(path), 1);
  EXPECT_EQ(file_count(), 1);
}

TEST_P(Save, IsWholeOrUndoneWhicheverAllocationFails) {
  TensorMap tensors{{"x", zeros({2, 3})}};
  SaveOptions options;
  if (GetParam() != "npy") {
    tensors["a name too long for a short string"] = quantize(ones({2, 64}), "nvfp4");
    options.metadata["key"] = "value";
  }
  const std::string want = as_text(save_bytes(tensors, options, parse_file_type(GetParam())));
  folder.write(path.filename().string(), "old");
  with_each_allocation_failing([&] { save(path, tensors, options); },
                               [&](bool has_thrown) {
                                 EXPECT_EQ(read_bytes(path), has_thrown ? "old" : want);
                                 EXPECT_EQ(file_count(), 1);
                                 if (!has_thrown) folder.write(path.filename().string(), "old");
                               });
}

TEST_P(Save, LeavesTheOldFileIfItIsKilled) {
  save_value(path, 1);
  const TensorMap large{{"x", zeros({100'000})}};
  const auto die = [](const Progress& progress) {
    return progress.done == 0 || std::raise(SIGKILL) == 0;
  };
  expect_killed([&] { save(path, large, {.progress = die}); });
  EXPECT_EQ(value_in(path), 1);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
    if (entry.path() == path) continue;
    EXPECT_THAT(entry.path().filename().string(), ::testing::StartsWith(".nybble-"));
    EXPECT_ERROR(load(entry.path()), FormatError, "unknown kind of file");
  }
  save_value(path, 2);
  EXPECT_EQ(value_in(path), 2);
}

TEST_P(Save, RefusesATargetThatIsNotAFile) {
  EXPECT_ERROR(save_value(folder.path() / "none" / path.filename(), 1), IoError,
               "cannot create: No such file");
  fs::create_directory(path);
  EXPECT_ERROR(save_value(path, 1), IoError, "is a directory");
  fs::remove(path);
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_ERROR(save_value(path, 1), IoError, "is a pipe");
  fs::remove(path);
  fs::create_symlink(path, path);
  EXPECT_ERROR(save_value(path, 1), IoError, "symbolic links");
  EXPECT_EQ(file_count(), 1);
}

TEST_P(Save, WritesThroughALinkAndKeepsPermissions) {
  const fs::path target = folder.path() / "blob";
  fs::create_symlink("blob", path);
  save_value(path, 1);
  fs::permissions(target, fs::perms{0640});
  save_value(path, 2);
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(fs::status(target).permissions(), fs::perms{0640});
  EXPECT_EQ(value_in(path), 2);
}

TEST_P(Save, TakesTheLongestFileName) {
  const fs::path target =
      folder.path() / (std::string(254 - GetParam().size(), 'n') + "." + GetParam());
  save_value(target, 1);
  EXPECT_EQ(value_in(target), 1);
}

TEST_P(Save, CountsBytesUpToTheTotal) {
  std::vector<std::int64_t> counts;
  const auto record = [&](const Progress& progress) {
    EXPECT_EQ(progress.total, 10'000'000);
    counts.push_back(progress.done);
    return true;
  };
  save_bytes({{"x", zeros({2'500'000})}}, {.progress = record}, parse_file_type(GetParam()));
  EXPECT_THAT(counts, ::testing::ElementsAre(0, ::testing::Lt(10'000'000), 10'000'000));
}

INSTANTIATE_TEST_SUITE_P(Types, Save, ::testing::Values("safetensors", "GGUF", "Npz", "npy"),
                         [](const auto& test) { return test.param; });

class SaveFolder : public ::testing::Test {
 protected:
  SaveFolder() { replace_with("old"); }

  void replace_with(std::string_view contents) const {
    AtomicFolder out(path);
    out.write("model.safetensors", contents);
    out.write("config.json", contents);
    out.commit();
  }
  void expect_only(const std::string& contents) const {
    EXPECT_EQ(read_bytes(path / "model.safetensors"), contents);
    EXPECT_EQ(read_bytes(path / "config.json"), contents);
    EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
  }

  TempFolder folder;
  fs::path path = folder.path() / "model";
};

TEST_F(SaveFolder, LeavesTheOldOneOnAFullDisk) {
  const auto fill_the_disk = [&] {
    const ScopedFileSizeLimit limit(10'000);
    replace_with(std::string(20'000, 'x'));
  };
  EXPECT_ERROR(fill_the_disk(), IoError, "model/model.safetensors: cannot write: File too large");
  expect_only("old");
}

TEST_F(SaveFolder, IsWholeOrUndoneWhicheverAllocationFails) {
  with_each_allocation_failing([&] { replace_with("new"); },
                               [&](bool has_thrown) {
                                 expect_only(has_thrown ? "old" : "new");
                                 if (!has_thrown) replace_with("old");
                               });
}

TEST_F(SaveFolder, LeavesTheOldOneAndNoOtherModelIfItIsKilled) {
  expect_killed([&] {
    const AtomicFolder out(path);
    out.write("model.safetensors", "new");
    std::raise(SIGKILL);
  });
  EXPECT_EQ(read_bytes(path / "model.safetensors"), "old");
  EXPECT_ERROR(load(folder.path()), IoError, "did you mean " + path.string());
}

// Whatever another thread can see, a kill can leave.
TEST_F(SaveFolder, IsNeverMissing) {
  if (const TempFolder a, b; !exchange_folders(a.path(), b.path())) {
    GTEST_SKIP() << "this file system cannot swap folders";
  }
  std::atomic<bool> is_done = false;
  bool was_missing = false;
  std::thread watcher([&] {
    while (!is_done) was_missing |= access(path.c_str(), F_OK) != 0;
  });
  for (int i = 0; i < 30; ++i) EXPECT_NO_THROW(replace_with("new"));
  is_done = true;
  watcher.join();
  EXPECT_FALSE(was_missing);
  expect_only("new");
}

TEST(SaveChart, IsWholeOrAbsentWhicheverAllocationFails) {
  const Chart chart{.title = "title", .points = {{1, 2, "point"}}, .lines = {{"line", {{3, 4}}}}};
  const std::string want = to_svg(chart);
  std::string svg;
  with_each_allocation_failing(
      [&] { svg = to_svg(chart); },
      [&](bool has_thrown) { EXPECT_EQ(std::exchange(svg, ""), has_thrown ? "" : want); });
}

TEST(SaveErrors, ABadTensorHalfwayLeavesNothing) {
  const TempFolder folder;
  const Tensor nan = from_codes("mxfp4", {32}, zeros({16}, DType::kUInt8),
                                {.scales = filled({1}, 255, DType::kUInt8)});
  EXPECT_ERROR(save(folder.path() / "x.gguf", {{"a", zeros({9})}, {"b", nan}}), FormatError,
               "tensor 'b'");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST(SaveErrors, NameWhatIsRefused) {
  const TempFolder folder;
  EXPECT_ERROR(save(folder.path() / "x.pt", {}), FormatError, "x.pt: unknown kind of file");
  EXPECT_ERROR(parse_file_type("pt"), FormatError, "expected one of safetensors, gguf, npz, npy");
  EXPECT_ERROR(save_bytes({{"__metadata__", zeros({1})}}), FormatError, "rename it");
  EXPECT_ERROR(save_bytes({{std::string("a\0b", 3), zeros({1})}}, {}, FileType::kNpz), FormatError,
               "has a control character in it");
  EXPECT_ERROR(load_bytes({}), FormatError, "load_bytes: cut off");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace nybble::testing
