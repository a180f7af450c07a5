// Usage: dump_logits MODEL OUT --ids 1,2,3 [--format F] [--activations A] [--kv T] [--threads N]
// [--batch N]. Writes the logits as raw float32, for the peer tests.

#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "nybble/model.h"

int main(int argc, char** argv) try {
  using namespace nybble;
  std::map<std::string, std::string> flags;
  for (int i = 3; i + 1 < argc; i += 2) flags[argv[i]] = argv[i + 1];

  ModelOptions options;
  if (flags.contains("--format")) options.format = flags["--format"];
  if (flags.contains("--kv")) options.kv = parse_dtype(flags["--kv"]);
  if (flags.contains("--activations")) {
    options.activations =
        flags["--activations"] == "int8" ? Activations::kInt8 : Activations::kFloat;
  }
  if (flags.contains("--threads")) set_threads(std::stoi(flags["--threads"]));
  std::optional<std::int64_t> batch;
  if (flags.contains("--batch")) batch = std::stoi(flags["--batch"]);
  std::vector<Token> ids;
  std::istringstream list(flags.at("--ids"));
  for (std::string id; std::getline(list, id, ',');) ids.push_back(std::stoi(id));

  const Tensor logits = Model::load(argv[1], options).logits(ids, batch);
  std::ofstream(argv[2], std::ios::binary)
      .write(static_cast<const char*>(logits.data()), logits.nbytes());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
