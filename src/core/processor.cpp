#include "core/processor.h"

#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sched.h>
#endif

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <set>
#include <sstream>
#include <thread>

#include "core/ascii.h"
#include "core/integers.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

std::string first_line(const fs::path& path) {
  std::ifstream in(path);
  std::string line;
  std::getline(in, line);
  return line;
}

// The limit that one group's folder sets, in version 2's file or version 1's two.
std::optional<int> group_quota(const fs::path& group) {
  std::string text = first_line(group / "cpu.max");
  if (text.empty()) {
    text = first_line(group / "cpu.cfs_quota_us") + " " + first_line(group / "cpu.cfs_period_us");
  }
  Index quota = 0;
  Index period = 0;
  std::istringstream(text) >> quota >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(
      std::min<Index>(ceil_div(quota, period), std::numeric_limits<int>::max()));
}

// The cores in this thread's affinity mask, or 0 if the system does not say.
int physical_cores() {
#ifdef __APPLE__
  int cores = 0;
  std::size_t size = sizeof cores;
  sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, nullptr, 0);
  return cores;
#else
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 0;
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) == 0) continue;
    const std::string folder = "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
    const std::string siblings = first_line(folder + "/topology/thread_siblings_list");
    cores.insert(siblings.empty() ? folder : siblings);
  }
  // A virtual machine with one core's two threads still gains from the second.
  return std::max(static_cast<int>(cores.size()), std::min(CPU_COUNT(&allowed), 2));
#endif
}

}  // namespace

std::string processor_name() {
#ifdef __APPLE__
  std::array<char, 128> brand{};
  std::size_t size = brand.size() - 1;
  if (sysctlbyname("machdep.cpu.brand_string", brand.data(), &size, nullptr, 0) == 0) {
    return brand.data();
  }
#else
  std::ifstream in("/proc/cpuinfo");
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
#endif
  return "CPU";
}

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!has_cpu && !controllers.empty()) continue;

    // Any ancestor may set the limit, and a container sees its own group at the mount's top.
    const fs::path mount = root / "sys/fs/cgroup" / (has_cpu ? "cpu" : "");
    fs::path group = fs::path(line.substr(second + 1)).relative_path();
    for (bool top = false; !top; group = group.parent_path()) {
      top = group.empty();
      if (const auto quota = group_quota(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
}

int usable_cores() {
  int cores = physical_cores();
  if (cores == 0) cores = static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, cpu_quota().value_or(cores)));
}

}  // namespace nybble
