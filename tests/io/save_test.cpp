#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "io/tensor_files.h"
#include "nybble/ops/creation.h"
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
               "has NUL in it");
  EXPECT_ERROR(load_bytes({}), FormatError, "load_bytes: cut off");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace nybble::testing
