#include "core/processor.h"

#include <sched.h>

#include <climits>
#include <set>
#include <thread>

#include "backends/cpu/kernels.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/targets.h"

namespace nybble::testing {
namespace {

// P-29 (a)
TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestors) {
  const struct {
    const char* why;
    const char* groups;
    std::vector<std::pair<std::string, std::string>> files;
    std::optional<int> want;
  } kCases[] = {
      {"version 2, in a container", "0::/", {{"cpu.max", "200000 100000"}}, 2},
      {"rounded up", "0::/", {{"cpu.max", "10000 100000"}}, 1},
      {"more than an int holds", "0::/", {{"cpu.max", "4294967296000 1000"}}, INT_MAX},
      {"no limit", "0::/", {{"cpu.max", "max 100000"}}, {}},
      {"an ancestor's",
       "0::/a/b",
       {{"a/b/cpu.max", "800000 100000"}, {"a/cpu.max", "150000 50000"}},
       3},
      {"another group's", "0::/a", {{"b/cpu.max", "100000 100000"}}, {}},
      {"version 1, where the host's path is not mounted",
       "5:cpuset:/x\n4:cpu,cpuacct:/docker/abc\n0::/",
       {{"cpu/cpu.cfs_quota_us", "200000"}, {"cpu/cpu.cfs_period_us", "100000"}},
       2},
      {"version 1 without a limit",
       "4:cpu:/",
       {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}},
       {}},
      {"nonsense", "nonsense\n0::/", {{"cpu.max", "100000 0"}}, {}},
  };
  for (const auto& c : kCases) {
    const TempFolder root;
    root.write("proc/self/cgroup", std::string(c.groups) + "\n");
    for (const auto& [name, text] : c.files) root.write("sys/fs/cgroup/" + name, text + "\n");
    EXPECT_EQ(cpu_quota(root.path()), c.want) << c.why;
  }
  EXPECT_EQ(cpu_quota(TempFolder().path()), std::nullopt);
}

#ifdef __linux__
// P-29 (a)
TEST(UsableCores, RespectAffinity) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  }).join();
}
#endif

TEST(IsaChoice, IsTheBestUnlessOneIsNamed) {
  EXPECT_EQ(choose_isa(""), supported_isas().back());
  EXPECT_EQ(choose_isa(" Portable "), Isa::kPortable);
  for (const Isa isa : supported_isas()) EXPECT_EQ(choose_isa(name(isa)), isa);
  EXPECT_ERROR(choose_isa("mmx"), DeviceError, "'mmx'; this processor runs portable");
}

TEST(IsaChoice, SwitchesTheKernels) {
  std::set<const cpu::Kernels*> tables;
  for (const Isa isa : supported_isas()) {
    const ScopedTarget use({Device(), isa});
    EXPECT_THAT(Device().description(), ::testing::HasSubstr(std::string(name(isa))));
    tables.insert(&cpu::kernels());
  }
  EXPECT_EQ(tables.size(), supported_isas().size());
}

}  // namespace
}  // namespace nybble::testing
