#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nybble/model.h"

// docs/training.md describes the data, the checkpoints and several machines.
namespace nybble {

struct TrainingStep {
  std::int64_t step = 0;  ///< How many have been taken.
  std::int64_t steps = 0;
  /// Of this step's examples, before it: the mean over their answers' tokens.
  double loss = 0;
  /// After it, if that was measured.
  std::optional<double> validation_loss;
};

struct FinetuneOptions {
  /// How the base is held and run, as in ModelOptions.
  std::optional<std::string> format;
  std::optional<Activations> activations;
  Device device;

  /// An adapter to go on from. It takes the place of the next three.
  std::optional<std::filesystem::path> adapter;
  std::int64_t rank = 8;
  /// The adapter is scaled by alpha / rank. The default is twice the rank.
  std::optional<double> alpha;
  /// The matrices to adapt, such as "q_proj". The default is all of attention and of plain MLPs.
  std::vector<std::string> targets;

  /// The default is one pass over the data.
  std::optional<std::int64_t> steps;
  /// In a step, on all ranks together.
  std::int64_t examples = 4;
  /// The most tokens in an example. The default is 512, or the model's context if that is less.
  std::optional<std::int64_t> context;
  /// Short examples share a forward pass of up to this many tokens.
  std::int64_t batch = 512;
  /// Joins a prompt to its completion without the chat template.
  bool raw = false;

  /// The learning rate of AdamW.
  double lr = 2e-4;
  /// "constant", "linear" or "cosine".
  std::string schedule = "constant";
  std::int64_t warmup = 0;
  double weight_decay = 0;
  /// Gradients are clipped to this norm; 0 for no limit.
  double clip = 1;
  std::uint64_t seed = 0;

  /// The share of the examples to hold out, up to 32 of them.
  double validation = 0.05;
  /// Steps between checkpoints, at each of which the held-out loss is measured.
  std::int64_t save_every = 25;
  /// Layers whose activations would pass this many megabytes are computed again in the backward
  /// pass. It changes no bit.
  std::int64_t activation_memory = 640;

  /// Goes on from the checkpoint in the output, if there is one.
  bool resume = false;
  /// Starts again in an output that is not empty.
  bool overwrite = false;

  std::function<void(const TrainingStep&)> on_step;
  NoticeCallback on_notice;
  /// Cancelling saves a checkpoint first.
  ProgressCallback progress;
};

struct Finetuning {
  /// One for each step, those before a checkpoint included.
  std::vector<double> losses;
  /// After each of `validation_steps`, which start with 0.
  std::vector<double> validation_losses;
  std::vector<std::int64_t> validation_steps;
  /// Of the steps that this call took, on all ranks, without the time to validate and save.
  double tokens_per_second = 0;
  std::int64_t parameters = 0;     ///< Of the adapter.
  std::int64_t examples = 0;       ///< That are trained on.
  std::int64_t long_examples = 0;  ///< That were cut at the context.
  std::vector<std::string> notices;
};

/// Trains a LoRA adapter on the frozen model `source`. The folder `output` gets the adapter in
/// PEFT's layout, a checkpoint and a plot of the losses. Under mpirun, every rank makes this call.
///
/// `data` is plain text, or JSON Lines with "text", "messages", or "prompt" and "completion".
///
/// @throws FormatError naming a line of the data; ValueError for an option out of range, or a loss
/// that is not finite, which leaves the last checkpoint as it is; IoError; Cancelled.
Finetuning finetune(std::string_view source, const std::filesystem::path& data,
                    const std::filesystem::path& output, const FinetuneOptions& options = {});

}  // namespace nybble
