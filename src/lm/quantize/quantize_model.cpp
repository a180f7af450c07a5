#include "nybble/quantize_model.h"

#include <algorithm>
#include <cmath>

#include "core/ascii.h"
#include "core/message.h"
#include "io/file_error.h"
#include "io/file_type.h"
#include "io/gguf_split.h"
#include "lm/adapter_files.h"
#include "lm/export/containers.h"
#include "lm/export/model_writer.h"
#include "lm/load.h"
#include "lm/quantize/calibration.h"
#include "lm/quantize/memory_need.h"
#include "lm/quantize/merge.h"
#include "lm/quantize/plan.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

bool names_gguf(const fs::path& output) {
  if (output.empty()) throw ValueError("quantize_model: the output has no name");
  const std::optional<FileType> type = file_type_of(output);
  const std::string ending = to_lower(output.extension().string());
  if ((type && type != FileType::kGguf) || ending == ".bin" || ending == ".ggml") {
    reject_file(output, "one such file cannot hold a model; name a folder, or a .gguf file");
  }
  return type.has_value();
}

std::string short_name(std::string_view source) {
  const fs::path path = fs::path(source).lexically_normal();
  const fs::path name = (path.has_filename() ? path : path.parent_path()).filename();
  return (file_type_of(name) ? name.stem() : name).string();
}

// Any part of a split model counts, as does a folder that the model's links lead into.
bool holds_model(const fs::path& output, const fs::path& model) {
  std::error_code error;
  std::vector<std::string> places = gguf_parts(model.native());
  for (fs::directory_iterator entry(model, error), end; entry != end; entry.increment(error)) {
    places.push_back(fs::canonical(entry->path(), error).parent_path().native());
  }
  return std::ranges::any_of(
      places, [&](const std::string& place) { return fs::equivalent(output, place, error); });
}

std::unique_ptr<ModelWriter> writer_for(const fs::path& output, const Outline& model,
                                        const std::string& format, const WriterOptions& options) {
  if (holds_model(output, model.path)) {
    throw IoError(message(output.string(), ": is the model itself; choose another name"));
  }
  if (!names_gguf(output)) return folder_model_writer(output, model, options);
  if (const auto reason = format.empty() ? std::nullopt : why_not_gguf(model, format)) {
    reject_file(output, *reason, "; name a folder, which holds any format");
  }
  return gguf_model_writer(output, model, options);
}

Plan plan_within(const Outline& model, double bits, std::vector<Window>& windows,
                 const QuantizeModelOptions& options, const NoticeCallback& notice) {
  Plan::check_budget(model, bits);
  const double bytes = std::min(bits, 32.0) * static_cast<double>(model.info.parameters) / 8;
  notice(memory_notice(model, windows, std::llround(bytes), /*has_budget=*/true));
  if (windows.empty()) {
    notice("With no calibration text, the model writes its own");
    windows = written_windows(model, options.rounding.seed, options.progress);
  }
  return {model, bits, windows, options.rounding, options.progress};
}

}  // namespace

QuantizedModelInfo quantize_model(std::string_view source, const fs::path& output,
                                  const QuantizeModelOptions& options) {
  if (options.format.has_value() == options.bits.has_value()) {
    throw ValueError("quantize_model: expected either a format or a budget of bits");
  }
  const std::string format = options.format ? parse_model_format(*options.format) : "";
  const bool is_gguf = names_gguf(output);
  if (!options.overwrite) check_vacant(output);

  QuantizedModelInfo result;
  const NoticeCallback notice = [&](std::string_view line) {
    result.notices.emplace_back(line);
    if (options.on_notice) options.on_notice(line);
  };
  const RoundingOptions& rounding = options.rounding;
  if (options.adapter) check_adapter_settings(*options.adapter);
  Outline model(fetch_supported(source, options.progress), rounding.device);
  const std::unique_ptr<ModelWriter> writer =
      writer_for(output, model, format, {short_name(source), options.overwrite, notice});
  const bool quantizes = options.bits || std::holds_alternative<Format>(main_type(format));
  if (quantizes) warn_if_quantized(model, notice);
  std::optional<Merge> merge;
  if (options.adapter) merge.emplace(model, *options.adapter);

  std::vector<Window> windows;
  if (quantizes) {
    windows = calibration_windows(model, rounding, notice);
  } else if (rounding.calibrate) {
    notice(message("Warning: ", format, " is never calibrated, so the text is not read"));
  }
  Plan plan = options.bits ? plan_within(model, *options.bits, windows, options, notice)
                           : Plan(model, mix_for(format, model, is_gguf, rounding.pure), notice);
  if (merge) plan.on_rounded = std::bind_front(&Merge::note, &*merge);
  if (!windows.empty()) {
    if (!options.bits) notice(memory_notice(model, windows, plan.bytes(), /*has_budget=*/false));
    Plan::calibrate({&plan, 1}, windows, options.progress);
  }

  const ModelContents contents{
      .label = format,
      .type_of = [&](const StoredWeight& weight) { return plan.type_of(weight); },
      .make = [&](const StoredWeight& weight) { return plan.take(weight, rounding.search); }};
  result.bytes = writer->write(contents, options.progress);
  if (merge) result.adapter_survival = merge->survival();
  if (constexpr double kEnough = 0.9; merge && merge->survival() < kEnough) {
    notice(message(
        "Warning: rounding left only ", std::lround(100 * std::max(0.0, merge->survival())),
        "% of the adapter's effect. Keep the adapter apart, or merge it into a wider format"));
  }
  result.bits_per_weight = plan.bits_per_weight();
  for (const StoredWeight& weight : model.weights) result.tensors.push_back(plan.describe(weight));
  return result;
}

}  // namespace nybble
