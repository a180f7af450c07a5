#include <iostream>

#include <nybble/nybble.h>

namespace ny = nybble;

int main() {
  std::vector<float> values(256 * 64);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 97);
  const ny::Tensor w = ny::sin(ny::tensor(values, ny::Shape{256, 64}));
  const ny::Tensor x = ny::slice(w, 0, 0, 1);

  const ny::Tensor q = ny::quantize(w, "q4_0");  // Still a Tensor.
  std::cout << w.nbytes() << " bytes became " << q.nbytes() << '\n';
  std::cout << "float32: " << ny::linear(x, w).to_vector<float>()[0] << '\n';
  std::cout << "q4_0:    " << ny::linear(x, q).to_vector<float>()[0] << '\n';
}
