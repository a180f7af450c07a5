#include <iostream>

#include <nybble/model.h>

int main() try {
  const auto model = nybble::Model::load("HuggingFaceTB/SmolLM2-135M-Instruct", {.format = "q8_0"});
  nybble::Session(model).generate("Why is the sky blue?", [](std::string_view text) {
    std::cout << text << std::flush;
    return true;
  });
  std::cout << '\n';
} catch (const nybble::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
