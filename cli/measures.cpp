#include "measures.h"

#include <sys/resource.h>

#include <fstream>

#include <nlohmann/json.hpp>

namespace nybble::cli {

TextSource existing_text(const std::string& path) {
  if (path == "-") return TextSource::file("/dev/stdin");
  std::error_code error;
  if (!std::filesystem::exists(std::filesystem::status(path, error))) {
    throw IoError(path + ": cannot open: " + error.message());
  }
  return TextSource::file(path);
}

std::int64_t peak_rss_bytes() {
  // On Linux, getrusage also counts the peak of the process that started this one.
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    constexpr std::string_view kPeak = "VmHWM:";
    if (line.starts_with(kPeak)) return std::stoll(line.substr(kPeak.size())) * 1024;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return usage.ru_maxrss;
#else
  return usage.ru_maxrss * 1024;
#endif
}

nlohmann::ordered_json to_json(const Evaluation& evaluation) {
  nlohmann::ordered_json result = {{"perplexity", evaluation.perplexity},
                                   {"perplexity_error", evaluation.perplexity_error},
                                   {"tokens", evaluation.tokens},
                                   {"windows", evaluation.windows},
                                   {"context", evaluation.context}};
  if (const std::optional<Agreement>& agreement = evaluation.agreement) {
    result.update({{"kl_divergence", agreement->kl_divergence},
                   {"kl_divergence_error", agreement->kl_divergence_error},
                   {"top1_agreement", agreement->top1_agreement},
                   {"reference_perplexity", agreement->reference_perplexity}});
  }
  return result;
}

}  // namespace nybble::cli
