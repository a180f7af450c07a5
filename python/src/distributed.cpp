// The collectives of distributed.py. Each may wait for other ranks, and so releases the GIL.

#include "binder.h"
#include "tensor_dict.h"

namespace nybble::python {
namespace {

Tensor reduce(const Py<Tensor>& values, const Py<distributed::Reduce>& op) {
  Call call("all_reduce");
  const Tensor x = call(values);
  const distributed::Reduce how = call(op);
  return call.run_long([&] { return distributed::all_reduce(x, how); });
}

Tensor send(const Py<Tensor>& values, const Py<Index>& root) {
  Call call("broadcast");
  const Tensor x = call(values);
  const Index rank = call(root);
  return call.run_long([&] { return distributed::broadcast(x, rank); });
}

Tensor collect(const Py<Tensor>& values) {
  Call call("all_gather");
  const Tensor x = call(values);
  return call.run_long([&] { return distributed::all_gather(x); });
}

void average(const Py<Targets>& given) {
  Call call("average_gradients");
  const TensorMap parameters = as_map(call(given));
  call.run_long([&] { distributed::average_gradients(parameters); });
}

}  // namespace

void bind_distributed(Binder& bind) {
  bind.module
      .def("_rank", adapt("rank", distributed::rank), "Which of the processes this is, from 0.")
      .def("_size", adapt("size", distributed::size), "How many processes there are.")
      .def("_local_size", adapt("local_size", distributed::local_size),
           "How many of them are on this machine.")
      .def("_all_reduce", reduce,
           "Combines the ranks' real tensors. Only the sum and the mean have a derivative.", "x"_a,
           "op"_a = "sum")
      .def("_broadcast", send, "The tensor of the rank `root`.", "x"_a, "root"_a = 0)
      .def("_all_gather", collect, "The ranks' tensors, stacked along a new first axis.", "x"_a)
      .def("_average_gradients", average);
}

}  // namespace nybble::python
