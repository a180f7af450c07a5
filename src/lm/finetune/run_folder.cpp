#include "lm/finetune/run_folder.h"

#include "io/atomic_file.h"
#include "io/atomic_folder.h"
#include "io/file_error.h"
#include "lm/finetune/together.h"
#include "nybble/nybble.h"

namespace nybble {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCheckpointFile = "checkpoint.safetensors";
constexpr std::string_view kPlotFile = "loss.svg";
constexpr std::string_view kLockFile = ".lock";

// What a run that was killed may have left.
bool is_litter(const fs::path& path) {
  return path.filename().string().starts_with(".nybble-") && path.extension() == ".tmp";
}

// The tensors of rank 0, on every rank.
TensorMap from_first_rank(TensorMap tensors) {
  if (distributed::size() == 1) return tensors;
  std::vector<std::byte> bytes = save_bytes(tensors);
  bytes.resize(distributed::broadcast(tensor({Index{std::ssize(bytes)}})).item<Index>());
  const Index count = std::ssize(bytes);
  const Tensor shared =
      distributed::broadcast(from_bytes(bytes.data(), count, DType::kUInt8, {count}));
  return load_bytes(std::as_bytes(shared.as_span<std::uint8_t>()));
}

void check_settings(const fs::path& path, const Json& settings) {
  const Json saved = parse_json_object(load_metadata(path)["settings"], path);
  for (const auto& [key, value] : settings.items()) {
    const Json before = saved.value(key, Json());
    if (before == value) continue;
    const bool is_digest = key == "data" || key == "model" || key == "first adapter";
    throw ValueError(message(path.string(), ": cannot resume, since ",
                             is_digest
                                 ? message("the ", key, " is not as that run had it")
                                 : message("that run's ", key, " was ", printable(text_of(before)),
                                           " and this one's is ", printable(text_of(value))),
                             ". Give the options that it had"));
  }
}

}  // namespace

RunFolder::RunFolder(fs::path path, const FinetuneOptions& options)
    : path_(std::move(path)), is_mine_(distributed::rank() == 0) {
  std::error_code error;
  if (!is_mine_) return;
  if (path_.empty()) throw ValueError("finetune: the output has no name");
  reject_nul_in_path(path_);
  reject_detour(path_);
  // The first save would replace what the run needs in order to resume.
  if (options.adapter &&
      fs::equivalent(*options.adapter / kAdapterWeightsFile, path_ / kAdapterWeightsFile, error)) {
    throw IoError(message(path_.string(), ": is the adapter to start from; choose another name"));
  }
  if (options.overwrite || (options.resume && fs::exists(path_ / kCheckpointFile, error))) return;
  for (fs::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    if (is_litter(entry->path()) || entry->path().filename() == kLockFile) continue;
    throw IoError(
        message(path_.string(),
                options.resume ? ": has no checkpoint, and is not empty"
                               : ": is not empty. Go on from it with --resume",
                ". Choose another name, or start again with --force (the option overwrite)"));
  }
}

void RunFolder::claim() {
  if (!is_mine_) return;
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw IoError(message(path_.string(), ": cannot create: ", error.message()));
  if (!lock_.emplace(path_ / kLockFile, File::Mode::kAppend).try_lock()) {
    throw IoError(message(path_.string(), ": another run is writing to it"));
  }
  for (fs::directory_iterator entry(path_, error), end; entry != end; entry.increment(error)) {
    if (is_litter(entry->path())) fs::remove(entry->path(), error);
  }
}

std::optional<TensorMap> RunFolder::read_checkpoint(const Json& settings,
                                                    Finetuning& history) const {
  const fs::path path = path_ / kCheckpointFile;
  TensorMap state;
  together([&] {
    if (std::error_code is_absent; !is_mine_ || !fs::exists(path, is_absent)) return;
    state = load(path);
    check_settings(path, settings);
  });
  state = from_first_rank(std::move(state));
  if (state.empty()) return std::nullopt;
  const auto take = [&](const char* name) {
    const auto entry = state.extract(name);
    if (!entry) reject_tensor(path, name, "is missing");
    return entry.mapped();
  };
  history.losses = take("losses").to_vector<double>();
  history.validation_losses = take("validation_losses").to_vector<double>();
  history.validation_steps = take("validation_steps").to_vector<Index>();
  if (history.validation_losses.size() != history.validation_steps.size()) {
    reject_tensor(path, "validation_losses", "has ", history.validation_losses.size(),
                  " values; expected one for each of validation_steps");
  }
  return state;
}

void RunFolder::write_checkpoint(TensorMap state, const Json& settings,
                                 const Finetuning& history) const {
  if (!is_mine_) return;
  state["losses"] = tensor(history.losses);
  state["validation_losses"] = tensor(history.validation_losses);
  state["validation_steps"] = tensor(history.validation_steps);
  save(path_ / kCheckpointFile, state, {.metadata = {{"settings", settings.dump()}}});
}

void RunFolder::write_results(const Adapter& adapter, const AdapterBase& base,
                              std::string_view base_name, const Finetuning& history) const {
  if (!is_mine_) return;
  write_adapter(path_, adapter, base, base_name);
  std::vector<LossCurve> curves{{"training", history.losses}};
  if (const std::vector<Index>& steps = history.validation_steps; !steps.empty()) {
    curves.push_back({"held out", history.validation_losses, {steps.begin(), steps.end()}});
  }
  AtomicFile plot(path_ / kPlotFile);
  plot.write(plot_losses(base_name, curves));
  plot.commit();
}

}  // namespace nybble
