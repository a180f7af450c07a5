#pragma once

#include <span>
#include <string_view>
#include <thread>

#include "gil.h"
#include "types.h"

namespace nybble::python {

/// One call from Python: converts its arguments, and runs its work without the GIL where that pays.
class Call {
 public:
  /// A list or a huge integer among `arguments` takes its precision from the tensors among them.
  explicit Call(const char* name, std::span<const nb::handle> arguments = {})
      : name_(name), arguments_(arguments) {}

  template <class T>
  T operator()(const Py<T>& argument) {
    return parse<T>(argument.object);
  }

  template <class T>
  T parse(nb::handle object) {
    return convert(object, As<T>{});
  }

  /// Sends lists and arrays there, and not to the device of the tensors among the arguments.
  void set_device(Device device) { device_ = device; }
  /// A tensor that was made from a list or an array, on the device of the other arguments.
  Tensor beside_arguments(nb::handle made);

  /// `work()`, which must not touch Python objects. The GIL is released, unless the tensors that
  /// were parsed are so small that doing so would take as long as the work.
  template <class Work>
  auto run(const Work& work) const {
    std::optional<Running> running;
    if (tensors_.empty() || elements_ > kTiny) running.emplace(*this);
    return work();
  }

  /// As `run`, for work that its operands do not tell the size of.
  template <class Work>
  auto run_long(const Work& work) const {
    const Running running(*this);
    return work();
  }

  /// As `run`, for work that writes to `target` and so may give it another history.
  template <class Work>
  void run_in_place(const Tensor& target, const Work& work) const {
    if (!reads_tracked()) return run(work);
    wait_for_readers(target);
    work();
  }

  /// Waits until no other thread is working on `x`. Its history may then be changed, for as long as
  /// the GIL is kept.
  static void wait_for_readers(const Tensor& x);

  /// Raises DTypeError for an argument of the wrong type.
  [[noreturn]] void reject(nb::handle object, std::string_view expected) const;
  /// `text`, after the function's name.
  std::string message(std::string_view text) const;

 private:
  static constexpr double kTiny = 1024;

  template <class T>
  struct As {};

  // Work without the GIL, listed where `wait_for_readers` finds it.
  class Running {
   public:
    explicit Running(const Call& call);
    ~Running();
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;

    bool reads_elsewhere(const Tensor& x) const;
    static std::vector<const Running*>& all();

   private:
    const Call* call_;
    std::thread::id thread_ = std::this_thread::get_id();
    std::optional<ReleaseGil> released_;
  };

  bool convert(nb::handle object, As<bool>) const;
  std::int64_t convert(nb::handle object, As<std::int64_t>) const;
  double convert(nb::handle object, As<double>) const;
  Seed convert(nb::handle object, As<Seed>) const;
  Scalar convert(nb::handle object, As<Scalar>) const;
  std::string convert(nb::handle object, As<std::string>) const;
  std::filesystem::path convert(nb::handle object, As<std::filesystem::path>) const;
  Shape convert(nb::handle object, As<Shape>);
  AxisSet convert(nb::handle object, As<AxisSet>);
  OneOrMany convert(nb::handle object, As<OneOrMany>);
  Tensor convert(nb::handle object, As<Tensor>);
  TensorOnly convert(nb::handle object, As<TensorOnly>);
  Operand convert(nb::handle object, As<Operand>);
  DType convert(nb::handle object, As<DType>) const;
  Device convert(nb::handle object, As<Device>) const;
  Format convert(nb::handle object, As<Format>) const;
  Bytes convert(nb::handle object, As<Bytes>);
  Element convert(nb::handle object, As<Element>) const;
  ScaleRule convert(nb::handle object, As<ScaleRule>) const;
  BlockShape convert(nb::handle object, As<BlockShape>);
  AmaxAlgorithm convert(nb::handle object, As<AmaxAlgorithm>) const;
  FileType convert(nb::handle object, As<FileType>) const;
  Activations convert(nb::handle object, As<Activations>) const;
  Precision convert(nb::handle object, As<Precision>) const;
  RopePairing convert(nb::handle object, As<RopePairing>) const;
  Reduction convert(nb::handle object, As<Reduction>) const;
  distributed::Reduce convert(nb::handle object, As<distributed::Reduce>) const;
  GeluForm convert(nb::handle object, As<GeluForm>) const;
  WindowAxes convert(nb::handle object, As<WindowAxes>);
  std::vector<Padding> convert(nb::handle object, As<std::vector<Padding>>);
  std::vector<Subscript> convert(nb::handle object, As<std::vector<Subscript>>);
  Token convert(nb::handle object, As<Token>) const;
  Message convert(nb::handle object, As<Message>) const;
  TemplateValue convert(nb::handle object, As<TemplateValue>) const;

  template <class T>
  std::optional<T> convert(nb::handle object, As<std::optional<T>>) {
    return object.is_none() ? std::nullopt : std::optional<T>(parse<T>(object));
  }

  template <class T>
  std::vector<T> convert(nb::handle object, As<std::vector<T>>) {
    std::vector<T> values;
    const nb::tuple snapshot = items(object);
    if constexpr (std::is_same_v<T, Tensor>) {
      for (const nb::handle item : snapshot) note_neighbour(item);
    }
    for (const nb::handle item : snapshot) values.push_back(parse<T>(item));
    return values;
  }

  template <class T>
  auto convert(nb::handle object, As<std::map<std::string, T, std::less<>>>) {
    std::map<std::string, T, std::less<>> values;
    const nb::dict snapshot = entries(object);
    for (const auto [key, value] : snapshot)
      values.emplace(parse<std::string>(key), parse<T>(value));
    return values;
  }

  Subscript subscript(nb::handle object);
  nb::tuple items(nb::handle object) const;
  nb::dict entries(nb::handle object) const;
  /// A str as it is, or the name of another library's dtype.
  std::string type_name(nb::handle object, std::string_view expected) const;
  /// The position among `names` of a str in any letter case.
  int choice(nb::handle object, std::initializer_list<std::string_view> names) const;
  void note_device(nb::handle object);
  /// Lists in a sequence take their device and precision from the tensors in it.
  void note_neighbour(nb::handle item);
  bool has_argument(bool (*matches)(DType)) const;
  bool reads_tracked() const;
  const Tensor& note(Tensor x);

  const char* name_;
  std::span<const nb::handle> arguments_;
  std::vector<Tensor> tensors_;
  std::optional<Device> device_;
  bool has_double_neighbour_ = false;
  double elements_ = 0;
};

/// The tensor inside `object`, or null if it is not a Tensor.
/// @throws ValueError if it was made by `Tensor.__new__` alone.
const Tensor* tensor_in(nb::handle object);

/// Whether `object` is a sequence with a length: not text, and not an array without axes.
bool is_list(nb::handle object);

/// Names and notices come from files, so they need not be UTF-8.
nb::object lenient_text(std::string_view text);

/// A tuple of ints.
nb::tuple to_tuple(const Shape& sizes);

/// Something that the package defines in Python, such as ("_arrays", "to_numpy").
nb::object from_package(const char* module, const char* name);

}  // namespace nybble::python
