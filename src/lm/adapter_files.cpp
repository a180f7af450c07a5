#include "lm/adapter_files.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "io/atomic_file.h"
#include "io/file_error.h"
#include "io/mapped_file.h"
#include "io/safetensors_writer.h"
#include "lm/layouts/settings.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;
using layouts::Settings;

constexpr std::string_view kAdapterSettingsFile = "adapter_config.json";
constexpr std::string_view kSampleKey = "base_embedding_sample";

std::string_view without_weight(std::string_view name) { return name.substr(0, name.rfind('.')); }

// The module's path in transformers, where GPT-2's always has a prefix.
std::string module_path(std::string_view name) {
  return message(name.starts_with("h.") ? "transformer." : "", without_weight(name));
}

std::string tensor_name(std::string_view name, char factor) {
  return message("base_model.model.", module_path(name), ".lora_", factor, ".weight");
}

[[noreturn]] void reject_base(const fs::path& folder, const Settings& settings,
                              std::string_view cause) {
  const std::string name = settings.text("base_model_name_or_path", "");
  reject_file(folder, "this adapter is for another model",
              name.empty() ? "" : message(" (", printable(name), ")"), ": ", cause);
}

// Values that tell one model from another of the same sizes. Quantizing barely moves them.
Tensor embedding_sample(const AdapterBase& base) {
  constexpr Index kSide = 16;
  const Network::Sizes& sizes = base.network.sizes();
  const Index count = std::min(kSide, sizes.context);
  std::vector<Index> ids(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i)
    ids[i] = (i + 1) * std::min<Index>(sizes.vocabulary, 4096) / (count + 1);
  Pass pass = base.network.pass(0, count, base.device);
  pass.interceptor = base.interceptor;
  const Tensor rows = base.network.embed(pass, tensor(ids, Shape{1, count}).to(base.device));
  return flatten(slice(rows, 2, 0, std::min(kSide, rows.shape(2)))).to(Device());
}

bool is_like(const std::string& noted, const Tensor& sample) {
  constexpr double kLeastCosine = 0.8;
  constexpr std::size_t kLongestNote = 64 << 10;
  if (noted.size() > kLongestNote) return false;
  const Json list = Json::parse(noted, nullptr, /*allow_exceptions=*/false);
  if (!list.is_array() || std::ssize(list) != sample.size() ||
      !std::ranges::all_of(list, &Json::is_number)) {
    return false;
  }
  const Tensor other = tensor(list.get<std::vector<float>>());
  const auto dot = [](const Tensor& a, const Tensor& b) { return sum(a * b).item<double>(); };
  return dot(sample, other) >= kLeastCosine * std::sqrt(dot(sample, sample) * dot(other, other));
}

Settings read_settings(const fs::path& folder) {
  if (folder.empty()) throw ValueError("the adapter's folder has no name");
  if (std::error_code ignored; fs::is_regular_file(folder, ignored)) {
    reject_file(folder, "this is only part of an adapter; name its folder");
  }
  const fs::path path = folder / kAdapterSettingsFile;
  const Json object = read_json_object(path);
  Settings settings(object, path.string());
  settings.choice("peft_type", {"LORA"});
  settings.choice("bias", {"none"}, "none");
  // The other ways to start an adapter also change its base.
  if (object.contains("init_lora_weights") && object.at("init_lora_weights").is_string()) {
    settings.choice("init_lora_weights", {"gaussian", "eva", "orthogonal"});
  }
  settings.allow_only({"peft_type",
                       "peft_version",
                       "task_type",
                       "base_model_name_or_path",
                       "revision",
                       "auto_mapping",
                       "inference_mode",
                       "r",
                       "rank_pattern",
                       "lora_alpha",
                       "use_rslora",
                       "lora_dropout",
                       "bias",
                       "fan_in_fan_out",
                       "target_modules",
                       "exclude_modules",
                       "layers_to_transform",
                       "layers_pattern",
                       "init_lora_weights",
                       "eva_config",
                       "megatron_core",
                       "qalora_group_size"});
  settings.number("lora_alpha");
  return settings;
}

// An adapter of a model with fewer layers would otherwise fit.
void check_coverage(const fs::path& folder, const Settings& settings, const Adapter& adapter,
                    const Network& network) {
  if (!settings.is_list("target_modules") || settings.is_set("layers_to_transform") ||
      settings.is_set("exclude_modules")) {
    return;
  }
  const std::vector<std::string> listed = settings.texts("target_modules");
  const std::set<std::string_view> targets(listed.begin(), listed.end());
  for (const auto& [name, matrix] : network.matrices) {
    if (adapter.changes.contains(name)) continue;
    for (const std::string& target : target_names(name)) {
      if (!targets.contains(target)) continue;
      reject_base(folder, settings, message("it has nothing for ", module_path(name)));
    }
  }
}

// The shortest list that names exactly the adapter's matrices.
Json targets_of(const Adapter& adapter, const Network& network) {
  std::set<std::string> words;
  std::set<std::string> paths;
  for (const auto& [name, change] : adapter.changes) {
    paths.insert(module_path(name));
    words.insert(target_names(name).back());
  }
  const auto named = std::ranges::count_if(network.matrices, [&](const auto& entry) {
    return std::ranges::any_of(words,
                               [&](const auto& word) { return is_target(entry.first, word); });
  });
  return named == std::ssize(paths) ? words : paths;
}

bool has_contents(const fs::path& path, std::string_view contents) {
  std::error_code is_absent;
  return fs::file_size(path, is_absent) == contents.size() && MappedFile(path).bytes() == contents;
}

}  // namespace

std::vector<std::string> target_names(std::string_view name) {
  std::vector<std::string> names{module_path(name)};
  for (std::size_t dot = 0; (dot = names.back().find('.')) != std::string::npos;) {
    names.push_back(names.back().substr(dot + 1));
  }
  return names;
}

bool is_target(std::string_view name, std::string_view target) {
  return std::ranges::count(target_names(name), target) > 0;
}

void check_adapter_settings(const fs::path& folder) { read_settings(folder); }

Adapter read_adapter(const fs::path& folder, const AdapterBase& base) {
  const Settings settings = read_settings(folder);
  Adapter adapter;
  adapter.alpha = settings.number("lora_alpha");
  adapter.is_rank_stabilized = settings.flag("use_rslora", false);

  const fs::path path = folder / kAdapterWeightsFile;
  TensorMap unread = load(path);
  const auto take = [&](const std::string& key) {
    const auto entry = unread.extract(key);
    if (!entry) reject_tensor(path, key, "is missing");
    const Tensor& stored = entry.mapped();
    if (stored.ndim() != 2 || stored.size() == 0 || !is_floating(stored.dtype()) ||
        !all(isfinite(stored)).item<bool>()) {
      reject_tensor(path, key, "is not a matrix of finite floats");
    }
    return stored.dequantize(DType::kFloat32).copy();
  };
  for (const auto& [name, matrix] : base.network.matrices) {
    if (!unread.contains(tensor_name(name, 'A')) && !unread.contains(tensor_name(name, 'B')))
      continue;
    const Tensor a = take(tensor_name(name, 'A'));
    Tensor b = take(tensor_name(name, 'B'));
    if (a.shape(1) != matrix.inputs || b.shape() != Shape{matrix.outputs, a.shape(0)}) {
      reject_base(folder, settings,
                  message("it has ", b.shape(), " by ", a.shape(), " for ", module_path(name),
                          ", which is ", Shape{matrix.outputs, matrix.inputs}));
    }
    if (!settings.is_set("rank_pattern") && settings.size("r", a.shape(0)) != a.shape(0)) {
      settings.reject("r", message(a.shape(0), ", which is the rank of its tensors"));
    }
    if (matrix.interleaved_head) b = interleave_halves(b, *matrix.interleaved_head).copy();
    adapter.changes.emplace(
        name, LowRank{a.to(base.device), b.to(base.device), adapter.scale_for(a.shape(0))});
  }
  if (!unread.empty()) {
    const std::string& key = unread.begin()->first;
    for (const char* part : {"lm_head", "embed", "wte", "wpe", "expert", "gate.lora"}) {
      if (key.find(part) == std::string::npos) continue;
      reject_tensor(path, key, "cannot be applied: nybble adapts only attention and plain MLPs");
    }
    reject_base(folder, settings, message("this one has no place for ", printable(key)));
  }
  if (adapter.changes.empty()) reject_file(path, "holds no tensors");
  check_coverage(folder, settings, adapter, base.network);
  const Metadata metadata = load_metadata(path);
  if (const auto noted = metadata.find(kSampleKey);
      noted != metadata.end() && !is_like(noted->second, embedding_sample(base))) {
    reject_base(folder, settings, "the sizes fit, but it was trained on other weights");
  }
  return adapter;
}

void write_adapter(const fs::path& folder, const Adapter& adapter, const AdapterBase& base,
                   std::string_view base_name) {
  const NoGrad unrecorded;
  const Index rank = adapter.changes.begin()->second.a.shape(0);
  TensorMap tensors;
  Json other_ranks = Json::object();
  for (const auto& [name, change] : adapter.changes) {
    const std::optional<Index> head = base.network.matrices.at(name).interleaved_head;
    tensors[tensor_name(name, 'A')] = change.a;
    tensors[tensor_name(name, 'B')] = head ? separate_halves(change.b, *head) : change.b;
    if (change.a.shape(0) != rank) other_ranks[module_path(name)] = change.a.shape(0);
  }
  const Json settings = {{"peft_type", "LORA"},
                         {"task_type", "CAUSAL_LM"},
                         {"base_model_name_or_path", base_name},
                         {"r", rank},
                         {"rank_pattern", other_ranks},
                         {"lora_alpha", adapter.alpha},
                         {"use_rslora", adapter.is_rank_stabilized},
                         {"lora_dropout", 0.0},
                         {"bias", "none"},
                         {"fan_in_fan_out", base.network.has_conv1d()},
                         {"target_modules", targets_of(adapter, base.network)},
                         {"inference_mode", true}};
  const std::string text = settings.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  AtomicFile settings_file(folder / kAdapterSettingsFile);
  settings_file.write(text);
  const Json sample = embedding_sample(base).to_vector<float>();
  AtomicFile weights_file(folder / kAdapterWeightsFile);
  write_safetensors(weights_file, tensors,
                    {.metadata = {{"format", "pt"}, {std::string(kSampleKey), sample.dump()}}});

  // Between the two renames, old settings would give the new weights another scale.
  if (!has_contents(settings_file.path(), text)) {
    weights_file.sync();
    settings_file.sync();
    std::error_code ignored;
    fs::remove(follow_links(settings_file.path()), ignored);
  }
  weights_file.commit();
  settings_file.commit();
}

}  // namespace nybble
