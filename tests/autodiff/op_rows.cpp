#include "autodiff/op_rows.h"

#include <limits>
#include <ostream>

#include "autodiff/engine.h"
#include "nybble/nybble.h"
#include "ops/slices.h"
#include "support/data.h"

namespace nybble::testing {
namespace {

constexpr Field kComplex = Field::kAlsoComplex;

// Made when a row runs, and so on the target's device.
Tensor integers(const std::vector<double>& values) {
  return from_values(values, {std::ssize(values)}, DType::kInt64);
}

void add_elementwise(std::vector<OpRow>& rows) {
  const auto unary = [&](const char* op, Tensor (*f)(const Tensor&), double low, double high,
                         Field field = Field::kReal) {
    rows.push_back({op, {{{3, 5}, low, high}}, [f](const Inputs& x) { return f(x[0]); }, field});
  };
  unary("negative", negative, -2, 2, kComplex);
  unary("conj", conj, -2, 2, kComplex);
  unary("imag", imag, -2, 2, kComplex);
  unary("abs", abs, -2, 2, kComplex);
  unary("sqrt", sqrt, 0.5, 3, kComplex);
  unary("rsqrt", rsqrt, 0.5, 3, kComplex);
  unary("exp", exp, -2, 2, kComplex);
  unary("expm1", expm1, -2, 2, kComplex);
  unary("log", log, 0.5, 3, kComplex);
  unary("log2", log2, 0.5, 3, kComplex);
  unary("log10", log10, 0.5, 3, kComplex);
  unary("log1p", log1p, -0.5, 1, kComplex);
  unary("sin", sin, -2, 2, kComplex);
  unary("cos", cos, -2, 2, kComplex);
  unary("tan", tan, -1, 1, kComplex);
  unary("arcsin", arcsin, -0.8, 0.8, kComplex);
  unary("arccos", arccos, -0.8, 0.8, kComplex);
  unary("arctan", arctan, -0.8, 0.8, kComplex);
  unary("sinh", sinh, -2, 2, kComplex);
  unary("cosh", cosh, -2, 2, kComplex);
  unary("tanh", tanh, -1, 1, kComplex);
  unary("erf", erf, -2, 2);
  unary("sign", sign, -2, 2);
  unary("floor", floor, -2, 2);
  unary("ceil", ceil, -2, 2);
  unary("trunc", trunc, -2, 2);
  unary("round", round, -2, 2);
  unary("sigmoid", sigmoid, -4, 4);
  unary("silu", silu, -4, 4);
  unary("gelu", [](const Tensor& x) { return gelu(x); }, -4, 4);
  unary("gelu_tanh", [](const Tensor& x) { return gelu(x, GeluForm::kTanh); }, -4, 4);
  unary("arctan2", angle, 0.5, 2, kComplex);
  unary("copy", [](const Tensor& x) { return real(x).copy(); }, -2, 2, kComplex);
  unary("alias", alias, -2, 2, kComplex);

  // Each operand is broadcast along an axis of the other.
  const auto binary = [&](const char* op, Tensor (*f)(const Operand&, const Operand&), double low,
                          Field field = Field::kReal) {
    rows.push_back({op,
                    {{{3, 1}, low, 4}, {{4}, 0.5, 2}},
                    [f](const Inputs& x) { return f(x[0], x[1]); },
                    field});
  };
  binary("add", add, -4, kComplex);
  binary("subtract", subtract, -4, kComplex);
  binary("multiply", multiply, -4, kComplex);
  binary("divide", divide, -4, kComplex);
  binary("power", power, 0.5, kComplex);
  binary("floor_divide", floor_divide, -4);
  binary("remainder", remainder, -4);
  binary("rem", rem, -4);
  binary("arctan2", arctan2, -4);
  binary("maximum", maximum, -1);
  binary("minimum", minimum, -1);

  rows.push_back({"swiglu", {{{3, 4}}, {{4}}}, [](const Inputs& x) { return swiglu(x[0], x[1]); }});
  rows.push_back({"clamp", {{{4, 5}}, {{5}, -1, -0.2}, {{}, 0.2, 1}}, [](const Inputs& x) {
                    return clamp(x[0], x[1], x[2]);
                  }});
  rows.push_back({"where",
                  {{{3, 1}}, {{4}}},
                  [](const Inputs& x) { return where(real(x[0] * x[1]) > 0, x[0], x[1]); },
                  kComplex});
}

void add_reductions(std::vector<OpRow>& rows) {
  rows.push_back(
      {"sum", {{{2, 3, 4}}}, [](const Inputs& x) { return sum(x[0], {0, 2}); }, kComplex});
  rows.push_back({"sum",
                  {{{2, 3, 4}}},
                  [](const Inputs& x) { return stddev(x[0], 1, true) + mean(x[0]); },
                  kComplex});
  rows.push_back(
      {"sum", {{{3, 4}}}, [](const Inputs& x) { return logsumexp(x[0], 0) * log_softmax(x[0]); }});
  rows.push_back({"prod", {{{2, 7, 3}}}, [](const Inputs& x) { return prod(x[0], 1); }, kComplex});
  // Zeros, where dividing the product by a factor would fail.
  rows.push_back({"prod", {{{5}}}, [](const Inputs& x) {
                    return prod(x[0] * from_values({1, 0, 1, 1, 1}, {5}, x[0].dtype()));
                  }});
  rows.push_back({"max", {{{2, 5, 3}}}, [](const Inputs& x) { return max(x[0], 1); }});
  rows.push_back({"min", {{{2, 5, 3}}}, [](const Inputs& x) { return min(x[0], {0, 2}, true); }});
}

void add_views(std::vector<OpRow>& rows) {
  rows.push_back({"reshape",
                  {{{2, 6}}},
                  [](const Inputs& x) { return reshape(transpose(x[0]), {3, 4}); },
                  kComplex});
  rows.push_back({"transpose",
                  {{{2, 3, 4}}},
                  [](const Inputs& x) { return transpose(x[0], Axes{1, 2, 0}); },
                  kComplex});
  rows.push_back(
      {"slice", {{{3, 7}}}, [](const Inputs& x) { return slice(x[0], 1, 1, 7, 2); }, kComplex});
  rows.push_back({"unslice",
                  {{{3, 2}}},
                  [](const Inputs& x) { return unslice(x[0], {1, 1, 3}, {3, 6}); },
                  kComplex});
  rows.push_back({"broadcast_to",
                  {{{3, 1}}},
                  [](const Inputs& x) { return broadcast_to(x[0], {2, 3, 4}); },
                  kComplex});
}

void add_arrangements(std::vector<OpRow>& rows) {
  const auto one = [&](const char* op, const Shape& shape, Tensor (*f)(const Tensor&)) {
    rows.push_back({op, {{shape}}, [f](const Inputs& x) { return f(x[0]); }, kComplex});
  };
  one("slice", {3, 7}, [](const Tensor& x) { return flip(x[{kEllipsis, Slice{5, 0, -2}}], 0); });
  one("diagonal", {3, 2, 4}, [](const Tensor& x) { return diagonal(x, 1, 0, 2); });
  one("diag_embed", {2, 3}, [](const Tensor& x) { return diag_embed(x, -1, 2, 0); });
  one("where", {3, 4}, [](const Tensor& x) { return tril(x, 1); });
  one("copy", {2, 3}, [](const Tensor& x) { return repeat(tile(x, {2, 1, 2}), 2, 1); });
  one("cumsum", {2, 4, 3}, [](const Tensor& x) { return cumsum(x, 1); });
  one("cumprod", {2, 5, 2}, [](const Tensor& x) { return cumprod(x, 1); });
  one("cumprod", {3, 1}, [](const Tensor& x) { return cumprod(x, 1); });
  // Factors that are zero and still have a derivative.
  rows.push_back({"cumprod", {{{6}}, {{6}, 0, 0}}, [](const Inputs& x) {
                    return cumprod(where(integers({1, 0, 1, 0, 1, 1}), x[0], x[1]));
                  }});
  rows.push_back({"concatenate",
                  {{{2, 3}}, {{2, 1}}},
                  [](const Inputs& x) { return concatenate({x[0], x[1], x[1], x[0], x[0]}, 1); },
                  kComplex});
  rows.push_back({"unslice",
                  {{{3, 4}}, {{}}},
                  [](const Inputs& x) { return pad(x[0], {{-1, 2, 1}, {1, -1}}, x[1]); },
                  kComplex});
}

void add_indexing(std::vector<OpRow>& rows) {
  const auto repeated = [] { return integers({2, 0, 2, 1}); };
  rows.push_back({"gather",
                  {{{3, 2, 3}}},
                  [=](const Inputs& x) { return x[0][{repeated(), Slice{}, -1}]; },
                  kComplex});
  rows.push_back({"gather", {{{3, 5}}}, [](const Inputs& x) { return topk(x[0], 2, 0).values; }});
  rows.push_back(
      {"embedding", {{{4, 3}}}, [=](const Inputs& x) { return embedding(x[0], repeated()); }});
  // Windows that overlap, one of them clamped.
  rows.push_back({"scatter",
                  {{{2, 5}}, {{3, 2, 2}}},
                  [](const Inputs& x) {
                    return scatter(x[0], integers({1, 2, 9}), x[1],
                                   {.window = {1, 2}, .indexed = {1}, .index_vector = 1});
                  },
                  kComplex});
  rows.push_back(
      {"scatter_set",
       {{{3, 4}}, {{2, 2}}},
       [](const Inputs& x) { return dynamic_update_slice(x[0], x[1], integers({5, 1})); },
       kComplex});
  rows.push_back({"scatter_set",
                  {{{2, 4}}, {{4}}},
                  [=](const Inputs& x) {
                    Tensor y = x[0].copy();
                    assign(y, {Slice{}, repeated()}, x[1]);
                    assign(y, {0, Slice{1, {}}}, y[{1, Slice{{}, -1}}]);
                    return y;
                  },
                  kComplex});
}

void add_products(std::vector<OpRow>& rows) {
  const Function product = [](const Inputs& x) { return matmul(x[0], x[1]); };
  rows.push_back({"matmul", {{{2, 1, 3, 4}}, {{3, 4, 2}}}, product, kComplex});
  rows.push_back({"matmul", {{{2, 3, 4}}, {{4}}}, product, kComplex});
  rows.push_back(
      {"matmul",
       {{{2, 3, 4}}, {{4, 2}}},
       [](const Inputs& x) { return dot_general(x[0], x[1], {{2}, {0}, true}, {{0}, {1}}); },
       kComplex});
  rows.push_back({"matmul",
                  {{{3, 3}}, {{3, 2}}, {{1, 4}}},
                  [](const Inputs& x) { return einsum("ii,ij,jk->ki", x); },
                  kComplex});
  rows.push_back({"matmul",
                  {{{2, 3, 4}}, {{4, 2}}, {{2, 1, 2}}},
                  [](const Inputs& x) { return matmul(x[0], x[1], x[2]); },
                  kComplex});
  rows.push_back({"linear", {{{2, 3, 5}}, {{4, 5}}, {{4}}}, [](const Inputs& x) {
                    return linear(x[0], x[1], {.bias = x[2]});
                  }});

  // One expert twice, one never, an ignored segment, and a row that none reaches.
  const Function experts = [](const Inputs& x) {
    return segmented_linear(x[0], x[1], integers({2, 0, -1, 2}), integers({2, 1, 9, 2}),
                            {.bias = x[2]});
  };
  rows.push_back({"segmented_linear", {{{6, 3}}, {{3, 4, 3}}, {{3, 4}}}, experts});
  rows.push_back({"segmented_outer", {{{6, 3}}, {{6, 4}}}, [experts](const Inputs& x) {
                    const Tensor w = variable(zeros({3, 4, 3}, x[0].dtype(), x[0].device()));
                    return vjp(experts({x[0], w, sum(w, {2})}), w, x[1]);
                  }});

  const Function identity = [](const Inputs& x) { return x[0]; };
  rows.push_back({"quantize",
                  {{{2, 32}}},
                  [](const Inputs& x) { return quantize(x[0], "q4_0"); },
                  Field::kReal,
                  identity});
  rows.push_back({"dequantize",
                  {{{2, 5}}},
                  [](const Inputs& x) { return dequantize(quantize(x[0], "int8")); },
                  Field::kReal,
                  identity});
  rows.push_back({"linear_transposed",
                  {{{3, 2}}, {{2, 5}}},
                  [](const Inputs& x) {
                    const Tensor input = zeros({3, 5}, x[0].dtype(), x[0].device());
                    input.set_requires_grad(true);
                    return vjp(linear(input, pack(x[1])), input, x[0]);
                  },
                  Field::kReal,
                  [](const Inputs& x) { return matmul(x[0], x[1]); }});
  rows.push_back(
      {"columnwise",
       {{{2, 3, 5}}},
       [](const Inputs& x) { return *quantize(x[0], "mxfp8", {.columnwise = true}).columnwise(); },
       Field::kReal,
       [](const Inputs& x) { return transpose(reshape(x[0], {6, 5})); }});
  rows.push_back({"pack",
                  {{{3, 5}}, {{2, 5}}},
                  [](const Inputs& x) { return linear(x[0], pack(x[1])); },
                  Field::kReal,
                  [](const Inputs& x) { return linear(x[0], x[1]); }});
}

void add_layers(std::vector<OpRow>& rows) {
  rows.push_back(
      {"rms_norm", {{{3, 6}}, {{6}}}, [](const Inputs& x) { return rms_norm(x[0], x[1]); }});
  // One tensor in two roles.
  rows.push_back({"rms_norm", {{{6}}}, [](const Inputs& x) { return rms_norm(x[0], x[0]); }});
  rows.push_back({"layer_norm", {{{3, 6}}, {{6}}, {{6}}}, [](const Inputs& x) {
                    return layer_norm(x[0], x[1], x[2]);
                  }});
  // A gradient that has a kernel is an op, and is differentiated in turn.
  const auto gradient_of = [](Function f, std::size_t input) -> Function {
    return [f = std::move(f), input](const Inputs& x) {
      Inputs tracked = x;
      if (!x[input].requires_grad()) tracked[input] = variable(x[input]);
      const Tensor y = f(tracked);
      return vjp(y, tracked[input], sin(y));
    };
  };
  for (const std::size_t input : {0, 1}) {
    rows.push_back({"norm_gradient",
                    {{{3, 6}}, {{6}}},
                    gradient_of([](const Inputs& x) { return layer_norm(x[0], x[1]); }, input)});
  }
  rows.push_back({"swiglu_gradient",
                  {{{3, 6}}, {{6}}},
                  gradient_of([](const Inputs& x) { return swiglu(x[0], x[1]); }, 0)});
  const auto targets = [] { return from_values({4, -100, 0}, {3}, DType::kInt32); };
  const Function loss = [=](const Inputs& x) {
    return cross_entropy(x[0], targets(), {Reduction::kNone});
  };
  rows.push_back({"cross_entropy", {{{3, 5}}}, loss});
  rows.push_back({"cross_entropy_gradient", {{{3, 5}}}, gradient_of(loss, 0)});
  rows.push_back({"linear_cross_entropy", {{{3, 4}}, {{5, 4}}, {{5}}}, [=](const Inputs& x) {
                    return linear_cross_entropy(x[0], x[1], targets(), {x[2]});
                  }});
  rows.push_back({"softmax", {{{3, 4, 2}}}, [](const Inputs& x) { return softmax(x[0], 1); }});

  for (const RopePairing pairing : {RopePairing::kAdjacent, RopePairing::kHalves}) {
    rows.push_back({"rope", {{{2, 3, 2, 7}}}, [pairing](const Inputs& x) {
                      return rope(x[0], counting({3}, 5, DType::kInt32),
                                  {.dims = 4, .pairing = pairing});
                    }});
    rows.push_back({"rope", {{{3, 2, 4}}, {{3, 2}}, {{3, 2}}}, [pairing](const Inputs& x) {
                      return rope(x[0], {x[1], x[2]}, pairing);
                    }});
  }

  // Grouped heads; and more queries than keys, so the first sees nothing.
  rows.push_back({"attention",
                  {{{2, 4, 4, 3}}, {{2, 3, 2, 3}}, {{2, 3, 2, 5}}},
                  [](const Inputs& x) { return attention(x[0], x[1], x[2], {.causal = true}); }});
  rows.push_back({"attention", {{{1, 2, 2, 3}}, {{1, 3, 1, 3}}, {{2, 3}}}, [](const Inputs& x) {
                    const double hidden = -std::numeric_limits<double>::infinity();
                    const Tensor mask = x[2] + from_values({0, hidden, 0}, {3}, x[2].dtype());
                    return attention(x[0], x[1], x[1], {.mask = mask, .scale = 0.7});
                  }});
  rows.push_back(
      {"attention", {{{1, 3, 2, 3}}, {{1, 4, 1, 3}}, {{2, 1, 4}}}, [](const Inputs& x) {
         return attention_with_logsumexp(x[0], x[1], x[1], {.mask = x[2], .window = 2}).logsumexp;
       }});
  rows.push_back(
      {"attention_gradient", {{{1, 2, 2, 3}}, {{1, 3, 1, 3}}, {{1, 2, 2, 3}}}, [](const Inputs& x) {
         const Tensor k = x[1].requires_grad() ? x[1] : variable(x[1]);
         return vjp(attention(x[0], k, k, {.causal = true}), k, x[2]);
       }});
}

}  // namespace

const std::vector<OpRow>& op_rows() {
  static const std::vector<OpRow> kRows = [] {
    std::vector<OpRow> rows;
    add_elementwise(rows);
    add_reductions(rows);
    add_views(rows);
    add_arrangements(rows);
    add_indexing(rows);
    add_products(rows);
    add_layers(rows);
    return rows;
  }();
  return kRows;
}

std::ostream& operator<<(std::ostream& out, const OpRow& row) { return out << row.op; }

}  // namespace nybble::testing
