#include <iostream>

#include <nybble/nybble.h>

namespace ny = nybble;

int main() {
  ny::Rng rng(/*seed=*/0);
  const ny::Tensor w = ny::normal(rng, {4, 256});
  const ny::Tensor x = ny::variable(ny::normal(rng, {256}));

  const ny::Tensor q = ny::quantize(w, "q4_0");  // Still a Tensor, in a seventh of the bytes.
  const ny::Tensor y = ny::linear(x, q);
  ny::sum(y * y).backward();

  std::cout << "float32:  " << ny::linear(x, w) << '\n';
  std::cout << "q4_0:     " << y << '\n';
  std::cout << "gradient: " << ny::slice(*x.grad(), 0, 0, 4) << '\n';
}
