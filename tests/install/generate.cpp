// Quantizes the model that its argument names, and prints the ids that it generates.

#include <iostream>

#include <nybble/model.h>

int main(int count, char** arguments) try {
  if (count != 2) return 2;
  nybble::Session session(nybble::Model::load(arguments[1], {.format = "q8_0"}));
  for (const auto id : session.generate("Hi", {}, {.max_tokens = 8, .temperature = 0}).tokens)
    std::cout << id << '\n';
} catch (const nybble::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
