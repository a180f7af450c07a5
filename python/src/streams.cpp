// Streams and events.

#include <algorithm>

#include "binder.h"

namespace nybble::python {
namespace {

struct OpenScope {
  explicit OpenScope(const Stream& chosen) : stream(chosen), scope(chosen) {}

  Stream stream;
  StreamScope scope;
};

// This thread's scopes, oldest first, which must end in the opposite order.
class OpenScopes {
 public:
  OpenScopes() = default;
  OpenScopes(const OpenScopes&) = delete;
  OpenScopes& operator=(const OpenScopes&) = delete;
  ~OpenScopes() {
    while (!open_.empty()) open_.pop_back();
  }

  void enter(const Stream& stream) { open_.push_back(std::make_unique<OpenScope>(stream)); }

  // Python may leave scopes in any order, as generators do, so the later ones are opened again.
  void leave(const Stream& stream) {
    const auto is_its = [&](const auto& open) { return &open->stream.impl() == &stream.impl(); };
    if (std::ranges::none_of(open_, is_its))
      throw ContextError("Stream: this thread did not enter the scope");
    std::vector<Stream> later;
    for (; !is_its(open_.back()); open_.pop_back()) later.push_back(open_.back()->stream);
    open_.pop_back();
    for (; !later.empty(); later.pop_back()) enter(later.back());
  }

 private:
  std::vector<std::unique_ptr<OpenScope>> open_;
};

OpenScopes& open_scopes() {
  static thread_local OpenScopes scopes;
  return scopes;
}

void wait_for(const Event& event) {
  Call("wait").run_long([&] { event.wait(); });
}

}  // namespace

void bind_streams(Binder& bind) {
  nb::class_<Event>(bind.module, "Event", "A point in a stream's work, from `Stream.record`.",
                    nb::is_final())
      .def_prop_ro("is_done", &Event::is_done, "Whether the work before it is done.")
      .def("wait", wait_for,
           "Waits until it is done. Raises an error in that work, unless an earlier wait has.");

  nb::class_<Stream>(
      bind.module, "Stream",
      "A queue of operations on one device, which run in order while their caller goes on.\n\n"
      "Inside `with stream:` this thread's operations go to it. Reading a value waits, and an "
      "error that a kernel finds is raised at the next wait.",
      nb::is_final())
      .def(
          "__init__",
          [](Stream* self, const Py<Device>& device) { new (self) Stream(Call("Stream")(device)); },
          "device"_a = "cpu")
      .def_prop_ro(
          "device", [](const Stream& self) { return self.device().name(); }, "Its device's name.")
      .def("record", &Stream::record, "The point after all that has been queued so far.")
      .def(
          "wait",
          [](const Stream& self, nb::handle event) {
            const Call call("Stream.wait");
            if (!nb::isinstance<Event>(event)) call.reject(event, "an Event");
            const auto& point = nb::cast<const Event&>(event);
            call.run_long([&] { self.wait(point); });
          },
          nb::sig("def wait(self, event: Event) -> None"),
          "Makes what is queued from now on wait for `event`. Returns at once.", "event"_a.none())
      .def(
          "synchronize", [](const Stream& self) { wait_for(self.record()); },
          "Waits for all that has been queued.")
      .def(
          "__enter__",
          [](const Stream* self) {
            open_scopes().enter(*self);
            return self;
          },
          nb::rv_policy::reference)
      .def(
          "__exit__", [](const Stream& self, const nb::args&) { open_scopes().leave(self); },
          nb::sig("def __exit__(self, *args: object) -> None"));
}

}  // namespace nybble::python
